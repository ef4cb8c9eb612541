"""Dividing a plate into parts, and finding which of them a run still has to do."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from math import prod

from screen.engine.folder import POINTS, RECEIPTS, Receipt, RunFolder
from screen.engine.found import Found, points_key, stored_keys
from screen.fingerprint import fingerprint
from screen.plates.planes import ImageRef

PART_WELLS = 48
PART_PIXELS = 2**28
"""A part is written by one task, and redone whole. These keep it small, and a genome to 1,000 parts."""


@dataclass
class Part:
    """Consecutive wells of one plate, with all their images. It is one file in each table."""

    plate: str
    wells: dict[str, list[ImageRef]]
    given: dict[tuple, Found] = field(default_factory=dict)
    """The points that came from the user, by their image's place."""
    stored: dict[tuple, str] = field(default_factory=dict)
    """For images detected before, by their place: the part that holds their points."""

    @cached_property
    def name(self) -> str:
        return f"{_prefix(self.plate)}{next(iter(self.wells))}-{fingerprint(list(self.wells))[:6]}"

    @property
    def images(self) -> list[ImageRef]:
        return [image for images in self.wells.values() for image in images]

    @cached_property
    def inputs(self) -> str:
        # Not the URL: a plate that has been moved is the same plate.
        return fingerprint([image._replace(url="") for image in self.images])


def _prefix(plate: str) -> str:
    """Begin a file name readably, whatever the plate is called. Readers skip names that start with `_`."""
    return f"{re.sub('[^A-Za-z0-9]+', '_', plate).strip('_')[:40] or 'plate'}-{fingerprint(plate)[:10]}-"


def batches(
    wells: Mapping[str, list[ImageRef]], most_pixels: int, most_images: int, most_wells: int
) -> list[dict]:
    """Split wells into consecutive groups within the limits, but of at least one well."""
    groups: list[dict[str, list[ImageRef]]] = []
    pixels = count = 0
    for well, images in wells.items():
        size = sum(prod(image.shape) * len(image.depths) for image in images)
        if (
            not groups
            or pixels + size > most_pixels
            or count + len(images) > most_images
            or len(groups[-1]) == most_wells
        ):
            groups.append({})
            pixels = count = 0
        groups[-1][well] = images
        pixels, count = pixels + size, count + len(images)
    return groups


def divide(plate: str, wells: Mapping[str, list[ImageRef]]) -> list[Part]:
    return [Part(plate, group) for group in batches(wells, PART_PIXELS, 2**31, PART_WELLS)]


class Ledger:
    """What a run folder holds, against what this run wants."""

    def __init__(self, folder: RunFolder, method: str, detection: str | None) -> None:
        self.folder, self.method, self.detection = folder, method, detection
        folder.sweep()
        self.receipts: dict[str, Receipt] = folder.receipts()
        self._points = folder.stored(POINTS)
        self._tables = set.union(*map(folder.stored, (*folder.tables, RECEIPTS)))
        self._wanted: set[str] = set()
        # At once, so that the tables never mix two methods, even if this run is cut short.
        self._withdraw(
            name for name in self._tables if name not in self.receipts or self.receipts[name].method != method
        )

    def is_done(self, part: Part) -> bool:
        receipt = self.receipts.get(part.name)
        return receipt is not None and receipt.inputs == part.inputs and not receipt.failures

    def outstanding(self, parts: Sequence[Part]) -> Iterator[Part]:
        """Yield those of one plate's `parts` that are not done, each knowing its stored points.

        The plate's other rows are removed first, so that no reader sees a well twice.
        """
        prefix, done = _prefix(parts[0].plate), {part.name for part in parts if self.is_done(part)}
        self._wanted |= {part.name for part in parts}
        self._withdraw(name for name in self._tables - done if name.startswith(prefix))
        earlier = sorted(name for name in self._points - done if name.startswith(prefix))
        keys = (
            {name: stored_keys(self.folder.part(POINTS, name)) for name in earlier} if self.detection else {}
        )
        for part in parts:
            if part.name not in done:
                # Another wanted part's points may be rewritten at any moment, so they are not read.
                for name in keys.keys() - (self._wanted - {part.name}):
                    known = (
                        image
                        for image in part.images
                        if points_key(image, self.detection or "") in keys[name]
                    )
                    part.stored |= {image.place: name for image in known}
                yield part

    def finish(self) -> None:
        """Remove the points of superseded parts, now that the parts which replace them are written."""
        for name in self._points - self._wanted:
            self.folder.part(POINTS, name).unlink(missing_ok=True)

    def _withdraw(self, names: Iterable[str]) -> None:
        for name in list(names):
            self.folder.withdraw(name)
            self._tables.discard(name)
            self.receipts.pop(name, None)
