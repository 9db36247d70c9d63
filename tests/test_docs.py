"""The manual's examples and links are true of the product."""

import re
import shlex
from pathlib import Path

import pytest

from slotd.cli.main import COMMANDS, command_parser, parse_command
from slotd.config.load import parse_plan
from slotd.core.run import Reason, State
from slotd.records import FIELDS

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def blocks(page, languages):
    return re.findall(
        rf"^```(?:{languages})\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL
    )


@every_page
def test_job_files_load(page):
    # The one that shows an error has a test of its own.
    for text in (text for text in blocks(page, "yaml") if "timout" not in text):
        assert parse_plan(text.encode(), "/jobs.yaml").slots > 0


@every_page
def test_command_lines_parse(page):
    lines = "".join(blocks(page, "sh|console"))
    for call in re.findall(r"(?:^|\$ |\| )slotctl ([^|>\n]*)", lines, re.MULTILINE):
        name, *words = shlex.split(call, comments=True)
        assert parse_command(command_parser(name), words).command


@every_page
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]


def test_every_command_state_reason_and_field_is_documented():
    manual = (ROOT / "docs/commands.md").read_text()
    assert [
        word for word in (*COMMANDS, *State, *Reason, *FIELDS) if f"`{word}" not in manual
    ] == []
