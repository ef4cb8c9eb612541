"""Find a scratch too narrow for a disc to fit in: a straight, empty strip across the whole patch.

In a sparse well even a wide scratch is only two or three cells across. Its length gives it away.
"""

import numpy as np

from screen.monolayer.sheet import Sheet
from screen.monolayer.texture import measure_texture

MOST_CELLS = 1500
"""With more, every degree is too coarse a search, and a scratch this narrow is a sliver of the image."""
CHANCE = 14
"""The most cells that chance leaves out of a strip, times dispersion."""
LEAST_WIDTH = 1.5
"""In spacings. The rows of a lattice have empty lanes between them."""


def empty_strip(
    sheet: Sheet, normal: np.ndarray | None, found: np.ndarray, grain: float
) -> np.ndarray | None:
    """The nodes of the emptiest strip, unless chance could leave it or the mask `found` holds it already.

    `normal` is the direction across the band, if that is known. The larger the `grain`, the fewer
    clumps the cells amount to.
    """
    if normal is not None:
        angles = np.arctan2(normal[1], normal[0]) + np.radians(np.linspace(-2, 2, 9))
    elif len(sheet.points) <= MOST_CELLS * max(1, grain / sheet.spacing) ** 2:
        angles = np.radians(np.arange(180))
    else:
        return None
    grid = sheet.grid
    size = grid.steps * grid.shape
    middle = grid.lower + size / 2
    normals = np.stack([np.cos(angles), np.sin(angles)], axis=1)
    across = np.sort(normals @ (sheet.points - middle).T, axis=1)
    # A wound has cells on both sides.
    flank = len(sheet.points) // 10
    across = across[:, flank:-flank]
    widths = np.diff(across, axis=1)
    angle = np.arange(len(angles))
    lane = widths.argmax(axis=1)
    near, width = across[angle, lane], widths[angle, lane]
    best = np.argmax(width * _chords(size, normals, near + width / 2))
    if width[best] < 0.7 * LEAST_WIDTH * sheet.spacing:
        return None

    offsets = (grid.y - middle[0]) * normals[best, 0] + (grid.x - middle[1]) * normals[best, 1] - near[best]
    strip = sheet.inside & (offsets > 0) & (offsets < width[best]) & (sheet.counts == 0)
    if np.count_nonzero(strip & found) >= 0.9 * np.count_nonzero(strip):
        return None
    texture = measure_texture(sheet, strip | found)
    missing = grid.area(strip) / texture.cell_area
    wide = width[best] ** 2 > LEAST_WIDTH**2 * texture.cell_area
    return strip if wide and missing > CHANCE * texture.worst_dispersion else None


def _chords(size: np.ndarray, normals: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """The length, within a box of this size, of each line at an offset from its middle."""
    spans = np.abs(normals) * size + 1e-9
    overlap = np.minimum(spans.sum(axis=1) / 2 - np.abs(offsets), spans.min(axis=1))
    return size.prod() * overlap / spans.prod(axis=1)
