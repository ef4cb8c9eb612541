"""Workers as Slurm jobs: a pool with a GPU each to detect, and a pool of cores to measure."""

import logging
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from asyncio import run_coroutine_threadsafe
from collections.abc import Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from time import monotonic
from typing import Any

import dask
from distributed import Scheduler, Security, SpecCluster
from distributed.utils import get_ip_interface

from screen.engine.local import DASK_SETTINGS, GPU_THREADS, LOOPBACK, ONE_THREAD, scheduler_options
from screen.engine.settings import GpuPool, Pool, SlurmSettings
from screen.errors import InputError, RunError

log = logging.getLogger(__name__)
ASK_SLURM_EVERY_SECONDS = 10
MOST_STILLBORN = 3
"""After this many jobs of a pool in a row end without joining, more would do no better."""


class Jobs:
    """Keeps each pool at its size."""

    def __init__(self, cluster: SpecCluster, settings: SlurmSettings, folder: Path, detects: bool) -> None:
        self.cluster, self.settings, self.folder = cluster, settings, folder
        pools = {"GPU": settings.gpu if detects or not settings.cpu else None, "CPU": settings.cpu}
        self.pools: dict[str, Pool] = {resource: pool for resource, pool in pools.items() if pool}
        self.resources, self.name = frozenset(self.pools), f"platescreen-{folder.name}"
        self._running: dict[str, tuple[str, Any]] = {}
        self._submitting: list[Future] = []
        self._joined: set[str] = set()
        self._stillborn, self._numbers, self._asked = dict.fromkeys(self.pools, 0), count(), monotonic()

    def submit_all(self) -> None:
        for resource, pool in self.pools.items():
            for _ in range(pool.jobs):
                self._submit(resource)
        log.info("Submitted %d Slurm jobs. Their logs are in %s.", len(self._running), self.folder)

    def replace_ended(self, workers: list[str]) -> None:
        """Submit a job for each that has ended. `workers` are the names of those now connected."""
        self._joined |= {worker.split("-")[0] for worker in workers}
        if monotonic() - self._asked < ASK_SLURM_EVERY_SECONDS:
            return
        self._asked = monotonic()
        queue = subprocess.run(
            ["squeue", "--me", "--noheader", "--format=%A"], capture_output=True, text=True
        )
        if queue.returncode:
            log.warning("squeue failed, so ended jobs are not replaced yet: %s", queue.stderr.strip())
            return
        for name, (resource, job) in list(self._running.items()):
            if job.job_id in queue.stdout.split():
                continue
            self._stillborn[resource] = 0 if name in self._joined else self._stillborn[resource] + 1
            if self._stillborn[resource] >= MOST_STILLBORN:
                raise RunError(
                    f"Slurm jobs end before their workers join. See {self.folder}/{job.job_id}.log."
                )
            log.info("Slurm job %s has ended. Submitting another.", job.job_id)
            self.cluster.sync(self._running.pop(name)[1].close)
            self._submit(resource)

    def cancel_all(self) -> None:
        """By name, since a Ctrl-C during sbatch can leave a job whose number was never heard."""
        wait(self._submitting)
        subprocess.run(["scancel", "--me", f"--name={self.name}"])

    def _submit(self, resource: str) -> None:
        from dask_jobqueue.slurm import SLURMJob

        name = f"{resource.lower()}{next(self._numbers)}"
        job = SLURMJob(self.cluster.scheduler_address, name, **self._options(resource))
        self._running[name] = resource, job
        loop = self.cluster.loop.asyncio_loop  # type: ignore[union-attr]
        self._submitting = [run_coroutine_threadsafe(job.start(), loop)]
        try:
            self._submitting[0].result()
        except RuntimeError as error:
            reason = str(error).rpartition("stderr:")[2].strip()
            raise InputError(f"Slurm refused the {resource} job: {reason} Correct cluster.slurm.") from error

    def _options(self, resource: str) -> dict[str, Any]:
        settings, pool = self.settings, self.pools[resource]
        processes = 1 if isinstance(pool, GpuPool) else pool.cores
        environment = ONE_THREAD | {_variable(name): repr(value) for name, value in DASK_SETTINGS.items()}
        if not isinstance(pool, GpuPool):
            environment["CUDA_VISIBLE_DEVICES"] = ""
        cert, key = (str(self.folder / name) for name in ("cert.pem", "key.pem"))
        arguments = [
            *("--resources", f"{resource}=1", "--protocol", "tls"),
            *("--tls-ca-file", cert, "--tls-cert", cert, "--tls-key", key),
            *("--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"),
            # Slurm enforces the memory. Dask would only pause a worker for the size of torch itself.
            *("--memory-limit", "0"),
            # Leaving before the wall time hands the worker's results to the others.
            *("--lifetime", f"{max(60 * pool.minutes - 120, 45 * pool.minutes)}s"),
            *(("--interface", settings.interface) if settings.interface else ()),
        ]
        gres = [f"--gres={pool.gres}"] if isinstance(pool, GpuPool) else []
        megabytes = round(1024 * (pool.memory_gb or max(4, 2 * pool.cores)))
        return {
            "job_name": self.name,
            "queue": pool.partition,
            "account": settings.account,
            "walltime": str(pool.minutes),
            "cores": GPU_THREADS if isinstance(pool, GpuPool) else processes,
            "processes": processes,
            "job_cpu": pool.cores,
            "memory": f"{megabytes}MiB",
            "job_mem": f"{megabytes}M",
            # dask-jobqueue joins these into a shell script as they are.
            "python": shlex.quote(sys.executable),
            "worker_extra_args": [shlex.quote(argument) for argument in arguments],
            "job_extra_directives": [
                f'--output="{self.folder}/%j.log"',
                "--no-requeue",
                *gres,
                *pool.directives,
            ],
            "job_script_prologue": [
                *settings.prologue,
                *(f"export {name}={shlex.quote(value)}" for name, value in environment.items()),
            ],
        }


