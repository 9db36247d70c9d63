"""The ceiling: APScheduler and a semaphore, with nothing stored and nothing tracked."""

import asyncio
import json
import sys
from datetime import UTC, datetime
from pathlib import Path

from apscheduler.schedulers.asyncio import AsyncIOScheduler
from apscheduler.triggers.cron import CronTrigger


async def main(folder):
    jobs, cap = json.loads((folder / "bare.json").read_text())
    slots = asyncio.Semaphore(cap or len(jobs))

    async def run(command):
        async with slots:
            await (await asyncio.create_subprocess_shell(command, cwd=folder)).wait()

    scheduler = AsyncIOScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None})
    for _, command, due in jobs:
        at = datetime.fromtimestamp(due, UTC)
        trigger = CronTrigger(hour=at.hour, minute=at.minute, second=at.second, timezone=UTC)
        scheduler.add_job(run, trigger, [command])
    scheduler.start()
    (folder / "ready").touch()
    await asyncio.Event().wait()


asyncio.run(main(Path(sys.argv[1])))
