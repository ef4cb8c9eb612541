"""Estimating how wide the cells are, from the network's size head."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.spatial import KDTree
from scipy.special import expit, logit

from screen.detection.detector import Detector, Piece
from screen.detection.examples import Example
from screen.detection.grid import Grid, Plane
from screen.detection.levels import measure_levels, sample_windows
from screen.detection.networks import SIZE_OCTAVES, Compact
from screen.detection.peaks import find_peaks
from screen.detection.scoring import Tally, match
from screen.detection.size import Size
from screen.detection.spec import NETWORK_DIAMETER
from screen.errors import InputError
from screen.tiling import Tile

TRIED_DIAMETERS = (4, 8, 16, 32, 64, 128, 256)
SAMPLE_SIDE = 512
ENOUGH_IMAGES, ENOUGH_CELLS, MOST_IMAGES = 6, 1500, 32
"""Sampling stops with enough images that show cells and enough cells, or with the most such images."""


def estimate_diameter(detector: Detector, planes: Iterable[Plane]) -> Size | None:
    """Return the typical cell width in pixels, or None if no image shows a cell.

    `planes` is read only as far as needed. An empty image casts no vote, and a nearly empty one few.
    """
    found = []
    for plane in planes:
        if estimate := _estimate_one(detector, plane):
            found.append(estimate)
            if len(found) >= MOST_IMAGES or (
                len(found) >= ENOUGH_IMAGES and sum(n for _, n in found) >= ENOUGH_CELLS
            ):
                break
    if not found:
        return None
    diameters, cells = np.transpose(found)
    diameter = np.quantile(diameters, 0.5, weights=np.minimum(cells, 100), method="inverted_cdf")
    sure = diameters[cells >= min(10, cells.max())]
    return Size(round(float(diameter), 1), len(found), float(sure.min()), float(sure.max()))


def diameter_from_dots(detector: Detector, examples: Sequence[Example]) -> tuple[float, str]:
    """Return the width of dotted cells, and what it rests on.

    The detector's estimate is trusted if, with it, the detector finds the dots. On a contrast that it
    does not know, the nearest dots give the width: some cells nearly always touch.
    """
    if size := estimate_diameter(detector, (example.image for example in examples)):
        tally = Tally()
        for example in examples:
            found = detector.detect(example.image, size.diameter).points
            tally = tally.plus(match(found, example.points, size.diameter / 2).tally)
        if tally.f1 > 0.7:
            return size.diameter, "the images"
    gaps = [KDTree(e.points).query(e.points, k=[2])[0] for e in examples if len(e.points) > 1]
    if not gaps:
        raise InputError("No image has two dots, so the cells' width cannot be estimated. Give --diameter.")
    return round(max(float(np.quantile(np.concatenate(gaps), 0.3)), 2.0), 1), "the spacing of the dots"


def _estimate_one(detector: Detector, plane: Plane) -> tuple[float, float] | None:
    """Return an image's cell width and how many cells voted for it.

    The image is tried at each size. The size whose well-fitting cells cover most of it wins, so
    nuclei beat their own nucleoli. A second look, at that size, refines it.
    """
    tried = [d for d in TRIED_DIAMETERS if min(plane.shape) >= 2 * d] or TRIED_DIAMETERS[:1]
    _, diameter, cells = max(_look(detector, plane, diameter) for diameter in tried)
    if cells >= 0.5:
        _, diameter, cells = _look(detector, plane, diameter)
    return (diameter, cells) if cells >= 0.5 else None


def _look(detector: Detector, plane: Plane, diameter: float) -> tuple[float, float, float]:
    """Return the share of the image that cells of about `diameter` cover, their width, and their number."""
    grid = Grid.scaled(plane.shape, NETWORK_DIAMETER / diameter)
    windows = sample_windows(grid.shape, SAMPLE_SIDE)
    pixels = [grid.read(plane, window) for window in windows]
    levels = measure_levels(pixels)
    fits, octaves = _votes(
        detector, [Piece(p, levels, grid, Tile(w, w)) for p, w in zip(pixels, windows, strict=True)]
    )
    if not fits.sum():
        return 0.0, diameter, 0.0
    octave = float(np.average(octaves, weights=fits))
    cover = float((fits * 4**octaves).sum()) / sum(p.size for p in pixels)
    return cover, diameter * 2**octave, float(fits.sum())


@torch.inference_mode()
def _votes(detector: Detector, pieces: list[Piece]) -> tuple[NDArray, NDArray]:
    """For each peak, return how sure it is to be a cell near the network's scale, and its width in octaves."""
    assert isinstance(detector.network, Compact)
    rows, columns = pieces[0].pixels.shape
    with detector.precision():
        maps, sizes = detector.network.with_sizes(detector.inputs(pieces))
    peaks = find_peaks(maps[:, 0, :rows, :columns], float(logit(detector.spec.peaks.threshold)), 5)
    y, x = peaks.pixel.T // detector.spec.network.stride
    near = SIZE_OCTAVES.abs().numpy() <= 1
    odds = sizes.softmax(dim=1).cpu().numpy()[peaks.image, :, y, x][:, near] + 1e-9
    octaves = odds @ SIZE_OCTAVES.numpy()[near] / odds.sum(axis=1)
    return expit(peaks.height) * odds.sum(axis=1) * (np.abs(octaves) < 0.7), octaves