def _variable(setting: str) -> str:
    return "DASK_" + setting.upper().replace(".", "__").replace("-", "_")


def check_slurm(settings: SlurmSettings) -> None:
    interrupt = signal.getsignal(signal.SIGINT)
    try:
        import cryptography  # noqa: F401
        import dask_jobqueue  # noqa: F401
    except ImportError as error:
        raise InputError(
            f"cluster.slurm needs {error.name}. Install platescreen with its `slurm` extra."
        ) from error
    # Importing dask-jobqueue makes Ctrl-C exit with status 0, as if the run had finished.
    if signal.getsignal(signal.SIGINT) is not interrupt:
        signal.signal(signal.SIGINT, interrupt)
    if not shutil.which("sbatch"):
        raise InputError(
            "cluster.slurm is set, but there is no sbatch here. Run on a Slurm login or compute node."
        )
    if re.search(r'["%\\\r\n]', folder := str(settings.folder.expanduser().resolve())):
        raise InputError(
            f'cluster.slurm.folder is {folder!r}, and Slurm would misread its ", % or \\. Choose another.'
        )
    _host(settings)


def _host(settings: SlurmSettings) -> str:
    try:
        return (
            get_ip_interface(settings.interface)
            if settings.interface
            else socket.gethostbyname(socket.gethostname())
        )
    except (ValueError, OSError) as error:
        raise InputError(
            f"This machine's address is unknown ({error}). Set cluster.slurm.interface."
        ) from error


@contextmanager
def slurm_cluster(settings: SlurmSettings, detects: bool) -> Iterator[Jobs]:
    """Start a scheduler here and submit the jobs. Every connection uses TLS, with a key made for this run."""
    parent = settings.folder.expanduser().resolve()
    parent.mkdir(parents=True, exist_ok=True)
    folder, security = Path(tempfile.mkdtemp(prefix="run-", dir=parent)), Security.temporary()
    keys = {folder / "cert.pem": security.tls_worker_cert, folder / "key.pem": security.tls_worker_key}
    for path, content in keys.items():
        path.touch(0o600)
        path.write_text(str(content))
    options = scheduler_options(_host(settings)) | {"protocol": "tls", "security": security}
    scheduler = {"cls": Scheduler, "options": options}
    try:
        with (
            dask.config.set(DASK_SETTINGS),
            SpecCluster({}, scheduler, security=security, silence_logs=logging.CRITICAL) as cluster,
        ):
            jobs = Jobs(cluster, settings, folder, detects)
            try:
                jobs.submit_all()
                yield jobs
            finally:
                jobs.cancel_all()
    finally:
        for path in keys:
            path.unlink(missing_ok=True)
