"""Detections against labels, paired one to one by the Hungarian method."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

from screen.learning.tally import Tally


class Matches(NamedTuple):
    """Positions, each (n, 2): labels that were found, detections with no label, and labels not found."""

    true: NDArray
    false: NDArray
    missed: NDArray

    @property
    def tally(self) -> Tally:
        return Tally(*map(len, self))

    def inside(self, shape: tuple[int, ...], margin: float) -> "Matches":
        """Leave out what lies within `margin` of the border, where a cut cell's centre is arbitrary."""
        far = np.subtract(shape, 1 + margin)
        return Matches(*(points[((points >= margin) & (points <= far)).all(axis=1)] for points in self))


def match(found: NDArray, truth: NDArray, radius: float) -> Matches:
    """Make as many pairs within `radius` as can be made, and among such pairings the closest."""
    if not len(found) or not len(truth):
        return Matches(truth[:0], found, truth)
    near = KDTree(found).sparse_distance_matrix(KDTree(truth), radius, output_type="ndarray")
    # Each detection may instead take a partner of its own, at a cost above any chain of real pairs.
    alone = np.arange(len(found))
    costs = np.concatenate([near["v"] + 1, np.full(len(found), 1e4 * (radius + 1))])
    graph = sparse.csr_array((costs, (np.append(near["i"], alone), np.append(near["j"], len(truth) + alone))))
    rows, columns = min_weight_full_bipartite_matching(graph)
    paired = columns < len(truth)
    return Matches(truth[columns[paired]], found[rows[~paired]], np.delete(truth, columns[paired], axis=0))
