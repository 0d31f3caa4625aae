#!/bin/bash
#SBATCH --job-name=fedsa
#SBATCH --ntasks=4
#
# One job across a Slurm allocation, from a folder that all nodes share:
#
#   sbatch --ntasks=4 run.sbatch SPEC [--set KEY=VALUE]...
#
# The coordinator runs beside the first task. Of n tasks, the one of rank r hosts agents r, r + n, ... in name order.
# Other options go in FEDSA_* variables. After a time limit or a requeue, the same command resumes.
# It needs fedsa and python3 on the PATH.
set -euo pipefail
: "${1:?usage: sbatch run.sbatch SPEC [--set KEY=VALUE]...}"

# Jobs that share a node differ in their numbers, and so in their ports.
port=${FEDSA_PORT:-$((20000 + SLURM_JOB_ID % 10000))}
export FEDSA_ADVERTISE=${FEDSA_ADVERTISE:-$(hostname):$port}
export FEDSA_CREDENTIALS=$PWD/.fedsa/slurm-$SLURM_JOB_ID
trap 'rm -rf "$FEDSA_CREDENTIALS"' EXIT
roster=$(fedsa invite "$@" --json)
printf '%s' "$roster" >"$FEDSA_CREDENTIALS/roster.json"

# shellcheck disable=SC2317 # srun calls it
task() {
    local flags status
    mapfile -t flags < <(python3 -c '
import json, os, sys
for agent in json.load(sys.stdin)["invites"][int(os.environ["SLURM_PROCID"])::int(os.environ["SLURM_NTASKS"])]:
    print("--invite=" + agent["path"])
    if agent["table"]:
        print("--data=" + agent["table"])' <"$FEDSA_CREDENTIALS/roster.json")
    wait $! || return
    ((${#flags[@]} > 0)) || return 0
    # A killed agent loses nothing, so it is worth another start.
    for _ in {1..5}; do
        fedsa agent "${flags[@]}"
        status=$?
        ((status == 137)) || break
    done
    return "$status"
}
export -f task

fedsa coordinator "$@" --listen "0.0.0.0:$port" &
coordinator=$!
srun --export=ALL --kill-on-bad-exit=1 --wait=0 bash -c task &
agents=$!
# Slurm's SIGTERM must not end this script before the coordinator has saved.
trap 'kill -TERM "$coordinator" 2>/dev/null' TERM

# Whichever fails first, the other would only wait for it.
status=0
wait -n || status=$?
if ((status != 0)); then kill -TERM "$coordinator" "$agents" 2>/dev/null || true; fi
wait "$coordinator" || status=$((status ? status : $?))
# Tasks that started too late to hear of the end are left to Slurm.
timeout 10 tail --pid "$agents" --follow /dev/null || true
exit "$status"
