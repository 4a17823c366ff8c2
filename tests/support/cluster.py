"""Real schedulers and servers for the tests. None of them can be reached from outside."""

import getpass
import json
import os
import shutil
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress

import pytest

# With 127.0.0.1 as its only address, glibc would resolve no name at all.
_SET_UP = "ip link set lo up && ip address add 127.0.0.2/8 dev lo && hostname localhost"
_ISOLATE = ("--net", "--uts", "--pid", "--mount-proc", "--kill-child")


def run_in_own_network(script, *, cwd, **environment):
    """Run a shell script where loopback is the only interface, and end all that it started.

    torchrun and Slurm listen on every interface that there is.
    """
    user = () if os.name != "posix" or os.geteuid() == 0 else ("--map-root-user",)
    prefix = ("unshare", *user, *_ISOLATE, "sh", "-c", f'{_SET_UP} && exec "$@"', "sh")
    if not shutil.which("unshare") or subprocess.run([*prefix, "true"]).returncode:
        pytest.skip("needs unshare and ip, for a network namespace")
    done = subprocess.run(
        [*prefix, "bash", "-ec", script],
        cwd=cwd,
        env=os.environ | {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo"} | environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stdout + done.stderr
    return done


def one_node_slurm(folder):
    """The shell lines that start it."""
    if not shutil.which("slurmctld") or os.geteuid():
        pytest.skip("needs root, and Debian's slurmctld and slurmd")
    (folder / "slurm.conf").write_text(
        f"""ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser={getpass.getuser()}
AuthType=auth/none
CredType=cred/none
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
ProctrackType=proctrack/pgid
SelectType=select/cons_tres
SlurmdParameters=config_overrides
SchedulerParameters=sched_interval=1,batch_sched_delay=0
KillWait=1
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool
SlurmctldPidFile={folder}/controller.pid
SlurmdPidFile={folder}/node.pid
NodeName=localhost NodeAddr=127.0.0.1 CPUs=2 RealMemory=8000
PartitionName=main Nodes=localhost Default=YES
"""
    )
    return f"""export SLURM_CONF={folder}/slurm.conf
mkdir -p {folder}/state {folder}/spool
slurmctld -D > {folder}/controller.log 2>&1 &
slurmd -D > {folder}/node.log 2>&1 &
for _ in $(seq 60); do sinfo -h -o %t | grep -qx idle && break; sleep 0.5; done
scontrol ping
"""


@contextmanager
def s3_server(folder):
    """SeaweedFS on loopback. Yields its endpoint."""
    if not shutil.which("weed"):
        pytest.skip("needs weed, the server of SeaweedFS")
    keys = [{"accessKey": "dummy", "secretKey": "dummy"}]
    identity = {"name": "test", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]}
    (folder / "s3.json").write_text(json.dumps({"identities": [identity]}))
    parts = ("master", "volume", "filer", "s3")
    names = [f"{part}.port{kind}" for part in parts for kind in ("", ".grpc")]
    with ExitStack() as held:
        sockets = {
            name: held.enter_context(socket.create_server(("127.0.0.1", 0))) for name in names
        }
        ports = {name: each.getsockname()[1] for name, each in sockets.items()}
    command = [
        *("weed", "server", "-s3", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-dir={folder}"),
        *("-master.telemetry=false", "-master.volumeSizeLimitMB=64", "-s3.port.iceberg=0"),
        f"-s3.config={folder / 's3.json'}",
        *(f"-{name}={port}" for name, port in ports.items()),
    ]
    with (folder / "log").open("w") as log:
        server = subprocess.Popen(command, cwd=folder, stdout=log, stderr=log)
    try:
        for _ in range(600):
            with suppress(OSError), socket.create_connection(("127.0.0.1", ports["s3.port"])):
                break
            time.sleep(0.1)
        yield f"http://127.0.0.1:{ports['s3.port']}"
    finally:
        server.kill()
        server.wait()
