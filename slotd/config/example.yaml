# slotd's job file. The daemon follows edits; `slotctl check` finds mistakes first.
# The jobs below never fire until you give them a schedule or enable them.

slots: 6                  # runs at once
# reserve: 1              # of these, kept for reserved groups
# timezone: Asia/Tokyo    # default: the system's

defaults:                 # any job key; a job undoes one with `none`
  # jitter: 2m

groups:
  browse: {max: 3}        # at most three of its jobs at once
  post: {reserved: true}  # may use the reserved slot

quotas:
  claude: {preset: claude}  # hold its jobs while the usage limit is spent

jobs:
  hello:                  # no schedule, so it runs only by hand: slotctl run hello --wait
    run: echo "Hello from $SLOTD_JOB"

  feed:
    enabled: false
    run: [python3, feed.py]  # a list is a program and its arguments; a string goes to /bin/sh
    cwd: ~/dev/feeds
    cron: "36 */2 * * *"
    group: browse
    timeout: 30m          # then its whole process tree is stopped

  publish:
    enabled: false
    run: ~/bin/publish.sh
    at: 9:00
    days: mon-fri
    group: post
    max_late: 30m         # any later, and it is recorded as skipped

  daily-brief:
    enabled: false
    run: claude -p "Write today's brief"
    at: [8:00, 18:30]
    quota: claude
    slot: false           # it needs no browser
    max_late: today

  sync:
    enabled: false
    run: rsync -a notes/ /Volumes/backup/notes/
    every: 15m
    slot: false
