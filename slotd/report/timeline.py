"""Where each run, wait and hold goes in the timeline. Across in percent, down in pixels."""

import heapq
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from itertools import pairwise
from typing import Any, NamedTuple

from slotd.core.memory import Span
from slotd.core.pauses import Pause
from slotd.core.run import State
from slotd.records import outcome
from slotd.report.period import CROWDING, DAY, LEAST_WAIT, Period, counts_as_skip
from slotd.text import plural, printable, size, span

Record = dict[str, Any]

# The longest period for which a strip covers so much time, with a tick so often.
_SCALES = (
    (420, 60, 10),
    (4200, 600, 60),
    (7 * 3600, 3600, 300),
    (1.6 * DAY, 6 * 3600, 1800),
    (float("inf"), DAY, 2 * 3600),
)
_LANE_HEIGHTS = {"waiting": 4.0, "slots": 11.0, "no slot": 6.0}
_TALLEST = {"waiting": 56.0, "slots": 132.0, "no slot": 48.0}
_TOP, _BAND_GAP, _BAR, _AXIS = 13.0, 4.0, 6.0, 22.0
_MOST_BARS = 6
_THINNEST = 0.15  # a pixel or two
_SEAM = 0.06  # between two runs that follow at once
_LETTER_WIDTH = 0.56
_LONGEST_DETAIL = 200
_EVERYTHING = Pause("all", None, 0).subject
_HOLD_WORDS = {
    "pause": "{} was paused",
    "quota": "quota {} held its jobs",
    "sleep": "the machine slept",
    "down": "the daemon was down",
}


class Mark(NamedTuple):
    kind: str
    x: float
    width: float
    y: float
    height: float
    tip: str
    label: str = ""


@dataclass(slots=True)
class Strip:
    """One line of the timeline, such as a day."""

    start: float
    end: float
    title: str
    subtitle: str
    ticks: list[tuple[float, str]]
    holds: list[Mark] = field(default_factory=list)
    marks: list[Mark] = field(default_factory=list)
    flags: list[float] = field(default_factory=list)  # where the worst pile-up comes round

    def x(self, moment: float) -> float:
        share = (moment - self.start) / (self.end - self.start)
        return round(100 * min(max(share, 0.0), 1.0), 3)


class Band(NamedTuple):
    name: str
    top: float
    lanes: int
    lane_height: float

    @property
    def height(self) -> float:
        return round(self.lanes * self.lane_height, 2)


class _Stretch(NamedTuple):
    start: float
    end: float
    record: Record


def lanes_for(stretches: Sequence[tuple[float, float, Any]]) -> list[int]:
    """The lowest free lane for each, in order of start. So lane N is used only with N+1 at once."""
    busy: list[tuple[float, int]] = []
    free: list[int] = []
    lanes = []
    for start, end, _ in stretches:
        while busy and busy[0][0] <= start:
            heapq.heappush(free, heapq.heappop(busy)[1])
        lanes.append(heapq.heappop(free) if free else len(busy))
        heapq.heappush(busy, (end, lanes[-1]))
    return lanes


def _is_excused(record: Record) -> bool:
    return record["state"] == State.SKIPPED and not counts_as_skip(record["reason"])


