import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from slotd.errors import SlotdError
from slotd.migrate.job_file import ORIGIN, JobFile
from slotd.migrate.render import JobSettings

NEW = {"new": JobSettings({"run": ["a", "b c"], "env": {"A": "x\ny\n"}}, f"{ORIGIN}here")}
SHARED = {"slots": 4, "reserve": 1, "groups": {"engage": {"max": 3}, "post": {"reserved": True}}}
LAYOUTS = {
    "empty": "",
    "only comments": "# mine",
    "no jobs": "slots: 2  # mine\n",
    "null jobs": "jobs:  # mine\ngroups:\n",
    "empty jobs": "jobs: {}  # mine\n",
    "plain": "# mine\n\njobs:\n  old:  # é🙂\n    run: a\n\n# the end\nstagger: 1s\n",
    "wide": "jobs:\n    old:\n        run:\n        - a\n        - b\n    # mine",
    "block text": "jobs:\n  old:\n    run: |+\n      a\n      # mine\n\n",
    "crlf and bom": "\ufeff---\r\n# mine\r\njobs:\r\n  old: {run: a}\r\n...\r\n",
    "anchors": "x-a: &a {run: a}  # mine\njobs:\n  one:\n    <<: *a\n  old: *a\n",
    "flow": "jobs: {old: {run: a},  # mine\n  }\ngroups: {engage: {stagger: 1s}}\n",
    "json": '{"jobs": {"old": {"run": "a"}}, "groups": {}}  # mine',
    "own groups": "groups:\n  post:  # mine\n  engage:\n    stagger: 1s\njobs:\n  old: {run: a}\n",
    "indented": "  jobs:\n    old: {run: a}  # mine\n",
}


@pytest.mark.parametrize("text", LAYOUTS.values(), ids=LAYOUTS)
def test_jobs_go_in_and_out_of_any_layout_with_comments_kept(text):
    old = JobFile("/jobs.yaml", text)
    new = old.adding(old.missing(SHARED, []) | {"jobs": NEW})
    assert new.plan.jobs["new"].command.env == {"A": "x\ny\n"}
    assert (new.plan.groups["engage"].max, new.plan.groups["post"].reserved) == (3, True)
    back = new.without(["new"])
    assert back.plan.jobs.keys() == old.plan.jobs.keys()
    assert "imported" not in back.text
    for version in (new, back):
        assert ("# mine" in version.text) == bool(text)
        assert "\r" not in text or "\n" not in version.text.replace("\r\n", "")


def test_taking_a_job_out_gives_back_the_same_text():
    old = JobFile("/jobs.yaml", LAYOUTS["plain"])
    assert old.adding({"jobs": NEW}).without(["new"]).text == old.text


def test_the_users_own_caps_win_and_stay_valid():
    notes = []
    old = JobFile("/jobs.yaml", "slots: 1\ngroups:\n  engage: {max: 9}\n")
    plan = old.adding(old.missing(SHARED, notes)).plan
    assert (plan.slots, plan.reserve, plan.groups["engage"].max) == (1, 0, 9)
    assert "`groups.engage.max: 9` is kept, not 3" in notes[1]


def test_an_edit_that_would_change_something_else_is_refused():
    old = JobFile("/jobs.yaml", "groups:\n  engage: &g {stagger: 1s}\n  other: *g\n")
    with pytest.raises(SlotdError, match="without aliases"):
        old.adding(old.missing(SHARED, []))


TEXT = st.text(st.sampled_from("ab1 \n\t\r:#-'\"\\,[]{}|>&*!%@`~?=.\x85\u2028\ufeffé"), max_size=8)


@settings(max_examples=400)
@given(TEXT, st.sampled_from(["", "jobs: {a: {run: a}}"]))
def test_any_text_is_written_so_that_it_reads_back(text, start):
    job = JobSettings({"run": ["a", text], "env": {"A": text}}, text)
    command = JobFile("/jobs.yaml", start).adding({"jobs": {"b": job}}).plan.jobs["b"].command
    assert (command.argv, command.env) == (("a", text), {"A": text})
