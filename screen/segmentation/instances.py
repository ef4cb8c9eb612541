"""Telling nuclei apart: by votes for their centres, by erosion as published, or by distance."""

from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree

from screen.segmentation.nuclei import Instances
from screen.segmentation.spec import SegmenterSpec

LEAST_VOTES = 0.02
"""The votes that make a centre, as a share of a cube as wide as a nucleus."""


def by_votes(sureness: NDArray, offsets: NDArray, spec: SegmenterSpec) -> Instances:
    """Each voxel within a nucleus votes for a point, and joins the nearest peak of the votes.

    `offsets` is (axes, ...), in voxels. Nothing here reaches further than `spec.halo` allows for.
    """
    inside = np.nonzero(sureness > 0)
    cells = -(-np.array(sureness.shape) // spec.cell)
    votes = np.array(inside) + np.array([each[inside] for each in offsets]).clip(
        -spec.farthest, spec.farthest
    )
    ballots = np.ravel_multi_index(tuple(((votes + 0.5) // spec.cell).astype(int)), cells, mode="clip")
    counts = np.bincount(ballots, minlength=cells.prod()).reshape(cells).astype(np.float32)
    peaks = _peaks(counts, LEAST_VOTES * spec.diameter**spec.axes)
    owners = np.zeros(sureness.shape, np.int32)
    if len(peaks):
        used = np.flatnonzero(counts)
        _, nearest = KDTree(peaks).query(
            np.transpose(np.unravel_index(used, cells)), distance_upper_bound=spec.snap / spec.cell
        )
        joins = np.zeros(counts.size, np.int32)
        joins[used] = (nearest + 1) % (len(peaks) + 1)
        owners[inside] = joins[ballots]
    return Instances(sureness, owners, ((peaks + 0.5) * spec.cell - 0.5).astype(np.float32))


def _peaks(counts: NDArray, least: float) -> NDArray:
    """Return the centres of mass of the smoothed counts' maxima, one a plateau."""
    smooth = counts
    for axis in range(counts.ndim):
        smooth = ndimage.correlate1d(smooth, [0.5, 1, 0.5], axis, mode="constant")
    steps = np.array(list(product((-1, 0, 1), repeat=counts.ndim)))
    candidates = np.argwhere(smooth >= least)
    around = np.pad(smooth, 1)[tuple((candidates[:, None] + 1 + steps).T)].T
    # Of equal neighbours, `argmax` takes the first, so the middle wins only if it comes before them.
    top = around.argmax(axis=1) == len(steps) // 2
    # The small, unequal shift keeps a cell from being exactly as near to two peaks.
    shift = around[top] @ steps / around[top].sum(axis=1, keepdims=True)
    return candidates[top] + shift + 1e-4 * np.sqrt([2, 3, 5][: counts.ndim])


def by_erosion(sureness: NDArray) -> Instances:
    """As published: what is left after eroding by a cube of 3 gives the markers of a watershed."""
    inside = sureness > 0
    markers, _ = ndimage.label(ndimage.binary_erosion(inside, np.ones((3,) * inside.ndim), border_value=1))
    return _flood(sureness, markers, sureness)


def by_distance(sureness: NDArray, diameter: float) -> Instances:
    """The markers are the peaks of the distance to the background."""
    distance = ndimage.gaussian_filter(ndimage.distance_transform_edt(sureness > 0), diameter / 12)
    highest = ndimage.maximum_filter(distance, 2 * round(diameter / 4) + 1)
    markers, _ = ndimage.label((distance == highest) & (distance > diameter / 8) & (sureness > 0))
    return _flood(sureness, markers, distance)


def _flood(sureness: NDArray, markers: NDArray, height: NDArray) -> Instances:
    from skimage.segmentation import watershed

    owners = watershed(-height, markers, mask=sureness > 0).astype(np.int32)
    middles = [[(part.start + part.stop - 1) / 2 for part in box] for box in ndimage.find_objects(markers)]
    return Instances(sureness, owners, np.reshape(middles, (-1, sureness.ndim)))
