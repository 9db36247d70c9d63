"""The ways out. Each is a command, so that it can be timed out and leaves nothing in the daemon."""

import os
import re
import sys
from dataclasses import dataclass, field
from typing import NamedTuple

from slotd.core.plan import Notify
from slotd.host import desktop
from slotd.notify.messages import Message
from slotd.notify.web import URL_VARIABLE


class Call(NamedTuple):
    argv: list[str]
    variables: dict[str, str]


def variables_of(message: Message) -> dict[str, str]:
    return {
        "SLOTD_TITLE": message.title,
        "SLOTD_MESSAGE": message.body,
        "SLOTD_EVENT": message.kind,
        "SLOTD_STATE": "recovered" if message.recovered else "problem",
        "SLOTD_SUBJECTS": " ".join(message.subjects),
    }


def web_call(action: str, url: str, variables: dict[str, str] | None = None) -> Call:
    argv = [sys.executable, "-P", "-m", "slotd.notify.web", action]
    return Call(argv, {**(variables or {}), URL_VARIABLE: url})


@dataclass(frozen=True, slots=True)
class Desktop:
    name = "notify.desktop"

    def call(self, message: Message) -> Call | None:
        if program := desktop.notifier():
            return Call(desktop.notification_command(program, message.title, message.body), {})
        return None


@dataclass(frozen=True, slots=True)
class Hook:
    argv: tuple[str, ...] = field(repr=False)
    name = "notify.command"

    def call(self, message: Message) -> Call:
        variables = variables_of(message)
        # Only whole arguments, and never a shell's script, which would run the text as code.
        texts = {form % name: text for name, text in variables.items() for form in ("$%s", "${%s}")}
        arguments = [
            word if re.fullmatch("-[a-z]{0,2}c", before) else texts.get(word, word)
            for before, word in zip(self.argv, self.argv[1:], strict=False)
        ]
        return Call([os.path.expanduser(self.argv[0]), *arguments], variables)


@dataclass(frozen=True, slots=True)
class Service:
    url: str = field(repr=False)
    name: str

    def call(self, message: Message) -> Call:
        return web_call("send", self.url, variables_of(message))


Channel = Desktop | Hook | Service


def channels_of(settings: Notify) -> list[Channel]:
    channels: list[Channel] = [Desktop()] if settings.desktop else []
    if settings.command:
        channels.append(Hook(settings.command))
    for url in dict.fromkeys(settings.urls):
        channels.append(Service(url, f"notify.urls, number {settings.urls.index(url) + 1}"))
    return channels
