"""Hours for a plate's time points, and the step between its z planes."""

from collections.abc import Iterable, Mapping
from itertools import pairwise
from statistics import median

import numpy as np

from screen.plates.exports.vendor import Acquisition
from screen.plates.units import UNTIMED


def hours_of_ticks(plate: Acquisition) -> dict[int, float]:
    """Return each time point's hours since the first. Wells share them, though they are imaged in turn."""
    ticks = sorted({shot.tick for shot in plate.shots if shot.hours is None})
    clocks: dict[int, float] = {}
    for shot in plate.shots:
        if shot.clock is not None:
            clocks[shot.tick] = min(shot.clock, clocks.get(shot.tick, shot.clock))
    if len(ticks) < 2:
        return dict.fromkeys(ticks, 0.0)
    known = sorted(clocks)
    if len(known) > 1 and len(set(clocks.values())) == len(known):
        seconds = np.interp(ticks, known, [clocks[tick] for tick in known])
        # A time point that has no image has no clock either. It is put where the others' pace would have it.
        pace = (clocks[known[-1]] - clocks[known[0]]) / (known[-1] - known[0])
        seconds += pace * (ticks - np.clip(ticks, known[0], known[-1]))
        if len(known) < len(ticks):
            plate.notes.append(
                f"{len(ticks) - len(known)} time points have no clock, and follow the others' pace."
            )
        return {
            tick: round(float(s - seconds.min()) / 3600, 6) for tick, s in zip(ticks, seconds, strict=True)
        }
    plate.notes.append(UNTIMED)
    return {tick: float(tick - min(plate.vendor.first_tick, ticks[0])) for tick in ticks}


def z_step(stacks: Iterable[Mapping[float, float]]) -> float | None:
    """Return the usual distance between neighbouring planes, given each stack's heights by plane number."""
    steps = [
        abs(upper - lower) / (above - below)
        for heights in stacks
        for (below, lower), (above, upper) in pairwise(sorted(heights.items()))
        if upper != lower
    ]
    return round(median(steps), 6) if steps else None
