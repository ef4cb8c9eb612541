"""Commands that make plates."""

from typing import Annotated

from typer import Argument, Option, Typer

import screen
from screen.cli import options as o

app = Typer()


@app.command("import")
def import_plates(
    inputs: Annotated[list[str], Argument(metavar="INPUT...", help="Manifests.")],
    out: Annotated[str, Option("--out", "-o", metavar="DIR", help="Where the plates go: a path or a URL.")],
    config: o.Config = None,
    pixel_size: o.PixelSize = None,
    workers: o.Workers = None,
    columns: o.Columns = None,
) -> None:
    """Copy images into OME-Zarr plates, DIR/<plate>.ome.zarr."""
    for plate in screen.import_plates(**o.given(locals())):
        print(plate)
