"""Judging a detector on the images that were held out of its training."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from screen.detection.detector import Detector
from screen.detection.examples import Example
from screen.detection.scoring import match
from screen.detection.spec import NETWORK_DIAMETER, ModelSpec
from screen.learning.tally import Tally

THRESHOLDS = np.arange(0.15, 0.71, 0.025).round(3)


class Verdict(NamedTuple):
    threshold: float
    f1: float
    """The mean of the stains' F1, by their shares."""
    tallies: dict[str, Tally]


def with_threshold(spec: ModelSpec, threshold: float) -> ModelSpec:
    return spec.model_copy(update={"peaks": spec.peaks.model_copy(update={"threshold": threshold})})


def tune_threshold(detector: Detector, examples: Sequence[Example], shares: dict[str, float]) -> Verdict:
    """Return the threshold with the best F1 within one cell radius, and what it scores on each stain."""
    spec = with_threshold(detector.spec, float(THRESHOLDS[0]))
    eager = Detector(detector.network, spec, detector.device, exact=detector.number == "float32")
    tallies: list[dict[str, Tally]] = [defaultdict(Tally) for _ in THRESHOLDS]
    for example in examples:
        points, scores = eager.detect(example.image, example.diameter)
        radius = (example.diameter or NETWORK_DIAMETER) / 2
        for threshold, tally in zip(THRESHOLDS, tallies, strict=True):
            matches = match(points[scores > threshold], example.points, radius).inside(
                example.image.shape, radius
            )
            tally[example.stain] = tally[example.stain].plus(matches.tally)
    stains = sorted({example.stain for example in examples if len(example.points)})
    table = np.nan_to_num([[tally[stain].f1 for stain in stains] for tally in tallies])
    f1 = np.average(table, axis=1, weights=[shares.get(stain, 1.0) for stain in stains])
    # The middle of the thresholds that do about equally well is safer than the luckiest of them.
    good = np.flatnonzero(f1 >= f1.max() - 0.001)
    best = good[len(good) // 2]
    return Verdict(
        float(THRESHOLDS[best]), float(f1[best]), {stain: tallies[best][stain] for stain in stains}
    )
