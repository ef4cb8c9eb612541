"""What a run learns from a sample of its images: their contrast, and the cells' diameter.

Each is settled once for a folder, so that resuming or adding a plate cannot shift it.
"""

import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from distributed import KilledWorker

from screen.detection.size import announce, combine, spread_out
from screen.engine import sample_tasks
from screen.engine.cluster import Pools
from screen.engine.detect_tasks import DetectJob
from screen.engine.folder import Estimate, Record
from screen.errors import InputError
from screen.plates.planes import ImageRef
from screen.plates.plate import Plate
from screen.transmitted.recognise import first_looks, is_transmitted

log = logging.getLogger(__name__)
T = TypeVar("T")
FIRST_WELLS, IMAGES_A_WELL = 12, 4


class Sampler:
    def __init__(self, job: DetectJob, plates: Sequence[Plate], record: Record, pools: Pools) -> None:
        self.job, self.plates, self.record, self.pools = job, plates, record, pools
        self.channels = sorted(set(record.channels.values()))

    def settle(self, contrast: str) -> DetectJob:
        """Return the job with its diameter, or as one that goes by texture. `record` keeps what was found."""
        if not self.job.model.spec.transmitted and (
            self._transmitted() if contrast == "auto" else contrast == "transmitted"
        ):
            log.warning(
                "The images are in transmitted light, where this model cannot count cells. "
                "The wound is measured "
                "from their texture, and the cell measures are null. To count cells, "
                "`train` a model on them. "
                "If they are stained after all, give --contrast stain."
            )
            return replace(self.job, diameter=None, by_texture=True)
        return replace(self.job, diameter=self.job.diameter or self._diameter())

    def _transmitted(self) -> bool:
        known = self.record.transmitted
        for channel in self.channels:
            if channel not in known and (looks := self._ask(sample_tasks.look_at, first_looks, [channel])):
                known[channel] = is_transmitted(looks)
        verdicts = {known[channel]: channel for channel in self.channels if channel in known}
        if len(verdicts) > 1:
            raise InputError(
                f"Channel {verdicts[True]} is transmitted light and channel {verdicts[False]} is a stain, "
                "so their "
                "plates cannot be measured alike. Run them into two folders."
            )
        return True in verdicts

    def _diameter(self) -> float | None:
        model, estimate = self.job.model, self.record.estimate
        if not model.spec.network.rescales:
            return None
        if estimate and estimate.model == model.digest and set(estimate.channels) <= set(self.channels):
            log.info("Cells are about %g px wide, as this run first estimated.", estimate.diameter)
            return estimate.diameter
        if size := self._ask(sample_tasks.size_of, combine, self.channels):
            self.record.estimate = Estimate(
                diameter=size.diameter, model=model.digest, channels=self.channels
            )
        return announce(size)

    def _ask(self, judge: Callable, pool: Callable[..., T], channels: list[str]) -> T | None:
        """Have a worker `judge` images until `pool` has enough. One that crashes the worker is left out."""

        def alone(image: ImageRef) -> object:
            try:
                return self.pools.detect_once(sample_tasks.poll, judge, next, self.job, [image])
            except KilledWorker:
                return None

        for images in self._samples(channels):
            try:
                answer = self.pools.detect_once(sample_tasks.poll, judge, pool, self.job, images)
            except KilledWorker:
                answer = pool(map(alone, images))
            if answer:
                return answer
        return None

    def _samples(self, channels: list[str]) -> Iterator[list[ImageRef]]:
        """Yield images of a few wells, which nearly always do, and then of many."""
        channel_of = self.record.channels
        wells = spread_out(
            [(p, well) for p in self.plates if channel_of[p.name] in channels for well in p.wells]
        )
        for sample in (wells[:FIRST_WELLS], wells[FIRST_WELLS:]):
            images = (plate.images(channel_of[plate.name], [well])[well] for plate, well in sample)
            shown = [
                spread_out([image for image in each if not image.problem], IMAGES_A_WELL) for each in images
            ]
            yield [each[n] for n in range(IMAGES_A_WELL) for each in shown if n < len(each)]