class Timeline:
    def __init__(
        self, period: Period, records: Sequence[Record], slots: int, flagged_minute: int | None
    ) -> None:
        self.period = period
        self.strips = self._strips()
        self._starts = [strip.start for strip in self.strips]
        self.bands: list[Band] = []
        self.kinds: set[str] = set()
        self.bottom = _TOP
        for name, stretches in self._by_band(records).items():
            stretches.sort(key=lambda stretch: (stretch.start, -stretch.end))
            lanes = lanes_for(stretches)
            least = min(slots, 12) if name == "slots" else 0
            if count := max(least, max(lanes, default=-1) + 1):
                height = min(_LANE_HEIGHTS[name], _TALLEST[name] / count)
                self.bands.append(band := Band(name, self.bottom, count, height))
                self.bottom += band.height + _BAND_GAP
                for stretch, lane in zip(stretches, lanes, strict=True):
                    self._draw_run(band, lane, stretch)
        self._draw_holds()
        self.height = round(self.bottom + _AXIS)
        if flagged_minute is not None and self.strips[0].end - self.strips[0].start >= 3600:
            self._flag(records, flagged_minute)

    def _strips(self) -> list[Strip]:
        period = self.period
        _, length, tick = next(s for s in _SCALES if period.end - period.start <= s[0])
        midnight = datetime.combine(period.local(period.start).date(), time(), period.zone)

        def moments(step: float, start: float, end: float) -> list[float]:
            """The multiples of `step` on the wall clock that just enclose `start` and `end`."""
            number = int((start - midnight.timestamp() - 2 * 3600) // step)
            found = [float("-inf")]
            while found[-1] < end:
                moment = (midnight + timedelta(seconds=number * step)).timestamp()
                found = [moment] if moment <= start else [*found, max(moment, found[-1])]
                number += 1
            return list(dict.fromkeys(found))

        strips = []
        for start, end in pairwise(moments(length, period.start, period.end)):
            local, clock = period.local(start), "%H:%M:%S" if tick < 60 else "%H:%M"
            subtitle = f"{local:%b} {local.day}" if length == DAY else f"{local:%H:%M}"
            strip = Strip(start, end, f"{local:%a}", subtitle, [])
            for moment in moments(tick, start, end)[:-1]:
                strip.ticks.append((strip.x(moment), format(period.local(moment), clock)))
            strips.append(strip)
        return strips

    def _by_band(self, records: Sequence[Record]) -> dict[str, list[_Stretch]]:
        bands: dict[str, list[_Stretch]] = {name: [] for name in _LANE_HEIGHTS}
        for record in records:
            ready, started = record["ready"], record["started"]
            ended = min(record["ended"] or self.period.end, self.period.end)
            if started is not None:
                band = "slots" if record["slot"] else "no slot"
                bands[band].append(_Stretch(started, max(ended, started), record))
                if started - ready >= LEAST_WAIT:
                    bands["waiting"].append(_Stretch(ready, started, record))
            elif ready <= ended or record["ended"]:
                ended = record["due"] if _is_excused(record) else ended
                # Skips that take no time still need lanes of their own, to be seen side by side.
                ready = min(ready, ended)
                bands["waiting"].append(_Stretch(ready, max(ended, ready + LEAST_WAIT), record))
        return bands

    def _pieces(self, start: float, end: float) -> Iterator[tuple[Strip, float, float]]:
        if end < self.period.start or start > self.period.end:
            return
        start, end = max(start, self.period.start), min(end, self.period.end)
        for strip in self.strips[max(bisect_right(self._starts, start) - 1, 0) :]:
            x = min(strip.x(start), 100 - _THINNEST)
            yield strip, x, round(max(strip.x(end) - x - _SEAM, _THINNEST), 3)
            if end <= strip.end:
                return

    def _draw_run(self, band: Band, lane: int, stretch: _Stretch) -> None:
        record, waiting = stretch.record, band.name == "waiting"
        kind = "waiting" if waiting and record["started"] is not None else record["state"]
        kind = "excused" if _is_excused(record) else kind
        # Slots fill upwards and the queue rises above them, so a pile-up looks like one.
        place = lane if band.name == "no slot" else band.lanes - 1 - lane
        y = round(band.top + place * band.lane_height, 2)
        height = round(max(band.lane_height - 1, band.lane_height * 0.75), 2)
        tip, name = self._tip(record), printable(record["job"])
        for strip, x, width in self._pieces(stretch.start, stretch.end):
            fits = height >= 10 and width >= (len(name) + 1) * _LETTER_WIDTH
            strip.marks.append(Mark(kind, x, width, y, height, tip, name if fits else ""))
            self.kinds.add(kind)

    def _draw_holds(self) -> None:
        """What holds every job shades the strip. What holds only some is a bar beneath it."""
        bars = []
        for hold in self.period.spans:
            if hold.kind == "quota" or (hold.kind == "pause" and hold.name != _EVERYTHING):
                bars.append((hold.start, hold.end, hold))
            else:
                self._draw_hold(hold, _TOP - 2, self.bottom - _TOP)
        lanes = [min(lane, _MOST_BARS - 1) for lane in lanes_for(bars)]
        for (_, _, hold), lane in zip(bars, lanes, strict=True):
            self._draw_hold(hold, self.bottom + lane * _BAR - 1, _BAR - 1)
        self.bottom += (max(lanes, default=-1) + 1) * _BAR

    def _draw_hold(self, hold: Span, y: float, height: float) -> None:
        words = _HOLD_WORDS.get(hold.kind, hold.kind).format(printable(hold.name))
        times = f"{self._clock(hold.start)} to {self._clock(hold.end)}"
        tip = f"{words}\n{times}, {span(hold.end - hold.start)}"
        for strip, x, width in self._pieces(hold.start, hold.end):
            strip.holds.append(Mark(hold.kind, x, width, y, height, tip))
            self.kinds.add(hold.kind)

    def _flag(self, records: Sequence[Record], minute: int) -> None:
        held = (r["due"] for r in records if (r["held_by"] or r["reason"]) in CROWDING)
        for moment in sorted({due // 60 * 60 for due in held}):
            if self.period.local(moment).minute == minute and not self.period.back_at(moment):
                for strip, x, _ in self._pieces(moment, moment):
                    strip.flags.append(x)

    def _clock(self, moment: float) -> str:
        return f"{self.period.local(moment):%a %H:%M:%S}".removesuffix(":00")

    def _tip(self, run: Record) -> str:
        """The first line is the job's name alone, by which the page finds its other runs."""
        result = outcome(run["state"], run["reason"], run["exit_code"])
        result += f", attempt {run['attempt']}" if run["attempt"] > 1 else ""
        result += f", {plural(run['count'], 'firing')}" if run["count"] > 1 else ""
        lines = [run["job"], result, f"due {self._clock(run['due'])}"]
        end = run["ended"] or self.period.end
        wait = (run["started"] or end) - run["ready"]
        if wait >= LEAST_WAIT and run["count"] == 1:
            lines.append(f"waited {span(wait)}" + (f" ({run['held_by']})" * bool(run["held_by"])))
        if run["started"] is not None:
            so_far = " so far" if run["state"] == State.RUNNING else ""
            lines.append(
                f"ran {span(end - run['started'])}{so_far} from {self._clock(run['started'])}"
            )
        used = [f"CPU {span(run['cpu'])}"] if run["cpu"] else []
        used += [size(run["memory"])] if run["memory"] else []
        lines += [", ".join(used), (run["detail"] or "")[:_LONGEST_DETAIL]]
        return "\n".join(printable(line) for line in lines if line)
