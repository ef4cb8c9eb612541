"""Commands that use, train and score a detector."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

import screen
from screen.allocator import keep_freed_memory
from screen.cli import options as o

app = Typer()
Data = Annotated[
    Path, Argument(help="A folder with images/, and dots/ or masks/; or one such folder a stain.")
]


@app.command()
def detect(
    images: Annotated[list[Path], Argument(metavar="IMAGE...", help="Image files, or folders of them.")],
    out: Annotated[Path, Option("--out", "-o", metavar="CELLS", help="A .csv or .parquet file to write.")],
    overlays: o.Overlays = None,
    config: o.Config = None,
    model: o.Model = None,
    diameter: o.Diameter = None,
    channel: o.Channel = None,
    contrast: o.Contrast = None,
    tile: o.Tile = None,
    device: o.Device = None,
) -> None:
    """Find the cells in loose images: image, y, x, score."""
    screen.detect(**o.given(locals()))


@app.command()
def train(
    data: Data,
    out: Annotated[Path, Option("--out", "-o", metavar="MODEL", help="The model file to write.")],
    task: Annotated[Literal["detect"], Option(help="What the model is to do.")] = "detect",
    minutes: Annotated[float | None, Option(metavar="N", help="The time to train for.  [default: 5]")] = None,
    seed: Annotated[
        int | None, Option(metavar="N", help="For the held-out images and the crops.  [default: 0]")
    ] = None,
    credit: Annotated[
        str | None, Option(metavar="TEXT", help="Whose data this is. Stored in the model.")
    ] = None,
    config: o.Config = None,
    model: o.Model = None,
    diameter: o.Diameter = None,
    device: o.Device = None,
    columns: o.Columns = None,
) -> None:
    """Fine-tune a detector on your own dots or masks. Run it again to resume."""
    del task
    keep_freed_memory(4096)
    screen.train(**o.given(locals()))


@app.command()
def evaluate(
    data: Data,
    overlays: o.Overlays = None,
    style: o.Format = "table",
    config: o.Config = None,
    model: o.Model = None,
    diameter: o.Diameter = None,
    tile: o.Tile = None,
    device: o.Device = None,
    columns: o.Columns = None,
) -> None:
    """Score a detector against dots or masks. In overlays, green is true, pink false and blue missed."""
    o.show(screen.evaluate(**o.given(locals())), style)
