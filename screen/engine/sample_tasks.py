"""The tasks that look at a sample of images before a run."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from screen.detection.grid import Plane
from screen.engine.detect_tasks import DetectJob
from screen.engine.reading import Unreadable, open_plane
from screen.plates.planes import ImageRef
from screen.storage import is_outage
from screen.transmitted.recognise import Look, look_of

T = TypeVar("T")
U = TypeVar("U")


def probe(job: DetectJob) -> str:
    """Load the model, and say what it will compute on. A bad model or a missing GPU raises here."""
    return job.detector().describe()


def poll(
    judge: Callable[[DetectJob, Plane], T],
    pool: Callable[[Iterator[T | None]], U],
    job: DetectJob,
    images: Sequence[ImageRef],
) -> U:
    """Read and judge images for as long as `pool` asks for more."""

    def verdict(image: ImageRef) -> T | None:
        try:
            return judge(job, open_plane(image))
        except Unreadable as error:
            # An outage must not decide the sample. Damage is reported later, against the image's own well.
            if is_outage(error.cause):
                raise error.cause from None
            return None

    return pool(map(verdict, images))


def size_of(job: DetectJob, plane: Plane) -> tuple[float, float] | None:
    from screen.detection.sizing import size_one

    return size_one(job.detector(), plane)


def look_at(job: DetectJob, plane: Plane) -> Look | None:
    from screen.detection.sizing import mean_score

    return look_of(plane, lambda: mean_score(job.detector(), plane))
