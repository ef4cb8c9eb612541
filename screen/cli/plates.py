"""Commands that make plates and their maps."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

import screen
from screen.cli import options as o

app = Typer()


@app.command("import")
def import_plates(
    inputs: Annotated[list[str], Argument(metavar="INPUT...", help="Export folders, manifests or stacks.")],
    out: Annotated[
        str | None, Option("--out", "-o", metavar="DIR", help="Where the plates go: a path or a URL.")
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Show what is understood, and write nothing.")] = False,
    config: o.Config = None,
    pattern: o.Pattern = None,
    pixel_size: o.PixelSize = None,
    voxel_size: o.VoxelSize = None,
    workers: o.Workers = None,
    columns: o.Columns = None,
) -> None:
    """Copy images into OME-Zarr plates, DIR/<plate>.ome.zarr."""
    result = screen.import_plates(**o.given(locals()))
    print(result if dry_run else "\n".join(map(str, result)))


@app.command()
def platemap(
    inputs: Annotated[list[str], Argument(metavar="INPUT...", help="A run's folder, or what `run` takes.")],
    out: Annotated[
        str | None, Option("--out", "-o", metavar="FILE", help="The CSV file to write.  [default: print it]")
    ] = None,
    config: o.Config = None,
    pattern: o.Pattern = None,
    columns: o.Columns = None,
) -> None:
    """Write a blank plate map, with a row for each well."""
    table = screen.platemap(**o.given(locals()))
    if out is None:
        o.show(table, "csv")


@app.command()
def simulate(
    directory: Annotated[Path, Argument(metavar="DIR", help="A new or empty folder.")],
    assay: o.Simulated = None,
    plates: Annotated[int | None, Option(metavar="N", help="How many plates.  [default: 2]")] = None,
    wells: Annotated[int | None, Option(metavar="N", help="Wells on each plate.  [default: 96]")] = None,
    stain: Annotated[
        Literal["nuclei", "outlines", "cells", "mixed"] | None,
        Option(help="What the images show.  [default: nuclei]"),
    ] = None,
    points_only: Annotated[
        bool | None, Option("--points-only", help="Write the centres, and no images.")
    ] = None,
    shuffle: Annotated[bool | None, Option("--shuffle", help="Give each plate a layout of its own.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="For all that is random.  [default: 0]")] = None,
    config: o.Config = None,
) -> None:
    """Write a simulated screen, with its plate map and its truth."""
    print(screen.simulate(**o.given(locals())))
