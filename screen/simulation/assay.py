"""One simulated well: grow a sheet, scratch it, and look at it from time to time."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from screen.simulation.culture import Culture
from screen.simulation.mechanisms import Mechanism
from screen.simulation.settings import SimulationSettings

SETTLING_H = 4
RAGGEDNESS = 0.5
"""The deviation of each side of the scratch from straight, in spacings."""
DEBRIS = 0.003
"""The share of scratched-off cells that settle again in the wound."""
BRIDGE, BODY = 1.5, 0.25
"""Cells spread over any ground that cannot hold a disc of the first radius, and cover at least the second."""


@dataclass(frozen=True)
class Conditions:
    """How one well differs from the settings, as factors."""

    closure: float = 1.0
    density: float = 1.0
    width: float = 1.0


@dataclass(frozen=True)
class Snapshot:
    time_h: float
    points: np.ndarray
    """(n, 2): y and x in pixels."""
    wound_fraction: float
    """The share of the image that was scratched and is bare."""


def run_assay(
    mechanism: Mechanism, conditions: Conditions, settings: SimulationSettings, rng: np.random.Generator
) -> Iterator[Snapshot]:
    spacing = (settings.density * conditions.density) ** -0.5
    shape = np.array(settings.shape)
    culture = Culture(shape / spacing, mechanism, rng)
    culture.live(SETTLING_H, pace=1)
    scratch = _scratch(culture.size, settings, conditions.width, rng)
    scratched = scratch[_nodes(culture.points, culture.size, scratch.shape)]
    culture.keep(~scratched | (rng.random(len(scratched)) < DEBRIS))

    # A well's pace is drawn with its width and density, so that closure varies by as much as was asked.
    # The powers undo how closure follows each in this model.
    pace = conditions.closure**0.9 * conditions.width**1.13 * conditions.density**0.55
    for time_h, hours in zip(settings.times_h, np.diff(settings.times_h, prepend=0), strict=True):
        culture.live(hours, pace)
        points = (culture.points * spacing + rng.normal(0, settings.drift_px, 2)) % shape - 0.5
        yield Snapshot(time_h, points, _bare_share(culture, scratch))


def _scratch(
    size: np.ndarray, settings: SimulationSettings, width: float, rng: np.random.Generator
) -> np.ndarray:
    """The ground that the pin or the stopper clears, as a raster of three nodes a spacing."""
    rows, columns = np.rint(3 * size).astype(int)
    y = ((np.arange(rows) + 0.5) / rows - 0.5)[:, None] * size[0]
    x = ((np.arange(columns) + 0.5) / columns - 0.5) * size[1]
    if settings.gap == "round":
        around = ((np.arctan2(y, x) / (2 * np.pi) + 0.5) * 255).astype(int)
        radius = size.min() * np.sqrt(settings.wound_fraction / np.pi) * width
        return np.hypot(y, x) < radius + RAGGEDNESS * _wobble(256, 6, rng)[around]
    middle = 0.015 * size[0] * (rng.normal() + _wobble(columns, columns / 8, rng))
    half = size[0] * settings.wound_fraction * width / 2
    top, bottom = (middle + side * half + RAGGEDNESS * _wobble(columns, 6, rng) for side in (-1, 1))
    return (y > top) & (y < bottom)


def _wobble(length: int, scale: float, rng: np.random.Generator) -> np.ndarray:
    """A smooth closed curve of mean 0 and deviation 1."""
    curve = ndimage.gaussian_filter1d(rng.standard_normal(length), scale, mode="wrap")
    return (curve - curve.mean()) / curve.std()


def _nodes(points: np.ndarray, size: np.ndarray, shape: tuple[int, ...]) -> tuple[np.ndarray, ...]:
    return tuple(((points / size * shape).astype(int) % shape).T)


def _bare_share(culture: Culture, scratch: np.ndarray) -> float:
    """From the model's own size of a cell, so that it owes nothing to the measures that it checks."""
    if not len(culture.points):
        return float(scratch.mean())
    vacant = np.ones(scratch.shape, bool)
    vacant[_nodes(culture.points, culture.size, scratch.shape)] = False
    steps = culture.size / scratch.shape / culture.typical_width
    open_ground = ndimage.distance_transform_edt(vacant, steps) > BRIDGE
    if not open_ground.any():
        return 0.0
    return float(np.mean(scratch & (ndimage.distance_transform_edt(~open_ground, steps) < BRIDGE - BODY)))
