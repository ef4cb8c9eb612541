"""Progress on standard error: a live bar on a terminal, and a line now and then in a log."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from time import monotonic

log = logging.getLogger(__name__)
LOG_EVERY_SECONDS = 15


class Progress:
    def __init__(self, label: str, total: float, unit: str) -> None:
        self.label, self.total, self.unit = label, total, unit
        self.done = self.skipped = 0.0
        self._began = self._logged = monotonic()

    def advance(self, count: float = 1) -> None:
        self.done += count
        if not sys.stderr.isatty() and monotonic() - self._logged > LOG_EVERY_SECONDS:
            self._logged = monotonic()
            log.info("%s", self)

    def skip(self, count: float) -> None:
        """Count work that was already done, and so says nothing of the rate."""
        self.skipped += count
        self.advance(count)

    def __str__(self) -> str:
        rate = (self.done - self.skipped) / max(monotonic() - self._began, 1e-6)
        left = timedelta(seconds=round(max(self.total - self.done, 0) / rate)) if rate else "unknown time"
        if not self.unit:
            return f"{self.label}: {self.done / self.total:.0%}, {left} left"
        count = f"{self.done:,.0f} of {self.total:,.0f} {self.unit}"
        return f"{self.label}: {count}, {rate:.1f} {self.unit}/s, {left} left"


@contextmanager
def show_progress(label: str, total: float, unit: str = "images") -> Iterator[Progress]:
    """Show progress while the block runs. Without a `unit`, it is a percentage."""
    progress = Progress(label, total, unit)
    if sys.stderr.isatty() and log.isEnabledFor(logging.INFO):
        from rich.console import Console, Group
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.text import Text

        def draw() -> Group:
            return Group(Text(str(progress)), ProgressBar(progress.total, progress.done, width=60))

        with Live(console=Console(stderr=True), get_renderable=draw, transient=True):
            yield progress
    else:
        yield progress
    if progress.done > progress.skipped:
        log.info("%s", progress)
