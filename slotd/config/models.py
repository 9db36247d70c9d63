"""The keys of the job file. What is left out takes its default from `slotd.core.plan`.

Each key's docstring is its description in the JSON Schema.
"""

from typing import Annotated

from typing_extensions import TypedDict

from slotd.config import values as v


class JobKeys(TypedDict, total=False):
    run: v.Argv
    """A list is a program and its arguments; a string goes to /bin/sh -c."""
    cron: Annotated[list[v.Cron], v.several()]
    """Five fields or a nickname such as "@daily", as Vixie cron reads them."""
    at: Annotated[list[v.TimeOfDay], v.several(commas=True)]
    """Times of day, such as 9:00, 09:00:30 or 6pm."""
    days: Annotated[list[v.Weekdays], v.several()]
    """The weekdays on which `at` fires, such as mon-fri, [sat, sun] or weekdays."""
    every: v.Interval
    """An interval of 1s or more, counted from when the job is first seen."""
    on_start: v.Boolean
    """Fire once per boot, and when the job is first seen."""
    start_when_added: v.Boolean
    """If false, `on_start` waits for the next boot."""
    timezone: v.Zone
    """An IANA name, or `system`."""
    jitter: v.Duration
    """Start up to this much after the due time."""
    group: v.Name
    """One of `groups`."""
    quota: v.Name
    """One of `quotas`."""
    priority: Annotated[int, v.whole(-1_000_000, 1_000_000)]
    """Higher starts first."""
    slot: v.Boolean
    """If false, the job takes no slot."""
    locks: Annotated[list[v.Name], v.several(commas=True)]
    """Names that one run holds at a time."""
    chrome_profile: v.Path
    """The job's own user-data folder: a lock, and a way to find its browser."""
    timeout: v.TimeLimit
    """Awake time allowed, or `none`. The default is 15m, or 45m with a quota."""
    kill_after: v.Duration
    """Time from the first stop signal to SIGKILL."""
    stall: v.TimeLimit
    """Stop a run with no output and no CPU progress for so long."""
    max_memory: v.Memory
    """Stop a run that grows above this size."""
    leave_running: v.Boolean
    """Spare what a run leaves behind when it ends by itself."""
    max_late: v.Lateness
    """How long after its due time a run may still start: a duration, `today` or `never`."""
    overlap: Annotated[str, v.choice("skip", "queue")]
    """What to do with a firing while the last run goes on."""
    retries: Annotated[int, v.whole(0, 1000)]
    """How many more attempts follow a failure or a timeout."""
    retry_delay: v.Duration
    """The wait before the first retry. It doubles each time."""
    rerun_limited: v.Boolean
    """Whether a run that hit the quota runs again after recovery."""
    needs: Annotated[list[Annotated[str, v.choice("network", "ac_power")]], v.several(commas=True)]
    """Hold the run until the machine has these."""
    when: v.Argv
    """Hold the run until this command exits 0."""
    cwd: v.Path
    """The working folder. The default is the home folder."""
    env: dict[v.VariableName, v.Text]
    """Environment variables."""
    env_file: v.Path
    """A file of NAME=value lines, read at each start."""
    stdin: v.Path
    """A file to read standard input from."""
    stdout: v.Path
    """A file to append standard output to."""
    stderr: v.Path
    """A file to append standard error to."""
    umask: v.Umask
    """In octal, such as 022."""
    nice: Annotated[int, v.whole(-20, 20)]
    """Higher gets less of the CPU."""
    low_priority_io: v.Boolean
    """Yield the disk to other processes."""
    background: v.Boolean
    """Run at the system's background priority."""
    keep_awake: v.Boolean
    """Keep the machine from idle sleep during a run."""
    expect: v.Duration
    """The usual duration, for `simulate` and `check` until there is history."""
    enabled: v.Boolean
    """If false, the job never fires."""
    description: v.Text
    """A note for people."""
    inherit: v.Boolean
    """If false, `defaults` does not apply to this job."""


class GroupKeys(TypedDict, total=False):
    max: v.Count
    """Runs of this group at once."""
    stagger: v.Duration
    """The least gap between two starts in this group."""
    reserved: v.Boolean
    """Whether this group may use the reserved slots."""


class QuotaKeys(TypedDict, total=False):
    preset: v.Preset
    """A tool whose limit messages slotd knows, such as claude."""
    patterns: Annotated[list[v.Regex], v.several()]
    """Regular expressions for output that means a limit."""
    exit_codes: Annotated[list[Annotated[int, v.whole(1, 255)]], v.several(commas=True)]
    """Exit codes that mean a limit."""
    margin: v.Duration
    """Added to the reset time in a limit message."""
    backoff: Annotated[float, v.duration(0.001)]
    """The first hold when a message gives no reset time. It doubles, up to an hour."""
    max: v.Count
    """Runs of this quota at once."""


class NotifyKeys(TypedDict, total=False):
    desktop: v.Boolean
    """Show desktop notifications."""
    command: v.Argv
    """A command to run for each notification."""
    urls: Annotated[list[v.ServiceUrl], v.several()]
    """Apprise URLs."""
    heartbeat: v.WebUrl
    """A URL that the daemon requests regularly, so that its silence is noticed."""
    heartbeat_every: v.Interval
    """The time between heartbeats."""
    after_failures: v.Count
    """Tell of a job once it has failed this many times in a row."""


class RetentionKeys(TypedDict, total=False):
    history: v.Interval
    """How long records are kept."""
    runs_per_job: v.Count
    """The most records kept for one job."""
    logs_per_job: v.Count
    """The most run logs kept for one job."""


class FileKeys(TypedDict, total=False):
    slots: Annotated[int, v.whole(1, 1_000_000)]
    """Runs at once."""
    reserve: Annotated[int, v.whole(0, 1_000_000)]
    """Slots kept for reserved groups. The default is 1 if a group is reserved."""
    timezone: v.Zone
    """An IANA name. The default is the system's zone, followed when it changes."""
    stagger: v.Duration
    """The least gap between two starts outside reserved groups."""
    wake_delay: v.Duration
    """Runs missed while asleep or down start this long after wake or start."""
    slot_log: v.Path
    """Where the line for each finished run goes."""


# Validated a piece at a time: one call for a large file would keep other threads waiting.
SECTIONS: dict[str, type] = {"defaults": JobKeys, "notify": NotifyKeys, "retention": RetentionKeys}
NAMED_SECTIONS: dict[str, type] = {"groups": GroupKeys, "quotas": QuotaKeys, "jobs": JobKeys}
