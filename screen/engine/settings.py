"""The settings that choose a cluster."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from screen.frozen import Frozen

Word = Annotated[str, StringConstraints(pattern=r"^[\w.,:+-]+$")]
"""Text that can stand in a job script as it is."""


class Pool(Frozen):
    """Identical Slurm jobs."""

    jobs: int = Field(ge=1, le=10_000)
    cores: int = Field(1, ge=1, le=1024)
    """Cores a job. A CPU job runs a worker on each. A GPU job runs one worker, which reads with all."""
    memory_gb: float | None = Field(None, gt=0)
    """Memory a job. By default 2 GB a core, and at least 4."""
    minutes: int = Field(240, ge=1)
    """A job's wall time. A job that ends is replaced while there is work left."""
    partition: Word | None = None
    directives: tuple[Annotated[str, StringConstraints(pattern=r"^-[^\r\n]+$")], ...] = ()
    """More options for sbatch, such as `--qos=long`."""


class GpuPool(Pool):
    cores: int = Field(4, ge=1, le=1024)
    gres: Annotated[str, StringConstraints(pattern=r"^gpu(:[\w.-]+)?:1$")] = "gpu:1"
    """One GPU a job, as in `gpu:a100:1`."""


class SlurmSettings(Frozen):
    gpu: GpuPool | None = None
    """Workers that detect. Without them, the CPU workers do."""
    cpu: Pool | None = None
    """Workers that measure. Without them, the GPU workers do."""
    account: Word | None = None
    interface: Word | None = None
    """The network interface that the nodes share, such as `ib0`. By default, that of the host's name."""
    prologue: tuple[str, ...] = ()
    """Shell commands to run first in each job, such as `module load cuda`."""
    folder: Path = Path("~/.platescreen")
    """Where the jobs' logs and the TLS keys go. Every node must see it."""

    @model_validator(mode="after")
    def _has_a_pool(self) -> Self:
        if not self.gpu and not self.cpu:
            raise ValueError("Give it a `gpu` pool, a `cpu` pool, or both")
        return self


class TlsSettings(Frozen):
    """PEM files for a scheduler at a `tls://` address."""

    ca: Path
    cert: Path
    key: Path


class ClusterSettings(Frozen):
    slurm: SlurmSettings | None = None
    tls: TlsSettings | None = None
    patience_minutes: float | None = Field(None, gt=0)
    """How long to wait while no worker can take the work. By default a day on Slurm, and else 2 minutes."""


class Computing(Frozen):
    """The settings that say where the work is done."""

    device: Literal["auto", "cpu", "cuda"] = "auto"
    workers: int | None = Field(None, ge=1, le=1024)
    """The CPU workers of a local cluster. By default, one a core."""
    scheduler: str | None = None
    """The address of a running Dask scheduler to use instead."""
    cluster: ClusterSettings = ClusterSettings()
