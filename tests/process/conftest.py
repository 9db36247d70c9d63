import contextlib
import subprocess

import pytest

from tests.support.browser import Site
from tests.support.daemon import Daemon


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    """One daemon for a module. `shared(**keys)` runs a job with those keys to its end."""
    daemon = Daemon(tmp_path_factory.mktemp("shared"))
    daemon.env |= {"HOME": str(daemon.folder), "INHERITED": "from the daemon"}
    daemon.start({"jobs": {"job": {"run": "true"}}})

    def run(**keys):
        daemon.write({"jobs": {"job": keys}})
        daemon.ask("reload")
        return daemon.run("job", within=120)

    run.daemon = daemon
    run.output = lambda **keys: daemon.output(run(**keys))
    yield run
    daemon.close()
    assert "Traceback" not in daemon.errors.read_text(), daemon.errors.read_text()


@pytest.fixture
def stranger():
    """A process in a session of its own that has nothing to do with any run."""
    with subprocess.Popen(["sleep", "3600"], start_new_session=True) as process:
        yield process
        process.kill()


@pytest.fixture(scope="module")
def site():
    with contextlib.closing(Site()) as site:
        yield site
