"""What detection found in an image. It is stored apart from the measures, so that they can change alone."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass, field
from itertools import groupby
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from screen.monolayer.quality import ImageQuality
from screen.plates.planes import ImageRef
from screen.segmentation.nuclei import Nucleus
from screen.storage import Location
from screen.tables.files import read_parquet, write_parquet

T = TypeVar("T")
_NUCLEUS = pa.struct(
    zip(Nucleus._fields, (pa.list_(pa.int32()), pa.list_(pa.int32()), pa.binary(), pa.float64()), strict=True)
)


class Found(NamedTuple):
    image: ImageRef
    points: NDArray = np.zeros((0, 2), np.float32)
    scores: NDArray | None = None
    quality: ImageQuality | None = None
    nuclei: list[Nucleus] | None = None
    """For a segmented stack, in place of the rest."""

    @classmethod
    def failure(cls, image: ImageRef, reason: str) -> "Found":
        return cls(image._replace(problem="failed", error=f"{image.url} at {image.time_h:g} h: {reason}"))


def by_time(images: Iterable[Found]) -> Iterator[tuple[float, list[Found], ImageRef]]:
    """Yield each time of a well's sorted images, its fields, and the one with the worst problem."""
    for time, group in groupby(images, key=lambda found: found.image.time_h):
        shown = list(group)
        yield (
            time,
            shown,
            min((found.image for found in shown), key=lambda i: ("failed", "missing", None).index(i.problem)),
        )


class Rows(NamedTuple):
    """Some wells' rows, by table: long tables built, and short ones left for the whole part."""

    built: dict[str, pa.Table]
    listed: dict[str, list[dict[str, Any]]]


@dataclass
class Outcome(Generic[T]):
    """A task's result, with the time spent on it in each stage, and who did each job."""

    value: T
    seconds: dict[str, float] = field(default_factory=dict)
    workers: set[tuple[str, str]] = field(default_factory=set)

    @classmethod
    def after(cls, earlier: Sequence["Outcome"], value: T) -> "Outcome[T]":
        seconds: dict[str, float] = {}
        for outcome in earlier:
            seconds |= {stage: seconds.get(stage, 0.0) + spent for stage, spent in outcome.seconds.items()}
        return cls(value, seconds, {worker for outcome in earlier for worker in outcome.workers})


def points_key(image: ImageRef, detection: str) -> str:
    """Name an image's points by all that they depend on: its pixels, and the fingerprint of the detection."""
    return f"{image.stamp}-{detection}"


def write_points(found: Sequence[Found], detection: str, path: Location) -> None:
    """Store a row an image: its key, and its nuclei, or else its (y, x, score) triples and its quality."""
    if stacks := [each for each in found if each.nuclei is not None]:
        keys = [points_key(each.image, detection) for each in stacks]
        nuclei = pa.array([each.nuclei for each in stacks], pa.large_list(_NUCLEUS))
        return write_parquet(pa.table({"key": keys, "nuclei": nuclei}), path)
    good = [each for each in found if each.scores is not None and each.quality]
    cells = [np.column_stack([each.points, each.scores]).ravel() for each in good]  # type: ignore[list-item]
    columns = {
        "key": pa.array([points_key(each.image, detection) for each in good], pa.string()),
        "cells": pa.LargeListArray.from_arrays(
            np.cumsum([0, *map(len, cells)]), np.concatenate([np.zeros(0, np.float32), *cells])
        ),
        "quality": pa.array([astuple(each.quality) for each in good if each.quality], pa.list_(pa.float64())),
    }
    write_parquet(pa.table(columns), path)


def stored_keys(path: Location) -> set[str]:
    try:
        return set(read_parquet(path, ["key"])["key"].to_pylist())
    except pa.ArrowInvalid:
        return set()  # The points are damaged, and are found again.


def recall(paths: Sequence[Location], images: Collection[ImageRef], detection: str) -> Outcome[list[Found]]:
    """Read back the stored points of `images`."""
    wanted, found = {points_key(image, detection): image for image in images}, []
    for table in map(read_parquet, paths):
        for row, key in enumerate(table["key"].to_pylist()):
            if image := wanted.pop(key, None):
                found.append(_recalled(image, table.slice(row, 1)))
    return Outcome(found)


def _recalled(image: ImageRef, row: pa.Table) -> Found:
    if "nuclei" in row.column_names:
        stored = (each.values() for each in row["nuclei"][0].as_py())
        return Found(image, nuclei=[Nucleus(tuple(at), tuple(shape), *rest) for at, shape, *rest in stored])
    triples = row["cells"][0].values.to_numpy().reshape(-1, 3)
    return Found(image, triples[:, :2].copy(), triples[:, 2].copy(), ImageQuality(*row["quality"][0].as_py()))
