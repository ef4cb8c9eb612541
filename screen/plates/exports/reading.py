"""From folders and files to acquisitions: every file is placed, or ignored for a reason."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from screen.errors import InputError
from screen.plates.exports.assembly import assemble
from screen.plates.exports.listing import NOT_AN_IMAGE, reason_to_ignore, walk
from screen.plates.exports.names import Named, Namer, climb
from screen.plates.exports.pattern import EXAMPLE, ONLY_WELL, PatternNamer
from screen.plates.exports.vendor import Acquisition, Unrecognised, Vendor, reading_index
from screen.plates.exports.vendors import VENDORS
from screen.plates.sources import SourcePlate
from screen.plates.stacks import EXTRA_SUFFIXES, is_stack, loose_plates

UNKNOWN_NAME = "the name fits no known convention"
UNMATCHED = "the name does not fit --pattern"
MOST_LOOSE = 500
"""Past so many unknown names, TIFFs are not opened one by one in search of stacks."""


@dataclass
class Exports:
    plates: list[SourcePlate] = field(default_factory=list)
    ignored: dict[str, str] = field(default_factory=dict)
    """The reason for each file that is not imported."""


def read_exports(inputs: Sequence[Path], pattern: str | None = None) -> Exports:
    """Return the plates in folders, and in image files that are given singly. Few images are opened."""
    exports, acquisitions = Exports(), []
    groups: dict[tuple[Path, bool], list[Path]] = defaultdict(list)
    for path in dict.fromkeys(inputs):
        groups[(path, True) if path.is_dir() else (path.parent, False)].append(path)
    for (root, whole), paths in groups.items():
        files = walk(root, exports.ignored) if whole else ((str(root), path.name) for path in paths)
        sorter = _Sorter(root, pattern, exports.ignored)
        found = sorter.sort(files)
        loose = [] if pattern else sorter.take_loose(every=not whole, search=not found)
        if not found and not loose:
            raise sorter.nothing_found()
        acquisitions += found
        exports.plates += loose_plates(loose)
    exports.plates = sorted([*assemble(acquisitions), *exports.plates], key=lambda plate: plate.name)
    return exports


class _Sorter:
    def __init__(self, root: Path, pattern: str | None, ignored: dict[str, str]) -> None:
        self._root, self._ignored = root, ignored
        self._pattern = PatternNamer(pattern) if pattern else None
        self._vendors = () if pattern else VENDORS
        self._namer = Namer(self._vendors)
        self._indexes = [(re.compile(v.index, re.IGNORECASE), v) for v in self._vendors if v.index]
        self._unknown: list[str] = []
        self._reasons = Counter[str]()

    def sort(self, files: Iterable[tuple[str, str]]) -> list[Acquisition]:
        images: dict[tuple[str, str], None] = {}
        indexes: dict[tuple[str, str], tuple[Path, Vendor]] = {}
        for folder, name in files:
            if why := reason_to_ignore(name) or self._namer.reason_to_skip(name):
                self._ignore(f"{folder}/{name}", why)
                for pattern, vendor in self._indexes if why == NOT_AN_IMAGE else ():
                    if pattern.fullmatch(name):
                        indexes.setdefault((folder, vendor.name), (Path(folder, name), vendor))
            else:
                images[folder, name] = None
        listed = list(_read_indexes(indexes.values(), images))
        acquisitions = [
            each for each in self._add_named(listed, images) if each.shots and self._complete(each)
        ]
        for path in (path for each in acquisitions for path in each.read):
            self._ignored.pop(str(path), None)
        return acquisitions

    def _add_named(self, listed: list[Acquisition], images: Iterable[tuple[str, str]]) -> list[Acquisition]:
        """Place by name the images that no index lists. In an index's folder, they join its plate."""
        plates = {(each.vendor.name, each.home, self._prefix(each)): each for each in listed}
        for folder, name in images:
            if named := self._parse(folder, name):
                if (key := (named.vendor.name, named.home, named.plate)) not in plates:
                    plates[key] = Acquisition(named.vendor, named.home, named.plate)
                plates[key].shots.append(named.shot)
            else:
                self._unknown.append(path := f"{folder}/{name}")
                self._ignore(path, UNMATCHED if self._pattern else UNKNOWN_NAME)
        return list(plates.values())

    def _prefix(self, listed: Acquisition) -> str:
        named = (self._parse(str(listed.home), Path(shot.path).name) for shot in listed.shots)
        prefix = next((each.plate for each in named if each), "")
        listed.name = listed.name or prefix
        return prefix

    def _parse(self, folder: str, name: str) -> Named | None:
        return (
            self._pattern.parse(self._root, folder, name)
            if self._pattern
            else self._namer.parse(folder, name)
        )

    def _complete(self, plate: Acquisition) -> bool:
        if self._pattern and not self._pattern.names_wells:
            plate.notes.append(f"--pattern has no `well` group, so every image is taken as well {ONLY_WELL}.")
        try:
            if plate.vendor.complete:
                plate.vendor.complete(plate)
        except Unrecognised:
            for shot in plate.shots:
                self._unknown.append(shot.path)
                self._ignore(shot.path, UNKNOWN_NAME)
            return False
        return True

    def _ignore(self, path: str, why: str) -> None:
        self._ignored[path] = why
        self._reasons[why] += 1

    def take_loose(self, every: bool, search: bool) -> list[Path]:
        """Return the files of unknown name that stand alone: `every` one, or else the stacks."""
        search &= len(self._unknown) <= MOST_LOOSE
        loose = [
            name
            for name in self._unknown
            if every or name.lower().endswith(EXTRA_SUFFIXES) or (search and is_stack(Path(name)))
        ]
        for name in loose:
            del self._ignored[name]
        return list(map(Path, loose))

    def nothing_found(self) -> InputError:
        if not self._unknown:
            held = "; ".join(f"{count} ignored as {why}" for why, count in self._reasons.items())
            return InputError(
                f"{self._root}: there are no images here ({held or 'no files'}). Check the path."
            )
        examples = ", ".join(Path(path).name for path in self._unknown[:3])
        cause = "fits --pattern" if self._pattern else "follows a convention that is known"
        return InputError(
            f"{self._root}: none of the {len(self._unknown)} images' names {cause} ({examples}). "
            f"Say where the well and the time stand in them, as in {EXAMPLE}, or give a manifest."
        )


def _read_indexes(
    indexes: Iterable[tuple[Path, Vendor]], images: dict[tuple[str, str], None]
) -> Iterator[Acquisition]:
    """Yield each index's plate, taking its files out of `images`. They pair by name, less the suffix."""
    stems: dict[tuple[str, Path], dict[str, tuple[str, str]]] = defaultdict(dict)
    indexes = list(indexes)
    for vendor in {vendor.name: vendor for _, vendor in indexes}.values():
        for folder, name in images:
            stems[vendor.name, climb(folder, vendor.folders)[0]][_stem(name)] = folder, name
    for path, vendor in indexes:
        assert vendor.read_index
        with reading_index(path):
            plate = vendor.read_index(path, vendor)
        plate.home = climb(str(path.parent), vendor.folders)[0]
        plate.read.append(path)
        there = stems[vendor.name, plate.home]
        for shot in plate.shots:
            found = there.pop(_stem(shot.path), None)
            shot.missing = not found
            shot.path = "/".join(found) if found else f"{path.parent}/{shot.path or '(not taken)'}"
            if found:
                del images[found]
        yield plate


def _stem(name: str) -> str:
    return name.replace("\\", "/").rpartition("/")[2].rpartition(".")[0].strip().lower()
