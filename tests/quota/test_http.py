import pytest

REFUSED = "HTTP/2 429 \r\nretry-after: 30\r\n\r\n"
SERVED = "HTTP/2 200 \r\nx-ratelimit-remaining: 0\r\n\r\n"


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("curl: (56) The requested URL returned error: 429 Too Many Requests", None),
        ("2027-02-10 09:00:00 ERROR 429: Too Many Requests.", None),
        ("requests.exceptions.HTTPError: 429 Client Error:  for url: https://a.test/", None),
        (
            "httpx.HTTPStatusError: Client error '429 Too Many Requests' for url 'https://a.test'",
            None,
        ),
        ("urllib.error.HTTPError: HTTP Error 429: Too Many Requests", None),
        (
            "RetryError: (Caused by ResponseError('too many 429 error responses'))",
            None,
        ),
        ("aiohttp.ClientResponseError: 429, message='', url='https://a.test'", None),
        (
            "Request failed with status code 429\n    at f (a.js:1) {\n  'retry-after': '8'\n}",
            8,
        ),
        ("HTTP 403: API rate limit exceeded for installation ID 5 [rate reset in 12m05s]", 725),
        ("GraphQL: API rate limit already exceeded for user ID 5.", None),
        ("An error occurred (ThrottlingException) when calling it: Rate exceeded", None),
        ("toomanyrequests: You have reached your pull rate limit.", None),
        ("npm error code E429", None),
        ("ResourceExhausted: 429 Quota exceeded for quota metric 'Reads'", None),
        ("Requests have exceeded token rate limit of your tier. Please retry after 6 seconds.", 6),
        (
            "Error code: 400 - {'message': 'Your credit balance is too low to access the API.'}",
            None,
        ),
        ("The request cannot be completed because you have exceeded your quota.", None),
        ("got 429, retrying in 1s\ngot 429, retrying in 2s\ngiving up", None),
        ('{"level":"error","msg":"fetch: 429 Too Many Requests"}', None),
        ("<html>\n<title>429 Too Many Requests</title>\n</html>", None),
    ],
)
def test_a_failed_clients_report_is_a_limit(wait, output, expected):
    assert repr(wait("http", "", output + "\n")) == repr(expected and float(expected))


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (REFUSED + '{"error": "Slow down by backing off"}', 30),
        (REFUSED + "<html>\n" * 40, 30),
        ("HTTP/1.1 301 Moved\r\nretry-after: 5\r\n\r\n" + REFUSED, 30),
        ("HTTP/1.1 200 Connection established\r\n\r\n" + REFUSED, 30),
        (SERVED + '{"page": 1}' + REFUSED, 30),
        ("> GET / HTTP/2\n< HTTP/2 429\n< Retry-After: 30\n<\n* Connection left intact", 30),
        ("HTTP request sent, awaiting response... 429 Too Many Requests", None),
        ("HTTP/2 403\nx-ratelimit-remaining: 0\nx-ratelimit-reset: 1802250600\n\n{}", 600),
        (
            "HTTP/2 403\nretry-after: 60\nx-ratelimit-remaining: 9\nx-ratelimit-reset: 1802250600",
            60,
        ),
        (
            "HTTP/2 429\nanthropic-ratelimit-tokens-remaining: 0\n"
            "anthropic-ratelimit-tokens-reset: 2027-02-10T09:01:00Z",
            60,
        ),
        (SERVED + '{"errors":[{"type":"RATE_LIMITED","message":"Slow down"}]}', None),
        ('{"message":"API rate limit exceeded for 192.0.2.1.","documentation_url":"x"}', None),
        ('{"message":"You are being rate limited.","retry_after":6.5,"global":false}', 6.5),
        ('{"ok":false,"error":"ratelimited"}', None),
        ('{"title":"Too Many Requests","status":429}\n429', None),
        ('[{\n  "error": {"code": 429, "details": [{"retryDelay": "20s"}]}\n}\n]', 20),
        ('{"id": 1}{"error": {"code": "rate_limit_exceeded"}}', None),
        ('event: error\ndata: {"type":"error","error":{"type":"rate_limit_error"}}', None),
        ("Too Many Requests", None),
        ("429", None),
    ],
)
def test_a_refused_response_is_a_limit_after_exit_0(wait, output, expected):
    assert repr(wait("http", output + "\n", code=0)) == repr(expected and float(expected))


