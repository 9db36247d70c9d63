"""The entry point of slotd."""

import argparse
import gc
import logging
import sys

from slotd import paths
from slotd.daemon.lock import HomeLock
from slotd.errors import SlotdError
from slotd.host.files import trim_log


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="slotd",
        description="Run the scheduler in the foreground. Running jobs outlive it.",
    )
    parser.add_argument("--config", metavar="FILE", help=f"default: {paths.DEFAULT_JOB_FILE}")
    parser.add_argument(
        "--no-subreaper", action="store_true", help="on Linux, track processes only as on macOS"
    )
    args = parser.parse_args()
    logging.basicConfig(format="%(asctime)s %(message)s", datefmt="%Y-%m-%dT%H:%M:%S%z")
    logging.getLogger("slotd").setLevel(logging.INFO)
    logging.raiseExceptions = False  # a full disk must not turn each message into a traceback
    try:
        lock = HomeLock(paths.Home())
        trim_log(lock.home.daemon_log)
        lock.take()
        # Start-up makes many objects and no garbage, so collecting would only slow it.
        gc.disable()
        import uvloop

        from slotd.daemon.daemon import serve

        uvloop.run(serve(lock, paths.job_file(args.config), not args.no_subreaper))
    except (SlotdError, OSError) as error:
        print(f"slotd: {error}", file=sys.stderr)
        return 1
    return 0
