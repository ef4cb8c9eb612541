"""All writing to one plate, so that it is marked as incomplete before anything in it changes."""

import threading
from collections.abc import Iterable

from screen.plates import ngff
from screen.storage import Location, list_sizes, retrying, write_atomically


class PlateWriter:
    """Many threads may use it, each for its own files. A file that would not change is left untouched."""

    def __init__(self, root: Location) -> None:
        self.root = root
        self.sizes = list_sizes(root)
        """Of the files that are there, by their paths in the plate."""
        self._marked, self._lock = False, threading.Lock()

    def put(self, name: str, content: bytes) -> None:
        if self.sizes.get(name) != len(content) or retrying((self.root / name).read_bytes) != content:
            self._mark()
            self._write(name, content)

    def remove(self, names: Iterable[str]) -> None:
        for name in names:
            if name in self.sizes:
                self._mark()
                (self.root / name).unlink(missing_ok=True)
                del self.sizes[name]

    def _mark(self) -> None:
        with self._lock:
            if not self._marked:
                mark = {"format_version": ngff.FORMAT_VERSION, "incomplete": True}
                self._write(ngff.METADATA, ngff.group(ours=mark))
                self._marked = True

    def _write(self, name: str, content: bytes) -> None:
        retrying(lambda: write_atomically(self.root / name, content))
        self.sizes[name] = len(content)
