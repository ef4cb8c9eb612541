"""Commands that turn tables into hits and a report."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

import screen
from screen.cli import options as o
from screen.cli.runs import Out, finish

app = Typer()


@app.command()
def analyze(
    source: Annotated[
        str, Argument(metavar="OUT|TABLE", help="A run's folder, or a table with plate, well and numbers.")
    ],
    platemap: o.PlateMap = None,
    out: Annotated[
        str | None, Option("--out", "-o", metavar="DIR", help="Where to write.  [default: the run's folder]")
    ] = None,
    readout: Annotated[
        str | None,
        Option(metavar="COLUMN", help="What to score.  [default: closure, or else wound_fraction]"),
    ] = None,
    config: o.Config = None,
    columns: o.Columns = None,
) -> None:
    """Judge plates, call hits and learn classes, and write the report."""
    screen.analyze(**o.given(locals()))


@app.command()
def report(out: Out) -> None:
    """Write OUT/report.html: one file, which works offline."""
    screen.report(out)


@app.command()
def demo(
    directory: Annotated[Path, Argument(metavar="DIR", help="A new or empty folder.")],
    assay: o.Simulated = None,
    device: o.Device = None,
    workers: o.Workers = None,
) -> None:
    """Simulate a small screen and run it all, ending with the report."""
    finish(screen.demo(**o.given(locals())))
