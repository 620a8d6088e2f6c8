#!/usr/bin/env bash
# A host for the cluster tests: the first process of fresh network, host name, mount and process namespaces.
#
#   unshare --net --uts --mount-proc --pid --fork --kill-child host.sh NAME [SLURM_FOLDER NODES SETTINGS]
#
# With a folder it also runs a Slurm cluster, whose files go there. Each of its NODES has four CPUs and a GPU, and
# SETTINGS are further lines of slurm.conf. It prints "ready" and lives until its input ends; everything that it started
# then dies with it. MPI and Slurm listen on every interface, and here they find only the loopback.
set -euo pipefail

hostname "$1"
ip link set lo up
# The resolver ignores a host whose only address is 127.0.0.1, and Slurm's daemons then cannot look up their own.
ip address add 127.0.0.2/8 dev lo

eventually() {
  for _ in {1..600}; do
    "$@" && return
    sleep 0.1
  done
  tail "$folder"/*.log >&2
  exit 1
}

nodes_are_idle() { [[ $(sinfo --noheader --format=%t 2>/dev/null | sort -u) == idle ]]; }

if folder=${2:-} && [[ $folder ]]; then
  mkdir -p "$folder/controller"
  export SLURM_CONF=$folder/slurm.conf
  cat >"$SLURM_CONF" <<CONF
ClusterName=tests
SlurmctldHost=$1(127.0.0.1)
NodeName=node[1-$3] NodeHostname=$1 NodeAddr=127.0.0.1 Port=[7001-700$3] CPUs=4 RealMemory=8000 Gres=gpu:1
GresTypes=gpu
PartitionName=all Nodes=ALL Default=YES
SlurmUser=root
AuthInfo=socket=$folder/munge.socket
StateSaveLocation=$folder/controller
SlurmctldPidFile=$folder/controller.pid
SlurmdSpoolDir=$folder/%n
# PMIx names its files by job number, which other nodes and other tests have too.
TmpFS=$folder/%n
SlurmdPidFile=$folder/%n.pid
# The machine may have fewer CPUs than the node, and no control groups to spare.
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
MailProg=/bin/true
$4
CONF
  # Slurm only needs a device file to hand out.
  echo "Name=gpu File=/dev/null" >"$folder/gres.conf"
  mungekey --keyfile="$folder/munge.key"
  munged --foreground --force --key-file="$folder/munge.key" --socket="$folder/munge.socket" \
    --pid-file="$folder/munge.pid" --seed-file="$folder/munge.seed" &>"$folder/munged.log" &
  eventually test -S "$folder/munge.socket"
  slurmctld -D &>"$folder/slurmctld.log" &
  for node in $(seq --format=node%g "$3"); do
    mkdir -p "$folder/$node"
    slurmd -D -N "$node" &>"$folder/$node.log" &
  done
  eventually nodes_are_idle
fi

echo ready
read -r _ || true
