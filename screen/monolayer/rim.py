"""Find the well's wall, so that the empty space beyond it is not taken for a wound."""

import numpy as np
from scipy.spatial import ConvexHull

from screen.monolayer.grid import Grid

LEAST_OUTSIDE = 20
"""The empty area beyond a wall must have room for this many cells."""
EMPTY_CORNER = 2.5
"""In spacings from the cells' hull."""
LEAST_VERTICES = 6
ROUNDNESS = 0.5
"""The cells' hull must follow the circle to within this many spacings, as a root mean square."""
LARGEST_RADIUS = 0.9
"""In diagonals of the patch. A flatter arc along a whole side cannot be told from a wound's front."""


def inside_well(points: np.ndarray, spacing: float, grid: Grid, imaged: np.ndarray) -> np.ndarray:
    """The nodes of `imaged` within the wall: a circle if the cells end in one, else their convex hull if
    they leave all four corners of the image empty, else all."""
    hull = ConvexHull(points)
    if grid.area(imaged) - hull.volume < LEAST_OUTSIDE * spacing**2:
        return imaged
    vertices = points[hull.vertices]
    # A vertex at the image's edge says where the image ends, and nothing of the wall.
    free = grid.erode(imaged, spacing).flat[grid.nodes(*vertices.T)]
    inside = _within_circle(vertices, free, spacing, grid)
    beyond_hull = (grid.corners @ hull.equations[:, :2].T + hull.equations[:, 2]).max(axis=1)
    if inside is None and beyond_hull.min() > EMPTY_CORNER * spacing:
        inside = within_hull(hull, grid.y, grid.x, spacing / 2)
    if inside is None or grid.area(imaged & ~inside) < LEAST_OUTSIDE * spacing**2:
        return imaged
    return imaged & inside


def fit_circle(points: np.ndarray) -> tuple[np.ndarray, float]:
    """The centre and radius that best fit `points`, by algebraic least squares."""
    mean = points.mean(axis=0)
    offsets = points - mean
    squares = (offsets**2).sum(axis=1)
    centre = np.linalg.lstsq(2 * offsets, squares - squares.mean())[0]
    return mean + centre, float(np.sqrt(squares.mean() + centre @ centre))


def _within_circle(vertices: np.ndarray, free: np.ndarray, spacing: float, grid: Grid) -> np.ndarray | None:
    arc = vertices[free]
    while len(arc) >= max(LEAST_VERTICES, 0.7 * free.sum()):
        centre, radius = fit_circle(arc)
        errors = np.abs(np.hypot(*(arc - centre).T) - radius)
        if np.sqrt(np.mean(errors**2)) < max(ROUNDNESS * spacing, 0.004 * radius):
            break
        arc = np.delete(arc, errors.argmax(), axis=0)
    else:
        return None
    beyond = np.hypot(*(vertices - centre).T) > radius + 2 * spacing
    one_corner = np.count_nonzero(np.hypot(*(grid.corners - centre).T) > radius) == 1
    flat = radius > LARGEST_RADIUS * np.hypot(*(grid.steps * grid.shape))
    if (flat and not one_corner) or (beyond & ~free).any():
        return None
    return (grid.y - centre[0]) ** 2 + (grid.x - centre[1]) ** 2 < (radius + 0.3 * spacing) ** 2


def within_hull(hull: ConvexHull, y: np.ndarray, x: np.ndarray, margin: float) -> np.ndarray:
    inside = np.ones(np.broadcast_shapes(y.shape, x.shape), bool)
    for along_y, along_x, offset in hull.equations.tolist():
        inside &= along_y * y + offset < margin - along_x * x
    return inside
