"""A run's cell diameter: estimated once for its folder, so that resuming or adding a plate cannot shift it."""

import logging
from collections.abc import Sequence

from distributed import KilledWorker

from screen.detection.size import Size, announce, combine, spread_out
from screen.engine import detect_tasks
from screen.engine.cluster import Pools
from screen.engine.detect_tasks import DetectJob
from screen.engine.folder import Estimate, Record
from screen.plates.planes import ImageRef
from screen.plates.plate import Plate

log = logging.getLogger(__name__)
FIRST_WELLS, IMAGES_A_WELL = 12, 4


def frozen_diameter(job: DetectJob, plates: Sequence[Plate], record: Record, pools: Pools) -> float | None:
    """Return the diameter that `record` holds, or else estimate one and put it there."""
    if not job.model.spec.network.rescales:
        return None
    channels, estimate = sorted(set(record.channels.values())), record.estimate
    if estimate and estimate.model == job.model.digest and set(estimate.channels) <= set(channels):
        log.info("Cells are about %g px wide, as this run first estimated.", estimate.diameter)
        return estimate.diameter
    wells, size = spread_out([(plate, well) for plate in plates for well in plate.wells]), None
    # The first few wells nearly always do, and listing a well on an object store takes time.
    for sample in (wells[:FIRST_WELLS], wells[FIRST_WELLS:]):
        images = (plate.images(record.channels[plate.name], [well])[well] for plate, well in sample)
        shown = [spread_out([image for image in each if not image.problem], IMAGES_A_WELL) for each in images]
        if size := _estimate(job, [each[n] for n in range(IMAGES_A_WELL) for each in shown if n < len(each)], pools):
            record.estimate = Estimate(diameter=size.diameter, model=job.model.digest, channels=channels)
            break
    return announce(size)


def _estimate(job: DetectJob, images: list[ImageRef], pools: Pools) -> Size | None:
    def alone(image: ImageRef) -> tuple[float, float] | None:
        try:
            return pools.detect_once(detect_tasks.size_image, job, image)
        except KilledWorker:
            return None

    try:
        return pools.detect_once(detect_tasks.estimate, job, images)
    except KilledWorker:
        return combine(map(alone, images))
