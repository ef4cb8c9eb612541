"""The tasks that run the network. Each reads its own pixels and returns points."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from distributed import get_worker
from numpy.typing import NDArray

from screen.allocator import keep_freed_memory
from screen.detection.grid import Plane
from screen.detection.layout import DEFAULT_TILE, Cells, join_tiles, lay_out
from screen.detection.levels import Levels
from screen.detection.size import Size, combine
from screen.detection.spec import ModelFile, ModelSpec
from screen.engine.found import Found, Outcome
from screen.engine.local import usable_cores
from screen.monolayer.quality import ImageQuality, assess
from screen.plates.planes import ImageRef, StoredPlane
from screen.storage import is_outage
from screen.tiling import Tile

if TYPE_CHECKING:
    from screen.detection.detector import Detector
    from screen.detection.networks import Network


QUALITY_SIDE = 2048


@dataclass(frozen=True)
class DetectJob:
    """How to detect. It is sent to each worker once, not with every task."""

    model: ModelFile
    diameter: float | None
    tile: int
    device: str
    exact: bool

    def detector(self) -> "Detector":
        """Import torch and load the weights, in the first task that needs them: not in a worker's start-up."""
        from screen.detection.detector import Detector
        from screen.detection.weights import choose_device

        keep_freed_memory()
        return Detector(
            _network(self.model, self.device), self.model.spec, choose_device(self.device), self.exact
        )


@lru_cache(maxsize=2)
def _network(model: ModelFile, device: str) -> "Network":
    from screen.detection.weights import load_network

    return load_network(model)


class _Watched:
    """A plane that tells an error in reading it from an error in the network."""

    class Unreadable(Exception):
        pass

    def __init__(self, image: ImageRef) -> None:
        self.image, self.shape = image, image.shape

    def __getitem__(self, region: tuple[slice, ...]) -> NDArray:
        try:
            return StoredPlane(self.image)[region]
        except Exception as error:
            raise self.Unreadable(error) from error


def worker_name() -> str:
    return str(get_worker().name)


def probe(job: DetectJob) -> str:
    """Load the model, and say what it will compute on. A bad model or a missing GPU raises here."""
    return job.detector().describe()


def estimate(job: DetectJob, images: Sequence[ImageRef]) -> Size | None:
    return combine(size_image(job, image) for image in images)


def size_image(job: DetectJob, image: ImageRef) -> tuple[float, float] | None:
    from screen.detection.sizing import size_one

    plane = _Watched(image)
    try:
        return size_one(job.detector(), plane if max(image.shape) > DEFAULT_TILE else plane[slice(None), slice(None)])
    except _Watched.Unreadable as error:
        # An outage must not decide the sample. Damage is reported later, against the image's own well.
        if is_outage(error.args[0]):
            raise error.args[0] from None
        return None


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
                    _with_cells(each, [next(cells) for _ in cut], detector.spec) for each, cut in waiting
                ]
                waiting = []
    return _outcome(found, detector)


def _open(job: DetectJob, detector: "Detector", image: ImageRef) -> tuple[Found, list]:
    try:
        with detector.stopwatch("read"):
            pixels = StoredPlane(image).whole()
    except Exception as error:  # Codecs and stores raise many kinds.
        return _unreadable(image, error), []
    with detector.stopwatch("quality"):
        quality = _quality(pixels, job)
    return Found(image, quality=quality), list(detector.pieces(pixels, job.diameter, job.tile))


def _with_cells(found: Found, tiles: Sequence[Cells], spec: ModelSpec) -> Found:
    if found.image.problem:
        return found
    points, scores = join_tiles(tiles, spec)
    return found._replace(points=points, scores=scores)


def _quality(plane: Plane, job: DetectJob) -> ImageQuality:
    starts = (max(0, (length - QUALITY_SIDE) // 2) for length in plane.shape)
    return assess(plane[tuple(slice(start, start + QUALITY_SIDE) for start in starts)], job.diameter or 8.0)


def _unreadable(image: ImageRef, error: Exception) -> Found:
    return Found.failure(
        image, f"the image cannot be read ({type(error).__name__}: {error}). Replace it, and run again."
    )


def _outcome(value: object, detector: "Detector") -> Outcome:
    return Outcome(value, dict(detector.stopwatch.seconds), {("detect", worker_name())})


class Mosaic(NamedTuple):
    """A large image, with what all its tiles share."""

    found: Found
    levels: Levels | None


def survey_mosaic(job: DetectJob, image: ImageRef) -> Outcome[Mosaic]:
    detector, plane = job.detector(), _Watched(image)
    grid, _ = lay_out(image.shape, detector.spec, job.diameter, job.tile)
    try:
        with detector.stopwatch("read"):
            mosaic = Mosaic(Found(image, quality=_quality(plane, job)), detector.levels(plane, grid))
    except _Watched.Unreadable as error:
        mosaic = Mosaic(_unreadable(image, error.args[0]), None)
    return _outcome(mosaic, detector)


def detect_tiles(
    job: DetectJob, mosaic: Outcome[Mosaic], tiles: Sequence[Tile]
) -> Outcome[list[Cells] | Found]:
    """Return the cells of some of a large image's tiles, or else the image's failure."""
    (found, levels), detector = mosaic.value, job.detector()
    if found.image.problem:
        return Outcome(found)
    grid, _ = lay_out(found.image.shape, detector.spec, job.diameter, job.tile)
    try:
        cells = [
            detector.find([detector.cut(_Watched(found.image), grid, tile, levels)])[0] for tile in tiles
        ]
    except _Watched.Unreadable as error:
        return Outcome(_unreadable(found.image, error.args[0]))
    return _outcome(cells, detector)


def join_mosaic(
    spec: ModelSpec, mosaic: Outcome[Mosaic], *parts: Outcome[list[Cells] | Found]
) -> Outcome[list[Found]]:
    failures = [part.value for part in parts if isinstance(part.value, Found)]
    tiles = [cells for part in parts if isinstance(part.value, list) for cells in part.value]
    return Outcome.after([mosaic, *parts], failures[:1] or [_with_cells(mosaic.value.found, tiles, spec)])
