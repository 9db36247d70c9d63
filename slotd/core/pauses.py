"""Pauses of everything, of a group or of a job."""

from dataclasses import dataclass
from typing import Literal

Scope = Literal["all", "group", "job"]


@dataclass(slots=True)
class Pause:
    scope: Scope
    name: str | None
    since: float
    until: float | None = None
    note: str | None = None
    catch_up: bool = False

    @property
    def subject(self) -> str:
        if self.scope == "all":
            return "everything"
        return f"group {self.name}" if self.scope == "group" else str(self.name)


class Pauses:
    """The pauses in force: at most one for each subject."""

    def __init__(self, pauses: list[Pause]) -> None:
        self._by_subject = {(pause.scope, pause.name): pause for pause in pauses}

    def all(self) -> list[Pause]:
        return list(self._by_subject.values())

    def get(self, scope: Scope, name: str | None) -> Pause | None:
        return self._by_subject.get((scope, name))

    def add(self, pause: Pause) -> None:
        if earlier := self.get(pause.scope, pause.name):
            pause.since = earlier.since
        self._by_subject[pause.scope, pause.name] = pause

    def remove(self, pause: Pause) -> None:
        del self._by_subject[pause.scope, pause.name]

    def covering(self, job: str, group: str | None) -> Pause | None:
        """The pause that holds this job the longest."""
        if not self._by_subject:
            return None
        found = (self.get("job", job), self.get("group", group), self.get("all", None))
        return max(filter(None, found), key=lambda pause: pause.until or float("inf"), default=None)

    def first_to_end(self) -> Pause | None:
        timed = (pause for pause in self._by_subject.values() if pause.until is not None)
        return min(timed, key=lambda pause: pause.until or 0, default=None)
