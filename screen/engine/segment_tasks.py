"""The tasks that segment stacks. Each reads its own voxels, a tile at a time, and returns nuclei."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING

from screen.engine.detect_tasks import DetectJob, detected
from screen.engine.found import Found, Outcome
from screen.engine.reading import Unreadable, open_stack
from screen.fingerprint import fingerprint
from screen.plates.planes import ImageRef
from screen.segmentation.spec import VERSION, SegmenterFile
from screen.segmentation.volume import Volume
from screen.stopwatch import Stopwatch

if TYPE_CHECKING:
    from screen.segmentation.segmenter import Segmenter


@dataclass(frozen=True)
class SegmentJob:
    model: SegmenterFile
    diameter: float | None
    tile: int
    device: str
    voxel_size: tuple[float, float, float]

    @property
    def fingerprint(self) -> str:
        """All that a stack's nuclei depend on, apart from its voxels."""
        tile = self.tile if self.model.spec.gan else None
        return fingerprint(self.model.digest, self.diameter, self.voxel_size, tile, VERSION)

    @property
    def width(self) -> float:
        """The nuclei's, in pixels. If the sample showed none, they are looked for at the network's own."""
        return self.diameter or self.model.spec.diameter

    def describe(self) -> str:
        return _segmenter(self.model, self.device).describe()

    def open(self, image: ImageRef) -> Volume:
        if len(image.depths) < 2 or image.depths[-1] - image.depths[0] >= len(image.depths):
            raise Unreadable(image, ValueError("some of its z planes are missing"))
        return Volume(open_stack(image), self.voxel_size)

    def size(self, volume: Volume) -> tuple[float, float] | None:
        from screen.segmentation.sizing import size_one

        return size_one(_segmenter(self.model, self.device), volume)


Job = DetectJob | SegmentJob


@lru_cache(maxsize=2)
def _segmenter(model: SegmenterFile, device: str) -> "Segmenter":
    from screen.segmentation.segmenter import Segmenter

    return Segmenter.load(model, device)


def segment_stacks(job: SegmentJob, images: Sequence[ImageRef]) -> Outcome[list[Found]]:
    """One that cannot be read fails alone."""
    segmenter, found = copy(_segmenter(job.model, job.device)), []
    segmenter.stopwatch = stopwatch = Stopwatch()
    for image in images:
        try:
            with stopwatch("read"):
                volume = job.open(image)
            found.append(Found(image, nuclei=segmenter.segment(volume, job.width, job.tile)))
        except Unreadable as error:
            found.append(error.failure)
    return detected(found, stopwatch)
