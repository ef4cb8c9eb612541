"""What a run learns from a sample of its images: their contrast, and the cells' diameter.

Each is settled once for a folder, so that resuming or adding a plate cannot shift it.
"""

import logging
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TypeVar

from distributed import Future, KilledWorker

from screen.engine import sample_tasks
from screen.engine.cluster import Pools
from screen.engine.folder import Estimate, Record
from screen.engine.segment_tasks import Job, SegmentJob
from screen.errors import InputError
from screen.learning.diameter import announce, combine
from screen.learning.split import spread_out
from screen.plates.planes import ImageRef
from screen.plates.plate import Plate
from screen.transmitted.recognise import first_looks, is_transmitted

log = logging.getLogger(__name__)
T = TypeVar("T")
FIRST_WELLS, CHECKED_WELLS, IMAGES_A_WELL = 12, 4, 4
LOOK_AHEAD = 8


class Sampler:
    def __init__(
        self, job: Job, plates: Sequence[Plate], record: Record, pools: Pools, contrast: str
    ) -> None:
        """Settle `self.job`: with its diameter, or as going by texture. `record` keeps what was found."""
        self.job, self.plates, self.record, self.pools = job, plates, record, pools
        self.channels = sorted(set(record.channels.values()))
        # What the user has stated is not checked against the images.
        self._transmitted: bool | None = None
        self._diameter: float | None = None
        if isinstance(job, SegmentJob):
            self._settle_diameter(sample_tasks.pool_stacks)
            return
        if contrast == "auto" and not job.model.spec.transmitted:
            self._transmitted = self._judge_contrast()
        if self._transmitted or (contrast == "transmitted" and not job.model.spec.transmitted):
            log.warning(
                "The images are in transmitted light, where this model cannot count cells. "
                "The wound is measured "
                "from their texture, and the cell measures are null. To count cells, "
                "`train` a model on them. "
                "If they are stained after all, give --contrast stain."
            )
            self.job = replace(job, diameter=None, by_texture=True)
        elif job.model.spec.network.rescales:
            self._settle_diameter(combine)

    def _settle_diameter(self, pool: Callable) -> None:
        if not self.job.diameter:
            self._diameter = self._estimate_diameter(pool)
            self.job = replace(self.job, diameter=self._diameter)

    def checked_plates(self) -> Iterator[Plate]:
        """Yield the plates, refusing one that is unlike the run. Workers look a few plates ahead."""
        asked: deque[tuple[Plate, Future | None]] = deque()
        for plate in self.plates:
            asked.append((plate, self._check(plate)))
            if len(asked) > LOOK_AHEAD + self.pools.threads:
                yield self._passed(*asked.popleft())
        yield from [self._passed(*each) for each in asked]

    def _check(self, plate: Plate) -> Future | None:
        if len(self.plates) == 1 or (self._transmitted is None and not self._diameter):
            return None
        images = self._images([(plate, well) for well in spread_out(list(plate.wells), CHECKED_WELLS)])
        return self.pools.ask(sample_tasks.misfit, self._shared, images, self._transmitted, self._diameter)

    @cached_property
    def _shared(self) -> Future:
        return self.pools.ask(replace, self.job)

    def _passed(self, plate: Plate, check: Future | None) -> Plate:
        # An image that crashes its worker is found, and reported, by the detection.
        with suppress(KilledWorker):
            if check and (difference := self.pools.result(check)):
                raise InputError(
                    f"Plate {plate.name} {difference}, so they cannot be measured alike. Run that plate into "
                    "another folder. If they are really alike, give --contrast and --diameter."
                )
        return plate

    def _judge_contrast(self) -> bool | None:
        known = self.record.transmitted
        if not known.keys() & self.channels and (looks := self._ask(sample_tasks.look_at, first_looks)):
            known |= dict.fromkeys(self.channels, is_transmitted(looks))
        return next((known[channel] for channel in self.channels if channel in known), None)

    def _estimate_diameter(self, pool: Callable) -> float | None:
        model, estimate = self.job.model, self.record.estimate
        if estimate and estimate.model == model.digest and set(estimate.channels) <= set(self.channels):
            log.info("Cells are about %g px wide, as this run first estimated.", estimate.diameter)
            return estimate.diameter
        if size := self._ask(sample_tasks.size_of, pool):
            self.record.estimate = Estimate(
                diameter=size.diameter, model=model.digest, channels=self.channels
            )
        return announce(size, self.job.width)

    def _ask(self, judge: Callable, pool: Callable[..., T]) -> T | None:
        """Have a worker `judge` images until `pool` has enough. One that crashes the worker is left out."""

        def alone(image: ImageRef) -> object:
            with suppress(KilledWorker):
                return self.pools.result(self.pools.ask(sample_tasks.poll, judge, next, self.job, [image]))
            return None

        wells = spread_out([(plate, well) for plate in self.plates for well in plate.wells])
        # The first few wells nearly always do, and listing a well on an object store takes time.
        for images in map(self._images, (wells[:FIRST_WELLS], wells[FIRST_WELLS:])):
            try:
                answer = self.pools.result(self.pools.ask(sample_tasks.poll, judge, pool, self.job, images))
            except KilledWorker:
                answer = pool(map(alone, images))
            if answer:
                return answer
        return None

    def _images(self, wells: Sequence[tuple[Plate, str]]) -> list[ImageRef]:
        """Return a few images of each well, one well after another in turn."""
        images = (plate.images(self.record.channels[plate.name], [well])[well] for plate, well in wells)
        shown = [spread_out([image for image in each if not image.problem], IMAGES_A_WELL) for each in images]
        return [each[n] for n in range(IMAGES_A_WELL) for each in shown if n < len(each)]
