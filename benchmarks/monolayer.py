"""Seeded trials of the wound and density measures against known truth, and their cost.

    OMP_NUM_THREADS=1 python benchmarks/monolayer.py [TRIAL ...] [--repeats N]

Prints a Markdown table for each trial. All points are simulated.
"""

import argparse
import time
from collections.abc import Callable, Iterator, Sequence
from itertools import product

import numpy as np
from numpy.random import Generator

from screen.monolayer.frames import Field, Frame
from screen.monolayer.settings import MonolayerSettings
from screen.monolayer.well import WellMeasures, measure_well
from screen.simulation.assay import run_assay
from screen.simulation.layout import lay_out
from screen.simulation.mechanisms import MECHANISMS
from screen.simulation.patterns import Pattern, Shape, in_band, in_disc, scatter
from screen.simulation.settings import SimulationSettings, Spreads

Table = Iterator[Sequence[object]]
FIELD = (512, 1392)
BANDS = (("lengthwise", FIELD), ("crosswise", FIELD[::-1]))
PATTERNS: tuple[Pattern, ...] = ("even", "poisson", "clumped")
DEFAULT, PAPER = MonolayerSettings(), MonolayerSettings(wound="fixed")


def measure(times: Sequence[np.ndarray], shape: Shape, settings: MonolayerSettings = DEFAULT) -> WellMeasures:
    frames = [Frame(hour, [Field(0, points, None, shape)]) for hour, points in enumerate(times)]
    return measure_well(frames, settings, None)


def fraction(points: np.ndarray, shape: Shape, settings: MonolayerSettings = DEFAULT) -> float:
    return measure([points], shape, settings).wells[0]["wound_fraction"]


def scratched(pattern: Pattern, cells: int, shape: Shape, share: float, rng: Generator) -> np.ndarray:
    """About this many cells, beside a level band that takes this share of the field."""
    points = scatter(pattern, shape, np.sqrt(np.prod(shape) * (1 - share) / cells), rng)
    return points[~in_band(points, shape, share * shape[0], 0)]


def size_ratio(
    pattern: Pattern, kind: str, width: float, spacing: float, rng: Generator, left: float = 0
) -> float:
    """Measured over true area of one gap, `width` spacings wide, at a random angle.

    `left` is the share of its cells that stay in it.
    """
    side = int(max(1000, 25 * spacing))
    shape, angle = (side, side), rng.uniform(0, np.pi)

    def cut(points: np.ndarray) -> np.ndarray:
        if kind == "disc":
            return in_disc(points, shape, width * spacing)
        return in_band(points, shape, width * spacing, angle)

    points = scatter(pattern, shape, spacing, rng)
    probes = (np.indices((300, 300)).reshape(2, -1).T + rng.random((300 * 300, 2))) * side / 300
    gone = cut(points) & (rng.random(len(points)) >= left if left else True)
    return fraction(points[~gone], shape) / cut(probes).mean()


def bias(repeats: int, rng: Generator) -> Table:
    """Bias of the wound's area by spacing in px. A gap that is missed counts as −100%."""
    spacings = (10, 20, 40, 80)
    yield "pattern", "gap", *spacings, "deviation", "found"
    for pattern, kind, width in product(PATTERNS, ("band", "disc"), (6, 12)):
        ratios = np.array(
            [[size_ratio(pattern, kind, width, s, rng) for _ in range(repeats)] for s in spacings]
        )
        biases = (f"{value:+.1%}" for value in ratios.mean(axis=1) - 1)
        yield (
            pattern,
            f"{kind}, {width} spacings",
            *biases,
            f"{ratios.std():.1%}",
            f"{(ratios > 0).mean():.0%}",
        )


def stragglers(repeats: int, rng: Generator) -> Table:
    """Bias of the wound's area in an even sheet, by the share of its cells that stay in it."""
    shares = (0.02, 0.05, 0.1, 0.15)
    yield "gap", *(f"{share:.0%}" for share in shares)
    for kind, width in product(("band", "disc"), (6, 12, 24)):
        ratios = (
            [size_ratio("even", kind, width, 20, rng, share) for _ in range(repeats)] for share in shares
        )
        yield f"{kind}, {width} spacings", *(f"{np.mean(own) - 1:+.0%}" for own in ratios)


def sparse(repeats: int, rng: Generator) -> Table:
    """How often a band is found among 150 cells, by the share of the field that it takes."""
    shares = (0.25, 0.3, 0.4)
    yield "pattern", "band", *(f"{share:.0%}" for share in shares)
    for pattern, (name, shape) in product(PATTERNS, BANDS):
        found = (
            np.mean(
                [fraction(scratched(pattern, 150, shape, share, rng), shape) > 0 for _ in range(2 * repeats)]
            )
            for share in shares
        )
        yield pattern, name, *(f"{share:.0%}" for share in found)


