#!/usr/bin/env bash
# Runs one node until standard input closes, and then leaves nothing behind.
# The rig holds the other end, so the node ends with it however the rig ends.
# The working folder is the node's, and boot.sh is in it.
set -euo pipefail
groups=()

clean_up() {
  # The end of process 1 ends its whole PID namespace, and with the last process
  # go the mounts, the links and the firewall rules.
  [ -z "${node:-}" ] || kill -KILL "$node" 2>/dev/null || true
  # A cgroup can be removed only once it is empty, so this also waits for that.
  for group in "${groups[@]}"; do
    for _ in {1..600}; do
      find "$group" -depth -type d -exec rmdir {} + 2>/dev/null && break
      sleep 0.1
    done
  done
  rm -rf --one-file-system "$PWD"
}
trap clean_up EXIT

# The node's cgroups are below the caller's, whose limits therefore still hold.
while IFS=: read -r _ controllers path; do
  [ -n "$controllers" ] || continue
  parent=/sys/fs/cgroup/${controllers#name=}${path%/}
  group=$(mktemp -d "$parent/pennant-node-XXXXXX")
  groups+=("$group")
  # A new cpuset has neither CPUs nor memory, and would take no process.
  if [ -e "$group/cpuset.cpus" ]; then
    cat "$parent/cpuset.cpus" >"$group/cpuset.cpus"
    cat "$parent/cpuset.mems" >"$group/cpuset.mems"
  fi
  # By default the whole node would get as much CPU as one process beside it.
  [ ! -e "$group/cpu.shares" ] || echo 6144 >"$group/cpu.shares"
done </proc/self/cgroup

(
  for group in "${groups[@]}"; do echo "$BASHPID" >"$group/cgroup.procs"; done
  exec setpriv --pdeathsig KILL unshare --kill-child --net --mount --pid --mount-proc --uts --ipc --cgroup bash boot.sh
) </dev/null &
node=$!
echo "$node" >pid
read -r || true
