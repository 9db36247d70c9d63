import re

import pytest
from playwright.sync_api import sync_playwright

from slotd.core.memory import Span
from slotd.report import page as page_module
from slotd.report.timeline import lanes_for
from tests.support.browser import QUIET_FLAGS, chromium  # noqa: F401

HOUR = 3600
MARKUP = "</title><img src=x onerror=alert(1)><script>alert(2)</script>\x1b[31m"


@pytest.fixture
def path(tmp_path):
    return tmp_path / "page.html"


@pytest.fixture(scope="module")
def browser(chromium):  # noqa: F811
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET_FLAGS)


@pytest.fixture
def tab(browser):
    """The test fails if the page complains, or asks for anything beyond itself."""
    tab, unwanted = browser.new_page(viewport={"width": 1280, "height": 800}), []
    for event in ("console", "pageerror", "dialog"):
        tab.on(event, lambda what: unwanted.append(what))
    tab.on("request", lambda asked: asked.is_navigation_request() or unwanted.append(asked))
    yield tab
    tab.close()
    assert unwanted == []


def test_the_pile_up_is_on_the_first_screen_in_light_and_dark_and_narrow(jobs, ctl, path, tab):
    jobs()
    ctl("simulate", "--from", "2026-08-17", "--html", path)
    tab.goto(path.as_uri())
    assert tab.get_by_role("heading", name="Jobs pile up at minute 17").bounding_box()["y"] < 400
    assert tab.locator(".strip").count() == 7
    assert tab.locator(".runs rect.ok").count() == 7 * 121
    assert tab.locator(".strip text.flag").count() == 7 * 24

    def brightness(scheme):
        tab.emulate_media(color_scheme=scheme)
        colour = tab.evaluate("getComputedStyle(document.body).backgroundColor")
        return max(map(int, re.findall(r"\d+", colour)))

    assert brightness("dark") < 50 < 200 < brightness("light")
    tab.set_viewport_size({"width": 380, "height": 800})
    assert tab.evaluate("document.documentElement.scrollWidth") == 380


def test_outcomes_and_holds_are_drawn_and_a_jobs_text_stays_text(ctl, past, path, tab):
    past.add(MARKUP, state="failed", wait=HOUR, took=HOUR, held_by="lock", detail=MARKUP, cpu=3)
    past.add("b", state="skipped", reason="group-limit", wait=600, group=MARKUP)
    past.add("b", state="skipped", reason="paused")
    for n, kind in enumerate(("sleep", "pause", "quota"), 3):
        past.effects.spans.append(
            Span(kind, MARKUP, past.origin + n * HOUR, past.origin + n * HOUR + 900)
        )
    past.store()
    assert "\x1b" not in ctl("report", "--html", path)
    tab.goto(path.as_uri())
    for kind in ("failed", "waiting", "skipped", "excused", "sleep", "pause", "quota", "down"):
        assert tab.locator(f".strip rect.{kind}").count(), kind
    assert (tab.locator("img").count(), tab.locator("script").count()) == (0, 1)
    tab.locator(".runs rect.failed").hover()
    details = tab.get_by_role("tooltip").inner_text().split("\n")
    assert details[0] == details[-1] == MARKUP.replace("\x1b", "\\x1b")
    assert {"failed", "waited 1h (lock)", "CPU 3s"} < set(details)
    assert tab.locator(".lit").count() == 2


def test_env_values_are_not_in_the_page_or_the_json(jobs, ctl, path):
    jobs('jobs: {a: {run: "true", every: 6h, env: {TOKEN: hunter2-secret}}}')
    result = ctl("simulate", "--html", path, "--json")
    assert "hunter2" not in path.read_text() + str(result)


def test_a_long_history_draws_its_latest_runs_and_says_so(ctl, past, path, monkeypatch):
    monkeypatch.setattr(page_module, "MOST_DRAWN", 10)
    for n in range(50):
        past.add(f"job-{n}", n * 600)
    past.store()
    ctl("report", "--html", path)
    text = path.read_text()
    assert set(re.findall(r"<title>job-(\d+)", text)) == {str(n) for n in range(40, 50)}
    assert "The figures cover the whole period" in text


def test_a_long_simulation_draws_its_first_month(jobs, ctl, path):
    jobs('jobs: {a: {run: "true", at: "9:00"}}')
    ctl("simulate", "--from", "2026-01-01", "--days", 365, "--html", path)
    assert path.read_text().count('class="strip"') == 31


@pytest.mark.parametrize("since", ["1s", "5m", "1h", "6h", "24h", "3650d"])
def test_any_length_of_period_fits_in_a_few_strips(ctl, path, since):
    ctl("report", "--since", since, "--html", path)
    assert 1 <= path.read_text().count('class="strip"') <= 32


def test_a_lane_is_taken_only_while_those_below_it_are():
    stretches = [(0, 10, ""), (1, 3, ""), (2, 9, ""), (3, 4, ""), (10, 11, "")]
    assert lanes_for(stretches) == [0, 1, 2, 1, 0]
