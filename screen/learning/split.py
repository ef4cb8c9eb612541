"""Choosing among images: a sample of them, or those to hold out of training."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Protocol, TypeVar

import numpy as np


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
