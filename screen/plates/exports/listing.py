"""The files under a folder, less those that are plainly no images."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from screen.errors import InputError
from screen.plates.images import SUFFIXES
from screen.plates.stacks import EXTRA_SUFFIXES

IMAGE_SUFFIXES = (*SUFFIXES, *EXTRA_SUFFIXES)
MOST_FILES = 2_000_000
NOT_AN_IMAGE = "not an image"
_SYSTEM = re.compile(
    r"[.~$].*|__MACOSX|@eaDir|System Volume Information|Thumbs\.db|desktop\.ini", re.IGNORECASE
)
_THUMBNAIL = re.compile(r"_thumb(?:nail)?(?:[0-9A-F-]{36})?\.\w+$", re.IGNORECASE)
_UNREAD = (".c01", ".dib", ".bmp", ".flex", ".jp2", ".stk", ".lsm", ".vsi", ".oib", ".oir", ".ims")


def walk(root: Path, ignored: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Yield each file's folder and name, in order. A folder that is passed over goes into `ignored`."""
    waiting, seen, count = [str(root)], set(), 0
    while waiting:
        folder = waiting.pop()
        try:
            with os.scandir(folder) as found:
                entries = sorted((entry.name, entry.is_dir()) for entry in found)
        except OSError as error:
            raise InputError(
                f"{folder}: cannot list the folder ({error.strerror}). Check its permissions."
            ) from error
        if (count := count + len(entries)) > MOST_FILES:
            raise InputError(
                f"{root}: there are over {MOST_FILES:,} files. Give a few plates' folders at a time."
            )
        seen.add(os.path.realpath(folder))
        yield from ((folder, name) for name, is_folder in entries if not is_folder)
        for name in reversed([name for name, is_folder in entries if is_folder]):
            if why := _reason_to_pass(path := f"{folder}/{name}", name, seen):
                ignored[path] = why
            else:
                waiting.append(path)


def _reason_to_pass(path: str, name: str, seen: set[str]) -> str | None:
    if _SYSTEM.fullmatch(name):
        return "a system folder"
    if name.endswith(".zarr"):
        return "an OME-Zarr plate"
    if name.lower() in ("thumbs", "thumbnail", "thumbnails"):
        return "a folder of thumbnails"
    return "a link to a folder already read" if os.path.realpath(path) in seen else None


def reason_to_ignore(name: str) -> str | None:
    lower = name.lower()
    if _SYSTEM.fullmatch(name):
        return "a system file"
    if lower.endswith(_UNREAD):
        return "a format that is not read (export it as TIFF)"
    if not lower.endswith(IMAGE_SUFFIXES):
        return NOT_AN_IMAGE
    if lower.endswith(".overlay.png"):
        return "an overlay"
    return "a thumbnail" if "_thumb" in lower and _THUMBNAIL.search(name) else None
