"""What JSON output says of a run: an agent's events and result, or an API's response body."""

from collections.abc import Iterator
from typing import Any

Document = dict[str, Any]

_MOST_FIELDS = 300
_SENTENCES = ("result", "message", "msg", "text", "detail", "description")
_ERROR_FIELDS = (
    *_SENTENCES,
    *("error", "errors", "api_error", "api_error_status", "status_code", "code", "headers"),
)
_BODY_FIELDS = {"message", "detail", "documentation_url", "status", "code", "retry_after", "global"}
_STATUS_FIELDS = ("status", "status_code", "statusCode", "code", "error_code", "cod", "level")
_BAD_STATUSES = ("error", "fatal", "fail", "failed", "429", "over_query_limit")


def event_of(document: Document) -> Document:
    """Older versions of Codex wrap each event in `msg`."""
    inner = document.get("msg")
    return inner if isinstance(inner, dict) else document


def is_result(event: Document) -> bool:
    """Whether an agent ends its turn with this."""
    kind = event.get("type")
    return kind in ("result", "turn.completed", "turn.failed") or (not kind and "response" in event)


def is_progress(event: Document) -> bool:
    """Whether an agent was served here, so that an error before it was survived."""
    return event.get("type") in ("assistant", "item.completed", "agent_message", "message")


def is_error(document: Document, *, agent: bool) -> bool:
    kind = document.get("type")
    if document.get("severity") == "warning":
        return False
    if agent and kind not in (None, "result", "assistant", "turn.failed"):
        return bool(kind == "error")
    if "is_error" in document and not str(document.get("subtype")).startswith("error"):
        return bool(document["is_error"])
    return bool(
        document.get("error")
        or document.get("errors")
        or document.get("is_error")
        or document.get("isApiErrorMessage")
        or kind in ("error", "turn.failed")
        or document.get("ok", document.get("success")) is False
        or any(_word(document.get(key)) in _BAD_STATUSES for key in _STATUS_FIELDS)
        or (not agent and document.keys() <= _BODY_FIELDS and document.keys() & set(_SENTENCES))
    )


def describe(document: Document, *, agent: bool) -> tuple[str, str]:
    """An error's sentence for people ("" if it has none), and all of its fields as text."""
    if agent:
        # A result also lists the agent's own tool calls, which may quote anything.
        document = {key: value for key, value in document.items() if key in _ERROR_FIELDS}
    fields = list(_fields(document))
    sentences = (value for key, value in fields if key in (*_SENTENCES, "error", "errors"))
    sentence = max(sentences, key=lambda value: " " in value, default="")
    return sentence, "; ".join(f"{key}: {value}" for key, value in fields)


def refused_windows(events: list[Document]) -> list[Document]:
    """The usage windows that Claude Code last reported as spent, with no extra usage to go on."""
    windows = {
        _word(info.get("rateLimitType")): info
        for event in events
        if event.get("type") == "rate_limit_event"
        and isinstance(info := event.get("rate_limit_info"), dict)
    }
    return [
        info
        for info in windows.values()
        if info.get("status") == "rejected"
        and not info.get("isUsingOverage")
        and info.get("overageStatus") not in ("allowed", "allowed_warning")
    ]


def _word(value: object) -> str:
    return str(value).lower() if isinstance(value, str | int) else ""


def _fields(document: Document) -> Iterator[tuple[str, str]]:
    pending: list[tuple[str, object]] = [("", document)]
    for _ in range(_MOST_FIELDS):
        if not pending:
            return
        key, value = pending.pop()
        if isinstance(value, dict):
            pending += reversed(value.items())
        elif isinstance(value, list):
            pending += ((key, item) for item in reversed(value))
        elif value is not None and not isinstance(value, bool):
            yield key, str(value)
