"""Each cell's Voronoi polygon, from the circumcentres of one Delaunay triangulation."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import Delaunay

SHORTEST_SIDE = 1e-5
"""Of the distance between its two cells. Four cells on one circle meet in a point, which is no side."""


@dataclass(frozen=True)
class Tessellation:
    triangles: np.ndarray
    """(3, t): the cells that meet at each Voronoi vertex."""
    vertices: np.ndarray
    """(2, t): y and x."""
    radii: np.ndarray
    """From each vertex to its three cells."""
    pairs: np.ndarray
    """(2, e): the two cells on each side."""
    ends: np.ndarray
    """(2, e): the two vertices of each side."""
    bounded: np.ndarray
    """For each cell, whether its polygon is closed."""


def tessellate(points: np.ndarray) -> Tessellation:
    """`points` must not all lie on one line."""
    mesh = Delaunay(points - points.mean(axis=0))
    triangles = np.ascontiguousarray(mesh.simplices.T, np.intp)
    y, x = points[:, 0][triangles], points[:, 1][triangles]
    (by, cy), (bx, cx) = y[1:] - y[0], x[1:] - x[0]
    b2, c2, cross = by**2 + bx**2, cy**2 + cx**2, 2 * (by * cx - bx * cy)
    # Cells in a row on the hull make flat triangles, whose vertices are as good as infinitely far.
    cross[cross == 0] = 1e-12
    dy, dx = (b2 * cx - c2 * bx) / cross, (c2 * by - b2 * cy) / cross
    vertices = np.stack([y[0] + dy, x[0] + dx])

    across, count = np.ascontiguousarray(mesh.neighbors.T), triangles.shape[1]
    edges = np.stack([triangles[[1, 2, 0]].ravel(), triangles[[2, 0, 1]].ravel()])
    bounded = np.zeros(len(points), bool)
    bounded[triangles] = True
    bounded[edges[:, across.ravel() < 0]] = False
    once = np.flatnonzero(across > np.arange(count))
    pairs, ends = edges.take(once, axis=1), np.stack([once % count, across.ravel()[once]])
    real = _squared_gap(vertices, ends) > SHORTEST_SIDE**2 * _squared_gap(points.T, pairs)
    if not real.all():
        pairs, ends = pairs[:, real], ends[:, real]
    return Tessellation(triangles, vertices, np.sqrt(dy**2 + dx**2), pairs, ends, bounded)


def polygons(points: np.ndarray, mesh: Tessellation, interior: np.ndarray) -> tuple[np.ndarray, ...]:
    """The sides, area and elongation of each cell's polygon: 0, NaN and NaN where it is not `interior`.

    Elongation is the ratio of the axes of the ellipse with the same second moments.
    """
    wanted = np.flatnonzero(interior[mesh.pairs])
    cell, ends = mesh.pairs.ravel()[wanted], mesh.ends.take(wanted % mesh.pairs.shape[1], axis=1)
    # Each side makes a triangle with its cell's centre, and a polygon's moments are the sums of theirs.
    (py, qy), (px, qx) = (mesh.vertices[axis][ends] - points[:, axis][cell] for axis in (0, 1))
    part, sy, sx = np.abs(py * qx - px * qy) / 2, py + qy, px + qx

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(cell, values, len(points))

    area = np.where(interior, total(part), np.nan)
    mean_y, mean_x = total(part * sy) / (3 * area), total(part * sx) / (3 * area)
    yy = total(part * (sy * sy - py * qy)) / (6 * area) - mean_y**2
    xx = total(part * (sx * sx - px * qx)) / (6 * area) - mean_x**2
    yx = total(part * (sy * sx + py * px + qy * qx)) / (12 * area) - mean_y * mean_x
    split = np.sqrt((yy - xx) ** 2 + 4 * yx**2)
    elongation = np.sqrt((yy + xx + split) / np.maximum(yy + xx - split, 1e-12 * split))
    return np.bincount(cell, minlength=len(points)), area, elongation


def _squared_gap(coordinates: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    y, x = coordinates[0][pairs], coordinates[1][pairs]
    return (y[0] - y[1]) ** 2 + (x[0] - x[1]) ** 2
