"""What a well's position and its starting state add to its readout, estimated without erasing hits.

Values here are in units of their plate's spread, about its centre.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from screen.analysis.layout import position_design
from screen.analysis.regression import fit_effects, own_parts

FEWEST_DF = 8
"""Replicates must give this many degrees of freedom before anything is fitted to them."""


class Correction(NamedTuple):
    effects: NDArray
    doubt: NDArray | float = 0.0
    """The variance of each effect, where the null does not already include it."""
    used_df: float = 0.0
    """Likewise, the degrees of freedom that fitting took."""


class Terms(NamedTuple):
    positions: NDArray
    """(positions, terms)"""
    kinds: NDArray
    place: NDArray
    """Each well's row of `positions`."""
    start: NDArray
    """(wells, terms): the starting width and density, or as many of them as are used."""

    def together(self) -> tuple[NDArray, NDArray]:
        """Return all the terms of each well, and their kinds."""
        extra = self.kinds.max() + 1 + np.arange(self.start.shape[1])
        return np.hstack([self.positions[self.place], self.start]), np.concatenate([self.kinds, extra])


def terms_of(wells: pd.DataFrame, start: NDArray, shape: tuple[int, int], positional: bool) -> Terms:
    codes, place = np.unique(wells["row"] * shape[1] + wells["column"], return_inverse=True)
    design, kinds = position_design(codes // shape[1], codes % shape[1], shape)
    kept = slice(None) if positional else slice(1)
    return Terms(design[:, kept], kinds[kept], place, start)


def from_library(wells: pd.DataFrame, values: NDArray, library: NDArray, terms: Terms) -> Correction:
    """Return each well's effect, learnt from the `library` wells: first for the screen, then for each plate.

    A perturbation is left out of its own correction. Otherwise inactive wells would be drawn towards zero,
    and the null would be too narrow for the rest. A perturbation counts once on a plate, however many wells
    it fills, so a dose series along a row is not taken for a row effect.
    """
    copies = wells.groupby(["plate", "perturbation"]).ngroup().to_numpy()
    weights = library / np.bincount(copies)[copies]
    shared = _across_plates(wells, values, weights, terms)
    plate, names = wells["plate"].factorize()
    grids = np.zeros((2, len(names), len(terms.positions)))
    grids[:, plate, terms.place] = values - shared, weights
    fit = fit_effects(grids[0], grids[1], terms.positions, terms.kinds)
    fitted = (fit.coefficients @ terms.positions.T)[plate, terms.place]
    return Correction(shared + fitted - own_parts(fit, terms.positions, plate, terms.place, copies))


def _across_plates(wells: pd.DataFrame, values: NDArray, weights: NDArray, terms: Terms) -> NDArray:
    """Duplicates at one position share their noise, so they are fitted as one."""
    design, kinds = terms.together()
    used = weights > 0
    unit = wells[used].groupby(["replicates", "well"]).ngroup().to_numpy()
    means = pd.DataFrame(np.column_stack([values, weights, design])[used]).groupby(unit).mean().to_numpy()
    layouts = len(means) / len(np.unique(terms.place[used]))
    fit = fit_effects(means[None, :, 0], means[None, :, 1], means[:, 2:], kinds, heed_all=layouts > 2.5)
    effects = design @ fit.coefficients[0]
    names = wells["perturbation"][used].groupby(unit).first().factorize()[0]
    effects[used] -= own_parts(fit, means[:, 2:], np.zeros_like(names), np.arange(len(names)), names)[unit]
    return effects


def from_replicates(wells: pd.DataFrame, values: NDArray, groups: NDArray, terms: Terms) -> Correction:
    """Return each well's effect relative to its plate's negative controls.

    Only differences within the `groups` of replicates are used, so no layout can pass a hit off as an
    effect of position. What does not vary within a group, such as the row of a condition that fills one,
    is left in.
    """
    design, kinds = terms.together()
    table = pd.DataFrame(np.column_stack([values, design]))
    size = np.bincount(groups)[groups]
    if np.sum(1 - 1 / size) < FEWEST_DF:
        return Correction(np.zeros(len(values)))
    within = (table - table.groupby(groups).transform("mean")).to_numpy()
    within = within * np.sqrt(size / np.maximum(size - 1, 1))[:, None]
    fit = fit_effects(within[None, :, 0], (1 - 1 / size)[None], within[:, 1:], kinds)
    plate, negative = wells["plate"].to_numpy(), (wells["role"] == "negative").to_numpy()
    relative = design - pd.DataFrame(design[negative]).groupby(plate[negative]).mean().loc[plate].to_numpy()
    doubt = np.sum(relative @ fit.covariance[0] * relative, axis=1)
    # The terms were also chosen on these wells, which fits their noise about as much again.
    return Correction(relative @ fit.coefficients[0], doubt, 2 * fit.leverage.sum())
