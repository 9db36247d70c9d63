"""The wording of pauses, quotas and runs that several commands share."""

from __future__ import annotations

from slotd.text import clock, listing, relative

TYPE_CHECKING = False
if TYPE_CHECKING:
    from slotd.records import Record


def at(moment: float, now: float) -> str:
    # People plan in minutes, unless the moment is near.
    shown = moment if abs(moment - now) < 600 else moment // 60 * 60
    return f"{clock(shown, now)} ({relative(moment, now)})"


def pause_sentence(pause: Record, now: float) -> str:
    until = f"until {at(pause['until'], now)}" if pause["until"] else "until `slotctl resume`"
    catch_up = ", then catches up" if pause["catch_up"] else ""
    note = f": {pause['note']}" if pause["note"] else ""
    return f"{pause['subject']} is paused {until}{catch_up}{note}"


def quota_sentences(quota: Record, now: float) -> list[str]:
    name = quota["name"]
    if quota["state"] == "open":
        lines = [f"quota {name} is open until {at(quota['until'], now)}"]
    elif quota["state"] == "half-open":
        lines = [f"quota {name} is half-open: one run probes it"]
    else:
        lines = [f"quota {name} is closed{' and catching up' if quota['owed'] else ''}"]
    if quota["run"]:
        cause = f": {quota['line']}" if quota["line"] else ""
        lines.append(f"tripped by {quota['job']} (run {quota['run']}){cause}")
    elif quota["by_hand"]:
        lines.append("opened by hand")
    if quota["owed"]:
        lines.append(f"owed: {listing(quota['owed'])}")
    return lines
