"""Ellipsoids that may touch but hardly overlap, in two or three dimensions."""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray


def random_turn(axes: int, rng: Generator) -> NDArray:
    """Return an orthogonal matrix whose columns point in no favoured direction."""
    return np.linalg.qr(rng.standard_normal((axes, axes)))[0]


def random_direction(axes: int, rng: Generator) -> NDArray:
    return (vector := rng.standard_normal(axes)) / np.linalg.norm(vector)


class Packing:
    """Lengths are in the unit of `spacing`, from the centre of the first voxel."""

    def __init__(
        self, shape: tuple[int, ...], spacing: tuple[float, ...] | None = None, overlap: float = 0.1
    ) -> None:
        """`overlap` is the most of a new ellipsoid that may already be taken."""
        self.overlap = overlap
        self.labels, self.spacing = np.zeros(shape, np.int32), np.array(spacing or [1.0] * len(shape))
        self.depth = np.full(shape, -np.inf, np.float32)
        """About how far each voxel lies within the nearest surface. It is negative just outside."""
        self.placed: list[tuple[NDArray, NDArray]] = []
        self.filled = 0

    def add(
        self, centre: NDArray, semi_axes: NDArray, bend: float = 0.0, solid: NDArray | None = None
    ) -> bool:
        """Place an ellipsoid whose semi-axes are the columns of a matrix, if it has room and shows.

        `bend` curves it like a bean. It keeps out of the voxels that are `solid`.
        """
        reach = np.linalg.norm(semi_axes, axis=1) * (1 + abs(bend)) + self.spacing
        low = np.maximum(np.ceil((centre - reach) / self.spacing), 0).astype(int)
        high = np.minimum(np.floor((centre + reach) / self.spacing) + 1, self.labels.shape).astype(int)
        if (high <= low).any():
            return False
        box = tuple(map(slice, low, high))
        offsets = [
            (at * step - c).astype(np.float32)
            for at, step, c in zip(np.ogrid[box], self.spacing, centre, strict=True)
        ]
        own = [sum(map(np.multiply, row, offsets)) for row in np.linalg.inv(semi_axes).astype(np.float32)]
        if bend:
            own[-1] = own[-1] + bend * (own[0] ** 2 - 0.2)
        radius = np.linalg.norm(semi_axes, axis=0).mean()
        depth = (1 - np.sqrt(sum(map(np.square, own)))) * radius
        inside, taken = depth > 0, self.labels[box] > 0
        blocked = taken if solid is None else taken | solid[box]
        if not inside.any() or np.count_nonzero(inside & blocked) > self.overlap * np.count_nonzero(inside):
            return False
        self.placed.append((centre, semi_axes))
        self.labels[box][inside & (depth > self.depth[box])] = len(self.placed)
        np.maximum(self.depth[box], depth, out=self.depth[box])
        self.filled += int(np.count_nonzero(inside & ~taken))
        return True

    def beside_another(self, semi_axes: NDArray, rng: Generator, gap: float = 1.1) -> NDArray:
        """Return a centre at which an ellipsoid would touch one that is placed, or be up to `gap` further."""
        centre, other = self.placed[rng.integers(len(self.placed))]
        direction = random_direction(len(centre), rng)
        apart = sum(1 / np.linalg.norm(np.linalg.solve(each, direction)) for each in (semi_axes, other))
        return centre + direction * apart * rng.uniform(1 - self.overlap, gap)
