import json

import pytest

HOUR = 3600
BANNER = "You've hit your weekly limit · resets 11am (UTC)"
REPORT = "Summary\nOne thing.\nAnother thing.\nA third.\n"


def events(*items):
    return "".join(json.dumps(item) + "\n" for item in items)


def result(text, error=True, **more):
    return {"type": "result", "subtype": "success", "is_error": error, "result": text, **more}


def window(status, kind="five_hour", **more):
    info = {"status": status, "resetsAt": 1802253600, "rateLimitType": kind, **more}
    return {"type": "rate_limit_event", "rate_limit_info": info}


@pytest.mark.parametrize("code", [0, 1])
@pytest.mark.parametrize(
    ("preset", "output", "expected"),
    [
        ("claude", "You’ve hit your brand new Haiku 9 limit · resets 10am", HOUR),
        ("claude", "Claude AI usage limit reached|1802253600", HOUR),
        ("claude", "Claude Opus limit reached, resets 10am", HOUR),
        ("claude", "Opus weekly limit reached ∙ resets Feb 11, 9am", 24 * HOUR),
        ("claude", "Limit reached · resets 10am (UTC) · turn on /extra-usage", HOUR),
        ("claude", "  ⎿  Session limit reached ∙ resets 10am\n     /upgrade for more.", HOUR),
        ("claude", "Claude usage limit reached.\nYour limit will reset at 10am.", HOUR),
        ("claude", "Spending cap reached resets 10am", HOUR),
        ("claude", "You've hit your team's shared budget · ask an admin", None),
        ("claude", "You've reached your Fable limit.", None),
        ("claude", "Your seat type doesn't include extra usage", None),
        (
            "claude",
            "This request exceeds your group's budget. It resets on Feb 11 at 09:00 UTC.",
            86400,
        ),
        ("claude", "API Error: Rate limit reached", None),
        ("claude", 'API Error: 429 {"type":"error","error":{"type":"rate_limit_error"}}', None),
        ("claude", 'API Error: 400 {"error":{"message":"You\'re out of extra usage."}}', None),
        ("claude", f"[2027-02-10 09:00:00] brief: {BANNER}", 2 * HOUR),
        ("claude", f"\x1b]0;title\x07\x1b[2K\r\x1b[1m{BANNER}\x1b[0m\r\n\x1b[?25h", 2 * HOUR),
        ("claude", "You've\x1b[1Chit\x1b[1Cyour\xa0limit · resets 10\u202fAM", HOUR),
        (
            "codex",
            "[2027-02-10T09:00:00] ERROR: You've hit your usage limit. Try again in 3 hours.",
            10800,
        ),
        ("codex", "■ You've hit your usage limit. Ask an admin or try again at 10:00 AM.", HOUR),
        ("codex", "ERROR: stream disconnected: Rate limit is exceeded. Try again in 9 seconds.", 9),
        ("codex", "ERROR: You hit your spend cap set by the owner of your workspace.", None),
        (
            "codex",
            'ERROR: unexpected status 429 Too Many Requests: {"error":{"type":'
            '"usage_limit_reached","resets_in_seconds":600}}',
            600,
        ),
        ("gemini", "Usage limit reached for all Pro models.\nAccess resets at 2:00 AM PST.", HOUR),
        ("gemini", "[API Error: Resource has been exhausted (e.g. check quota).]", None),
        ("gemini", "You have reached your daily gemini-9-pro quota limit.", None),
        (
            "gemini",
            'Loaded cached credentials.\n✕ [API Error: [{\n  "error": {\n    "code": 429,\n'
            '    "details": [{"retryDelay": "50s"}]\n  }\n}\n]]',
            50,
        ),
        (
            "gemini",
            '[API Error: {"error":{"m":"{\\n \\"code\\": 429,\\n \\"retryDelay\\": \\"7s\\"}"}}]',
            7,
        ),
        (
            "gemini",
            "RetryableQuotaError: You exceeded your quota.\n* Quota exceeded for metric: x\n"
            "Please retry in 1.5s.\n    at classify (file:///cli.js:429:5)",
            1.5,
        ),
    ],
)
def test_a_tools_own_message_is_a_limit_with_any_exit_code(wait, preset, output, expected, code):
    assert repr(wait(preset, output + "\n", code=code)) == repr(expected and float(expected))


