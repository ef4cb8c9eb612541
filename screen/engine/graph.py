"""A part's task graph: detect in chunks of images, measure chunks of wells, and write once."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Any
from uuid import uuid4

from distributed import Future

from screen.detection.layout import lay_out
from screen.engine import detect_tasks, measure_tasks, mosaic_tasks, reading, segment_tasks
from screen.engine.cluster import Pools
from screen.engine.folder import POINTS
from screen.engine.found import Found, Outcome, recall
from screen.engine.measure_tasks import MeasureJob
from screen.engine.parts import Part, batches
from screen.engine.reading import is_mosaic
from screen.engine.segment_tasks import Job, SegmentJob
from screen.plates.planes import ImageRef

TASK_PIXELS = 2**25
"""What one task reads: enough that the scheduler's millisecond for it does not show."""
TASK_IMAGES = 48


@dataclass
class Chunk:
    """Wells that one task measures, and the tasks that find their cells."""

    wells: dict[str, list[ImageRef]]
    known: list[Any]
    """Outcomes, or futures of them, that need no network."""
    detections: list[tuple[Sequence[ImageRef], Future]] = field(default_factory=list)


class Graphs:
    def __init__(self, pools: Pools, measure: MeasureJob, detect: Job | None) -> None:
        self.pools, self.measure_job, self.detect_job = pools, measure, detect
        self._priority = 0
        # A task's result, unlike scattered data, is made again if its worker dies. Made on a GPU worker,
        # it would draw every detection there.
        self._shared_job = self._submit(_share, self._loosely, detect)

    def chunks(self, part: Part, size: int) -> list[Chunk]:
        """Submit the detection of a part, in tasks of at most `size` images."""
        self._priority -= 3
        chunks = []
        for wells in batches(part.wells, TASK_PIXELS, size, size):
            images = [image for group in wells.values() for image in group]
            ready = [
                part.given.get(i.place) or Found(i) for i in images if i.problem or i.place in part.given
            ]
            chunk = Chunk(wells, [Outcome(ready)])
            if stored := [image for image in images if image.place in part.stored]:
                paths = [
                    self.measure_job.folder.part(POINTS, name)
                    for name in {part.stored[i.place] for i in stored}
                ]
                chunk.known.append(
                    self._submit(recall, self._loosely, paths, stored, self.measure_job.detection)
                )
            fresh = [i for i in images if not (i.problem or i.place in part.given or i.place in part.stored)]
            chunk.detections = [(group, self.detect(group)) for group in _groups(fresh, size)]
            chunks.append(chunk)
        return chunks

    def detect(self, images: Sequence[ImageRef]) -> Future:
        """Submit several small images, or one large one."""
        job, shared, where = self.detect_job, self._shared_job, self.pools.detecting
        assert job
        if isinstance(job, SegmentJob):
            return self._submit(segment_tasks.segment_stacks, where, shared, images)
        if job.by_texture:
            return self._submit(detect_tasks.detect_texture, self._loosely, shared, images)
        if not is_mosaic(images[0]):
            return self._submit(detect_tasks.detect_images, where, shared, images)
        [image] = images
        _, tiles = lay_out(image.shape, job.model.spec, job.diameter, job.tile)
        step = max(1, len(tiles) * reading.MOSAIC_PIXELS // prod(image.shape))
        mosaic = self._submit(mosaic_tasks.survey_mosaic, where, shared, image)
        parts = [
            self._submit(mosaic_tasks.detect_tiles, where, shared, mosaic, tiles[start : start + step])
            for start in range(0, len(tiles), step)
        ]
        return self._submit(mosaic_tasks.join_mosaic, self._loosely, job.model.spec, mosaic, *parts)

    def measure(self, part: Part, chunk: Chunk, detected: Sequence[Any], tied: bool = True) -> Future:
        arguments = self.measure_job, part.name, part.plate, list(chunk.wells), *chunk.known, *detected
        return self._submit(
            measure_tasks.measure_wells,
            self.pools.measuring if tied else self._loosely,
            *arguments,
            urgency=1,
        )

    def write(self, part: Part, measured: Sequence[Future], tied: bool = True) -> Future:
        arguments = self.measure_job, part.name, part.plate, part.inputs, *measured
        return self._submit(
            measure_tasks.write_part, self.pools.measuring if tied else self._loosely, *arguments, urgency=2
        )

    @property
    def _loosely(self) -> dict[str, Any]:
        """Prefer the measuring workers, but do not depend on ones known only by name."""
        where = self.pools.measuring
        return where | {"allow_other_workers": True} if "workers" in where else where

    def _submit(self, task: Callable, where: dict[str, Any], *arguments: Any, urgency: int = 0) -> Future:
        """Earlier parts, and within a part later stages, go first: results reach the disk steadily."""
        direct = [value if isinstance(value, Future) else _Opaque(value) for value in arguments]
        key = f"{task.__name__.strip('_')}-{uuid4().hex}"
        return self.pools.client.submit(
            _call, task, *direct, key=key, priority=self._priority + urgency, **where
        )


@dataclass(frozen=True)
class _Opaque:
    """An argument that Dask is not to search for futures, value by value."""

    value: Any


def _call(task: Callable, *arguments: Any) -> Any:
    return task(*(argument.value if isinstance(argument, _Opaque) else argument for argument in arguments))


def _share(job: Job | None) -> Job | None:
    return job


def _groups(images: Sequence[ImageRef], size: int) -> list[list[ImageRef]]:
    large = [[image] for image in images if is_mosaic(image)]
    small = {str(n): [image] for n, image in enumerate(images) if not is_mosaic(image)}
    return large + [
        [image for [image] in group.values()] for group in batches(small, TASK_PIXELS, size, size)
    ]
