"""Commands that write or read a run folder."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option, Typer

import screen
from screen.cli import options as o

if TYPE_CHECKING:
    from screen.engine.execute import Result

app = Typer()
Out = Annotated[str, Argument(metavar="OUT", help="A run's folder: a path or a URL.")]


@app.command()
def run(
    inputs: Annotated[
        list[str], Argument(metavar="INPUT...", help="Export folders, manifests, stacks or OME-Zarr plates.")
    ],
    out: o.RunFolder,
    assay: o.Assay = None,
    platemap: o.PlateMap = None,
    config: o.Config = None,
    model: o.Model = None,
    diameter: o.Diameter = None,
    pixel_size: o.PixelSize = None,
    voxel_size: o.VoxelSize = None,
    labels: o.Labels = None,
    channel: o.Channel = None,
    contrast: o.Contrast = None,
    pattern: o.Pattern = None,
    tile: o.Tile = None,
    device: o.Device = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    columns: o.Columns = None,
) -> None:
    """Detect and measure the cells of plates. Run it again to resume."""
    finish(screen.run(**o.given(locals())))


@app.command()
def measure(
    points: Annotated[
        Path, Argument(help="A table with plate, well, y, x, and optionally time_h and field.")
    ],
    out: o.RunFolder,
    shape: Annotated[tuple[int, int], Option(metavar="H W", help="The images' height and width in pixels.")],
    platemap: o.PlateMap = None,
    config: o.Config = None,
    pixel_size: o.PixelSize = None,
    workers: o.Workers = None,
    scheduler: o.Scheduler = None,
    columns: o.Columns = None,
) -> None:
    """Make the same tables as `run`, from anyone's cell centres."""
    finish(screen.measure(**o.given(locals())))


@app.command()
def query(out: Out, sql: Annotated[str, Argument(help="DuckDB SQL.")], style: o.Format = "table") -> None:
    """Answer SQL over a run's tables, each a view under its own name."""
    o.show(screen.query(out, sql), style)


@app.command()
def status(out: Out) -> None:
    """Say which wells are done, pending and failed, and why."""
    print(screen.status(out))


def finish(result: "Result") -> None:
    """Exit with status 3 if any well failed."""
    for (plate, well), reason in list(result.failures.items())[:10]:
        print(f"Failed: plate {plate}, well {well}: {reason}", file=sys.stderr)
    if result.failures:
        print(
            f"{len(result.failures)} of the wells failed. `status` lists them, "
            "and running again retries them.",
            file=sys.stderr,
        )
        raise Exit(3)
