"""Which polygons lie beside which."""

from itertools import product

import numpy as np

from screen.monolayer.settings import MonolayerSettings

SIDES = range(4, 9)
SHARED = range(6)
"""How many m-sided neighbours a cell has. The last stands for that many or more."""

PAIRS = [f"{n}_{m}" for n, m in product(SIDES, SIDES)]
NAMES = [
    *(f"neighbours_{pair}{kind}" for kind in ("", "_expected", "_excess") for pair in PAIRS),
    *(f"neighbours_{pair}_with_{k}" for pair in PAIRS for k in SHARED),
]


def count_neighbours(pairs: np.ndarray, sides: np.ndarray) -> np.ndarray:
    """(cells, SIDES): how many neighbours of each kind a cell has; -1 where the kind of one is unknown.

    `sides` is 0 for cells that are not interior.
    """
    kinds = len(SIDES) + 2
    kind = np.where((sides >= SIDES.start) & (sides < SIDES.stop), sides - SIDES.start + 2, sides > 0)
    counts = np.bincount(pairs[0] * kinds + kind[pairs[1]], minlength=len(sides) * kinds)
    counts = counts.reshape(-1, kinds).astype(np.int16)
    return np.where(counts[:, :1] > 0, -1, counts[:, 2:])


def cooccurrence(sides: np.ndarray, neighbours: np.ndarray, settings: MonolayerSettings) -> dict[str, float]:
    """From the sides and the neighbour counts of interior cells."""
    kinds, values = len(SIDES), np.array(SIDES)
    weights = np.bincount(sides, minlength=SIDES.stop).astype(float)
    if settings.expected_neighbours == "side_weighted":
        weights *= np.arange(len(weights))
    expected = np.outer(values, weights[values] / weights.sum())

    known = (neighbours[:, 0] >= 0) & (sides >= SIDES.start) & (sides < SIDES.stop)
    kind, counts = sides[known] - SIDES.start, neighbours[known]
    slots = (kind[:, None] * kinds + np.arange(kinds)) * SIDES.stop + counts
    tally = np.bincount(slots.ravel(), minlength=kinds**2 * SIDES.stop).reshape(kinds, kinds, -1)
    cells = tally.sum(axis=2, keepdims=True)
    shares = tally / np.where(cells, cells, np.nan)
    observed = shares @ np.arange(SIDES.stop)
    shares = np.add.reduceat(shares, SHARED, axis=2)
    flat = np.concatenate([observed, expected, observed - expected, shares], axis=None)
    return dict(zip(NAMES, flat.tolist(), strict=True))
