"""The tasks that look at a sample of images before a run."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from screen.engine.detect_tasks import DetectJob
from screen.engine.reading import Unreadable
from screen.engine.segment_tasks import Job
from screen.learning.diameter import Size, combine
from screen.learning.grid import Plane
from screen.plates.planes import ImageRef
from screen.storage import is_outage
from screen.transmitted.recognise import Look, is_transmitted, look_of

T = TypeVar("T")
U = TypeVar("U")
OTHER_SCALE = 1.8
"""Cells this many times wider or narrower than the run's are at another magnification."""
WITNESSES, LEAST_CELLS = 4, 20


def probe(job: Job) -> str:
    """Load the model, and say what it will compute on. A bad model or a missing GPU raises here."""
    return job.describe()


def poll(
    judge: Callable[[Any, Any], T],
    pool: Callable[[Iterator[T | None]], U],
    job: Job,
    images: Sequence[ImageRef],
) -> U:
    """Read and judge images for as long as `pool` asks for more."""

    def verdict(image: ImageRef) -> T | None:
        try:
            return judge(job, job.open(image))
        except Unreadable as error:
            # An outage must not decide the sample. Damage is reported later, against the image's own well.
            if is_outage(error.cause):
                # Not the cause itself: it would then be its own context, and could not be sent to the client.
                raise ConnectionError(f"{type(error.cause).__name__}: {error.cause}") from None
            return None

    return pool(map(verdict, images))


def size_of(job: Job, opened: Any) -> tuple[float, float] | None:
    return job.size(opened)


def pool_stacks(sizes: Iterator[tuple[float, float] | None]) -> Size | None:
    """A stack takes about a second to size, and a few are enough."""
    return combine(islice(filter(None, sizes), WITNESSES))


def look_at(job: DetectJob, plane: Plane) -> Look | None:
    from screen.detection.sizing import mean_score

    return look_of(plane, lambda: mean_score(job.detector(), plane))


def misfit(
    job: Job, images: Sequence[ImageRef], transmitted: bool | None, diameter: float | None
) -> str | None:
    """Say how a plate's images differ from the run's contrast or diameter. One that agrees settles each."""
    if transmitted is not None and poll(look_at, partial(_other_contrast, transmitted), job, images):
        return (
            "is stained, and the run is not" if transmitted else "is in transmitted light, and the run is not"
        )
    if diameter and (width := poll(size_of, partial(_other_width, diameter), job, images)):
        return f"has cells about {width:.0f} px wide, and the run {diameter:g} px"
    return None


def _other_contrast(transmitted: bool, looks: Iterator[Look | None]) -> bool:
    agrees = {"transmitted", "likely transmitted"} if transmitted else {"stain"}
    seen = []
    for look in islice(filter(None, looks), WITNESSES):
        if look in agrees:
            return False
        seen.append(look)
    return "stain" in seen if transmitted else is_transmitted(seen)


def _other_width(diameter: float, sizes: Iterator[tuple[float, float] | None]) -> float | None:
    width = None
    for width, _ in islice((size for size in sizes if size and size[1] >= LEAST_CELLS), WITNESSES):
        if 1 / OTHER_SCALE < width / diameter < OTHER_SCALE:
            return None
    return width
