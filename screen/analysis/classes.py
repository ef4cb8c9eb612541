"""The known mechanism that each perturbation most resembles, with a probability that can be believed."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import softmax

from screen.analysis import calibration, validation
from screen.analysis.discriminant import Trainer
from screen.analysis.robust import mad
from screen.analysis.validation import HeldOut, Labelled

UNLIKE, CONTROL = "unlike any", "negative control"
FAR = 3.0
"""A profile is unlike any class this many deviations further from its nearest than held-out wells are."""


class Classes(NamedTuple):
    table: pd.DataFrame
    validation: pd.DataFrame
    note: str | None = None
    """Why there are no classes, or no accuracy."""


def classify(wells: pd.DataFrame, profiles: pd.DataFrame, simple: pd.DataFrame, seed: int) -> Classes:
    """Learn the plate map's classes from `profiles`. `simple` holds the readout and the cell counts."""
    wells, nothing = wells.loc[profiles.index], pd.DataFrame()
    if wells["class"].isna().all() or profiles.empty:
        return Classes(nothing, nothing, "No scored well has a class in the plate map, so none was learnt.")
    # Inactive perturbations need a class to go to.
    given = wells["class"].astype(object).mask(wells["class"].isna() & (wells["role"] == "negative"), CONTROL)
    known = validation.label(wells, given.dropna())
    if len(known.names) < 2:
        return Classes(nothing, nothing, "The plate map has only one `class`, and two are needed to learn.")
    values, learnt = profiles.to_numpy(float), given.notna().to_numpy()
    model = Trainer(values[learnt], len(known.names)).fit(known.labels)
    evidence = model.evidence(values)
    tested = validation.testable(known)
    if len(np.unique(known.labels[tested])) < 2:
        note = (
            "The classes cannot be validated, since two of them must each be on two plates. No accuracy or "
            "probability is given, and each predicted class is only the nearest one."
        )
        table = _by_perturbation(wells[~learnt], evidence[~learnt], np.zeros((~learnt).sum(), bool), known)
        return Classes(table.assign(probability=np.nan), nothing, note)
    held_out, rows = HeldOut(values[learnt], known), np.flatnonzero(learnt)[tested]
    labels, distance = known.labels[tested], model.distance(values, evidence.argmax(axis=1))
    evidence[rows] = held_out.evidence(known.labels)[tested]
    distance[rows] = held_out.distance(known.labels, np.where(tested, known.labels, labels[0]))[tested]
    limits = _limits(distance[rows], labels, len(known.names))
    far = distance > limits[evidence.argmax(axis=1)]
    evidence = calibration.fit(evidence[rows], labels).apply(evidence)
    shown = ~learnt | np.isin(np.arange(len(learnt)), rows)
    table = _by_perturbation(wells[shown], evidence[shown], far[shown], known)
    simple_values = simple.reindex(known.wells.index).fillna(0).to_numpy(float)
    lone = sorted({known.names[each] for each in known.labels[~tested]})
    note = f"These classes are on too few plates to be validated: {', '.join(lone)}."
    checked = validation.validate(known, values[learnt], simple_values, seed)
    return Classes(table, checked, note if lone else None)


def _limits(distances: NDArray, labels: NDArray, classes: int) -> NDArray:
    """Return how far a well of each class may lie from it."""
    medians = pd.Series(distances).groupby(labels).median().reindex(range(classes))
    # A few wells may by chance lie close together, so no class is held tighter than the typical one.
    typical = np.fmax(medians.to_numpy(), np.median(distances))
    return typical + FAR * mad(distances - medians.to_numpy()[labels])


def _by_perturbation(wells: pd.DataFrame, evidence: NDArray, far: NDArray, known: Labelled) -> pd.DataFrame:
    """Wells' evidence is averaged and not summed, since replicates share their errors."""
    dose = wells["dose"].astype(float).fillna(-np.inf)
    top = (dose == dose.groupby(wells["perturbation"]).transform("max")).to_numpy()
    names = wells["perturbation"].to_numpy()[top]
    # A class that a fold never saw has no evidence from that fold.
    means = pd.DataFrame(np.where(np.isfinite(evidence), evidence, np.nan)[top]).groupby(names).mean()
    chances = softmax(means.fillna(-np.inf).to_numpy(), axis=1) if len(means) else means.to_numpy()
    nearest = np.array(known.names, object)[chances.argmax(axis=1)]
    unlike = (pd.Series(far[top]).groupby(names).mean() > 0.5).to_numpy()
    return pd.DataFrame(
        {
            "perturbation": means.index,
            "predicted_class": np.where(unlike, UNLIKE, nearest),
            "probability": np.where(unlike, np.nan, chances.max(axis=1)),
            "nearest_class": nearest,
            "known_class": wells["class"][top].groupby(names).first().to_numpy(object),
        }
    )
