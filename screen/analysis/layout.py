"""Where wells lie on a plate, and the positions that fail whatever is put in them."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.stats import binom

FORMATS = ((2, 3), (3, 4), (4, 6), (6, 8), (8, 12), (16, 24), (32, 48))
FAR = 2.5
"""A well this many deviations from its plate's reference counts against its position."""


def plate_shape(wells: pd.DataFrame) -> tuple[int, int]:
    """Return the rows and columns of the smallest standard plate that holds `wells`."""
    rows, columns = int(wells["row"].max()) + 1, int(wells["column"].max()) + 1
    return next((size for size in FORMATS if rows <= size[0] and columns <= size[1]), (rows, columns))


def ring(row: NDArray, column: NDArray, shape: tuple[int, int]) -> NDArray:
    """Return how many wells lie between each position and the plate's nearest side."""
    return np.minimum.reduce([row, column, shape[0] - 1 - row, shape[1] - 1 - column])


def position_design(row: NDArray, column: NDArray, shape: tuple[int, int]) -> tuple[NDArray, NDArray]:
    """Return terms for a level, two tilts, a bowl, two outer rings, rows and columns; and their kinds."""
    down, across = (row + 0.5) / shape[0] * 2 - 1, (column + 0.5) / shape[1] * 2 - 1
    depth = ring(row, column, shape)
    blocks = [
        np.ones((len(row), 1)),
        down[:, None],
        across[:, None],
        np.column_stack([down**2, across**2]),
        (depth == 0)[:, None],
        (depth == 1)[:, None],
        row[:, None] == np.unique(row),
        column[:, None] == np.unique(column),
    ]
    return np.hstack(blocks), np.repeat(np.arange(len(blocks)), [block.shape[1] for block in blocks])


def failing_positions(samples: pd.DataFrame) -> list[str]:
    """Return the wells at which most perturbations are far off on one side, more than chance allows.

    A bent pin fools duplicates, which share it. Only different perturbations can show it up.
    """
    means = samples.groupby(["well", "perturbation"])["normalised"].mean()
    failing: set[str] = set()
    for far in (means > FAR, means < -FAR):
        counts = far.groupby("well").agg(["sum", "size"])
        elsewhere = (far.sum() - counts["sum"] + 1) / (len(far) - counts["size"] + 2)
        chance = binom.sf(counts["sum"] - 1, counts["size"], elsewhere)
        most = (counts["sum"] >= 3) & (counts["sum"] >= 0.6 * counts["size"])
        failing |= set(counts.index[most & (chance < 0.02 / len(counts))])
    return sorted(failing)


def position_offsets(samples: pd.DataFrame) -> pd.Series:
    """Return the offset of each well that is beyond doubt a little off, whatever is in it."""
    means = samples.groupby(["well", "perturbation"])["normalised"].mean()
    typical = means.groupby("well").agg(["median", "size"])
    standard_error = np.sqrt(np.pi / 2 / typical["size"])
    return typical["median"][(typical["size"] >= 8) & (typical["median"].abs() > 3.5 * standard_error)]
