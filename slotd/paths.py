"""Where things are. Paths are strings because importing pathlib would slow `slotctl status`."""

import os

DEFAULT_JOB_FILE = "~/.config/slotd/jobs.yaml"
DEFAULT_HOME = "~/.local/state/slotd"


def absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))


def job_file(named: str | None = None) -> str:
    return absolute(named or os.environ.get("SLOTD_CONFIG") or DEFAULT_JOB_FILE)


class Home:
    """The state folder of one daemon."""

    def __init__(self, root: str | None = None) -> None:
        self.root = absolute(root or os.environ.get("SLOTD_HOME") or DEFAULT_HOME)
        self.database = os.path.join(self.root, "slotd.db")
        self.socket = os.path.join(self.root, "slotd.sock")
        self.lock = os.path.join(self.root, "slotd.lock")
        self.slot_log = os.path.join(self.root, "slot.log")
        self.daemon_log = os.path.join(self.root, "daemon.log")
        self.logs = os.path.join(self.root, "logs")
        self.reports = os.path.join(self.root, "keepers")

    def create(self) -> None:
        for folder in (self.root, self.logs, self.reports):
            os.makedirs(folder, mode=0o700, exist_ok=True)
        os.chmod(self.root, 0o700)

    def run_log(self, run_id: int) -> str:
        return f"{self.logs}/{run_id}.log"

    def keeper_report(self, run_id: int, keeper_pid: int) -> str:
        # A run whose gate never opened gets a second keeper, so the run's id is not enough.
        return f"{self.reports}/{run_id}-{keeper_pid}.json"
