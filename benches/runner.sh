#!/usr/bin/env bash
# Measures the runner itself, on an otherwise idle machine. docs/clusters.md has the figures.
#
#   benches/runner.sh cells MILLIONS     CPU time, memory and files for so many million link cells
#   benches/runner.sh rows               the same for a million closed-loop cells that fly next to nothing
#   benches/runner.sh tasks              the cost of one task and one part
#   benches/runner.sh two [ROUNDS]       two threads and two MPI ranks against two separate processes
#   benches/runner.sh estimate GRID [OPTION]...   plan's estimate against the run
#
# It needs GNU time and, for `two`, mpirun and a build with --features mpi. WMSWEEP names the binary.
set -euo pipefail

wmsweep=${WMSWEEP:-$(dirname "$0")/../target/release/wmsweep}
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
grid=$scratch/grid.toml out=$scratch/out
export WMSWEEP_LOG=warn

# Runs a command, and sets wall and cpu (seconds) and peak (kB).
measure() {
  command time --output="$scratch/time" --format='%e %U %S %M' "$@" >/dev/null
  read -r wall cpu peak < <(awk '{ print $1, $2 + $3, $4 }' "$scratch/time")
}

# report LABEL COUNT UNIT COMMAND...
report() {
  measure "${@:4}"
  awk -v label="$1" -v count="$2" -v unit="$3" -v wall="$wall" -v cpu="$cpu" -v peak="$peak" 'BEGIN {
    printf "%-12s %7.2f s %9.2f µs of CPU a %s %6.0f MB\n", label, wall, 1e6 * cpu / count, unit, peak / 1e3 }'
}

cells() {
  cat >"$grid" <<GRID
study = "link"
[grid]
per = { from = 0.005, to = 0.5, step = 0.005 }
burst_len = { from = 1, to = 100 }
phy_per = { from = 0, to = 0.45, step = 0.05 }
period = { from = 1, to = $((10 * $1)) }
GRID
  commands "$1"
}

rows() {
  cat >"$grid" <<GRID
study = "closed-loop"
[grid]
seed = { from = 1, to = 100 }
per = { from = 0.005, to = 0.5, step = 0.005 }
burst_len = { from = 1, to = 100 }
estimator = "hold"
bits = 8
heldout_episodes = 1
warmup_steps = 0
steps = 8
episodes = 4
GRID
  commands 1
}

commands() {
  report run "$1e6" cell "$wmsweep" run "$grid" --out "$out"
  report "second run" "$1e6" cell "$wmsweep" run "$grid" --out "$out"
  report plan "$1e6" cell "$wmsweep" plan "$grid" --out "$out"
  report status "$1e6" cell "$wmsweep" status "$out"
  report collect "$1e6" cell "$wmsweep" collect "$out"
  echo "$(find "$out" -type f | wc -l) files, $(du -sm "$out" | cut -f1) MB"
}

# Every seed is a training and a shard with next to no work, so all that is left is their handling.
tasks() {
  cat >"$grid" <<GRID
study = "closed-loop"
[grid]
seed = { from = 1, to = 2000 }
hidden = 1
latent = 1
epochs = 0
train_episodes = 1
episode_steps = 1
heldout_episodes = 1
warmup_steps = 0
steps = 2
episodes = 1
GRID
  report run 4000 task "$wmsweep" run "$grid" --out "$out" --threads 1
  report status 2000 part "$wmsweep" status "$out"
  report collect 2000 part "$wmsweep" collect "$out"
  if command -v mpirun >/dev/null; then
    report "two ranks" 4000 task mpirun -n 2 "$wmsweep" run "$grid" --out "$scratch/ranks"
  fi
}

two() {
  cat >"$grid" <<GRID
study = "closed-loop"
[grid]
seed = [0, 1]
epochs = 20
per = [0.1, 0.3, 0.5]
burst_len = ["iid", 2.5, 4]
bits = [6, 8]
period = [1, 2, 4, 8]
episodes = 512
GRID
  for _ in $(seq "${1:-3}"); do
    rm -rf "$out"
    # shellcheck disable=SC2016 # expanded by the inner shell
    measure bash -c 'for seed in 0 1; do "$0" run "$1" --out "$2/$seed" --threads 1 --set seed=$seed & done; wait' \
      "$wmsweep" "$grid" "$out"
    local apart=$wall
    measure "$wmsweep" run "$grid" --out "$out/threads" --threads 2
    local threads=$wall
    measure mpirun -n 2 "$wmsweep" run "$grid" --out "$out/ranks" --threads 1
    awk -v apart="$apart" -v threads="$threads" -v ranks="$wall" 'BEGIN {
      printf "two processes %.2f s, two threads %.3f times that, two ranks %.3f\n", apart, threads / apart, ranks / apart }'
  done
}

estimate() {
  local hours
  hours=$("$wmsweep" plan "$@" --out "$out" | sed -n 's/^core_hours *//p')
  measure "$wmsweep" run "$@" --out "$out"
  awk -v hours="$hours" -v cpu="$cpu" -v peak="$peak" 'BEGIN {
    printf "estimated %.1f s of CPU, took %.1f s (%+.0f%%), %.0f MB\n", 3600 * hours, cpu, 100 * (3600 * hours / cpu - 1), peak / 1e3 }'
}

case ${1:-} in
cells | rows | tasks | two | estimate) "$@" ;;
*) sed -n '2,10s/^# \{0,1\}//p' "$0" >&2 && exit 2 ;;
esac
