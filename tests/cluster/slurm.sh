#!/bin/bash
# Start a private one-node SLURM on the loopback interface, run the tests in this folder
# through it, and stop it. Needs root, and Debian or Ubuntu if SLURM is not yet installed.
set -euo pipefail
cd "$(dirname "$0")/../.."
PYTHON="${PYTHON:-.venv/bin/python}"
PATH="$PATH:/usr/sbin"

if [ "$(id -u)" != 0 ]; then
    echo "A private SLURM needs root: run this in a container." >&2
    exit 2
fi
if ! command -v slurmctld > /dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends \
        slurmctld slurmd slurm-client munge
fi

# The daemons listen on the address of the host's name.
host="$(hostname -s)"
read -r controller_port node_port < <("$PYTHON" - "$host" <<'PYTHON'
import socket, sys

if socket.gethostbyname(sys.argv[1]) != "127.0.0.1":
    sys.exit(f"{sys.argv[1]} must resolve to 127.0.0.1, or SLURM would listen on the network.")
free = [socket.create_server(("127.0.0.1", 0)) for _ in range(2)]
print(*(server.getsockname()[1] for server in free))
PYTHON
)

root="$(mktemp -d)"
chmod 755 "$root"
mkdir "$root"/{state,spool,run}
export SLURM_CONF="$root/slurm.conf" PHOTOZ_PRIVATE_SLURM=1
export NUMBA_CACHE_DIR="${NUMBA_CACHE_DIR:-$root/numba}"
cat > "$SLURM_CONF" <<CONF
ClusterName=photoz
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=$controller_port
SlurmdPort=$node_port
SlurmUser=root
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
AuthInfo=socket=$root/run/munge.sock
StateSaveLocation=$root/state
SlurmdSpoolDir=$root/spool
SlurmctldPidFile=$root/run/slurmctld.pid
SlurmdPidFile=$root/run/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
ReturnToService=2
KillWait=5
NodeName=$host NodeAddr=127.0.0.1 CPUs=2 RealMemory=16000
PartitionName=main Nodes=ALL Default=YES State=UP
CONF

daemons=()
start() {
    "$@" &> "$root/$1.log" &
    daemons=($! "${daemons[@]}")
}
stop() {
    timeout 10 scancel --partition main &> /dev/null || true
    for daemon in "${daemons[@]}"; do
        kill "$daemon" && wait "$daemon" || true
    done
    rm -rf "$root"
}
await() {
    for _ in $(seq 120); do
        "$@" && return
        sleep 0.5
    done
    tail "$root"/*.log >&2
    return 1
}
node_is_idle() { [ "$(sinfo --noheader --format %T 2> /dev/null)" = idle ]; }
trap stop EXIT

head -c 1024 /dev/urandom > "$root/munge.key"
chmod 400 "$root/munge.key"
start munged --foreground --key-file "$root/munge.key" --socket "$root/run/munge.sock" \
    --pid-file "$root/run/munged.pid" --seed-file "$root/munge.seed"
await test -S "$root/run/munge.sock"
start slurmctld -D
start slurmd -D
await node_is_idle

"$PYTHON" -m pytest tests/cluster/test_slurm.py "$@"
