"""What is wrong with the daemon itself just now. `status` shows these."""

import logging

from slotd.text import printable

JOB_FILE = "job-file"
log = logging.getLogger("slotd")


class Problems:
    def __init__(self) -> None:
        self.current: dict[str, str] = {}

    def set(self, key: str, sentence: str | None) -> None:
        if not sentence:
            self.clear(key)
        elif self.current.get(key) != sentence:
            self.current[key] = sentence
            log.warning("%s", "\n".join(map(printable, sentence.split("\n"))))

    def clear(self, key: str) -> None:
        if self.current.pop(key, None):
            log.info("%s: all right again", key)
