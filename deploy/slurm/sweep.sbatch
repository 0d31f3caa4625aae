#!/bin/bash
# One sweep over a job array, a shard to each task, and then its merge. The arguments are those of `fedsa sweep`:
#
#   FEDSA_OUT=results sbatch --array=0-15 sweep.sbatch spec.toml --vary local_steps=1,10,100 --seeds 64
#
# FEDSA_OUT must be on a file system that all nodes share; give it in place of --out. FEDSA is the binary, if it is not
# on the PATH. After a time limit or a lost node, submit the same line again: ended cells are not run twice.
#
#SBATCH --job-name=fedsa-sweep
#SBATCH --array=0-3
#SBATCH --ntasks=1
#SBATCH --cpus-per-task=1
#SBATCH --output=fedsa-sweep-%A_%a.log
#SBATCH --requeue
set -euo pipefail

fedsa=${FEDSA:-fedsa}
export FEDSA_OUT=${FEDSA_OUT:?set FEDSA_OUT to a folder that all nodes share}
shard=$(((SLURM_ARRAY_TASK_ID - SLURM_ARRAY_TASK_MIN) / ${SLURM_ARRAY_TASK_STEP:-1}))

# The merge runs however the array ends, so that its log names any shard that is missing.
if ((shard == 0 && ${SLURM_RESTART_COUNT:-0} == 0)); then
    sbatch --job-name=fedsa-merge --dependency="afterany:$SLURM_ARRAY_JOB_ID" \
        --partition="$SLURM_JOB_PARTITION" ${SLURM_JOB_ACCOUNT:+--account="$SLURM_JOB_ACCOUNT"} \
        --output="fedsa-sweep-${SLURM_ARRAY_JOB_ID}_merge.log" \
        --wrap="exec $(printf %q "$fedsa") merge -- \"\$FEDSA_OUT\"" ||
        echo "The merge was not submitted. Once the array has ended, run: fedsa merge $FEDSA_OUT" >&2
fi

exec "$fedsa" sweep "$@" --shard "$shard/$SLURM_ARRAY_TASK_COUNT" --threads "${SLURM_CPUS_PER_TASK:-1}"
