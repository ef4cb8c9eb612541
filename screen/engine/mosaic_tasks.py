"""The tasks that share one large image among workers."""

from collections.abc import Sequence
from typing import NamedTuple

from screen.detection.layout import Cells, lay_out
from screen.detection.spec import ModelSpec
from screen.engine.detect_tasks import DetectJob, detected, image_quality, with_cells
from screen.engine.found import Found, Outcome
from screen.engine.reading import LazyPlane, Unreadable
from screen.learning.levels import Levels
from screen.plates.planes import ImageRef
from screen.tiling import Tile


class Mosaic(NamedTuple):
    """A large image, with what all its tiles share."""

    found: Found
    levels: Levels | None


def survey_mosaic(job: DetectJob, image: ImageRef) -> Outcome[Mosaic]:
    detector, plane = job.detector(), LazyPlane(image)
    grid, _ = lay_out(image.shape, detector.spec, job.diameter, job.tile)
    try:
        with detector.stopwatch("read"):
            mosaic = Mosaic(Found(image, quality=image_quality(plane, job)), detector.levels(plane, grid))
    except Unreadable as error:
        mosaic = Mosaic(error.failure, None)
    return detected(mosaic, detector.stopwatch)


def detect_tiles(
    job: DetectJob, mosaic: Outcome[Mosaic], tiles: Sequence[Tile]
) -> Outcome[list[Cells] | Found]:
    """Return the cells of some of the image's tiles, or else the image's failure."""
    (found, levels), detector = mosaic.value, job.detector()
    if found.image.problem:
        return Outcome(found)
    plane, (grid, _) = (
        LazyPlane(found.image),
        lay_out(found.image.shape, detector.spec, job.diameter, job.tile),
    )
    try:
        cells = [detector.find([detector.cut(plane, grid, tile, levels)])[0] for tile in tiles]
    except Unreadable as error:
        return Outcome(error.failure)
    return detected(cells, detector.stopwatch)


def join_mosaic(
    spec: ModelSpec, mosaic: Outcome[Mosaic], *parts: Outcome[list[Cells] | Found]
) -> Outcome[list[Found]]:
    failures = [part.value for part in parts if isinstance(part.value, Found)]
    tiles = [cells for part in parts if isinstance(part.value, list) for cells in part.value]
    return Outcome.after([mosaic, *parts], failures[:1] or [with_cells(mosaic.value.found, tiles, spec)])
