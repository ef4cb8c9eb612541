"""Files on a local disk or at any fsspec URL."""

import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeAlias, TypeVar
from urllib.parse import urlsplit
from uuid import uuid4

import fsspec
from upath import UPath

from screen.errors import InputError, RunError

Location: TypeAlias = Path | UPath
Where: TypeAlias = str | os.PathLike[str] | UPath
"""A path or URL, as a user gives it."""
T = TypeVar("T")
DRAFTS = f".{'?' * 32}.tmp"
"""The pattern of files that are still being written."""
RETRY_PAUSES = (0.2, 1.0, 3.0)


def locate(where: Where) -> Location:
    """Return an absolute `Path`, or a `UPath` for a URL."""
    text = str(where)
    if "://" not in text:
        return Path(text).expanduser().resolve()
    for url in map(urlsplit, text.split("::")):
        if url.password or url.query:
            raise InputError(
                f"The {url.scheme} URL holds a password or a query, which would be stored with the results. "
                "Give credentials through the environment, or through fsspec's configuration."
            )
    try:
        # Another process is writing, so a remembered listing would be out of date.
        remote = UPath(text, use_listings_cache=False)
        _ = remote.fs
    except (ImportError, ValueError) as error:
        raise InputError(
            f"{text}: cannot open this kind of URL ({error}). For S3, install the `s3` extra."
        ) from error
    return Path(remote.path) if remote.protocol in ("file", "local") else remote


def write_atomically(path: Location, content: bytes | memoryview) -> None:
    """Write a file so that no reader ever sees part of it."""
    if not isinstance(path, Path):
        # An object appears only when its one upload is complete.
        path.fs.pipe_file(path.path, bytes(content))
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    # pyarrow skips the draft for its dot, and DuckDB for its suffix.
    draft = path.with_name(f".{uuid4().hex}.tmp")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def remove_tree(path: Location) -> None:
    if path.exists():
        filesystem(path).rm(_key(path), recursive=True)


def filesystem(path: Location) -> Any:
    return fsspec.filesystem("file") if isinstance(path, Path) else path.fs


def _key(path: Location) -> str:
    return str(path) if isinstance(path, Path) else path.path.rstrip("/")


def stamp(status: os.stat_result) -> str:
    """Return a text that changes when the file does."""
    return f"{status.st_size} {status.st_mtime_ns}"


def list_stamps(folder: Location) -> dict[str, str]:
    """Return a stamp for each file under `folder`, by its path relative to it."""
    root = _key(folder)
    if isinstance(folder, Path):
        stamps, folders = {}, [root] if folder.is_dir() else []
        while folders:
            with os.scandir(folders.pop()) as entries:
                for entry in entries:
                    if entry.is_dir():
                        folders.append(entry.path)
                    else:
                        stamps[entry.path[len(root) + 1 :]] = stamp(entry.stat())
        return stamps
    return {
        name[len(root) + 1 :]: f"{info['size']} {info.get('ETag') or info.get('etag') or info.get('mtime')}"
        for name, info in folder.fs.find(root, detail=True).items()
        # Some stores, and their consoles, mark a folder by an empty object of its name.
        if len(name) > len(root) + 1 and not name.endswith("/")
    }


def list_sizes(folder: Location) -> dict[str, int]:
    return {name: int(each.split()[0]) for name, each in list_stamps(folder).items()}


def read_many(folder: Location, names: list[str], part: slice = slice(None)) -> list[bytes]:
    """Read small files under `folder`, or the same `part` of each: from an object store, all at once."""
    if isinstance(folder, Path) and part == slice(None):
        return [Path(f"{folder}/{name}").read_bytes() for name in names]
    keys = [f"{_key(folder)}/{name}" for name in names]
    starts, ends = [part.start] * len(names), [part.stop] * len(names)
    contents = filesystem(folder).cat_ranges(keys, starts, ends, on_error="return") if names else []
    for content in contents:
        if isinstance(content, Exception):
            raise content
    return contents


def is_outage(error: Exception) -> bool:
    """Say whether an error is the store's, and may pass, as opposed to one file's."""
    if isinstance(error, OSError):
        return not isinstance(error, FileNotFoundError | PermissionError)
    return type(error).__module__.startswith(("botocore", "aiohttp"))


def retrying(action: Callable[[], T]) -> T:
    """Return `action()`, trying again after an input or output error that may pass."""
    for pause in RETRY_PAUSES:
        try:
            return _portably(action)
        except OSError as error:
            if not is_outage(error) or isinstance(error, Unreachable):
                raise
            time.sleep(pause)
    return _portably(action)


class Unreachable(ConnectionError):
    """The store's own library has given up, after retries of its own."""


def _portably(action: Callable[[], T]) -> T:
    """A store's exception may hold a socket, and would then reach the client as a bare `Exception`."""
    try:
        return action()
    except Exception as error:
        if isinstance(error, OSError) or not is_outage(error):
            raise
        why = f"{type(error).__name__}: {error}"
    raise Unreachable(why)


@contextmanager
def storage_errors(folder: Location) -> Iterator[None]:
    """Turn a full disk, or a store that cannot be reached, into a message."""
    try:
        yield
    except Exception as error:
        if not isinstance(error, OSError) and not is_outage(error):
            raise
        raise RunError(
            f"Reading or writing failed, for the results in {folder} ({type(error).__name__}: {error}). "
            "Check for a full disk, the permissions and the connection."
        ) from error


def listed(inputs: Where | Iterable[Where]) -> list[Where]:
    """Accept one path where several are allowed."""
    items = (
        [inputs]
        if isinstance(inputs, str | os.PathLike) or not isinstance(inputs, Iterable)
        else list(inputs)
    )
    if not items:
        raise InputError("No input was given. Name at least one.")
    return items
