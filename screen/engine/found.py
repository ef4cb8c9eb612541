"""What detection found in an image. It is stored apart from the measures, so that they can change alone."""

from collections.abc import Collection, Sequence
from dataclasses import astuple, dataclass, field
from typing import Generic, NamedTuple, TypeVar

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from screen.monolayer.quality import ImageQuality
from screen.plates.planes import ImageRef
from screen.storage import Location
from screen.tables.files import read_parquet, write_parquet

T = TypeVar("T")


class Found(NamedTuple):
    image: ImageRef
    points: NDArray = np.zeros((0, 2), np.float32)
    scores: NDArray | None = None
    quality: ImageQuality | None = None

    @classmethod
    def failure(cls, image: ImageRef, reason: str) -> "Found":
        return cls(image._replace(problem="failed", error=f"{image.url} at {image.time_h:g} h: {reason}"))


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
    """Store a row an image: its key, its cells as (y, x, score) triples in one list, and its quality."""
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
        for key, cells, quality in zip(
            table["key"].to_pylist(), table["cells"], table["quality"].to_pylist(), strict=True
        ):
            if image := wanted.pop(key, None):
                triples = cells.values.to_numpy().reshape(-1, 3)
                found.append(
                    Found(image, triples[:, :2].copy(), triples[:, 2].copy(), ImageQuality(*quality))
                )
    return Outcome(found)
