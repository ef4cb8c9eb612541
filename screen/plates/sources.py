"""Image files and where each belongs, before import."""

from collections import Counter
from collections.abc import Mapping, Set
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

T = TypeVar("T", int, float)


@dataclass(frozen=True, slots=True)
class Source:
    path: Path
    plate: str
    well: str
    time_h: float
    field: int
    channel: str
    z: float
    origin: tuple[float, float] | None = None
    """The field's first pixel in the well's frame: y and x, in pixels."""


def expected(present: Mapping[str, Set[T]]) -> dict[str, list[T]]:
    """Return the times, or the fields, that each well of a plate should have.

    A well with fewer than the fullest well is also expected to have those that half the wells have.
    So a lost image leaves a row, while wells that each have their own timestamps keep them.
    """
    counts = Counter(value for values in present.values() for value in values)
    imaged = sum(bool(values) for values in present.values())
    usual = {value for value, count in counts.items() if 2 * count >= imaged}
    most = max(map(len, present.values()), default=0)
    return {
        well: sorted(values if len(values) == most else {*values, *usual}) for well, values in present.items()
    }
