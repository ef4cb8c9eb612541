"""Real services on loopback, for tests and fault trials: Dask, an S3 server, Slurm and a small disk."""

import os
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

LOOPBACK = "127.0.0.1"
S3_SECRET = "throwaway-secret-4f1c9a"


class Unavailable(Exception):
    """This machine cannot run the service. The message says why."""


def require(*programs, root=False):
    if absent := [name for name in programs if not shutil.which(name)]:
        raise Unavailable(f"needs {', '.join(absent)} on PATH")
    if root and os.geteuid():
        raise Unavailable("needs root")


def free_ports(count):
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [each.getsockname()[1] for each in sockets]


def wait_until(ready, what, seconds=90, pause=0.1):
    deadline = time.monotonic() + seconds
    while not (answer := ready()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"gave up waiting for {what}")
        time.sleep(pause)
    return answer


def listening(port):
    with suppress(OSError), socket.create_connection((LOOPBACK, port), timeout=1):
        return True
    return False


def start(*line, **options):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    # A shell's background job ignores Ctrl-C, and its children would inherit that.
    words = ["env", "--default-signal=INT", *map(str, line)]
    return subprocess.Popen(words, start_new_session=True, **(quiet | options))


def stop(process):
    """Kill a process that `start` made, with its children."""
    with suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@contextmanager
def running(*line, **options):
    process = start(*line, **options)
    try:
        yield process
    finally:
        stop(process)


@contextmanager
def environment(**values):
    before = {name: os.environ.get(name) for name in values}
    os.environ.update(values)
    try:
        yield
    finally:
        for name, value in before.items():
            os.environ.pop(name) if value is None else os.environ.update({name: value})


@contextmanager
def dask_scheduler():
    """Yield a scheduler's process and address, with one worker, as a user would start them."""
    [port], dask = free_ports(1), (sys.executable, "-m", "dask")
    private = ("--host", LOOPBACK, "--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0")
    address = f"tcp://{LOOPBACK}:{port}"
    with (
        running(*dask, "scheduler", "--port", port, *private) as scheduler,
        running(*dask, "worker", address, "--nthreads", 1, *private),
    ):
        wait_until(lambda: listening(port), "the scheduler")
        yield scheduler, address


class S3:
    """SeaweedFS, with one bucket at `s3://screens`. It can be stopped and started again."""

    def __init__(self, folder):
        require("weed")
        self.folder, self.ports = folder, free_ports(8)

    def start(self):
        names = [
            f"{part}.port{grpc}" for part in ("s3", "master", "volume", "filer") for grpc in ("", ".grpc")
        ]
        self.process = start(
            *("weed", "server", f"-dir={self.folder}", f"-ip={LOOPBACK}", f"-ip.bind={LOOPBACK}", "-s3"),
            *(f"-{name}={port}" for name, port in zip(names, self.ports, strict=True)),
            *(
                "-s3.port.iceberg=0",
                "-master.telemetry=false",
                "-master.volumeSizeLimitMB=256",
                "-volume.max=32",
            ),
            cwd=self.folder,
        )
        wait_until(lambda: listening(self.ports[0]), "the S3 server")

    def stop(self):
        stop(self.process)


@contextmanager
def s3_server(folder):
    import fsspec

    server = S3(folder)
    with environment(
        AWS_ACCESS_KEY_ID="throwaway",
        AWS_SECRET_ACCESS_KEY=S3_SECRET,
        AWS_EC2_METADATA_DISABLED="true",
        AWS_DEFAULT_REGION="us-east-1",
        AWS_ENDPOINT_URL=f"http://{LOOPBACK}:{server.ports[0]}",
    ):
        server.start()
        try:
            fsspec.filesystem("s3").mkdir("screens")
            yield server
        finally:
            server.stop()
            fsspec.get_filesystem_class("s3").clear_instance_cache()


@contextmanager
def slurm(folder):
    """A one-node Slurm with two pretend GPUs."""
    require("mungekey", "munged", "slurmctld", "slurmd", "sbatch", root=True)
    folder, host, (control, node) = Path(folder), socket.gethostname().split(".")[0], free_ports(2)
    if not socket.gethostbyname(host).startswith("127."):
        raise Unavailable("needs a host name that resolves to loopback, or Slurm would listen beyond it")
    for name, minor in (("g0", 3), ("g1", 5)):
        os.mknod(folder / name, 0o20666, os.makedev(1, minor))
    (folder / "gres.conf").write_text(f"Name=gpu File={folder}/g[0-1]\n")
    settings = {
        "ClusterName": "trial",
        "SlurmctldHost": f"{host}({LOOPBACK})",
        "SlurmctldPort": control,
        "SlurmdPort": node,
        "SlurmUser": "root",
        "AuthInfo": f"socket={folder}/munge.sock",
        "CommunicationParameters": "NoCtldInAddrAny,NoInAddrAny",
        "StateSaveLocation": folder,
        "SlurmdSpoolDir": folder,
        "SlurmctldPidFile": folder / "control.pid",
        "SlurmdPidFile": folder / "node.pid",
        "ProctrackType": "proctrack/linuxproc",
        "TaskPlugin": "task/none",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_Core",
        "SchedulerParameters": "batch_sched_delay=0",
        "SlurmdParameters": "config_overrides",
        "GresTypes": "gpu",
        "NodeName": f"{host} NodeAddr={LOOPBACK} CPUs=4 RealMemory=16000 Gres=gpu:2",
        "PartitionName": "trial Nodes=ALL Default=YES State=UP",
    }
    (folder / "slurm.conf").write_text("".join(f"{name}={value}\n" for name, value in settings.items()))
    subprocess.run(["mungekey", "-c", "-k", folder / "munge.key"], check=True)
    files = [f"--{kind}-file={folder}/munge.{kind}" for kind in ("key", "pid", "log", "seed")]
    with ExitStack() as stack:
        stack.enter_context(environment(SLURM_CONF=str(folder / "slurm.conf")))
        stack.enter_context(running("munged", "-F", "-f", f"--socket={folder}/munge.sock", *files))
        wait_until((folder / "munge.sock").exists, "munge")
        stack.enter_context(running("slurmctld", "-D"))
        stack.enter_context(running("slurmd", "-D"))
        wait_until(lambda: "idle" in ask("sinfo", "--noheader"), "Slurm")
        try:
            yield
        finally:
            ask("scancel", "--me")
            wait_until(lambda: not ask("squeue", "--noheader"), "the jobs to end")


def ask(*line):
    return subprocess.run(line, capture_output=True, text=True).stdout.strip()


@contextmanager
def small_disk(folder, megabytes=96):
    """Mount a file system on `folder` that is small enough to fill."""
    require("mount", root=True)
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", f"size={megabytes}m", "tmpfs", folder], capture_output=True
    ).returncode:
        raise Unavailable("needs permission to mount a tmpfs")
    try:
        yield Path(folder)
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)
