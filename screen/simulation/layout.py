"""What is in each well of a simulated screen, and how the wells and plates differ."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from screen.plates.wells import row_name
from screen.simulation.assay import Conditions
from screen.simulation.mechanisms import MECHANISMS
from screen.simulation.settings import SimulationSettings, Spreads

FORMATS = ((2, 3), (3, 4), (4, 6), (6, 8), (8, 12), (16, 24))
CONTROL_ROWS = ("mock", "untreated", "toxic", "weak_protrusion", "weak_adhesion", "mock", "untreated", "mock")
"""DeepScratch's control columns, from row A down, with a toxic control in the row that it leaves unnamed."""
PILOT = (
    *("mock", "weak_protrusion", "weak_adhesion", "toxic", "fast", "mock"),
    *("weak_protrusion", "weak_adhesion", "non_dividing", "toxic", "mock", "mock"),
)


@dataclass(frozen=True)
class Content:
    perturbation: str
    role: str
    known_class: str
    """What the screener knows of the mechanism: nothing, for a library gene."""
    mechanism: str


@dataclass(frozen=True)
class Well:
    plate: str
    name: str
    content: Content
    conditions: Conditions
    seed: np.random.SeedSequence


def lay_out(settings: SimulationSettings) -> Iterator[Well]:
    """Each plate and each well has a random stream of its own, so adding plates changes no earlier one."""
    rows, columns = next(size for size in FORMATS if size[0] * size[1] >= settings.wells)
    positions = [divmod(index, columns) for index in range(settings.wells)]
    outer = np.array([row in (0, rows - 1) or column in (0, columns - 1) for row, column in positions])
    edge = 1 - settings.edge_effect * (outer - outer.mean())
    for plate, seed in enumerate(np.random.SeedSequence(settings.seed).spawn(settings.plates)):
        rng = np.random.default_rng(seed)
        contents = _contents(positions, columns, plate // settings.replicates, settings)
        order = rng.permutation(settings.wells) if settings.shuffle else range(settings.wells)
        shared = _factors(settings.between_plates, settings, rng)
        for (row, column), index, effect, own in zip(
            positions, order, edge, seed.spawn(len(edge)), strict=True
        ):
            factors = shared * _factors(settings.between_wells, settings, rng) * (effect, effect, 1)
            name = f"{row_name(row)}{column + 1:02d}"
            yield Well(f"plate{plate + 1:02d}", name, contents[index], Conditions(*factors.tolist()), own)


def _contents(
    positions: list[tuple[int, int]], columns: int, library: int, settings: SimulationSettings
) -> list[Content]:
    if settings.layout == "pilot" or (settings.layout == "auto" and settings.wells < 96):
        return [_control(name) for name, _ in zip(cycle(PILOT), positions)]
    rng = np.random.default_rng([settings.seed, library, 1])
    effects = [name for name in MECHANISMS if name != "mock"]
    contents = []
    for index, (row, column) in enumerate(positions, start=library * len(positions) + 1):
        if column in (0, columns - 1):
            contents.append(_control(CONTROL_ROWS[row % len(CONTROL_ROWS)]))
        else:
            mechanism = str(rng.choice(effects)) if rng.random() < settings.hit_rate else "mock"
            contents.append(Content(f"gene{index:05d}", "sample", "", mechanism))
    return contents


def _control(name: str) -> Content:
    mechanism = "mock" if name == "untreated" else name
    role = "negative" if mechanism == "mock" else "positive" if mechanism.startswith("weak") else "sample"
    return Content(name, role, mechanism, mechanism)


def _factors(spreads: Spreads, settings: SimulationSettings, rng: np.random.Generator) -> np.ndarray:
    """Factors of mean 1 on closure, density and width.

    A wide scratch takes cells away, and a dense sheet tears wider. The second is made just strong enough to
    offset the first, so that the count and the density both have the spread asked for. Wide scratches
    also close a smaller share of themselves.
    """
    width, density, closure = np.clip(rng.standard_normal(3), -3, 3)
    lost = spreads.width * settings.wound_fraction / (1 - settings.wound_fraction)
    tie = min(lost / (2 * spreads.cells), 1) if spreads.cells else 0
    density = tie * width + np.sqrt(1 - tie**2) * density
    closure = -0.5 * width + np.sqrt(0.75) * closure
    sigmas = np.array([spreads.closure, spreads.cells, spreads.width])
    return np.exp(sigmas * (closure, density, width) - sigmas**2 / 2)
