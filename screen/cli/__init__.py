"""The `platescreen` command. Each subcommand only hands its options to the verb of the same name."""

import atexit
import gc
import logging
import signal
import sys

import typer

from screen.allocator import RARE_COLLECTION
from screen.cli import analysis, models, plates, runs
from screen.errors import InputError, RunError, UnreadableImages

app = typer.Typer(
    help="High-throughput microscopy screens, from plates to tables.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for commands in (runs, analysis, plates, models):
    app.add_typer(commands.app)


class _CurrentStderr(logging.Handler):
    """Looks standard error up each time, since a progress bar replaces it to keep lines above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr, flush=True)


def main() -> None:
    # Searching the libraries' objects for garbage, as they load and again at exit, takes half a second.
    gc.set_threshold(RARE_COLLECTION)
    atexit.register(gc.freeze)
    logger = logging.getLogger("screen")
    logger.handlers, logger.propagate = [_CurrentStderr()], False
    logger.setLevel(logging.INFO)
    # A batch system's request to stop then shuts the workers down and cancels the jobs, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        app(prog_name="platescreen")
    except InputError as error:
        _fail(f"Error: {error}", 2)
    except UnreadableImages as error:
        _fail(str(error), 3)
    except RunError as error:
        _fail(f"Stopped: {error} What is finished is kept, and the same command resumes.", 1)


def _fail(message: str, status: int) -> None:
    print(message, file=sys.stderr)
    sys.exit(status)
