"""What is refused before an import writes anything."""

import shutil
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from numpy.typing import NDArray

from screen.errors import InputError
from screen.plates import ngff
from screen.plates.chunks import Chunking
from screen.plates.samples import readable
from screen.plates.sources import MOST_WITHDRAWN, SourcePlate
from screen.storage import Location, list_sizes

PYRAMID = 4 / 3
FILES_A_FIELD, BLOCK = 16, 4096
"""A field's metadata and folders each take a block of the disk."""
MOST_NAME_BYTES = 255


def check_import(plates: Sequence[SourcePlate], folder: Location) -> None:
    """Refuse unreadable input, a destination that holds something else, and a disk that is too full."""
    if not plates:
        return
    _check_names(plates, folder)
    needed, unreadable = 0.0, []
    for plate in plates:
        root = plate.destination(folder)
        ours = ngff.read_ours(root)
        if not ours and root.exists() and (root.is_file() or any(p.suffix != ".tmp" for p in root.iterdir())):
            raise InputError(
                f"{root}: something else is stored here, and is left alone. Choose another folder."
            )
        ngff.check_version(root, ours)
        if ours and not ours.get("incomplete"):
            _check_nothing_is_lost(plate, root, ours)
        else:
            written = sum(list_sizes(root).values()) if ours else 0
            try:
                needed += max(0, estimate_size(plate, next(readable(plate.present))) - written)
            except InputError as error:
                unreadable.append(error)
    # A damaged file fails only its own well, but an input with nothing else is bad input.
    if len(unreadable) == len(plates):
        raise unreadable[0]
    if isinstance(folder, Path):
        _check_room(folder, needed)


def _check_nothing_is_lost(plate: SourcePlate, root: Location, ours: dict[str, Any]) -> None:
    """An input that lacks much of the stored plate is another one, though its files may be named alike."""
    before = ours.get("held", {})
    for kind, now in plate.held.items():
        if len(lost := set(before.get(kind, ())) - set(now)) > MOST_WITHDRAWN * len(before.get(kind, ())):
            raise InputError(
                f"{root}: the stored plate has the {kind} {', '.join(map(str, sorted(lost)[:6]))}, "
                "which the input lacks. To add images, give the earlier ones too. To replace the plate, "
                "delete it first."
            )


def _check_room(folder: Path, needed: float) -> None:
    nearest = next(path for path in (folder, *folder.parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"{nearest}: this is a file, not a folder. Choose another place with -o.")
    if needed > (free := shutil.disk_usage(nearest).free):
        raise InputError(
            f"{folder}: the images need about {needed / 1e9:.2f} GB, and {free / 1e9:.2f} GB is free. "
            "Make room, or choose another folder."
        )


def estimate_size(plate: SourcePlate, image: NDArray) -> float:
    """Return about how many bytes a plate of such images takes. Others may not shrink as well as this one."""
    part = image[:2048, :2048]
    shrinks_to = len(Chunking(part.dtype.name, part.shape).encode(part)) / part.nbytes
    pixels = len(plate.present) * image.nbytes * min(1.0, 1.2 * shrinks_to) * PYRAMID
    return pixels + sum(map(len, plate.fields.values())) * FILES_A_FIELD * BLOCK


def _check_names(plates: Sequence[SourcePlate], folder: Location) -> None:
    names: dict[str, str] = {}
    for plate in plates:
        name = plate.destination(folder).name
        if len(name.encode()) > MOST_NAME_BYTES:
            raise InputError(f"The plate name {plate.name[:60]}... is too long for a folder's. Shorten it.")
        if (other := names.setdefault(name.casefold(), plate.name)) != plate.name:
            raise InputError(
                f"The plates {other} and {plate.name} differ only in case, and some disks would store them "
                "as one. Spell them alike if they are one plate, or rename one."
            )