def unscratched(repeats: int, rng: Generator) -> Table:
    """Unscratched fields that show a wound, by their number of cells."""
    counts, trials = (150, 450, 1500, 5000), 20 * repeats
    yield "pattern", *counts
    for pattern in PATTERNS:
        wounds = (
            sum(fraction(scratched(pattern, n, FIELD, 0, rng), FIELD) > 0 for _ in range(trials))
            for n in counts
        )
        yield pattern, *(f"{count} of {trials}" for count in wounds)
    areas = (
        np.mean([fraction(scratched("poisson", n, FIELD, 0, rng), FIELD, PAPER) for _ in range(5)])
        for n in counts
    )
    yield "poisson, published recipe: mean wound", *(f"{area:.0%}" for area in areas)


def density(repeats: int, rng: Generator) -> Table:
    """A uniform sheet: the error in density within a spacing of an edge, and mean correlations."""
    yield "pattern", "band", "at the front", "at the edge", "r, front", "r, centre", "LCD at the front"
    spacing = np.sqrt(np.prod(FIELD) * 0.6 / 3000)
    patterns: tuple[Pattern, ...] = ("hexagonal", "even", "poisson")
    for pattern, (name, shape) in product(patterns, BANDS):
        results = []
        for _ in range(2 * repeats):
            well = measure([scratched(pattern, 3000, shape, 0.4, rng)], shape)
            cells, across = well.cells, np.abs(well.cells["y"] - shape[0] / 2)
            front, edge = across < 0.2 * shape[0] + spacing, across > shape[0] / 2 - spacing
            errors = [cells["density"][near].mean() * spacing**2 - 1 for near in (front, edge)]
            lcd = cells["lcd_36"][front].mean() / np.median(cells["lcd_36"]) - 1
            results.append(
                [*errors, well.wells[0]["density_front_r"], well.wells[0]["density_centre_r"], lcd]
            )
        styles = ("+.1%", "+.1%", "+.3f", "+.3f", "+.0%")
        yield pattern, name, *map(format, np.mean(results, axis=0), styles)


def simulator(repeats: int, rng: Generator) -> Table:
    """Each mechanism at the simulator's defaults, without plate effects: mean (coefficient of variation)."""
    yield "mechanism", "true closure", "measured closure", "cells at 0 h", "cells at 24 h", "wound at 0 h"
    none = Spreads(closure=0, cells=0, width=0)
    settings = SimulationSettings(plates=1, wells=min(2 * repeats, 384), between_plates=none, edge_effect=0)
    for name, mechanism in MECHANISMS.items():
        results = []
        for well in lay_out(settings):
            first, last = run_assay(mechanism, well.conditions, settings, rng)
            closure = measure([first.points, last.points], settings.shape).profile["closure"]
            truth = 1 - last.wound_fraction / first.wound_fraction
            results.append([truth, closure, len(first.points), len(last.points), first.wound_fraction])
        yield (
            name,
            *(f"{column.mean():.4g} ({column.std() / column.mean():.1%})" for column in np.array(results).T),
        )


def speed(repeats: int, rng: Generator) -> Table:
    """CPU time for every measure, the best of a few runs."""
    yield "well", "cells a time", "ms a time", "µs a cell"

    def timed(name: str, frames: Sequence[Frame], runs: int) -> Sequence[object]:
        seconds = []
        for _ in range(runs):
            start = time.process_time()
            cells = len(measure_well(frames, DEFAULT, None).cells["y"])
            seconds.append(time.process_time() - start)
        return (
            name,
            cells // len(frames),
            f"{1e3 * min(seconds) / len(frames):.1f}",
            f"{1e6 * min(seconds) / cells:.1f}",
        )

    def field(cells: int, share: float = 0.4, index: int = 0, origin: tuple[int, int] | None = None) -> Field:
        shape = (int(FIELD[0] * (cells / 3500) ** 0.5), int(FIELD[1] * (cells / 3500) ** 0.5))
        return Field(index, rng.permutation(scratched("even", cells, shape, share, rng)), None, shape, origin)

    for cells in (350, 3500, 35_000, 350_000, 1_000_000):
        yield timed("one field", [Frame(0, [field(cells)])], repeats if cells < 10_000 else 2)
    yield timed("100 times", [Frame(hour, [field(3500, 0.4 - hour / 250)]) for hour in range(100)], 2)
    origins = product(range(0, 4600, 460), range(0, 12500, 1250))
    yield timed(
        "100 stitched fields", [Frame(0, [field(3500, 0, *place) for place in enumerate(origins)])], 2
    )


TRIALS: dict[str, Callable[[int, Generator], Table]] = {
    trial.__name__: trial for trial in (bias, stragglers, sparse, unscratched, density, simulator, speed)
}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument(
        "trials", nargs="*", metavar="TRIAL", help=f"any of {', '.join(TRIALS)}; all by default"
    )
    parser.add_argument("--repeats", type=int, default=50, help="scales the number of wells in each trial")
    arguments = parser.parse_args()
    if unknown := set(arguments.trials) - set(TRIALS):
        parser.error(f"no trial is named {', '.join(sorted(unknown))}")
    for name in arguments.trials or TRIALS:
        print(f"\n{TRIALS[name].__doc__}\n")
        for index, row in enumerate(TRIALS[name](arguments.repeats, np.random.default_rng(2020))):
            print("|", " | ".join(map(str, row)), "|", flush=True)
            if not index:
                print("|---" * len(row) + "|")


if __name__ == "__main__":
    main()
