from textwrap import dedent

import pytest

from slotd.config.load import ConfigError, parse_plan


@pytest.fixture
def plan_of():
    return lambda text: parse_plan(dedent(text).encode(), "/etc/slotd/jobs.yaml")


@pytest.fixture
def job_of(plan_of):
    """The one job of a file, from its keys on separate lines."""

    def read(*lines, run="run: x", top=""):
        return plan_of(f"{top}\njobs:\n  j:\n    " + "\n    ".join((run, *lines))).jobs["j"]

    return read


@pytest.fixture
def errors_of():
    def read(text):
        with pytest.raises(ConfigError) as raised:
            parse_plan(text if isinstance(text, bytes) else dedent(text).encode(), "f")
        return str(raised.value).split("\n")

    return read
