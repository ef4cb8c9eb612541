"""A plate's many small files, read in as few steps as the storage allows."""

import os
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from screen.storage import Location, list_stamps, read_many, stamp

_DIGEST = re.compile(r'\d+ "[0-9a-f]{32}"')
"""An S3 ETag of this form follows from the object's content."""


class LocalContents:
    """Visits only what is asked for, which leaves out pyramids, labels and tables."""

    def __init__(self, root: Path) -> None:
        self._root = f"{root}/"

    def read(self, names: Sequence[str]) -> list[bytes | None]:
        """Return each file's content, or None if it is absent."""
        return [self._read(name) for name in names]

    def _read(self, name: str) -> bytes | None:
        try:
            with open(self._root + name, "rb", buffering=0) as file:  # noqa: PTH123
                return file.read()
        except FileNotFoundError:
            return None

    def chunks(self, arrays: Sequence[str]) -> list[dict[str, str]]:
        """Return the stamps of each array's chunks, by their keys."""
        return [self._chunks(self._root + array, "") for array in arrays]

    def _chunks(self, folder: str, prefix: str) -> dict[str, str]:
        found: dict[str, str] = {}
        with os.scandir(folder) as entries:
            for entry in entries:
                if entry.is_dir():
                    found |= self._chunks(entry.path, f"{prefix}{entry.name}/")
                elif _is_chunk(entry.name):
                    found[prefix + entry.name] = stamp(entry.stat())
        return found


class RemoteContents:
    """Lists once, then fetches in batches. Files that the listing shows to be alike are fetched once."""

    def __init__(self, root: Location, folders: Sequence[str] | None) -> None:
        self._root = root
        if folders is None:
            self._stamps = list_stamps(root)
        else:
            self._stamps = {f"{f}/{name}": s for f in folders for name, s in list_stamps(root / f).items()}

    def read(self, names: Sequence[str]) -> list[bytes | None]:
        stamps = {name: self._stamps[name] for name in names if name in self._stamps}
        kinds = {name: each if _DIGEST.fullmatch(each) else name for name, each in stamps.items()}
        examples = {kind: name for name, kind in kinds.items()}
        contents = dict(zip(examples, read_many(self._root, list(examples.values())), strict=True))
        return [contents[kinds[name]] if name in kinds else None for name in names]

    def chunks(self, arrays: Sequence[str]) -> list[dict[str, str]]:
        found: dict[str, dict[str, str]] = defaultdict(dict)
        for depth in {array.count("/") + 1 for array in arrays}:
            for name, each in self._stamps.items():
                *folders, key = name.split("/", depth)
                if _is_chunk(key.rpartition("/")[2]):
                    found["/".join(folders)][key] = each
        return [found[array] for array in arrays]


Contents = LocalContents | RemoteContents


def contents_of(root: Location, folders: Sequence[str] | None = None) -> Contents:
    """Return access to a plate's files: all, or at least those in `folders`."""
    return LocalContents(root) if isinstance(root, Path) else RemoteContents(root, folders)


def _is_chunk(name: str) -> bool:
    return name[-1:].isdigit() and name[0] in "c0123456789"
