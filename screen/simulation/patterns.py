"""Point patterns with gaps of known size, against which the measures are checked."""

from typing import Literal

import numpy as np

Pattern = Literal["hexagonal", "even", "poisson", "clumped"]
Shape = tuple[int, int]


def scatter(pattern: Pattern, shape: Shape, spacing: float, rng: np.random.Generator) -> np.ndarray:
    """(n, 2) points of density 1 / spacing², the same up to the image's edge.

    `even` is a hexagonal lattice, at any angle, shaken by a fifth of a spacing. `clumped` has clusters
    of four on average, with a σ of one spacing.
    """
    margin = 4 * spacing
    size = np.add(shape, 2 * margin)
    expected = size.prod() / spacing**2
    if pattern == "poisson":
        points = rng.random((rng.poisson(expected), 2)) * size
    elif pattern == "clumped":
        parents = rng.random((rng.poisson(expected / 4), 2)) * size
        points = rng.normal(np.repeat(parents, rng.poisson(4, len(parents)), axis=0), spacing)
    else:
        points = _lattice(size, spacing, rng)
        points = rng.normal(points, spacing / 5) if pattern == "even" else points
    points -= margin
    return points[((points >= -0.5) & (points < np.subtract(shape, 0.5))).all(axis=1)]


def in_band(points: np.ndarray, shape: Shape, width: float, angle: float) -> np.ndarray:
    """Whether each point is in a band through the image's middle, at `angle` radians from horizontal."""
    return np.abs((points - np.divide(shape, 2)) @ (np.cos(angle), np.sin(angle))) < width / 2


def in_disc(points: np.ndarray, shape: Shape, width: float) -> np.ndarray:
    return np.hypot(*(points - np.divide(shape, 2)).T) < width / 2


def _lattice(size: np.ndarray, spacing: float, rng: np.random.Generator) -> np.ndarray:
    pitch = spacing * (2 / np.sqrt(3)) ** 0.5
    reach = int(np.hypot(*size) / pitch * 0.6) + 2
    steps = np.mgrid[-reach:reach, -reach:reach].reshape(2, -1).T + rng.random(2)
    angles = rng.uniform(0, np.pi) + np.array([0, np.pi / 3])
    return size / 2 + pitch * steps @ np.stack([np.sin(angles), np.cos(angles)], axis=1)
