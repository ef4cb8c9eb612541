"""Each cell's Voronoi polygon, from the circumcentres of a Delaunay triangulation."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pythoncdt as cdt

SHORTEST_SIDE = 1e-5
"""Of the distance between its two cells. Four cells on one circle meet in a point, which is no side."""
BLOCK = 30_000
"""Cells a triangulation, which takes a kilobyte for each."""

Clearance = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From y and x to the distance from there to ground on which no cell could have been seen."""


@dataclass(frozen=True)
class Polygons:
    """`sides` is 0, and `area` and `elongation` NaN, for a cell that is not interior."""

    sides: np.ndarray
    area: np.ndarray
    elongation: np.ndarray
    """The ratio of the axes of the ellipse with the polygon's second moments."""
    pairs: np.ndarray
    """(2, n): an interior cell, and its neighbour across one of its sides."""


def tessellate(points: np.ndarray, clearance: Clearance, reach: float) -> Polygons:
    """A cell is interior if the empty circle about each of its vertices lies on ground that was seen, so
    that no unseen cell could change its polygon, and has a radius under `reach`, so that it is no hole."""
    if len(points) <= 2 * BLOCK:
        return _tessellate_block(points, np.ones(len(points), bool), clearance, reach)
    sides, (area, elongation) = np.zeros(len(points), int), np.full((2, len(points)), np.nan)
    pairs = []
    for rows, own in _blocks(points, 2 * reach):
        block, at = _tessellate_block(points[rows], own, clearance, reach), rows[own]
        sides[at], area[at], elongation[at] = block.sides[own], block.area[own], block.elongation[own]
        pairs.append(rows[block.pairs])
    return Polygons(sides, area, elongation, np.concatenate(pairs, axis=1))


def _blocks(points: np.ndarray, halo: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The rows of each block with its halo, and which of them are the block's own."""
    height, width = np.ptp(points, axis=0) + halo
    count = len(points) / BLOCK
    bands = int(np.clip(round(np.sqrt(count * height / width)), 1, count))
    for band, in_band in _slabs(points[:, 0], bands, halo):
        for rows, own in _slabs(points[band, 1], round(count / bands), halo):
            yield band[rows], in_band[rows] & own


def _slabs(values: np.ndarray, count: int, halo: float) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    order = np.argsort(values)
    ordered = values[order]
    for ranks in np.array_split(np.arange(len(values)), count):
        wide = np.arange(*np.searchsorted(ordered, (ordered[ranks[0]] - halo, ordered[ranks[-1]] + halo)))
        yield order[wide], (wide >= ranks[0]) & (wide <= ranks[-1])


def _tessellate_block(points: np.ndarray, wanted: np.ndarray, clearance: Clearance, reach: float) -> Polygons:
    count, y, x = len(points), *points.T
    # Four far corners close every polygon.
    margin = 3 * reach + (np.ptp(y) + np.ptp(x)) / 20
    y = np.concatenate([y, np.repeat([y.min() - margin, y.max() + margin], 2)])
    x = np.concatenate([x, np.tile([x.min() - margin, x.max() + margin], 2)])
    triangles, beyond = _triangulate(y, x)
    vertex_y, vertex_x, radii = _circumcircles(y[triangles], x[triangles])

    interior = np.concatenate([wanted, np.zeros(4, bool)])
    interior[triangles[:, radii > np.minimum(clearance(vertex_y, vertex_x), reach)]] = False
    # Each side is taken once for each of its cells, from the triangle that has that cell first on it.
    starts = triangles.ravel()
    edges = np.flatnonzero(interior[starts])
    cell, other = starts[edges], triangles[[1, 2, 0]].ravel()[edges]
    ends = np.stack([edges % len(radii), beyond.ravel()[edges]])
    own_y, own_x = y[cell], x[cell]
    side_y, side_x = vertex_y[ends] - own_y, vertex_x[ends] - own_x
    length = (side_y[0] - side_y[1]) ** 2 + (side_x[0] - side_x[1]) ** 2
    real = length > SHORTEST_SIDE**2 * (side_y[0] ** 2 + side_x[0] ** 2)
    pairs = np.stack([cell[real], other[real]])
    return Polygons(np.bincount(pairs[0], minlength=count), *_moments(cell, side_y, side_x, count), pairs)


def _triangulate(y: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return (3, n) corners of Delaunay triangles, and the triangle beyond the side that each corner begins.

    Of cells in one place, only the first is used. CDT takes a fifth of the time of SciPy's Qhull.
    """
    distinct, first = np.unique(y + 1j * x, return_index=True)
    mesh = cdt.Triangulation(cdt.VertexInsertionOrder.AUTO, cdt.IntersectingConstraintEdges.NOT_ALLOWED, 0.0)
    mesh.insert_vertices(np.column_stack([distinct.real, distinct.imag]))  # type: ignore[call-overload]
    mesh.erase_super_triangle()
    triangles = mesh.triangles_array()
    return first[np.ascontiguousarray(triangles["vertices"].T)], triangles["neighbors"].T.astype(np.intp)


def _circumcircles(y: np.ndarray, x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The centre and radius for each of (3, n) triangles."""
    (by, cy), (bx, cx) = y[1:] - y[0], x[1:] - x[0]
    b2, c2, cross = by**2 + bx**2, cy**2 + cx**2, 2 * (by * cx - bx * cy)
    # Three cells may be so nearly in a line that rounding makes them so.
    cross[cross == 0] = 1e-12
    dy, dx = (b2 * cx - c2 * bx) / cross, (c2 * by - b2 * cy) / cross
    return y[0] + dy, x[0] + dx, np.sqrt(dy**2 + dx**2)


def _moments(cell: np.ndarray, y: np.ndarray, x: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Area and elongation, summed over the triangles that each side, (2, n) ends, makes with its cell."""
    (py, qy), (px, qx) = y, x
    part, sy, sx = np.abs(py * qx - px * qy) / 2, py + qy, px + qx

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(cell, values, count)

    area = total(part)
    area = np.where(area > 0, area, np.nan)
    mean_y, mean_x = total(part * sy) / (3 * area), total(part * sx) / (3 * area)
    yy = total(part * (sy * sy - py * qy)) / (6 * area) - mean_y**2
    xx = total(part * (sx * sx - px * qx)) / (6 * area) - mean_x**2
    yx = total(part * (sy * sx + py * px + qy * qx)) / (12 * area) - mean_y * mean_x
    split = np.sqrt((yy - xx) ** 2 + 4 * yx**2)
    return area, np.sqrt((yy + xx + split) / np.maximum(yy + xx - split, 1e-12 * split))