@pytest.mark.parametrize("code", [0, 1])
@pytest.mark.parametrize(
    ("preset", "output"),
    [
        ("claude", f'The banner "{BANNER}" is now parsed.'),
        ("claude", f"`{BANNER}`"),
        ("claude", f"> {BANNER}"),
        ("claude", "Rate limit exceeded errors are now retried."),
        ("claude", "I added a test for the case of usage limit reached."),
        ("claude", "You've used 97% of your weekly limit · resets 11am"),
        ("claude", "You're close to your usage limit"),
        ("claude", "Warning: weekly limit reached for one model"),
        ("claude", "Fast limit reached and temporarily disabled · resets in 5m"),
        ("claude", "Opus limit reached, now using Sonnet"),
        ("claude", "Error: Reached max turns (5)"),
        ("claude", "Error: Exceeded USD budget (2)"),
        ("claude", "You've reached your context limit"),
        ("claude", "API Error: 429 Extra usage is required for long context requests."),
        ("claude", "API Error: Claude's response exceeded the 32000 output token maximum."),
        ("claude", "spend limit unavailable"),
        (
            "claude",
            "API Error (429 rate_limit_error) · Retrying in 1 seconds… (attempt 1/10)\nDone.",
        ),
        ("claude", "gh: API rate limit exceeded for user ID 7. (HTTP 403)"),
        ("claude", "HTTPError: 429 Client Error: Too Many Requests for url: https://feed.test"),
        ("claude", f"AssertionError: {BANNER}"),
        ("claude", f"{BANNER}\nAPI Error: 500 Internal server error"),
        ("codex", "⚠ Heads up, you have less than 10% of your weekly limit left."),
        ("codex", "stream error: last status: 429 Too Many Requests; retrying 2/5 in 400ms…\nok"),
        ("codex", "ERROR: Reconnecting... 2/5 (Rate limit reached for a model)\ncodex\nDone."),
        ("codex", "user\nYou've hit your usage limit.\nERROR: the sandbox would not start"),
        ("codex", "ERROR: agent thread limit reached"),
        ("codex", "ERROR: unexpected status 429 Too Many Requests: Request too large for a model"),
        (
            "gemini",
            "Attempt 2 failed: You have exhausted your capacity. Retrying after 900ms...\nHi",
        ),
        (
            "gemini",
            "RetryableQuotaError: No capacity available\n    at f (a.js:1) {\n  code: 429\n}",
        ),
        ("gemini", "[API Error: The input token count (9) exceeds the maximum allowed (8).]"),
        ("gemini", "RESOURCE_EXHAUSTED: received message larger than max"),
    ],
)
def test_a_lookalike_is_no_limit(wait, preset, output, code):
    assert wait(preset, output + "\n", code=code) is False


def test_after_exit_0_the_message_must_end_a_short_output(wait):
    assert wait("claude", f"one\n\ntwo\n{BANNER}\n", code=0) == 2 * HOUR
    assert wait("claude", f"one\ntwo\nthree\n{BANNER}\n", code=0) is False
    assert wait("claude", f"{BANNER}\nThat was the message.\n", code=0) is False
    assert wait("claude", f"The message was: {BANNER}\n", code=0) is False
    assert wait("claude", BANNER, REPORT, code=0) == 2 * HOUR
    assert wait("claude", REPORT, BANNER, code=0) is False


def test_after_a_failure_the_message_is_found_in_either_stream_above_other_lines(wait):
    assert wait("claude", f"{BANNER}\n{REPORT * 50}", "oops") == 2 * HOUR
    assert wait("claude", REPORT, f"{BANNER}\nmake: *** [brief] Error 1") == 2 * HOUR
    assert wait("claude", f"{BANNER}\nYou've hit your limit · resets 10am") == HOUR


def test_a_retry_counts_only_if_the_run_failed_with_no_further_word(wait):
    notice = "Attempt 1 failed with status 429. Retrying with backoff..."
    assert wait("gemini", "", notice) is None
    assert wait("gemini", "", notice, code=0) is False
    assert wait("gemini", "The answer.", notice) is False


def test_a_json_example_in_an_answer_is_no_limit(wait):
    assert wait("claude", f"Like this:\n```json\n{events(result(BANNER))}```\n", code=0) is False


def test_a_final_result_decides_over_all_else(wait):
    assert wait("claude", events(window("rejected"), result(BANNER, error=False)), BANNER) is False
    assert wait("claude", events(result("Prompt is too long")), BANNER) is False
    assert wait("claude", events(result("", api_error_status=429)), code=0) is None
    assert wait("claude", json.dumps(result(BANNER), indent=2), code=0) == 2 * HOUR
    assert wait("gemini", json.dumps({"response": BANNER}), "[API Error: 429]", code=0) is False


def test_a_refused_window_gives_the_exact_reset(wait):
    assert wait("claude", events(window("rejected"), result(BANNER))) == HOUR
    assert wait("claude", events(window("rejected"), result("Words never seen before"))) == HOUR
    later = window("rejected", "seven_day", resetsAt=1802260800)
    assert wait("claude", events(later, window("rejected"))) == 3 * HOUR
    assert wait("claude", events(window("rejected"), window("allowed"))) is False
    assert wait("claude", events(window("rejected", isUsingOverage=True))) is False


