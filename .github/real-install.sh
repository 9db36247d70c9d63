#!/bin/bash
# Takes slotd through the machine's real service manager. It overwrites the user's job file, so it
# is for throwaway machines only.
set -euxo pipefail
[ "${CI:-}" = true ]
cd "$(mktemp -d)"

eventually() {
  for _ in $(seq 60); do
    "$@" && return
    sleep 0.5
  done
  return 1
}

ended_ok() {
  slotctl history "$1" --json | python -c '
import json, sys
sys.exit([run["state"] for run in json.load(sys.stdin)] != ["ok"])'
}

mkdir -p ~/.config/slotd
cat > ~/.config/slotd/jobs.yaml <<YAML
jobs:
  long:
    run: touch started; until [ -e finish ]; do sleep 0.2; done
    cwd: $PWD
    on_start: true
YAML

slotctl install
eventually test -e started
slotctl restart
slotctl install
touch finish
eventually ended_ok long
slotctl doctor

# A changed PATH changes the agent, which is then unloaded and loaded again.
PATH="$PATH:/changed" slotctl install

if command -v launchctl; then
  plist=~/Library/LaunchAgents/local.trial.plist
  service="gui/$(id -u)/local.trial"
  python -c '
import plistlib, sys
keys = {"Label": "local.trial", "ProgramArguments": ["/bin/echo"], "StartInterval": 3600}
plistlib.dump(keys, sys.stdout.buffer)' > "$plist"
  launchctl bootstrap "gui/$(id -u)" "$plist"
  slotctl import "$plist" --apply
  if launchctl print "$service"; then exit 1; fi
  slotctl run local.trial --wait
  slotctl import --undo
  launchctl print "$service"
  launchctl bootout "$service"
  rm "$plist"
fi

slotctl uninstall
stopped() { ! slotctl status; }
eventually stopped