@pytest.mark.parametrize("code", [0, 1])
@pytest.mark.parametrize(
    "output",
    [
        REFUSED + SERVED + "fine",
        REFUSED + '{"error":"rate_limited"}' + SERVED,
        REFUSED + "Retrying in 30s\nSaved 12 pages",
        REFUSED + '{"error":{"message":"Request too large for this model"}}',
        REFUSED + '{"error":{"message":"The engine is currently overloaded"}}',
        "HTTP/2 403\nx-ratelimit-remaining: 41\nx-ratelimit-reset: 1802250600\n\nForbidden",
        "HTTP/2 401\nx-ratelimit-remaining: 0\n\nBad credentials",
        "HTTP/2 503\nretry-after: 5\n\nrate limit exceeded upstream",
        "HTTP/2 404\ncontent-length: 429\n",
        'HTTP Request: GET https://a.test "HTTP/1.1 429 Too Many Requests"\n'
        'HTTP Request: GET https://a.test "HTTP/1.1 200 OK"',
        "curl: (22) The requested URL returned error: 429\nWarning: Will retry in 1s.\nhello",
        "curl: (22) The requested URL returned error: 403",
        '[{"title":"API rate limit exceeded","number":429}]',
        '{"rate":{"limit":60,"remaining":0,"reset":1802250600}}',
        '{"error":null,"text":"429 Too Many Requests"}',
        'Traceback:\n  File "a.py", line 429, in f\n    except RateLimitError:\nNameError: x',
        "Received 429 records",
        "429 tests passed",
        "done: rate_limited=0 throttled: false",
        "Finished; no rate limit exceeded",
        "write /data/out: disk quota exceeded",
        "Error: GC overhead limit exceeded",
    ],
)
def test_a_lookalike_is_no_limit(wait, output, code):
    assert wait("http", output + "\n", code=code) is False


def test_headers_and_body_may_be_in_different_streams(wait):
    assert wait("http", '{"error":"rate_limited"}', REFUSED, code=0) == 30
    too_large = '{"error":{"message":"Request too large"}}'
    assert (
        wait("http", too_large, "curl: (22) The requested URL returned error: 429", code=22)
        is False
    )


def test_a_refusal_on_stderr_was_survived_if_a_body_came(wait):
    refusal = "curl: (22) The requested URL returned error: 429"
    assert wait("http", "the page", refusal, code=0) is False
    assert wait("http", "", refusal, code=0) is None


def test_a_refusal_that_was_survived_long_before_a_failure_is_no_limit(wait):
    assert wait("http", "HTTP Error 429\n" + "saved a page\n" * 40 + "KeyError: 'x'") is False


def page(title):
    return f"<html>\n<head><title>{title}</title></head>\n<body>\n<p>proxy</p>\n</body>\n</html>\n"


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        (page("429 Too Many Requests"), None),
        ("error code: 1015", None),
        (page("429 Too Many Requests") + page("Home"), False),
        (page("429 Too Many Requests - a guide"), False),
        (SERVED + page("429 Too Many Requests"), False),
    ],
)
def test_a_proxys_refusal_page_is_a_limit_though_curl_exits_0(wait, output, expected):
    assert wait("http", output, code=0) is expected


@pytest.mark.parametrize(
    ("output", "expected"),
    [
        ("FloodWaitError: A wait of 300 seconds is required", 300),
        ("Your application has reached a rate/request limit. Retry will occur after: 90", 90),
        ("RetryAfter: Flood control exceeded. Retry in 12 seconds", 12),
        ("RedditAPIException: RATELIMIT: Take a break for 9 minutes before trying again.", 540),
    ],
)
def test_social_sites_have_their_own_words_for_a_limit(wait, output, expected):
    assert wait("http", output) == expected