def test_a_transcript_that_quotes_a_limit_is_no_limit(wait):
    said = {"type": "assistant", "message": {"content": [{"type": "text", "text": BANNER}]}}
    retried = {"type": "system", "subtype": "api_retry", "error_status": 429, "error": "rate_limit"}
    assert wait("claude", events(said, retried, {"type": "user", "message": BANNER})) is False
    assert wait("claude", events({**said, "error": "rate_limit"})) == 2 * HOUR


def test_events_cut_in_the_middle_of_a_line_are_still_read(wait):
    talk = [{"type": "user", "text": f"Error: {BANNER}"}] * 5000
    assert wait("claude", json.dumps([*talk, result(BANNER)]), code=0) == 2 * HOUR
    assert wait("claude", json.dumps([*talk, result("Done", error=False)])) is False
    assert wait("claude", json.dumps({"type": "user", "message": talk})) is False


def test_codex_events_count_only_if_the_turn_did_not_complete(wait):
    error = {"type": "error", "message": "You've hit your usage limit. Try again in 1 hour."}
    assert wait("codex", events(error)) == HOUR
    assert wait("codex", events({"id": "0", "msg": error}), code=0) == HOUR
    assert wait("codex", events(error, {"type": "turn.completed"}), code=0) is False
    assert wait("codex", events(error, {"type": "turn.failed", "error": {"message": "x"}})) is False


def test_a_bare_time_from_codex_is_today_in_the_local_zone(wait):
    output = "ERROR: You've hit your usage limit. Try again at 5:00 PM."
    assert wait("codex", output, zone="Asia/Tokyo") == -HOUR


def test_a_gateways_date_is_in_utc(wait):
    assert wait("claude", "spend limit reached · resets Feb 11", zone="Asia/Tokyo") == 15 * HOUR


def test_geminis_exit_code_is_a_limit_unless_the_server_was_full(wait):
    assert wait("gemini", "", code=173) is None
    full = {"error": {"message": "No capacity available for model x", "code": 429}}
    assert wait("gemini", "", json.dumps(full, indent=2), code=173) is False


@pytest.mark.parametrize(
    "rest",
    [
        " job=brief remaining=600",
        " label=brief-2 remaining=600s",
        ": brief seconds_remaining=600",
        " brief remaining_sec: 600 reason=quota",
        " brief (600 seconds remaining)",
        " brief 10m left",
        " brief 600",
        " brief-2 600s",
        " 600",
        " until=1802250600",
    ],
)
def test_a_guard_scripts_line_is_a_limit_with_its_seconds(wait, rest):
    assert wait("claude", f"CLAUDE_QUOTA_JOB_SKIPPED{rest}\n", code=0) == 600


def test_a_guard_scripts_line_counts_only_when_it_is_the_scripts_own(wait):
    line = "[guard] CLAUDE_QUOTA_JOB_SKIPPED feed-2\n"
    assert wait("claude", REPORT, line, code=0) is None
    assert wait("claude", REPORT + line, code=0) is None
    assert wait("claude", line + REPORT, code=0) is False
    assert wait("claude", "I counted 3 CLAUDE_QUOTA_JOB_SKIPPED lines", code=0) is False
    assert wait("codex", line, code=0) is False


@pytest.mark.parametrize(
    ("ending", "hours"),
    [(" (Japan)", 2), (" (asia/tokyo)", 2), (" (Max)", 11), ("\n(Asia/Seoul)", 2), ("\n(UTC)", 11)],
)
def test_a_zone_may_be_one_word_or_wrapped_to_the_next_line(wait, ending, hours):
    assert wait("claude", f"You've hit your limit · resets 8pm{ending}\n") == hours * 3600


def test_having_no_credits_left_is_a_limit(wait):
    assert wait("codex", "ERROR: unexpected status 402: You have no credits remaining") is None


@pytest.mark.parametrize(
    "answer",
    [
        "You have exceeded your budget for groceries this month by $40.",
        "You've reached your credit limit on the Visa card.",
        "You've reached the limit of what a regex can do here.",
        "Quota exceeded: the sales team beat its target.",
    ],
)
def test_an_answer_that_opens_as_a_limit_does_is_no_limit(wait, answer):
    assert wait("claude", answer, code=0) is False


@pytest.mark.parametrize("code", [0, 1])
@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("You've hit your limit for Claude messages. Limits will reset at 10:00 AM.", 3600),
        ("You are out of free messages until 10 AM", 3600),
        ("You've hit your limit · resets in half an hour", 1800),
        ("You've hit your limit · resets in four hours", 14400),
    ],
)
def test_a_limit_in_longer_words_is_read(wait, output, expected, code):
    assert wait("claude", output, code=code) == expected
