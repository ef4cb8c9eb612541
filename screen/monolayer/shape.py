"""A wound's geometry: its outline, its centre, its width and the roughness of its front."""

from dataclasses import dataclass, replace

import numpy as np
from skimage.measure import find_contours

from screen.monolayer.front import Wound
from screen.monolayer.rim import fit_circle
from screen.monolayer.sheet import Sheet

BAND = 0.45
"""A wound is a band if its fronts are this parallel, on a scale where a circle is 0 and lines are 1."""


@dataclass(frozen=True)
class Centre:
    """The middle of a round gap, or the centre line of a band."""

    point: np.ndarray
    normal: np.ndarray | None
    """The unit vector across a band."""

    def offset(self, y: np.ndarray, x: np.ndarray) -> np.ndarray:
        """The distance from the centre, signed by the side for a band."""
        dy, dx = y - self.point[0], x - self.point[1]
        return np.sqrt(dy**2 + dx**2) if self.normal is None else dy * self.normal[0] + dx * self.normal[1]

    def towards(self, point: np.ndarray, most: float) -> "Centre":
        """Moved to `point`, by at most `most`, and never along a band, where no shift can be seen."""
        shift = point - self.point
        if self.normal is not None:
            shift = self.normal * (shift @ self.normal)
        return replace(self, point=self.point + shift * min(1, most / max(np.hypot(*shift), 1e-9)))


@dataclass(frozen=True)
class Outline:
    rings: list[np.ndarray]
    """Closed, each (n, 2), y and x in pixels."""
    front: np.ndarray
    """The vertices that face cells, as opposed to the image's edge or the well's wall."""
    chords: np.ndarray
    """Steps of a few spacings along the front."""


def trace(sheet: Sheet, wound: Wound) -> Outline:
    grid = sheet.grid
    rows, columns = (np.flatnonzero(wound.mask.any(axis=axis)) for axis in (1, 0))
    top, left = max(rows[0] - 1, 0), max(columns[0] - 1, 0)
    window = np.s_[top : rows[-1] + 2, left : columns[-1] + 2]
    # Mirroring the distance, with its sign turned, closes a ring exactly on the edge of the image.
    values = np.abs(np.pad(wound.distance[window], 1, mode="edge")) + 1e-6
    values[1:-1, 1:-1][wound.mask[window]] *= -1
    clear = sheet.clearance.ravel() > 1.2 * grid.step
    rings, fronts, chords = [], [], []
    for contour in find_contours(values, 0):
        ring = grid.lower + (contour + np.array([top, left]) - 0.5) * grid.steps
        facing = clear[grid.nodes(*ring.T)]
        keep = ~facing
        keep[::2] = keep[-1] = True
        rings.append(ring[keep].astype(np.float32))
        fronts.append(ring[facing])
        lag = min(max(round(4 * sheet.spacing / grid.step), 1), max(len(ring) // 8, 1))
        chords.append((ring[lag:] - ring[:-lag])[facing[lag:] & facing[:-lag]])
    return Outline(rings, np.concatenate(fronts), np.concatenate(chords))


def centroid(sheet: Sheet, wound: Wound) -> np.ndarray:
    grid, mask = sheet.grid, wound.mask
    return np.array([mask.sum(axis=1) @ grid.y[:, 0], mask.sum(axis=0) @ grid.x]) / np.count_nonzero(mask)


def find_centre(sheet: Sheet, wound: Wound, outline: Outline) -> Centre:
    """A band is known by its fronts, since the part of it in view may be wider than it is long."""
    point = centroid(sheet, wound)
    spread, axes = np.linalg.eigh(outline.chords.T @ outline.chords)
    if spread[1] - spread[0] <= BAND * spread.sum():
        # Parts in a row are a bridged band, however round each is.
        spread, axes = np.linalg.eigh((outline.front - point).T @ (outline.front - point))
        if spread[1] <= 6 * spread[0]:
            return Centre(point, None)
    offsets = outline.front - point
    return Centre(point, np.linalg.eigh(_scatter_by_side(offsets, offsets @ axes[:, 0] > 0))[1][:, 0])


def width(sheet: Sheet, wound: Wound, centre: Centre) -> float:
    """Of the straight band, or the disc, about `centre` that covers as much of the well as the wound does."""
    grid = sheet.grid
    reach = np.abs(centre.offset(grid.y, grid.x))[sheet.inside] / grid.step
    # Each node is spread over a step, or a band along the grid could only be a whole number of nodes wide.
    bins = (4 * reach + 0.5).astype(np.intp)
    covered = np.convolve(np.bincount(bins), [0.125, 0.25, 0.25, 0.25, 0.125]).cumsum()[2:]
    radii = (np.arange(len(covered)) + 0.5) / 4
    return 2 * grid.step * float(np.interp(wound.area / grid.node_area, np.r_[0, covered], np.r_[0, radii]))


def roughness(outline: Outline, centre: Centre) -> float:
    """The root mean square distance of the front from two parallel lines, or from a circle."""
    front = outline.front
    if len(front) < 8:
        return np.nan
    if centre.normal is None:
        return float(np.hypot(*(front - fit_circle(front)[0]).T).std())
    scatter = _scatter_by_side(front, centre.offset(*front.T) > 0)
    return float(np.sqrt(max(np.linalg.eigvalsh(scatter)[0], 0) / len(front)))


def _scatter_by_side(points: np.ndarray, side: np.ndarray) -> np.ndarray:
    centred = [own - own.mean(axis=0) for own in (points[side], points[~side]) if len(own)]
    return sum((own.T @ own for own in centred), np.zeros((2, 2)))
