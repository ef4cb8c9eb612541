"""Counts of what was found rightly, found wrongly and missed."""

from typing import NamedTuple


class Tally(NamedTuple):
    true: int = 0
    false: int = 0
    missed: int = 0

    def plus(self, other: "Tally") -> "Tally":
        return Tally(*(a + b for a, b in zip(self, other, strict=True)))

    @property
    def precision(self) -> float:
        return _share(self.true, self.true + self.false)

    @property
    def recall(self) -> float:
        return _share(self.true, self.true + self.missed)

    @property
    def f1(self) -> float:
        return _share(2 * self.true, 2 * self.true + self.false + self.missed)


def _share(part: int, whole: int) -> float:
    return part / whole if whole else float("nan")
