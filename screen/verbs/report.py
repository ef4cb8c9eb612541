"""`report`: a run's results as one HTML file."""

import logging

from screen.analysis import store
from screen.engine.folder import RunFolder
from screen.engine.lock import locked
from screen.reporting.page import write_report
from screen.storage import Location, Where, locate, storage_errors
from screen.verbs.analyze import is_current, refresh

log = logging.getLogger(__name__)


def report(out: Where) -> Location:
    """Write `out`/report.html, and return its path. Wells that have changed are analysed first."""
    folder = RunFolder(locate(out))
    with storage_errors(folder.root):
        folder.record()
        with locked(folder.root):
            stored = store.recall(folder.root)
            if not is_current(folder, stored):
                log.info("There is no analysis of the wells as they are now, so one is made first.")
                refresh(folder, stored.request)
            return write_report(folder)
