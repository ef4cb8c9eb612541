"""Commands that make plates and their maps."""

from typing import Annotated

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
