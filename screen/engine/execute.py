"""Bringing a run folder's tables up to date."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from importlib.metadata import version
from itertools import chain
from time import monotonic

from screen.engine.cluster import Pools
from screen.engine.dispatch import Dispatcher
from screen.engine.folder import Record, RunFolder
from screen.engine.graph import Graphs
from screen.engine.measure_tasks import MeasureJob, Measurer
from screen.engine.parts import Ledger, Part
from screen.engine.segment_tasks import Job
from screen.fingerprint import fingerprint
from screen.progress import show_progress
from screen.stopwatch import Stopwatch
from screen.storage import Location

log = logging.getLogger(__name__)
LIBRARIES = ("platescreen", "torch", "numpy", "scipy", "distributed", "zarr", "pyarrow")


@dataclass
class Result:
    """What a run did. The tables are in `folder`."""

    folder: Location
    wells: int = 0
    kept: int = 0
    """How many of the wells were already done."""
    failures: dict[tuple[str, str], str] = field(default_factory=dict)
    """The reason for each failed (plate, well). Running again retries them."""
    diameter: float | None = None
    images: int = 0
    """How many images were in the wells that were not already done."""
    elapsed: float = 0.0
    """The seconds that they took, without import, start-up or analysis."""
    seconds: dict[str, float] = field(default_factory=dict)
    """Worker time spent in each stage."""
    workers: dict[str, set[str]] = field(default_factory=dict)
    """The names of the workers that did the `detect` and the `measure` tasks."""


@dataclass(frozen=True)
class Work:
    plates: Iterable[list[Part]]
    """Each plate's parts. They are asked for only as the cluster needs them."""
    images_a_well: dict[str, int]
    """For each plate, a guess for the progress bar."""
    measurer: Measurer
    detect: Job | None = None


def execute(
    work: Work,
    folder: RunFolder,
    record: Record,
    pools: Pools,
    still_held: Callable[[], None],
) -> Result:
    """Write `record`, and do every part that is not done. `record` has the plates and the settings."""
    job, began, plates = work.detect, monotonic(), iter(work.plates)
    # Asking for the first plate checks the first several, so a misfit among them changes nothing.
    plates = chain([next(plates)], plates)
    record.detection = detection = job.fingerprint if job else None
    record.method = fingerprint(detection, *work.measurer.method)
    record.versions = {name: version(name) for name in LIBRARIES}
    folder.save(record)
    ledger, stopwatch = Ledger(folder, record.method, detection), Stopwatch()
    result = Result(folder.root, sum(map(len, record.plates.values())), diameter=record.diameter)
    guesses = {plate: len(wells) * work.images_a_well[plate] for plate, wells in record.plates.items()}
    graphs = Graphs(
        pools, MeasureJob(folder.root, record.assay, work.measurer, record.method, detection), job
    )

    def outstanding() -> Iterator[Part]:
        for parts in plates:
            done = [part for part in parts if ledger.is_done(part)]
            images, skipped = (sum(len(part.images) for part in each) for each in (parts, done))
            progress.total += images - guesses[parts[0].plate]
            progress.skip(skipped)
            result.images += images - skipped
            result.kept += sum(len(part.wells) for part in done)
            yield from ledger.outstanding(parts)

    with show_progress("Detecting and measuring" if job else "Measuring", sum(guesses.values())) as progress:
        for receipt in Dispatcher(graphs, progress, still_held).run(outstanding()):
            result.failures |= {(receipt.plate, name): reason for name, reason in receipt.failures.items()}
            stopwatch.add(receipt.seconds)
            for role, names in receipt.workers.items():
                result.workers.setdefault(role, set()).update(names)
    ledger.finish()
    result.seconds, result.elapsed = dict(stopwatch.seconds), monotonic() - began
    wells = f"{result.wells:,} well{'s' * (result.wells > 1)}"
    kept = f" ({result.kept:,} already done)" if result.kept else ""
    log.info("The tables of %s%s are in %s, after %.1f s.", wells, kept, folder.root, result.elapsed)
    return result
