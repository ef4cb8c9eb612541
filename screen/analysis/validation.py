"""How well classes are told apart on plates that were not learnt from, beside what would do as well."""

from collections.abc import Iterator
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from screen.analysis.discriminant import Trainer

FOLDS, SHUFFLES, MOST_PAIRED = 5, 399, 8


class Labelled(NamedTuple):
    wells: pd.DataFrame
    labels: NDArray
    """Each well's place in `names`."""
    names: list[str]
    folds: NDArray
    """Whole plates are held out together."""


def label(wells: pd.DataFrame, classes: pd.Series) -> Labelled:
    labels, names = classes.factorize(sort=True)
    wells = wells.loc[classes.index]
    return Labelled(wells, labels, list(names), wells["plate"].factorize()[0] % FOLDS)


def testable(known: Labelled) -> NDArray[np.bool_]:
    """Say which wells are of a class that other folds have too."""
    return pd.Series(known.folds).groupby(known.labels).transform("nunique").to_numpy() > 1


class HeldOut:
    """Predicts each fold from the others."""

    def __init__(self, profiles: NDArray, known: Labelled) -> None:
        self.shape = len(profiles), len(known.names)
        tests = [known.folds == fold for fold in np.unique(known.folds)]
        self.folds = [(test, profiles[test], Trainer(profiles[~test], self.shape[1])) for test in tests]

    def evidence(self, labels: NDArray) -> NDArray:
        evidence = np.empty(self.shape)
        for test, profiles, trainer in self.folds:
            evidence[test] = trainer.fit(labels[~test]).evidence(profiles)
        return evidence

    def distance(self, labels: NDArray, classes: NDArray) -> NDArray:
        """Return each well's distance from the one of `classes` given for it."""
        distances = np.empty(len(labels))
        for test, profiles, trainer in self.folds:
            distances[test] = trainer.fit(labels[~test]).distance(profiles, classes[test])
        return distances


def validate(known: Labelled, profiles: NDArray, simple: NDArray, seed: int) -> pd.DataFrame:
    """Return the `validation` table. `simple` holds the readout and the cell counts alone."""
    model, rng = HeldOut(profiles, known), np.random.default_rng(seed)
    trials = list(_trials(known))

    def accuracies(evidence: NDArray, labels: NDArray) -> list[float]:
        return [balanced_accuracy(evidence[rows], labels[rows], among) for _, _, rows, among in trials]

    table = pd.DataFrame([trial[:2] for trial in trials], columns=["classes", "held_out"])
    table["n_wells"] = [np.isin(known.labels[rows], among).sum() for _, _, rows, among in trials]
    table["chance"] = [1 / np.isin(among, known.labels[rows]).sum() for _, _, rows, among in trials]
    table["accuracy"] = accuracies(model.evidence(known.labels), known.labels)
    table["position_alone"] = accuracies(_nearness(known), known.labels)
    table["readout_and_count"] = (
        accuracies(HeldOut(simple, known).evidence(known.labels), known.labels) if simple.size else np.nan
    )
    plates, shuffled = known.wells["plate"].factorize()[0], []
    for _ in range(SHUFFLES):
        # The wells are in plate order, so this shuffles within each plate.
        labels = known.labels[np.lexsort((rng.random(len(plates)), plates))]
        shuffled.append(accuracies(model.evidence(labels), labels))
    beaten = np.array(shuffled) >= table["accuracy"].to_numpy() - 1e-12
    return table.assign(shuffled=np.mean(shuffled, axis=0), p_value=(1 + beaten.sum(axis=0)) / (1 + SHUFFLES))


def balanced_accuracy(evidence: NDArray, labels: NDArray, among: NDArray) -> float:
    """Return the mean recall of the classes `among`, when only those may be answered."""
    right = among[evidence[:, among].argmax(axis=1)] == labels
    sizes, found = (np.bincount(labels, w, evidence.shape[1])[among] for w in (None, right))
    return float(np.mean(found[sizes > 0] / sizes[sizes > 0]))


def _trials(known: Labelled) -> Iterator[tuple[str, str, NDArray | slice, NDArray]]:
    """Yield a name for the classes and one for the plates, the wells to test, and the classes."""
    classes = np.unique(known.labels[testable(known)])
    yield "all", "all", slice(None), classes
    for fold in np.unique(known.folds):
        rows = known.folds == fold
        if np.isin(classes, known.labels[rows]).sum() > 1:
            yield "all", ", ".join(known.wells["plate"][rows].unique()), rows, classes
    for pair in combinations(classes, 2) if 2 < len(classes) <= MOST_PAIRED else ():
        yield " / ".join(known.names[each] for each in pair), "all", slice(None), np.array(pair)


def _nearness(known: Labelled) -> NDArray:
    """Evidence from position alone: the share of each class's wells, in other folds, at or near a place."""
    places, place = np.unique(known.wells[["row", "column"]].to_numpy(), axis=0, return_inverse=True)
    # So steep that a class found at the very place beats any found beside it.
    kernel = (0.01 + np.sum((places[:, None] - places) ** 2, axis=2)) ** -2.0
    evidence = np.empty((len(place), len(known.names)))
    for fold in np.unique(known.folds):
        test, counts = known.folds == fold, np.zeros((len(places), len(known.names)))
        np.add.at(counts, (place[~test], known.labels[~test]), 1)
        evidence[test] = (kernel @ (counts / np.maximum(counts.sum(axis=0), 1)))[place[test]]
    return evidence
