"""Estimating how wide the cells are, from the network's size head."""

from collections.abc import Iterable, Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.spatial import KDTree
from scipy.special import expit, logit

from screen.detection.detector import Detector, Piece
from screen.detection.examples import Example
from screen.detection.networks import SIZE_OCTAVES, Compact
from screen.detection.peaks import find_peaks
from screen.detection.scoring import match
from screen.detection.spec import NETWORK_DIAMETER
from screen.errors import InputError
from screen.learning.diameter import Size, combine
from screen.learning.grid import Grid, Plane
from screen.learning.levels import sample_windows
from screen.learning.tally import Tally
from screen.learning.weights import card_errors
from screen.tiling import DEFAULT_TILE, Tile, middle

TRIED_DIAMETERS = (4, 8, 16, 32, 64, 128, 256)
NARROWEST = 3.5
"""Anything narrower, in source pixels, cannot be told from noise."""
SAMPLE_SIDE = 512
UNSURE = (0.52, 0.6)
"""Under the first of these median scores the network is unsure of its cells, and over the second sure."""


def estimate_diameter(detector: Detector, planes: Iterable[Plane]) -> Size | None:
    """Return the typical cell width in pixels, or None if no image shows a cell."""
    return combine(size_one(detector, plane) for plane in planes)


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


def mean_score(detector: Detector, plane: Plane) -> float:
    """Return how sure the detector is of the cells in the middle of an image, at their best size."""
    pixels = plane[middle(plane.shape, DEFAULT_TILE)]
    size = size_one(detector, pixels) if detector.spec.network.rescales else None
    scores = detector.detect(pixels, size and size[0]).scores
    return float(scores.mean()) if len(scores) >= 20 else 0.0


def size_one(detector: Detector, plane: Plane) -> tuple[float, float] | None:
    """Return an image's cell width and how many cells voted for it.

    The image is tried at each size, and the one with the most evidence wins. Further looks, at the
    size found, refine it.
    """
    tried = [d for d in TRIED_DIAMETERS if min(plane.shape) >= 2 * d] or TRIED_DIAMETERS[:1]
    _, diameter, cells, score = max(_look(detector, plane, diameter) for diameter in tried)
    for _ in range(3):
        before = diameter
        if cells:
            _, diameter, cells, score = _look(detector, plane, diameter)
        if abs(diameter / before - 1) < 0.03:
            break
    widening = float(np.interp(score, UNSURE, (detector.spec.unsure_widening, 1)))
    return (diameter * widening, cells) if cells else None


def _look(detector: Detector, plane: Plane, diameter: float) -> tuple[float, float, float, float]:
    """Return the evidence for cells of about `diameter`, their width, number and median score.

    Evidence is the summed width of the sure cells. By number, nucleoli would outvote their nuclei; by
    area, a clump would outvote its cells. It is weighted by contrast, or else the mottle of a background,
    stretched where it is all that most blocks hold, would outvote a few bright nuclei.
    """
    grid = Grid.scaled(plane.shape, NETWORK_DIAMETER / diameter)
    windows, levels = sample_windows(grid.shape, SAMPLE_SIDE), detector.levels(plane, grid, SAMPLE_SIDE)
    pieces = [detector.cut(plane, grid, Tile(window, window), levels) for window in windows]
    fits, octaves, scores = _votes(detector, pieces)
    fits[diameter * 2**octaves < NARROWEST] = 0
    if not fits.sum():
        return 0.0, diameter, 0.0, 0.0
    sure, sampled = fits**4, sum(piece.pixels.size for piece in pieces) / np.prod(grid.shape)
    evidence = float((sure * diameter * 2**octaves).sum() / sampled) * levels.span**2
    width = diameter * 2 ** float(np.average(octaves, weights=fits**2))
    return evidence, width, float(fits.sum()), float(np.median(scores))


@card_errors()
@torch.inference_mode()
def _votes(detector: Detector, pieces: list[Piece]) -> tuple[NDArray, NDArray, NDArray]:
    """Return how surely each peak is a cell near the network's scale, its width in octaves, and its score."""
    assert isinstance(detector.network, Compact)
    rows, columns = pieces[0].pixels.shape
    with detector.precision():
        maps, sizes = detector.network.with_sizes(detector.inputs(pieces))
    peaks = find_peaks(maps[:, 0, :rows, :columns], float(logit(detector.spec.peaks.threshold)), 5)
    y, x = peaks.pixel.T // detector.spec.network.stride
    near = SIZE_OCTAVES.abs().numpy() <= 1
    odds = sizes.softmax(dim=1).cpu().numpy()[peaks.image, :, y, x][:, near] + 1e-9
    octaves = odds @ SIZE_OCTAVES.numpy()[near] / odds.sum(axis=1)
    fits = expit(peaks.height) * odds.sum(axis=1)
    return fits * (fits > 0.5) * (np.abs(octaves) < 0.7), octaves, expit(peaks.height)
