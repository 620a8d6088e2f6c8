#!/usr/bin/env bash
# Runs a grid as a Slurm job: one task, several tasks over MPI, or an array of any shape.
#
#   sbatch [--cpus-per-task N] slurm/sweep.sh [GRID [DIR]] [OPTION]...
#   sbatch --ntasks N          slurm/sweep.sh [GRID [DIR]] [OPTION]...
#   sbatch --array=0-63        slurm/sweep.sh [GRID [DIR]] [OPTION]...
#
# GRID defaults to grids/sweep.toml and DIR to results/<the grid's name>; each OPTION goes to `wmsweep run`.
# Nodes, partition, account, time, memory and GPUs are ordinary sbatch flags. docs/clusters.md has the rest.
#
#SBATCH --job-name=wmsweep
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@60
set -uo pipefail

say() { echo "sweep.sh: $*" >&2; }
job=${SLURM_JOB_ID:-}

# Slurm's record of this job. The last task of an array has the array's id, which brings up every task.
read_record() { [[ $job ]] && scontrol --details show job "$job" | sed -n "/^JobId=$job /,/^\$/p"; }
record=$(read_record)
has() { [[ $record =~ [[:space:]]$1 ]]; }

# sbatch copies the submitter's variables, and overwrites only those of the flags that it is given. What is left of an
# allocation, a notebook's job or an MPI rank would mislead srun and wmsweep.
forget_inherited_variables() {
  [[ ${SLURM_STEP_ID:-} ]] && unset "${!SLURM_CPU_BIND@}" SLURM_DISTRIBUTION SLURM_EXACT SLURM_EXCLUSIVE SLURM_OVERLAP
  unset "${!SLURM_STEP@}" "${!SLURM_PTY_@}" "${!SLURM_SRUN_@}" "${!SLURM_PMIXP_@}" SLURM_PMIX_MAPPING_SERV \
    PMI_{FD,ID,JOBID,PORT,RANK,SIZE} PMIX_{ID,NAMESPACE,RANK} "${!PMIX_SERVER_@}" "${!PMIX_DSTORE_@}" \
    "${!OMPI_COMM_WORLD_@}" MPI_LOCAL{NRANKS,RANKID} SRUN_CPUS_PER_TASK
  has 'NtasksPerN:B:S:C=[1-9]' || unset SLURM_NTASKS_PER_NODE SLURM_NTASKS
  # With --ntasks-per-node the record counts full nodes, and an --ntasks beside it may be less.
  if has 'NumNodes=([0-9]+)[^/]* NumTasks=([0-9]+)'; then
    ((${SLURM_NTASKS:-0} >= BASH_REMATCH[1] && SLURM_NTASKS <= BASH_REMATCH[2])) || SLURM_NTASKS=${BASH_REMATCH[2]}
    export SLURM_NTASKS SLURM_NPROCS=$SLURM_NTASKS
  fi
  has 'CPUs/Task=([2-9]|1[0-9])' || unset SLURM_CPUS_PER_TASK
  has 'CPUs/Task=([2-9]|1[0-9])' || has TresPerTask= || unset SLURM_TRES_PER_TASK
  has ArrayTaskId= || unset "${!SLURM_ARRAY_@}"
  has 'Restarts=[1-9]' || unset SLURM_RESTART_COUNT
  has 'MinMemoryNode=[1-9]' || unset SLURM_MEM_PER_NODE
  has MinMemoryCPU= || unset SLURM_MEM_PER_CPU
  has MemPerTres= || unset SLURM_MEM_PER_GPU
  has CpusPerTres= || unset SLURM_CPUS_PER_GPU
  has NtasksPerTRES= || unset SLURM_NTASKS_PER_{GPU,TRES}
  has TresBind= || unset SLURM_GPU_BIND SLURM_TRES_BIND
  local scope
  for scope in Node Socket Task; do has "TresPer$scope=[^ ]*gpu" || unset "SLURM_GPUS_PER_${scope^^}"; done
  has 'TresPerJob=[^ ]*gpu' || unset SLURM_GPUS
  has '(JOB_GRES|TresPer[A-Za-z]+)=[^ ]*(gpu|shard)' || unset SLURM_GPUS_ON_NODE SLURM_JOB_GPUS
}
[[ $record ]] && forget_inherited_variables

# sbatch runs a copy of this script, so only Slurm knows where the original lies.
checkout() {
  local script=$0
  [[ $job ]] && script=$(sed -n 's/^ *Command=\(.*\/sweep\.sh\)\( .*\)\{0,1\}$/\1/p' <<<"$record")
  [[ $script ]] && echo "$(dirname "$script")/.." || echo .
}

grid=grids/sweep.toml
[[ -e $grid || ${1:--} != -* ]] || grid=$(checkout)/$grid
[[ ${1:--} == -* ]] || { grid=$1 && shift; }
[[ ${1:--} == -* ]] || set -- --out "$@"

