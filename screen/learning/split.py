"""Choosing among images: a sample of them, or those to hold out of training."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from screen.errors import InputError
from screen.learning.budget import Course


class Labelled(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def stain(self) -> str: ...
    @property
    def has_cells(self) -> bool: ...


MOST_SAMPLED = 96
T = TypeVar("T")
E = TypeVar("E", bound=Labelled)


def spread_out(items: Sequence[T], count: int = MOST_SAMPLED) -> list[T]:
    """Return up to `count` of `items`, in an order such that any first few are spread over them all."""
    golden = (int((n * 0.618033988749895) % 1 * len(items)) for n in range(3 * count))
    return [items[place] for place in dict.fromkeys(golden)][:count] if items else []


def hold_out(examples: Sequence[E], share: float, seed: int) -> tuple[list[E], list[E]]:
    """Split whole images into those to learn from and those to judge on, within each stain.

    Empty images are split apart from the rest, so that both sides get cells.
    """
    groups = defaultdict(list)
    for example in sorted(examples, key=lambda example: example.name):
        groups[example.stain, example.has_cells].append(example)
    learn, judge = [], []
    for key in sorted(groups):
        group = [groups[key][i] for i in np.random.default_rng(seed).permutation(len(groups[key]))]
        count = min(max(1, round(share * len(group))), len(group) - 1)
        judge += group[:count]
        learn += group[count:]
    return learn, judge


def for_training(data: Path, examples: Sequence[E], course: Course) -> tuple[list[E], list[E]]:
    """As `hold_out`, having checked that the `examples` from the folder `data` suit the `course`."""
    if unknown := set(course.shares) - {example.stain for example in examples}:
        raise InputError(f"{data}: `shares` names {min(unknown)}, which is not a folder here. Remove it.")
    learn, judge = hold_out(examples, course.held_out, course.seed)
    if not any(example.has_cells for example in judge):
        raise InputError(
            f"{data}: training needs at least two images with cells, since one is held out. Add another."
        )
    return learn, judge


def odds_of(examples: Sequence[Labelled], cells: NDArray, shares: Mapping[str, float]) -> NDArray:
    """Return each image's chance to be drawn, given how many `cells` it has and each stain's share.

    Rich images are drawn more often, but not in proportion, or a few would be all that is learnt.
    """
    stains, odds = np.array([example.stain for example in examples]), np.sqrt(cells)
    for stain in set(stains):
        odds[stains == stain] *= shares.get(stain, 1.0) / odds[stains == stain].sum()
    return odds / odds.sum()
