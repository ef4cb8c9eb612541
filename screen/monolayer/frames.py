"""What is known of a well before it is measured: the centres in each field at each time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from screen.errors import InputError
from screen.monolayer.quality import ImageQuality


@dataclass(frozen=True)
class Field:
    index: int
    points: np.ndarray
    """(n, 2): y and x in the field's pixels, 0 being the centre of the first."""
    scores: np.ndarray | None
    shape: tuple[int, int]
    origin: tuple[float, float] | None = None
    """Where the field's first pixel lies in the well, in pixels, if that is known."""
    quality: ImageQuality | None = None


@dataclass(frozen=True)
class Frame:
    time_h: float
    fields: Sequence[Field]
    problem: Literal["missing", "failed"] | None = None
    """Set when an expected image of this time is absent or unreadable."""


def check_inside(points: np.ndarray, shape: tuple[int, int]) -> None:
    """Refuse points that cannot come from an image of this height and width.

    A pixel of slack admits tools that count from the first pixel's corner, or from 1.
    """
    if not np.isfinite(points).all():
        raise InputError("Some points have no finite y or x. Remove those rows.")
    outside = _outside(points, shape)
    if not outside.any():
        return
    y, x = points[outside.argmax()]
    advice = (
        "They would fit with the axes swapped: y is the row, x the column, and --shape is height, then width."
        if not _outside(points[:, ::-1], shape).any()
        else "Check that --shape is height, then width, and that y and x are in pixels and not swapped."
    )
    raise InputError(
        f"{outside.sum()} of {len(points)} points lie outside the shape {shape[0]} x {shape[1]}, "
        f"the first at y={y:g}, x={x:g}. {advice}"
    )


def _outside(points: np.ndarray, shape: tuple[int, int]) -> np.ndarray:
    y, x = points.T
    return (y < -1) | (x < -1) | (y > shape[0] + 0.5) | (x > shape[1] + 0.5)