wmsweep=${WMSWEEP:-$(command -v wmsweep)}
[[ $wmsweep ]] || wmsweep=$(checkout)/target/release/wmsweep
[[ -x $wmsweep || ${WMSWEEP:-} ]] || wmsweep=target/release/wmsweep
if ! command -v "$wmsweep" >/dev/null; then
  say "cannot find wmsweep; put it on the PATH, set WMSWEEP to it, or build it with 'cargo build --release'"
  exit 2
fi

# The flag for srun where neither the user nor the site has chosen an MPI plugin: the one that the binary's library
# speaks. MPICH and the libraries derived from it all have version 12.
mpi_flag() {
  [[ ${SLURM_MPI_TYPE:-$(scontrol show config | sed -n 's/^MpiDefault *= *//p')} =~ ^(none|\(null\)|)$ ]] || return 0
  [[ $(ldd "$(command -v "$wmsweep")" 2>&1) =~ libmpi[a-z_]*\.so\.12 ]] && echo --mpi=pmi2 || echo --mpi=pmix
}

command=("$wmsweep" run "$grid" "$@")
[[ ${SLURM_ARRAY_TASK_ID:-} ]] && command+=(--slurm-array)
if [[ ${SLURM_GPUS_ON_NODE:-0} != 0 || ${SLURM_JOB_GPUS:-} ]]; then
  export WMSWEEP_DEFAULT_DEVICE=cuda
fi
unstarted=''
if ((${SLURM_NTASKS:-1} > 1)); then
  # Since Slurm 22.05 srun does not inherit --cpus-per-task.
  cpus=${SLURM_CPUS_PER_TASK:+--cpus-per-task=$SLURM_CPUS_PER_TASK}
  read -ra launcher <<<"${WMSWEEP_LAUNCHER:-srun $(mpi_flag) --kill-on-bad-exit $cpus}"
  # srun can exit with 0 when a node has refused its tasks, as happens after a requeue, so the ranks remove a file.
  if [[ ! ${WMSWEEP_LAUNCHER:-} ]] && unstarted=$(mktemp); then
    trap 'rm -f "$unstarted"' EXIT
    # shellcheck disable=SC2016 # Each rank's shell expands these.
    launcher+=(sh -c 'rm -f "$0"; exec "$@"' "$unstarted")
  fi
  command=("${launcher[@]}" "${command[@]}" --mpi)
fi

# A trap waits for a foreground child, so the work runs in the background. Every launcher passes USR1 on to its
# ranks, whereas TERM makes some kill those, and USR2 kills MPICH's mpiexec.
signal='' child=''
stop() { signal=$1 && [[ $child ]] && kill -USR1 "$child" 2>/dev/null; }
for name in USR1 USR2 TERM INT HUP XCPU; do
  # shellcheck disable=SC2064 # The name is meant to be expanded now.
  trap "stop $name" "$name"
done
for next in 'trying again' 'trying again' 'submit the job again'; do
  "${command[@]}" &
  child=$!
  [[ $signal ]] && stop "$signal"
  while kill -0 "$child" 2>/dev/null; do wait "$child"; done
  wait "$child"
  status=$?
  [[ $status == 0 && -e $unstarted ]] || break
  status=1
  [[ $signal ]] && break
  say "srun started no task; $next"
  sleep 2
done
# MPICH's mpiexec can exit with 0 after a signal although its ranks were stopped. A needless requeue costs only a check.
[[ $status == 0 && $signal && ${WMSWEEP_LAUNCHER:-} ]] && status=1
[[ $job && $status != [02] ]] || exit "$status"

# TERM comes from scancel too, and then the job must stay cancelled. Some sites announce the time limit by TERM alone.
out_of_time() {
  local state left
  read -r state left < <(squeue --noheader --jobs="$job" --states=all --format='%A %T %L' | sed -n "s/^$job //p")
  [[ $state == TIMEOUT || ($state == RUNNING && $left =~ ^([0-2]:[0-9]+|INVALID)$) ]] || has Reason=TimeLimit
}
record=$(read_record)
# Pre-emption with a grace time signals only the ranks, and up to Slurm 23.11 a job that then ends has simply failed.
if has 'PreemptTime=[0-9]' && has JobState=RUNNING; then
  cause=pre-empted
elif [[ $signal == USR[12] ]] || { [[ $signal == TERM ]] && out_of_time; }; then
  cause='out of time'
else
  exit "$status"
fi
task=${SLURM_ARRAY_TASK_ID:+${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID}
if ((${SLURM_RESTART_COUNT:-0} < ${WMSWEEP_REQUEUES:-100})); then
  say "$cause; requeueing job ${task:-$job}"
  scontrol requeue "${task:-$job}" || say "the job cannot be requeued here; submit it again to continue"
else
  say "$cause after ${SLURM_RESTART_COUNT:-0} requeues; submit the job again, with more --time if it ran out"
fi
exit "$status"
