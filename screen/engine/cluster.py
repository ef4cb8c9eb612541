"""Connecting to a cluster, and deciding which of its workers detect and which measure."""

import logging
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import ExitStack, contextmanager
from time import monotonic, sleep
from typing import Any

from distributed import Client, Future, KilledWorker, Security
from distributed import TimeoutError as StillRunning
from distributed.comm import CommClosedError

from screen.cores import usable_cores
from screen.engine.local import GPU_THREADS, local_cluster, visible_gpus
from screen.engine.settings import Computing, TlsSettings
from screen.engine.slurm import check_slurm, slurm_cluster
from screen.errors import InputError, RunError

log = logging.getLogger(__name__)
LOOK_EVERY_SECONDS = 2.0


class Pools:
    """Workers with the `GPU` resource do all the detecting, and the others all the measuring.

    Where only one kind exists, it does both. Workers may come and go.
    """

    def __init__(
        self,
        client: Client,
        patience: float,
        promised: frozenset[str] = frozenset(),
        upkeep: Callable[[list[str]], None] | None = None,
    ) -> None:
        """`promised` names the resources of workers still to join. `upkeep` hears who is there."""
        self.client, self._patience, self._resources, self._upkeep = client, patience, set(promised), upkeep
        self._workers: list[dict[str, Any]] = []
        self.names: set[str] = set()
        self._looked, self._served = -LOOK_EVERY_SECONDS, monotonic()

    @property
    def threads(self) -> int:
        return max(1, sum(worker["nthreads"] for worker in self._workers))

    @property
    def detecting_threads(self) -> int:
        return sum(each["nthreads"] for each in self._workers if "GPU" in each["resources"]) or self.threads

    @property
    def detecting(self) -> dict[str, Any]:
        """What to pass to `Client.submit` for a task that runs the network."""
        return {"resources": {"GPU": 1 / GPU_THREADS}} if "GPU" in self._resources else {}

    @property
    def measuring(self) -> dict[str, Any]:
        if "GPU" not in self._resources:
            return {}
        if "CPU" in self._resources:
            return {"resources": {"CPU": 1}}
        # By name, which a restarted worker keeps. A loose restriction would let GPU workers steal the task.
        others = [worker["name"] for worker in self._workers if "GPU" not in worker["resources"]]
        return {"workers": others} if others else {}

    def wait_for_workers(self) -> None:
        if self.watch():
            return
        log.info("Waiting for workers to join the scheduler.")
        while not self.watch():
            sleep(0.2)

    def watch(self) -> bool:
        """Say whether every kind of task has a worker. Such a task would wait for ever, so we do not."""
        if monotonic() - self._looked >= LOOK_EVERY_SECONDS or not self._workers:
            if self.client.status != "running":
                raise CommClosedError
            self._workers = list(self.client.scheduler_info(n_workers=-1)["workers"].values())
            self._looked, self.names = monotonic(), {worker["name"] for worker in self._workers}
            if self._upkeep:
                self._upkeep([str(worker["name"]) for worker in self._workers])
        present = {name for worker in self._workers for name in worker["resources"]} & {"GPU", "CPU"}
        self._resources |= present
        absent = self._resources - present if "GPU" in self._resources else set()
        if self._workers and not absent:
            self._served = monotonic()
            return True
        if monotonic() - self._served > self._patience:
            kind = " or ".join(sorted(absent)) or "Dask"
            raise RunError(
                f"There has been no {kind} worker for {self._patience / 60:g} minutes. Start one, or raise "
                "cluster.patience_minutes."
            )
        return False

    def result(self, future: Future) -> Any:
        """Wait for a task, but not for a worker that will never come."""
        while True:
            try:
                return future.result(timeout=LOOK_EVERY_SECONDS)
            except StillRunning:
                if future.done():
                    return future.result()
                self.watch()

    def ask(self, task: Callable, *arguments: Any) -> Future:
        """Submit one task where the network runs, ahead of the work in hand."""
        return self.client.submit(task, *arguments, pure=False, priority=1000, **self.detecting)

    def describe(self) -> str:
        pinned = sum("GPU" in worker["resources"] for worker in self._workers)
        counts = ((pinned, "GPU"), (len(self._workers) - pinned, "CPU"))
        return " and ".join(f"{count} {kind} worker{'s' * (count > 1)}" for count, kind in counts if count)


def check_cluster(settings: Computing, client: Client | None) -> None:
    """Refuse, before any work, settings that name two clusters or a GPU that cannot be had."""
    slurm = settings.cluster.slurm
    named = {
        "a Client": client,
        "--scheduler": settings.scheduler,
        "cluster.slurm": slurm,
        "--workers": settings.workers,
    }
    if len(given := [name for name, value in named.items() if value]) > 1:
        raise InputError(f"{' and '.join(given)} each choose the cluster. Give only one.")
    if slurm:
        check_slurm(slurm)
    if settings.device != "cuda" or client or settings.scheduler:
        return
    if slurm and not slurm.gpu:
        raise InputError("--device cuda was asked for, but cluster.slurm has no `gpu` pool. Add one.")
    if not slurm and not visible_gpus():
        raise InputError(
            "--device cuda was asked for, but no GPU is visible. Check the driver and CUDA_VISIBLE_DEVICES, "
            "or use --device cpu."
        )


@contextmanager
def connect(settings: Computing, client: Client | None, detects: bool = True) -> Iterator[Pools]:
    """Use `client`, or the cluster that the settings describe. Whatever is started here is stopped here."""
    slurm, patience = settings.cluster.slurm, settings.cluster.patience_minutes
    promised: frozenset[str] = frozenset()
    upkeep = None
    with ExitStack() as stack:
        if settings.scheduler:
            client = stack.enter_context(_dial(settings.scheduler, settings.cluster.tls))
        elif slurm:
            jobs = stack.enter_context(slurm_cluster(slurm, detects))
            client = stack.enter_context(Client(jobs.cluster, set_as_default=False))
            promised, upkeep = jobs.resources, jobs.replace_ended
        elif not client:
            gpus = visible_gpus() if detects and settings.device != "cpu" else []
            cluster = stack.enter_context(
                local_cluster(gpus, settings.workers or max(1, usable_cores() - len(gpus)))
            )
            client = stack.enter_context(Client(cluster, set_as_default=False))
        assert client
        pools = Pools(client, 60 * (patience or (24 * 60 if slurm else 2)), promised, upkeep)
        try:
            pools.wait_for_workers()
            yield pools
        except KilledWorker as error:
            raise RunError(
                f"Workers keep dying in the task {error.task}. They may need more memory."
            ) from error
        except Exception as error:
            # Dask reports a lost scheduler in many ways, depending on the call that first meets it.
            if isinstance(error, CancelledError | CommClosedError) or client.status != "running":
                raise RunError(
                    "The Dask scheduler has stopped, was restarted, or cannot be reached."
                ) from error
            raise


class _ClosingClient(Client):
    """A client that fails to start is otherwise closed by the garbage collector, which can hang the next."""

    def start(self, **options: Any) -> None:
        try:
            super().start(**options)
        except Exception:
            self.close()
            raise


def _dial(address: str, tls: TlsSettings | None) -> Client:
    try:
        files = tls and {
            "tls_ca_file": str(tls.ca),
            "tls_client_cert": str(tls.cert),
            "tls_client_key": str(tls.key),
        }
        security = Security(require_encryption=True, **files) if files else None
        return _ClosingClient(address, timeout=10, security=security, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        raise InputError(
            f"Cannot reach a Dask scheduler at {address} ({error}). Check the address, and cluster.tls if it "
            "uses TLS, or leave out --scheduler."
        ) from error
