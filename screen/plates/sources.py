"""Image files and where each belongs, before import."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from math import isclose
from typing import NamedTuple, TypeVar
from urllib.parse import quote

from screen.errors import InputError
from screen.plates.wells import well_position
from screen.storage import Location

T = TypeVar("T", int, float)
K = TypeVar("K")
UNNAMED_CHANNEL = "0"

MOST_WITHDRAWN = 0.25
"""The share of a stored plate's wells, or of its times, that a later input may leave out."""


class Scale(NamedTuple):
    """In µm, where known."""

    pixel_size: float | None = None
    z_step: float | None = None


class StackPlane(NamedTuple):
    """A plane's place in a file that holds many."""

    series: int
    t: int
    c: int
    z: int
    beside: tuple[str, ...] = ()
    """Other files that hold some of the series."""


class Source(NamedTuple):
    """One plane."""

    path: str
    well: str
    time_h: float
    field: int
    channel: str
    z: float
    origin: tuple[float, float] | None = None
    """The field's first pixel in the well's frame: y and x, in pixels."""
    scale: Scale = Scale()
    plane: StackPlane | None = None
    missing: bool = False
    """The export should have this plane, and lacks it."""

    @property
    def place(self) -> tuple[str, float, int, str, float]:
        return self[1:6]


@dataclass(frozen=True)
class SourcePlate:
    name: str
    sources: list[Source]
    channels: list[str]
    kind: str
    """What the files were recognised as."""
    emission: Mapping[str, float] = field(default_factory=dict)
    """Each channel's wavelength in nm, where known."""
    habit: str | None = None
    """The channel that the vendor's users keep for nuclei."""
    notes: Sequence[str] = ()
    """What had to be assumed."""

    @cached_property
    def present(self) -> list[Source]:
        return [source for source in self.sources if not source.missing]

    @property
    def depth(self) -> int:
        """The most z planes that one image has."""
        return max(Counter(source[1:5] for source in self.present).values(), default=1)

    @cached_property
    def fields(self) -> dict[str, dict[int, list[Source]]]:
        """The planes of each field of each well, in the plate's order."""
        wells: dict[str, dict[int, list[Source]]] = defaultdict(lambda: defaultdict(list))
        for source in sorted(self.sources, key=lambda s: (well_position(s.well), s.field, s.place)):
            wells[source.well][source.field].append(source)
        return wells

    @property
    def held(self) -> dict[str, list]:
        """The wells, times and channels that have an image."""
        present = self.present
        return {
            "wells": sorted({source.well for source in present}),
            "times": sorted({source.time_h for source in present}),
            "channels": sorted({source.channel for source in present}),
        }

    def pixel_size(self) -> float | None:
        first = self.sources[0]
        for source in self.sources:
            if not isclose(source.scale.pixel_size or 0, first.scale.pixel_size or 0, rel_tol=1e-3):
                raise InputError(
                    f"{first.path} and {source.path} are in one plate, but differ in pixel size. "
                    "Give --pixel-size if they are really alike, or run them apart."
                )
        return first.scale.pixel_size

    def destination(self, folder: Location) -> Location:
        # Escaping keeps a name such as `../x` inside the folder, and keeps different names apart.
        name = re.sub(r"[^\w .+,()-]|^\.", lambda odd: quote(odd[0], safe="").replace(".", "%2E"), self.name)
        return folder / f"{name.replace('%', '=')}.ome.zarr"


def in_natural_order(names: Iterable[str]) -> list[str]:
    """Sort distinct names so that `ch2` comes before `ch10`."""
    return sorted(set(names), key=lambda name: (re.sub(r"\d+", lambda n: n[0].zfill(20), name), name))


def first_clash(sources: Sequence[Source]) -> tuple[int, int] | None:
    """Return the positions in `sources` of the first two that claim one place."""
    places: dict[tuple, int] = {}
    for row, source in enumerate(sources):
        if (first := places.setdefault(source.place, row)) != row:
            return first, row
    return None


def refuse_clash(plate: str, sources: Sequence[Source], advice: str) -> None:
    if clash := first_clash(sources):
        first, second = (sources[n] for n in clash)
        raise InputError(
            f"{first.path} and {second.path} both claim {describe_place(plate, first)}. {advice}"
        )


def describe_place(plate: str, source: Source) -> str:
    return (
        f"plate {plate}, well {source.well}, time_h {source.time_h:g}, field {source.field}, "
        f"channel {source.channel}, z {source.z:g}"
    )


def expected(present: Mapping[K, Set[T]]) -> dict[K, list[T]]:
    """Return the times, or the fields, that each well of a plate should have.

    A well with fewer than the fullest well is also expected to have those that half the wells have.
    So a lost image leaves a row, while wells that each have their own timestamps keep them.
    """
    counts = Counter(value for values in present.values() for value in values)
    imaged = sum(bool(values) for values in present.values())
    usual = {value for value, count in counts.items() if 2 * count >= imaged}
    most = max(map(len, present.values()), default=0)
    return {well: sorted(own if len(own) == most else usual.union(own)) for well, own in present.items()}
