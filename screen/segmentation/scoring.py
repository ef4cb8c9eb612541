"""Labels against the truth: by voxel, and by nucleus."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from screen.learning.tally import Tally

Scored = tuple[Tally, Tally]
"""Of voxels, and of nuclei."""


def compare(found: NDArray, truth: NDArray) -> Scored:
    """A nucleus is found if a label shares over half of their union with it. Only one can."""
    shared = (found > 0) & (truth > 0)
    ours, theirs = (np.bincount(labels[labels > 0]) for labels in (found, truth))
    pairs = sparse.coo_array(
        (np.ones(shared.sum()), (found[shared], truth[shared])), (len(ours) + 1, len(theirs) + 1)
    )
    pairs.sum_duplicates()
    true = int((3 * pairs.data > ours[pairs.row] + theirs[pairs.col]).sum())
    both = int(shared.sum())
    return (
        Tally(both, int(ours.sum()) - both, int(theirs.sum()) - both),
        Tally(true, int(np.count_nonzero(ours)) - true, int(np.count_nonzero(theirs)) - true),
    )


def summarise(images: Sequence[Scored]) -> dict[str, float]:
    """Return the images' mean Dice, precision and recall by voxel, and the nuclei's pooled scores."""
    shown = [voxels for voxels, _ in images if any(voxels)]
    means = np.mean(
        np.nan_to_num([(each.f1, each.precision, each.recall) for each in shown] or [(1.0, 1.0, 1.0)]), axis=0
    )
    pooled = Tally(*map(sum, zip(*(nuclei for _, nuclei in images), strict=True)))
    return dict(zip(("dice", "precision", "recall"), means.tolist(), strict=True)) | {
        "f1": pooled.f1,
        **pooled._asdict(),
    }
