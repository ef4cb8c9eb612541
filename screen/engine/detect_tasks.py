"""The tasks that run the network. Each reads its own pixels and returns points."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from distributed import get_worker

from screen.cores import usable_cores
from screen.detection.layout import VERSION, Cells, join_tiles
from screen.detection.spec import NETWORK_DIAMETER, DetectorFile, ModelSpec
from screen.engine.found import Found, Outcome
from screen.engine.reading import Unreadable, open_plane
from screen.fingerprint import fingerprint
from screen.learning.grid import Plane
from screen.monolayer.quality import ImageQuality, assess
from screen.plates.planes import ImageRef
from screen.stopwatch import Stopwatch
from screen.tiling import middle
from screen.transmitted.texture import covered_probes

if TYPE_CHECKING:
    from screen.detection.detector import Detector


T = TypeVar("T")
QUALITY_SIDE = 2048


@dataclass(frozen=True)
class DetectJob:
    """How to detect. It is sent to each worker once, not with every task."""

    model: DetectorFile
    diameter: float | None
    tile: int
    device: str
    exact: bool
    by_texture: bool = False
    """Set for transmitted light that the model cannot count cells in."""

    @property
    def fingerprint(self) -> str:
        """All that an image's points and quality depend on, apart from its pixels."""
        return fingerprint(self.model.digest, self.diameter, self.exact, self.by_texture, VERSION)

    @property
    def width(self) -> float:
        """The cells', in pixels. If the sample showed none, they are looked for at the network's own."""
        return self.diameter or NETWORK_DIAMETER

    def describe(self) -> str:
        return self.detector().describe()

    def open(self, image: ImageRef) -> Plane:
        return open_plane(image)

    def size(self, plane: Plane) -> tuple[float, float] | None:
        from screen.detection.sizing import size_one

        return size_one(self.detector(), plane)

    def detector(self) -> "Detector":
        """Import torch and load the weights on first use. In a worker's start-up, it blocks heartbeats."""
        return _detector(self.model, self.device, self.exact).twin()


@lru_cache(maxsize=2)
def _detector(model: DetectorFile, device: str, exact: bool) -> "Detector":
    from screen.detection.detector import Detector

    return Detector.load(model, device, exact)


def worker_name() -> str:
    return str(get_worker().name)


def detect_images(job: DetectJob, images: Sequence[ImageRef]) -> Outcome[list[Found]]:
    """Detect in whole images. One that cannot be read fails alone."""
    detector, found = job.detector(), []
    # On a GPU, threads read and rescale the next images while the card works on these.
    readers = min(usable_cores(), 8) if detector.batch_pixels else 0
    with ThreadPoolExecutor(max(readers, 1)) as pool:
        opened = (pool.map if readers else map)(lambda image: _open(job, detector, image), images)
        waiting: list[tuple[Found, list]] = []
        for count, entry in enumerate(opened, 1):
            waiting.append(entry)
            pieces = [piece for _, cut in waiting for piece in cut]
            if count == len(images) or sum(piece.pixels.size for piece in pieces) >= detector.batch_pixels:
                cells = iter(detector.find(pieces))
                found += [
                    with_cells(each, [next(cells) for _ in cut], detector.spec) for each, cut in waiting
                ]
                waiting = []
    return detected(found, detector.stopwatch)


def _open(job: DetectJob, detector: "Detector", image: ImageRef) -> tuple[Found, list]:
    try:
        with detector.stopwatch("read"):
            pixels = open_plane(image)
    except Unreadable as error:
        return error.failure, []
    with detector.stopwatch("quality"):
        quality = image_quality(pixels, job)
    return Found(image, quality=quality), list(detector.pieces(pixels, job.diameter, job.tile))


def detect_texture(_: DetectJob, images: Sequence[ImageRef]) -> Outcome[list[Found]]:
    """For unstained images: return the probes that fall on cells, in place of the cells."""
    stopwatch, found = Stopwatch(), []
    for image in images:
        try:
            with stopwatch("texture"):
                probes = covered_probes(open_plane(image))
            found.append(Found(image, probes, np.ones(len(probes), np.float32), ImageQuality(np.nan, np.nan)))
        except Unreadable as error:
            found.append(error.failure)
    return detected(found, stopwatch)


def with_cells(found: Found, tiles: Sequence[Cells], spec: ModelSpec) -> Found:
    if found.image.problem:
        return found
    points, scores = join_tiles(tiles, spec)
    return found._replace(points=points, scores=scores)


def image_quality(plane: Plane, job: DetectJob) -> ImageQuality:
    return assess(plane[middle(plane.shape, QUALITY_SIDE)], job.width)


def detected(value: T, stopwatch: Stopwatch) -> Outcome[T]:
    return Outcome(value, dict(stopwatch.seconds), {("detect", worker_name())})
