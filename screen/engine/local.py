"""A cluster on this machine: loopback only, with one pinned worker a GPU."""

import ctypes
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from importlib.machinery import ModuleSpec
from typing import Any

import dask
from distributed import Nanny, Scheduler, SpecCluster

from screen.allocator import RARE_COLLECTION

log = logging.getLogger(__name__)
LOOPBACK = "127.0.0.1"
GPU_THREADS = 2
"""A GPU worker runs this many tasks, so that one reads its images while the other has the card."""
ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
DASK_SETTINGS = {
    # Twice is enough to suspect a task. It is then tried alone, so an innocent one loses nothing.
    "distributed.scheduler.allowed-failures": 1,
    # Dask closes a nanny whose worker is absent this long after a crash, even if it is being started again.
    "distributed.deploy.lost-worker-timeout": "365d",
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # These sample the workers many times a second, for a dashboard that is not there.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    "distributed.admin.system-monitor.interval": "2s",
    "distributed.admin.tick.interval": "500ms",
}


def visible_gpus() -> list[str]:
    """Return what to set CUDA_VISIBLE_DEVICES to for each GPU that this process may use."""
    try:
        ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return []  # With no driver there is no GPU, and no need to spend a second importing torch.
    import torch

    # The driver counts the cards even where it is too old for this build of torch.
    if (count := torch.cuda.device_count()) and not torch.cuda.is_available():
        log.warning("torch %s cannot use this machine's GPU. Check the driver.", torch.__version__)
        return []
    return name_gpus(os.environ.get("CUDA_VISIBLE_DEVICES"), count)


def name_gpus(inherited: str | None, count: int) -> list[str]:
    """Name `count` GPUs. An inherited list is split as text, since it may hold `GPU-…` or `MIG-…`."""
    names = map(str, range(count)) if inherited is None else map(str.strip, inherited.split(","))
    return [name for name in names if name][:count]


@contextmanager
def local_cluster(gpus: Sequence[str], cpu_workers: int) -> Iterator[SpecCluster]:
    """Start a worker with the `GPU` resource for each of `gpus`, and `cpu_workers` that see no GPU."""
    workers = {f"gpu-{n}": _worker(gpu, {"GPU": 1}) for n, gpu in enumerate(gpus)}
    workers |= {f"cpu-{n}": _worker("", {"CPU": 1}) for n in range(cpu_workers)}
    scheduler = {"cls": Scheduler, "options": scheduler_options(LOOPBACK)}
    with (
        dask.config.set(DASK_SETTINGS),
        SpecCluster(workers, scheduler, silence_logs=logging.CRITICAL) as cluster,
    ):
        yield cluster


def scheduler_options(host: str) -> dict[str, Any]:
    # With no address of its own, the HTTP server listens on every interface, whatever `host` says.
    return {"host": host, "port": 0, "dashboard": False, "dashboard_address": f"{LOOPBACK}:0"}


def _worker(gpu: str, resources: dict[str, int]) -> dict[str, Any]:
    options = {
        "host": LOOPBACK,
        "dashboard_address": f"{LOOPBACK}:0",
        "nthreads": GPU_THREADS if gpu else 1,
        # A task holds a few images. A limit would only pause a worker for the size of torch itself.
        "memory_limit": 0,
        "resources": resources,
        "env": {"CUDA_VISIBLE_DEVICES": gpu, **ONE_THREAD},
        "preload": [f"import gc; gc.set_threshold({RARE_COLLECTION})\n"],
        "silence_logs": logging.CRITICAL,
    }
    return {"cls": _TidyNanny, "options": options}


class _TidyNanny(Nanny):
    """Holds `_spawning_cleanly` for just as long as some worker is being started, or started again."""

    _starting, _tidy = 0, ExitStack()

    async def instantiate(self) -> Any:
        self.pre_spawn_env |= ONE_THREAD
        if not _TidyNanny._starting:
            self._tidy.enter_context(_spawning_cleanly())
        _TidyNanny._starting += 1
        try:
            return await super().instantiate()
        finally:
            _TidyNanny._starting -= 1
            if not _TidyNanny._starting:
                self._tidy.close()


@contextmanager
def _spawning_cleanly() -> Iterator[None]:
    """Leave the caller's environment as it was, and keep its script out of the workers.

    A spawned process runs the parent's main script again, unless that calls itself `__main__`. Our tasks
    need nothing from it, so a script works without a `__main__` guard.
    """
    main = sys.modules["__main__"]
    spec = getattr(main, "__spec__", None)
    before = {
        name: os.environ.get(name)
        for name in (*ONE_THREAD, "MALLOC_TRIM_THRESHOLD_", "PYTHONHASHSEED", "__DASK_PARENT_PID")
    }
    main.__spec__ = ModuleSpec("__main__", None)
    try:
        yield
    finally:
        main.__spec__ = spec
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
