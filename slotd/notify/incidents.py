"""What is wrong, set against what the user has been told. No I/O and no clock.

An incident is told once, and so is its recovery. Nothing is dropped to prevent a flood:
- news of one kind waits longer the more of it was sent lately, and then goes as one message;
- an incident that keeps coming back counts as one until it has stayed away.
"""

import json
from dataclasses import dataclass

from slotd.notify.messages import RECOVERIES, Kind, Message, clipped, compose
from slotd.text import span

GAPS = (0.0, 2.0, 10.0, 60.0, 600.0, 1800.0)  # by the number of recent messages of the kind
RECENT = 3 * 3600.0
FLAPPING = 3  # bouts
STEADY = 2 * 3600.0
STEADY_JOB_FILE = 600.0  # somebody is editing it, and needs to hear of the next slip


@dataclass(slots=True)
class Incident:
    trouble: str | None  # the sentence, until it has been told
    recovery: str | None = None  # likewise
    well_since: float | None = None
    bouts: int = 1

    @property
    def settled(self) -> bool:
        """Told to its end, and remembered only to recognise a relapse."""
        return self.well_since is not None and self.trouble is None and self.recovery is None


def _steady(kind: Kind) -> float:
    return STEADY_JOB_FILE if kind == Kind.JOB_FILE else STEADY


def _topic(kind: Kind, recovered: bool) -> str:
    return f"{kind} over" if recovered else kind


class Incidents:
    def __init__(self, stored: str | None = None) -> None:
        self._known: dict[Kind, dict[str, Incident]] = {kind: {} for kind in Kind}
        self._sent: dict[str, list[float]] = {}
        self.changed = False
        if stored:
            known, self._sent = json.loads(stored)
            for kind, incidents in self._known.items():
                incidents |= {name: Incident(*row) for name, row in known.get(kind, {}).items()}

    def dump(self) -> str:
        known = {
            kind: {name: (i.trouble, i.recovery, i.well_since, i.bouts) for name, i in of.items()}
            for kind, of in self._known.items()
        }
        return json.dumps([known, self._sent])

    def is_open(self, kind: Kind, subject: str = "") -> bool:
        incident = self._known[kind].get(subject)
        return incident is not None and incident.well_since is None

    def subjects(self, kind: Kind) -> list[str]:
        return list(self._known[kind])

    def open(self, kind: Kind, subject: str, sentence: str, now: float) -> None:
        incident, sentence = self._known[kind].get(subject), clipped(sentence)
        if incident is None:
            self._known[kind][subject] = Incident(sentence)
        elif incident.settled:
            relapse = now - (incident.well_since or 0) < _steady(kind)
            bouts = incident.bouts + 1 if relapse else 1
            if bouts >= FLAPPING:
                sentence += (
                    " This keeps coming back, so you will next hear of it when it has stayed away"
                    f" for {span(_steady(kind))}."
                )
            self._known[kind][subject] = Incident(sentence, bouts=bouts)
        elif incident.well_since is not None:
            incident.well_since = incident.recovery = None
        else:
            return
        self.changed = True

    def close(self, kind: Kind, subject: str, sentence: str, now: float) -> None:
        if self.is_open(kind, subject):
            incident = self._known[kind][subject]
            incident.well_since = now
            incident.recovery = clipped(sentence) if kind in RECOVERIES else None
            self.changed = True

    def happened(self, kind: Kind, subject: str, sentence: str, now: float) -> None:
        """An incident with no recovery. The next one is news again."""
        self.open(kind, subject, sentence, now)
        self.close(kind, subject, "", now)

    def forget(self, kind: Kind, subject: str) -> None:
        del self._known[kind][subject]
        self.changed = True

    def take(self, now: float) -> list[Message]:
        """The messages that may go now. They count as told."""
        self._tidy(now)
        messages = []
        for kind in Kind:
            for recovered in (False, True):
                news = self._news(kind, recovered)
                due = {subject: i for subject, (at, i) in news.items() if at <= now}
                if due:
                    told = {subject: _tell(i, recovered) for subject, i in due.items()}
                    messages.append(compose(kind, recovered, told))
                    self._sent.setdefault(_topic(kind, recovered), []).append(now)
                    self.changed = True
        self._tidy(now)
        return messages

    def next_at(self) -> float | None:
        """When `take` will next have something, if nothing else happens."""
        news = (self._news(kind, recovered) for kind in Kind for recovered in (False, True))
        return min((at for of_topic in news for at, _ in of_topic.values()), default=None)

    def _news(self, kind: Kind, recovered: bool) -> dict[str, tuple[float, Incident]]:
        """What is untold, and when it may go. A recovery never overtakes its trouble."""
        sent = self._sent.get(_topic(kind, recovered))
        free_at = sent[-1] + GAPS[min(len(sent), len(GAPS) - 1)] if sent else 0.0
        news = {}
        for subject, incident in self._known[kind].items():
            if incident.trouble is not None:
                if not recovered:
                    news[subject] = free_at, incident
            elif recovered and incident.recovery is not None:
                proof = _steady(kind) if incident.bouts >= FLAPPING else 0
                news[subject] = max(free_at, (incident.well_since or 0) + proof), incident
        return news

    def _tidy(self, now: float) -> None:
        """Drop what no longer matters. A clock that was set back must not hold anything up."""
        for sent in self._sent.values():
            sent[:] = [min(moment, now) for moment in sent if now - moment < RECENT]
        for kind, incidents in self._known.items():
            remembered = _steady(kind) if kind in RECOVERIES else 0
            for subject, incident in list(incidents.items()):
                if incident.well_since is not None:
                    incident.well_since = min(incident.well_since, now)
                    if incident.settled and now - incident.well_since >= remembered:
                        del incidents[subject]


def _tell(incident: Incident, recovered: bool) -> str:
    if recovered:
        sentence, incident.recovery = incident.recovery, None
    else:
        sentence, incident.trouble = incident.trouble, None
    return sentence or ""
