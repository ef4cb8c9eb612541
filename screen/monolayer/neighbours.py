"""Exact distances to the 10th and 36th nearest neighbours, from one search."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial import KDTree

RANKS = (10, 36)
STRIP = 4.2
"""A strip's height in spacings: a little more than the 3.4 at which the 36th neighbour lies."""
WINDOW = 48
CHUNK = 512
"""Cells a pass, so that their candidates stay in the processor's cache."""


def neighbour_distances(points: np.ndarray) -> np.ndarray:
    """(2, n) distances, to the neighbours of each of `RANKS`. Needs at least 37 points.

    Sorting a fixed block of likely neighbours is several times faster than walking a tree. The tree
    answers only for the cells whose block may have left a neighbour out.
    """
    tree = KDTree(points, balanced_tree=False, compact_nodes=False)
    ranks = [rank + 1 for rank in RANKS]
    probes = tree.query(points[:: max(1, len(points) // 24)], ranks)[0]
    spacing = np.median(probes[:, 1]) * np.sqrt(np.pi / RANKS[1])
    distances, sure = _search_strips(points, STRIP * spacing)
    distances[:, ~sure] = tree.query(points[~sure], ranks)[0].T
    return distances


def typical_spacing(tenth: np.ndarray) -> float:
    """1 / √density around the median cell, from the distances to the 10th neighbour."""
    return float(np.median(tenth)) * (np.pi / RANKS[0]) ** 0.5


def _search_strips(points: np.ndarray, height: float) -> tuple[np.ndarray, np.ndarray]:
    """Distances among the `WINDOW` cells nearest in x in a cell's own strip and the two beside it.

    Also says for which cells every point left out is provably farther.
    """
    y, x = points[:, 0] - points[:, 0].min(), points[:, 1] - points[:, 1].min()
    # A few tight clumps far apart would otherwise need more strips than there are cells.
    height = max(height, 8 * y.max() / len(y), 1e-3)
    strip = (y / height).astype(np.intp)
    # Laid end to end this far apart, no strip's cells can pass for near ones of the next.
    length = 3 * (x.max() + 2 * height)
    key = strip * length + x
    order = np.argsort(key)
    key, y, x, strip = key[order], y[order], x[order], strip[order]
    wanted = key + np.array([[-length], [0], [length]])
    start = np.searchsorted(key, wanted) + WINDOW // 2
    # Windows that run into the next strip would count its cells twice, so strips are spaced by blanks.
    slot = np.arange(len(key)) + (strip + 2) * WINDOW
    start += (strip + np.array([[0], [1], [2]])) * WINDOW
    laid = np.full((2, slot[-1] + 3 * WINDOW), np.inf, np.float32)
    laid[0, slot], laid[1, slot] = y, x
    found = _rank_windows(laid, slot, start.T)

    beyond = np.minimum(np.abs(laid[1, start - 1] - x), np.abs(laid[1, start + WINDOW] - x)).min(axis=0)
    above = np.where(strip > 1, y - (strip - 1) * height, np.inf)
    below = np.where(strip < strip[-1] - 1, (strip + 2) * height - y, np.inf)
    distances, sure = np.empty_like(found), np.empty(len(key), bool)
    distances[:, order], sure[order] = found, found[1] < np.minimum(beyond, np.minimum(above, below))
    return distances, sure


def _rank_windows(laid: np.ndarray, slot: np.ndarray, start: np.ndarray) -> np.ndarray:
    windows_y, windows_x = sliding_window_view(laid, WINDOW, axis=1)
    own_y, own_x = laid[:, slot, None]
    found = np.empty((len(RANKS), len(slot)), np.float32)
    for first in range(0, len(slot), CHUNK):
        rows = slice(first, first + CHUNK)
        dy, dx = (windows[start[rows]].reshape(-1, 3 * WINDOW) for windows in (windows_y, windows_x))
        dy -= own_y[rows]
        dx -= own_x[rows]
        dy *= dy
        dx *= dx
        dy += dx
        dy.sort(axis=1)
        found[:, rows] = dy[:, RANKS].T
    return np.sqrt(found)
