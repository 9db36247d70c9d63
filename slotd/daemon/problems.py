"""What is wrong with the daemon itself just now. `status` shows these."""

import logging
from collections.abc import Callable

from slotd.text import printable

JOB_FILE = "job-file"
log = logging.getLogger("slotd")


class Problems:
    def __init__(self, on_change: Callable[[str, str | None], None]) -> None:
        self.current: dict[str, str] = {}
        self._on_change = on_change

    def set(self, key: str, sentence: str | None) -> None:
        if not sentence:
            self.clear(key)
        elif self.current.get(key) != sentence:
            self.current[key] = sentence
            log.warning("%s", "\n".join(map(printable, sentence.split("\n"))))
            self._on_change(key, sentence)

    def clear(self, key: str) -> None:
        if self.current.pop(key, None):
            log.info("%s: all right again", key)
            self._on_change(key, None)
