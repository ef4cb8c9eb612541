"""A coarse raster over a patch, and the morphology done on it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import ndimage


@dataclass(frozen=True)
class Grid:
    """Tiles a box exactly, so that mirroring or transposing an image does the same to its raster.

    Its squares are called nodes, to tell them from the image's pixels. Lengths are in pixels.
    """

    lower: np.ndarray
    steps: np.ndarray
    shape: tuple[int, int]

    @classmethod
    def over(cls, boxes: np.ndarray, step: float) -> "Grid":
        lower = boxes[:, 0].min(axis=0)
        size = boxes[:, 1].max(axis=0) - lower
        rows, columns = np.maximum(np.rint(size / step), 2).astype(int).tolist()
        return cls(lower, size / (rows, columns), (rows, columns))

    @cached_property
    def node_area(self) -> float:
        return float(self.steps.prod())

    @cached_property
    def step(self) -> float:
        return self.node_area**0.5

    @cached_property
    def y(self) -> np.ndarray:
        """The nodes' centres, as a column that broadcasts against `x`."""
        return (self.lower[0] + (np.arange(self.shape[0]) + 0.5) * self.steps[0])[:, None]

    @cached_property
    def x(self) -> np.ndarray:
        return self.lower[1] + (np.arange(self.shape[1]) + 0.5) * self.steps[1]

    @cached_property
    def corners(self) -> np.ndarray:
        return self.lower + self.steps * self.shape * np.array([[0, 0], [0, 1], [1, 0], [1, 1]])

    def nodes(self, y: np.ndarray, x: np.ndarray) -> np.ndarray:
        """The flat index of the node nearest each position."""
        rows = np.clip((y - self.lower[0]) / self.steps[0], 0, self.shape[0] - 1).astype(np.intp)
        columns = np.clip((x - self.lower[1]) / self.steps[1], 0, self.shape[1] - 1).astype(np.intp)
        return rows * self.shape[1] + columns

    def to_border(self, y: np.ndarray, x: np.ndarray) -> np.ndarray:
        """From each position to the nearest side of the grid; negative beyond it."""
        (top, left), *_, (bottom, right) = self.corners
        return np.minimum(np.minimum(y - top, bottom - y), np.minimum(x - left, right - x))

    def area(self, mask: np.ndarray) -> float:
        return int(np.count_nonzero(mask)) * self.node_area

    def count(self, nodes: np.ndarray) -> np.ndarray:
        return np.bincount(nodes, minlength=self.shape[0] * self.shape[1]).reshape(self.shape)

    def interpolate(self, values: np.ndarray, points: np.ndarray) -> np.ndarray:
        at = (points.T - self.lower[:, None]) / self.steps[:, None] - 0.5
        return ndimage.map_coordinates(values, at, order=1, mode="nearest")

    def cover(self, boxes: np.ndarray, slack: float) -> np.ndarray:
        """The nodes whose centres lie within `slack` of a box."""
        mask = np.zeros(self.shape, bool)
        for (top, left), (bottom, right) in boxes:
            rows = np.searchsorted(self.y[:, 0], (top - slack, bottom + slack))
            columns = np.searchsorted(self.x, (left - slack, right + slack))
            mask[slice(*rows), slice(*columns)] = True
        return mask

    def distance_to(self, mask: np.ndarray) -> np.ndarray:
        """From each node to the nearest one in `mask`, which must not be empty."""
        nearest = ndimage.distance_transform_edt(~mask, self.steps, False, True).astype(np.float32)
        nearest[0] -= np.arange(self.shape[0], dtype=np.float32)[:, None]
        nearest[1] -= np.arange(self.shape[1], dtype=np.float32)
        nearest *= self.steps.astype(np.float32)[:, None, None]
        nearest *= nearest
        return np.sqrt(nearest[0] + nearest[1])

    def dilate(self, mask: np.ndarray, radius: float) -> np.ndarray:
        """`distance_to(mask) <= radius`, many times faster for the radii of a few nodes used here."""
        grown, run, reach = np.zeros_like(mask), mask.copy(), 0
        for rows in range(min(int(radius / self.steps[0]), self.shape[0] - 1), -1, -1):
            half_width = max(radius**2 - (rows * self.steps[0]) ** 2, 0) ** 0.5 / self.steps[1]
            while reach + 1 <= half_width:
                reach += 1
                run[:, reach:] |= mask[:, :-reach]
                run[:, :-reach] |= mask[:, reach:]
            grown[rows:] |= run[: self.shape[0] - rows]
            grown[: self.shape[0] - rows] |= run[rows:]
        return grown

    def erode(self, mask: np.ndarray, radius: float) -> np.ndarray:
        """What lies farther than `radius` from the outside of `mask`, and from the grid's outermost nodes."""
        outside = ~mask
        outside[[0, -1]] = outside[:, [0, -1]] = True
        return ~self.dilate(outside, radius)

    def smooth(self, values: np.ndarray, sigma: float, mode: str) -> np.ndarray:
        return ndimage.gaussian_filter(values, sigma / self.steps, output=np.float32, mode=mode, truncate=3)
