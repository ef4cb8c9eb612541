"""Wells as points in the space of their features: scaling, PCA and nearest neighbours."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from screen.analysis.robust import MAD_TO_SD

LIMIT = 4.0
"""Beyond about this many deviations a feature grows as a logarithm, so that no one feature rules."""
NEIGHBOURS = 5
BLOCK = 256


class Profiles(NamedTuple):
    values: pd.DataFrame
    """A row for each well that has a profile, and a column for each feature that was kept."""
    dropped: list[str]
    """Features that are constant, or null in most wells."""


def scale_profiles(wells: pd.DataFrame, numbers: pd.DataFrame) -> Profiles:
    """Centre each feature on its plate's reference, and scale it by the references' pooled MAD."""
    kept = wells[wells["set_aside"] == ""]
    raw = numbers.to_numpy(np.float32)[kept["source_row"]]
    reference = kept["in_reference"].to_numpy()
    usual = pd.DataFrame(raw[reference]).groupby(kept["plate"].to_numpy()[reference]).median()
    centred = pd.DataFrame(raw - usual.loc[kept["plate"]].to_numpy(), kept.index, numbers.columns)
    # A handful of controls give a poor scale, so then all wells do.
    basis = centred[reference] if reference.sum() >= 3 * len(usual) + 5 else centred
    spread = MAD_TO_SD * basis.abs().median()
    spread = spread.where(spread > 0, centred.std())
    good = (spread > 0) & (centred.notna().mean() >= 0.5)
    scaled = LIMIT * np.arcsinh(centred.loc[:, good] / spread[good] / LIMIT)
    return Profiles(scaled[scaled.notna().mean(axis=1) >= 0.5].fillna(0), list(good.index[~good]))


def principal_components(profiles: pd.DataFrame) -> tuple[pd.DataFrame, list[float]]:
    """Return each well's `pc1` and `pc2`, and the share of the variance that each explains."""
    if min(profiles.shape) < 2:
        return pd.DataFrame(columns=["pc1", "pc2"], dtype=float), []
    centred = profiles.to_numpy(float) - profiles.to_numpy(float).mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred)
    axes = axes[:, :-3:-1]
    # An axis has no sign of its own, so its largest loading is made positive.
    axes *= np.sign(axes[np.abs(axes).argmax(axis=0), [0, 1]])
    shares = variances[:-3:-1] / variances.sum()
    return pd.DataFrame(centred @ axes, profiles.index, ["pc1", "pc2"]), shares.tolist()


def nearest_neighbours(wells: pd.DataFrame, profiles: pd.DataFrame, hits: pd.DataFrame) -> pd.DataFrame:
    """Return, for each hit, the other perturbations whose mean profiles point most nearly the same way."""
    means = profiles.groupby(wells["treatment"]).mean()
    means = means[means.index.isin(hits.index) & means.any(axis=1)]
    asked = np.flatnonzero(hits["hit"].reindex(means.index)) if means.shape[1] > 1 else np.zeros(0, int)
    named = hits.loc[means.index, ["perturbation", "dose"]].reset_index(drop=True)
    found = _most_similar(means.to_numpy(np.float32), named["perturbation"].factorize()[0], asked)
    own, other = (named.iloc[found[column]].reset_index(drop=True) for column in ("own", "other"))
    return own.assign(
        rank=found["rank"],
        neighbour=other["perturbation"],
        neighbour_dose=other["dose"],
        similarity=found["similarity"],
    )


def _most_similar(vectors: NDArray, families: NDArray, asked: NDArray) -> pd.DataFrame:
    units = vectors / np.linalg.norm(vectors, axis=1, keepdims=True)
    count, rows = min(NEIGHBOURS, len(units)), []
    for start in range(0, len(asked), BLOCK):
        block = asked[start : start + BLOCK]
        cosines = np.where(families[block, None] == families, -np.inf, units[block] @ units.T)
        for own, row, best in zip(block, cosines, np.argpartition(cosines, -count)[:, -count:], strict=True):
            ranked = [other for other in best[np.argsort(-row[best])] if np.isfinite(row[other])]
            rows += [(own, other, rank, row[other]) for rank, other in enumerate(ranked, 1)]
    return pd.DataFrame(rows, columns=["own", "other", "rank", "similarity"]).astype(
        {"own": int, "other": int}
    )
