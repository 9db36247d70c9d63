import asyncio
from types import SimpleNamespace

from slotd.core.plan import Limits, Notify
from slotd.daemon import notifier_outbox
from slotd.daemon.daemon import Daemon
from slotd.daemon.lock import HomeLock
from slotd.daemon.notifier_outbox import LONGEST_QUEUE, Failure, Outbox
from slotd.host.desktop import notification_command
from slotd.notify.channels import Call, Desktop, Hook
from slotd.notify.messages import Kind, compose
from tests.support.daemon import alive

NASTY = r'-e" & (do shell script "x") <a href=\074> $(x)'
MESSAGE = compose(Kind.FAILING, False, {"sync": NASTY})


def test_osascript_gets_the_text_only_as_arguments():
    *script, dashes, title, body = notification_command("/usr/bin/osascript", "-t", NASTY)
    assert (dashes, title, body) == ("--", "-t", NASTY)
    assert script == notification_command("/usr/bin/osascript", "", "")[:-3]


def test_notify_send_gets_no_option_markup_or_escape():
    assert notification_command("/bin/notify-send", "-t", r"<b>&\074")[-3:] == [
        "--",
        "-t",
        r"&lt;b&gt;&amp;\\074",
    ]


def test_with_no_desktop_notifier_there_is_nothing_to_call(monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert Desktop().call(MESSAGE) is None


def test_a_hook_gets_the_text_as_whole_arguments_and_never_as_a_script():
    call = Hook(("say", "$SLOTD_TITLE", "${SLOTD_MESSAGE}", "x $SLOTD_TITLE")).call(MESSAGE)
    assert call.argv == ["say", "slotd: sync keeps failing", NASTY, "x $SLOTD_TITLE"]
    assert call.variables["SLOTD_MESSAGE"] == NASTY
    for shell in (("/bin/sh", "-c", "$SLOTD_MESSAGE"), ("bash", "-lc", "$SLOTD_MESSAGE")):
        assert Hook(shell).call(MESSAGE).argv == list(shell)


async def sent_through(outcomes, count):
    """The bodies that a hook is tried with, when its first tries end as `outcomes`."""
    problems, tried = SimpleNamespace(set=lambda *_: None, clear=lambda _: None), []
    outbox = Outbox(SimpleNamespace(problems=problems))

    async def perform(call):
        tried.append(int(call.variables["SLOTD_MESSAGE"]))
        return outcomes.pop(0) if outcomes else None

    outbox.perform = perform
    outbox.configure(Notify(desktop=False, command=("hook",)))
    for number in range(count):
        outbox.post(MESSAGE._replace(body=str(number)))
    async with asyncio.timeout(30):
        while count - 1 not in tried:
            await asyncio.sleep(0.01)
    return tried


async def test_a_full_queue_keeps_the_newest():
    assert await sent_through([], 100) == list(range(100 - LONGEST_QUEUE, 100))


async def test_only_a_failure_that_may_pass_is_tried_again_and_not_for_ever(monkeypatch):
    monkeypatch.setattr(notifier_outbox, "RETRY_DELAYS", (0, 0))
    outcomes = [Failure("", False), *[Failure("", True)] * 3]
    assert await sent_through(outcomes, 3) == [0, 1, 1, 1, 2]


async def test_a_channel_that_hangs_is_ended_with_its_children(daemon, monkeypatch):
    monkeypatch.setattr(notifier_outbox, "LIMITS", Limits(timeout=1, kill_after=0.1))
    daemon.write({"notify": {"desktop": False}, "jobs": {"a": {"run": "true"}}})
    lock = HomeLock(daemon.home)
    lock.take()
    inside = Daemon(lock, str(daemon.job_file), subreaper=False)
    try:
        call = Call(["/bin/sh", "-c", "sleep 600 & echo $! > child; wait"], {})
        assert await inside.notifier.outbox.perform(call) == Failure("it took over 1s", False)
        assert not alive(daemon.written("child"))
    finally:
        inside.stop()
        inside.close()
