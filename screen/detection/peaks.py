"""Local maxima of belief maps, found on the device that holds them."""

from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F


class Peaks(NamedTuple):
    """Peaks in raster order."""

    image: NDArray[np.int64]
    """The place in the batch."""
    pixel: NDArray[np.int64]
    """(n, 2): the peak's pixel, or a plateau's first one. It decides which tile a peak belongs to."""
    offset: NDArray[np.float32]
    """(n, 2): from that pixel to the peak's centre."""
    height: NDArray[np.float32]


def find_peaks(maps: Tensor, threshold: float, window: int, refine: bool = True) -> Peaks:
    """Return the pixels of (batch, y, x) `maps` above `threshold` with none higher in a square `window`.

    With `refine`, a plateau gives one point, at its centre, and any other peak moves to the top of a
    parabola through its neighbours. Nothing lies beyond the border, so a peak may sit on it.
    """
    radius = window // 2
    padded = F.pad(maps, (radius,) * 4, value=-torch.inf)
    _, rows, columns = padded.shape
    flat = padded.reshape(-1)
    # Two passes along the rows leave a few pixels a cell, and only those meet the whole window.
    middle = flat[1:-1]
    ridge = (middle >= torch.maximum(flat[:-2], flat[2:])) & (middle > threshold)
    index = ridge.nonzero()[:, 0] + 1
    index = index[flat[index] >= torch.maximum(flat[index - columns], flat[index + columns])]
    steps = torch.arange(-radius, radius + 1, device=maps.device)
    around = flat[index[:, None] + (steps[:, None] * columns + steps).reshape(-1)]
    highest = around.amax(dim=1) == flat[index]
    patches = around[highest].reshape(-1, window, window).cpu().numpy()
    image, y, x = np.unravel_index(index[highest].cpu().numpy(), (len(maps), rows, columns))
    pixel, height = np.stack([y, x], axis=1) - radius, patches[:, radius, radius]
    if not refine:
        return Peaks(image, pixel, np.zeros(pixel.shape, np.float32), height)
    near = slice(radius - 1, radius + 2)
    offset = np.stack([_vertex(patches[:, near, radius]), _vertex(patches[:, radius, near])], axis=1)
    tied = np.flatnonzero((patches == height[:, None, None]).sum(axis=(1, 2)) > 1)
    peaks = Peaks(image, pixel, offset, height)
    return _merge_plateaus(peaks, tied, radius) if len(tied) else peaks


def _vertex(triples: NDArray[np.float32]) -> NDArray[np.float32]:
    """Return where the parabola through each three values peaks: 0 if it is flat or cut by the border."""
    before, top, after = triples.T
    drop = (top - before) + (top - after)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.where(np.isfinite(drop) & (drop > 0), 0.5 * (after - before) / drop, 0)


def _merge_plateaus(peaks: Peaks, tied: NDArray, radius: int) -> Peaks:
    """Replace maxima within one window of each other, which must be equal, by their mean."""
    from scipy import sparse, spatial

    apart = np.column_stack([peaks.image[tied] * (radius + 1), peaks.pixel[tied]])
    pairs = spatial.KDTree(apart).query_pairs(radius, p=np.inf, output_type="ndarray")
    links = sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), shape=(len(tied),) * 2)
    _, plateau = sparse.csgraph.connected_components(links, directed=False)
    first = tied[np.unique(plateau, return_index=True)[1]]
    centres = (peaks.pixel + peaks.offset)[tied]
    means = (
        np.stack([np.bincount(plateau, axis) for axis in centres.T], axis=1) / np.bincount(plateau)[:, None]
    )
    peaks.offset[first] = means - peaks.pixel[first]
    merged = np.setdiff1d(tied, first)
    return Peaks._make(np.delete(values, merged, axis=0) for values in peaks)
