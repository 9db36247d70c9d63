"""The schema, the example and the manual stay true to the loader."""

import json
import re
from pathlib import Path

import pytest
import yaml
from jsonschema import Draft202012Validator

from slotd.config import models
from slotd.config.load import ConfigError, parse_plan
from slotd.config.schema import job_file_schema
from tests.config.test_reading import EVERY_KEY

ROOT = Path(__file__).parents[2]
SCHEMA = json.loads((ROOT / "config/jobs.schema.json").read_text())
MANUAL = (ROOT / "docs/job-file.md").read_text()
*GOOD_EXAMPLES, BAD_EXAMPLE = re.findall(r"```yaml\n(.*?)```", MANUAL, re.DOTALL)
TYPED = "jobs: {a: {run: [sleep, 5, ~], at: 9:00, days: 1, timeout: none, group: null, env: }}"


def schema_errors(text):
    return [
        error.message for error in Draft202012Validator(SCHEMA).iter_errors(yaml.safe_load(text))
    ]


def test_the_schema_is_current():
    Draft202012Validator.check_schema(SCHEMA)
    assert job_file_schema() == SCHEMA, "python -m slotd.config.schema > config/jobs.schema.json"


@pytest.mark.parametrize(
    "text",
    [*GOOD_EXAMPLES, (ROOT / "config/jobs.example.yaml").read_text(), EVERY_KEY, TYPED],
    ids=lambda text: str(len(text)),
)
def test_loader_and_schema_accept_what_people_type(text):
    assert parse_plan(text.encode(), "/jobs.yaml").jobs
    assert schema_errors(text) == []


@pytest.mark.parametrize(
    "text", [BAD_EXAMPLE, "slots: 0", "jobs: {a b: }", "defaults: {overlap: x}"]
)
def test_the_schema_catches_slips(text):
    assert schema_errors(text)


def test_the_manual_shows_the_real_errors():
    with pytest.raises(ConfigError) as raised:
        parse_plan(BAD_EXAMPLE.encode(), "jobs.yaml")
    assert f"```text\n{raised.value}\n```" in MANUAL


def test_the_manual_names_every_key():
    tables = [models.FileKeys, *models.SECTIONS.values(), *models.NAMED_SECTIONS.values()]
    keys = {key for table in tables for key in table.__annotations__}
    assert keys <= set(re.findall(r"`(\w+)[`:]", MANUAL))
