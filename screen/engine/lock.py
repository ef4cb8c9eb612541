"""One writer a run folder. A dead run's lock never blocks the next."""

import fcntl
import json
import logging
import os
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from time import monotonic, sleep
from typing import Any
from uuid import uuid4

import psutil

from screen.errors import InputError, RunError
from screen.storage import Location

log = logging.getLogger(__name__)
LOCK = ".lock"
RENEW_SECONDS = 3.0
EXPIRY_SECONDS = 20.0


@contextmanager
def locked(folder: Location) -> Iterator[Callable[[], None]]:
    """Hold `folder`. Yield a check that raises if the hold has since been lost."""
    if isinstance(folder, Path):
        with (folder / LOCK).open("a") as file:
            try:
                # The kernel lets go when the process dies.
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise _busy(folder) from None
            yield lambda: None
    else:
        lease = _Lease(folder)
        lease.take()
        try:
            yield lease.check
        finally:
            lease.release()


def _busy(folder: Location) -> InputError:
    return InputError(f"{folder}: another run is writing here. Wait for it to end, or choose another folder.")


class _Lease:
    """An object store has no locks. The holder keeps rewriting an object, and one left unchanged is dead."""

    def __init__(self, folder: Location) -> None:
        self.folder, self.path = folder, folder / LOCK
        self.holder = {"id": uuid4().hex, "host": socket.gethostname(), "pid": os.getpid()}
        self._stop, self._lost = threading.Event(), False
        self._renewer = threading.Thread(target=self._renew, daemon=True)

    def take(self) -> None:
        if other := self._read():
            self._outlast(other)
        # A folder copied from a disk brings an empty lock file with it.
        if other or self._is_empty():
            self.path.unlink(missing_ok=True)
        try:
            self._write("create")
        except FileExistsError:
            raise _busy(self.folder) from None
        self._renewer.start()

    def check(self) -> None:
        if self._lost:
            raise RunError(
                f"{self.folder}: another run took the folder over while this one was out of touch."
            )

    def release(self) -> None:
        self._stop.set()
        self._renewer.join(RENEW_SECONDS)
        # If the store is down, the lease expires by itself.
        with suppress(Exception):
            if self._read().get("id") == self.holder["id"]:
                self.path.unlink()

    def _outlast(self, other: dict[str, Any]) -> None:
        """Return once the other holder is known to be dead."""
        if other["host"] == self.holder["host"] and not psutil.pid_exists(other["pid"]):
            return
        log.info(
            "%s is locked. Waiting up to %.0f s to see whether its run is alive.", self.folder, EXPIRY_SECONDS
        )
        deadline = monotonic() + EXPIRY_SECONDS
        while monotonic() < deadline and (now := self._read()):
            if now != other:
                raise _busy(self.folder)
            sleep(0.5)

    def _renew(self) -> None:
        while not self._lost and not self._stop.wait(RENEW_SECONDS):
            with suppress(Exception):  # An outage is the run's to report.
                self._lost = self._read().get("id") != self.holder["id"]
                if not self._lost and not self._stop.is_set():
                    self._write("overwrite")

    def _read(self) -> dict[str, Any]:
        try:
            return json.loads(self.path.read_bytes() or b"{}")
        except FileNotFoundError:
            return {}

    def _is_empty(self) -> bool:
        with suppress(FileNotFoundError):
            return not self.path.read_bytes()
        return False

    def _write(self, mode: str) -> None:
        assert not isinstance(self.path, Path)
        self.path.fs.pipe_file(
            self.path.path, json.dumps(self.holder | {"beat": uuid4().hex}).encode(), mode=mode
        )
