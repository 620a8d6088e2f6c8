#!/usr/bin/env bash
# Runs a grid as a Slurm job: one task, several tasks over MPI, or an array of any shape.
#
#   sbatch [--cpus-per-task N] slurm/sweep.sh [GRID [DIR [OPTION]...]]
#   sbatch --ntasks N          slurm/sweep.sh [GRID [DIR [OPTION]...]]
#   sbatch --array=0-63        slurm/sweep.sh [GRID [DIR [OPTION]...]]
#
# GRID defaults to grids/sweep.toml and DIR to results/<the grid's name>; each OPTION goes to `wmsweep run`.
# Partition, account, time, memory and GPUs are ordinary sbatch flags. docs/clusters.md has the rest.
# --ntasks has a default here because Slurm takes --gpus-per-task only beside it.
#
#SBATCH --job-name=wmsweep
#SBATCH --ntasks=1
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@60
set -uo pipefail

say() { echo "sweep.sh: $*" >&2; }
job=${SLURM_JOB_ID:-}

# sbatch runs a copy of this script, so only Slurm knows where the original lies.
checkout() {
  local script=$0
  [[ -n $job ]] && script=$(scontrol show job "$job" | sed -n 's/^ *Command=\(.*\/sweep\.sh\)\( .*\)\{0,1\}$/\1/p')
  [[ $script ]] && echo "$(dirname "$script")/.." || echo .
}

grid=grids/sweep.toml
[[ -e $grid || ${1:--} != -* ]] || grid=$(checkout)/$grid
[[ ${1:--} == -* ]] || { grid=$1 && shift; }
name=$(basename -- "$grid")
dir=${WMSWEEP_OUT:-results/${name%.*}}
[[ ${1:--} == -* ]] || { dir=$1 && shift; }

wmsweep=${WMSWEEP:-$(command -v wmsweep)}
[[ $wmsweep ]] || wmsweep=$(checkout)/target/release/wmsweep
[[ -x $wmsweep || ${WMSWEEP:-} ]] || wmsweep=target/release/wmsweep
if ! command -v "$wmsweep" >/dev/null; then
  say "cannot find wmsweep; put it on the PATH, set WMSWEEP to it, or build it with 'cargo build --release'"
  exit 2
fi

command=("$wmsweep" run "$grid" --out "$dir" "$@")
[[ ${SLURM_ARRAY_TASK_ID:-} ]] && command+=(--slurm-array)
if [[ ${SLURM_GPUS_ON_NODE:-0} != 0 || ${SLURM_JOB_GPUS:-} ]]; then
  export WMSWEEP_DEFAULT_DEVICE=cuda
fi
# The default of --ntasks beats --ntasks-per-node, and one task must not quietly do the work of many.
if ((${SLURM_NTASKS:-1} == 1 && ${SLURM_NTASKS_PER_NODE:-1} > 1)); then
  say "--ntasks-per-node=$SLURM_NTASKS_PER_NODE needs --ntasks beside it; submit again with the number of all tasks"
  exit 2
elif ((${SLURM_NTASKS:-1} > 1)); then
  # Since Slurm 22.05 srun does not inherit --cpus-per-task.
  srun="srun --mpi=pmix --kill-on-bad-exit${SLURM_CPUS_PER_TASK:+ --cpus-per-task=$SLURM_CPUS_PER_TASK}"
  read -ra launcher <<<"${WMSWEEP_LAUNCHER:-$srun}"
  command=("${launcher[@]}" "${command[@]}")
fi

# A trap waits for a foreground child, so the work runs in the background. srun and mpirun pass USR1 on to their
# ranks, whereas TERM would make them kill those.
signal='' child=''
stop() { signal=$1 && [[ $child ]] && kill -USR1 "$child" 2>/dev/null; }
trap 'stop USR1' USR1
trap 'stop TERM' TERM
trap 'stop INT' INT
"${command[@]}" &
child=$!
[[ $signal ]] && stop "$signal"
while kill -0 "$child" 2>/dev/null; do wait "$child"; done
wait "$child"
status=$?

# TERM comes from scancel too, and then the job must stay cancelled. Some sites announce the time limit by TERM alone.
out_of_time() {
  local state left
  read -r state left < <(squeue --noheader --jobs="$job" --states=all --format='%A %T %L' | sed -n "s/^$job //p")
  [[ $state == TIMEOUT || ($state == RUNNING && $left =~ ^([0-2]:[0-9]+|INVALID)$) ]] ||
    scontrol show job "$job" | grep -A8 "^JobId=$job " | grep -q 'Reason=TimeLimit'
}
if [[ $job && $status != [02] ]] && { [[ $signal == USR1 ]] || { [[ $signal == TERM ]] && out_of_time; }; }; then
  task=${SLURM_ARRAY_TASK_ID:+${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID}
  if ((${SLURM_RESTART_COUNT:-0} < ${WMSWEEP_REQUEUES:-100})); then
    say "out of time; requeueing job ${task:-$job}"
    scontrol requeue "${task:-$job}" || say "the job cannot be requeued here; submit it again to continue"
  else
    say "out of time again after ${SLURM_RESTART_COUNT:-0} requeues; submit the job again, with more --time"
  fi
fi
exit "$status"
