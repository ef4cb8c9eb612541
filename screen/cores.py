"""How many cores there are to use."""

import os


def usable_cores() -> int:
    """The cores that this process was given, by its affinity, its control group or Slurm."""
    from dask.system import cpu_count

    return min(cpu_count(), int(os.environ.get("SLURM_CPUS_PER_TASK", cpu_count())))
