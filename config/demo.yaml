# What `make demo` runs. The jobs only sleep and print, in a temporary folder.
slots: 3
reserve: 1

groups:
  browse: {}
  post: {reserved: true}

quotas:
  claude: {preset: claude, margin: 1s}

defaults:
  on_start: true
  cwd: .

jobs:
  # Three jobs want the two open slots, and one of them hangs.
  feed-1: {run: sleep 7, group: browse, priority: 2}
  feed-2: {run: sleep 600, group: browse, priority: 1, timeout: 9s}
  feed-3: {run: sleep 3, group: browse}

  # The post does not wait, since a slot is kept for it.
  publish: {run: sleep 2, group: post, every: 5s, on_start: false}

  # Both find the quota spent for ten seconds, and are caught up one at a time.
  brief: &asks-an-agent
    quota: claude
    slot: false
    run: |
      [ -s reset ] || echo $(($(date +%s) + 10)) > reset
      if [ "$(date +%s)" -lt "$(cat reset)" ]; then
        echo "Claude AI usage limit reached|$(cat reset)"
        exit 1
      fi
      sleep 2
  digest: *asks-an-agent
