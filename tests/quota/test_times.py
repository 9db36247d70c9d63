from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from slotd.quota.resets import find_reset
from slotd.quota.times import Viewpoint


def instant(text):
    return text and datetime.fromisoformat(text).timestamp()


def reset(text, now="2027-02-10T09:00:00Z", zone="Europe/Madrid"):
    return find_reset(text, Viewpoint(instant(now), ZoneInfo(zone)))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("resets 5pm", "02-10T16:00"),
        ("resets at 5:10 P.M.", "02-10T16:10"),
        ("resets 17:10", "02-10T16:10"),
        ("resets 8am", "02-11T07:00"),
        ("resets 9:50am", "02-10T08:50"),
        ("resets 12pm", "02-10T11:00"),
        ("resets at midnight Pacific Time", "02-11T08:00"),
        ("resets at noon UTC", "02-10T12:00"),
        ("resets 5pm (Etc/GMT+3)", "02-10T20:00"),
        ("resets 5pm (America/Port-au-Prince).", "02-10T22:00"),
        ("resets 5pm America/Lima", "02-10T22:00"),
        ("resets at 5:00 PM GMT+5:30.", "02-10T11:30"),
        ("resets at 5:00 AM PST.", "02-10T13:00"),
        ("resets 5pm (in 7h)", "02-10T16:00"),
        ("resets 5pm - ask an admin", "02-10T16:00"),
        ("resets tomorrow at 5pm", "02-11T16:00"),
        ("resets 5pm tomorrow", "02-11T16:00"),
        ("resets Friday at 5pm", "02-12T16:00"),
        ("resets Wed 8am", "02-17T07:00"),
        ("resets Feb 14 at 5pm (Asia/Dubai)", "02-14T13:00"),
        ("resets Sun, Feb 14, 5pm", "02-14T16:00"),
        ("resets Feb 14, 2027, 5:30pm", "02-14T16:30"),
        ("resets 14 February 2027 17:30", "02-14T16:30"),
        ("resets 5pm on Feb 14", "02-14T16:00"),
        ("resets Mar 1", "02-28T23:00"),
        ("resets Feb 9, 5pm", "02-09T16:00"),
        ("try again at Mar 3rd, 2027 1:02 AM.", "03-03T00:02"),
        ("try again after it resets on March 1 at 00:00 UTC.", "03-01T00:00"),
        ("available again 2/14/2027, 5:00:00 PM", "02-14T16:00"),
        ("blocked until 2027-02-11T04:00:00.500-05:00", "02-11T09:00:00.5"),
        ("blocked until Thu Feb 11 04:00:00 UTC 2027", "02-11T04:00"),
        ("Retry-After: Thursday, 11-Feb-27 04:00:00 GMT", "02-11T04:00"),
        ("Retry-After: Thu Feb 11 04:00:00 2027", "02-11T04:00"),
        ("retry-after-ms: 1500", "02-10T09:00:01.5"),
        ("'Retry-After': '90'", "02-10T09:01:30"),
        ('"retry_after": 2.5', "02-10T09:00:02.5"),
        ('"retryDelay": "41s"', "02-10T09:00:41"),
        ("retry_delay { seconds: 41 }", "02-10T09:00:41"),
        ("retryDelayMs: 41000", "02-10T09:00:41"),
        ('"resets_in_seconds":7200', "02-10T11:00"),
        ('"resets_at":1802253600', "02-10T10:00"),
        ('"resetsAt":1802253600000', "02-10T10:00"),
        ('"quotaResetTimeStamp": "2027-02-11T04:00:00Z"', "02-11T04:00"),
        ("Too Many Requests: retry after 35", "02-10T09:00:35"),
        ("resets in 2d 3h", "02-12T12:00"),
        ("resets in 4 hr 5 min", "02-10T13:05"),
        ("resets in 01:30:00", "02-10T10:30"),
        ("try again in 2 days, 1 hour and 5 minutes", "02-12T10:05"),
        ("try again in an hour", "02-10T10:00"),
        ("try again in 1m2.5s.", "02-10T09:01:02.5"),
        ("Please wait 3,600 seconds before retrying", "02-10T10:00"),
        ("Expected available in 30 seconds.", "02-10T09:00:30"),
        ("x-ratelimit-remaining: 0 x-ratelimit-reset: 1802253600", "02-10T10:00"),
        ("RateLimit-Reset: 50", "02-10T09:00:50"),
        ('RateLimit: "hour";r=0;t=50', "02-10T09:00:50"),
        (
            "x-ratelimit-remaining-requests: 7 x-ratelimit-reset-requests: 2h "
            "x-ratelimit-remaining-tokens: 0 x-ratelimit-reset-tokens: 6m0s",
            "02-10T09:06",
        ),
    ],
)
def test_a_stated_reset_becomes_one_instant(text, expected):
    assert reset(text) == instant(f"2027-{expected}Z")


@pytest.mark.parametrize(
    "text",
    [
        "try again later",
        "wait a few minutes",
        "resets 25:00",
        "resets 13pm",
        "resets Feb 30, 5pm",
        "resets 5pm (Mars/Tharsis)",
        "resets 5pm XYZT",
        "resets in 9999 days",
        "retry 3 more times",
        "Retry-After: -5",
        "request made at 2027-02-10 09:00:00 UTC",
        "x-ratelimit-remaining: 4100 x-ratelimit-reset: 1802253600",
    ],
)
def test_what_is_not_a_readable_reset_gives_none(text):
    assert reset(text) is None


@pytest.mark.parametrize(
    ("text", "now", "expected"),
    [
        ("resets 5am", "2027-03-28T00:10+01:00", "2027-03-28T05:00+02:00"),
        ("resets 2:30am", "2027-03-28T00:10+01:00", "2027-03-28T03:30+02:00"),
        ("resets 2:20am", "2027-10-31T00:10+02:00", "2027-10-31T02:20+02:00"),
        ("resets 2:20am", "2027-10-31T02:05+01:00", "2027-10-31T02:20+01:00"),
        ("resets in 1 day", "2027-10-30T12:00+02:00", "2027-10-31T11:00+01:00"),
        ("resets 11:58pm", "2028-01-01T00:05+01:00", "2027-12-31T23:58+01:00"),
        ("resets Jan 3, 1am", "2027-12-30T12:00+01:00", "2028-01-03T01:00+01:00"),
        ("resets Feb 29, 1am", "2028-02-25T12:00+01:00", "2028-02-29T01:00+01:00"),
    ],
)
def test_clock_changes_and_year_ends_are_crossed(text, now, expected):
    assert reset(text, now) == instant(expected)


def test_an_ambiguous_abbreviation_is_the_local_zone_when_it_fits():
    assert reset("resets 8pm CST", zone="Asia/Shanghai") == instant("2027-02-10T20:00+08:00")
    assert reset("resets 8pm CST") == instant("2027-02-10T20:00-06:00")
