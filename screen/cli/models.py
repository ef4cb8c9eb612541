"""Commands that use, train and score a model."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option, Typer

import screen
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
def segment(
    images: Annotated[
        list[Path], Argument(metavar="IMAGE...", help="Stacks or flat images, or folders of them.")
    ],
    out: Annotated[Path, Option("--out", "-o", metavar="DIR", help="Where the labels and the table go.")],
    overlays: o.Overlays = None,
    labels: o.Labels = None,
    config: o.Config = None,
    model: o.Model = None,
    diameter: o.Diameter = None,
    voxel_size: o.VoxelSize = None,
    pixel_size: o.PixelSize = None,
    channel: o.Channel = None,
    tile: o.Tile = None,
    device: o.Device = None,
) -> None:
    """Segment nuclei: DIR/<stem>.tif of labels for each image, and the table DIR/nuclei."""
    screen.segment(**o.given(locals()))


@app.command()
def train(
    data: Data,
    out: Annotated[Path, Option("--out", "-o", metavar="MODEL", help="The model file to write.")],
    task: Annotated[Literal["detect", "segment"], Option(help="What the model is to do.")] = "detect",
    minutes: Annotated[
        float | None, Option(metavar="N", help="The time to train for.  [default: 5, or 20 to segment]")
    ] = None,
    seed: Annotated[
        int | None, Option(metavar="N", help="For the held-out images and the crops.  [default: 0]")
    ] = None,
    credit: Annotated[
        str | None, Option(metavar="TEXT", help="Whose data this is. Stored in the model.")
    ] = None,
    config: o.Config = None,
    model: o.Model = None,
    diameter: o.Diameter = None,
    voxel_size: o.VoxelSize = None,
    channel: o.Channel = None,
    device: o.Device = None,
    columns: o.Columns = None,
) -> None:
    """Train a detector on dots or masks, or a segmenter with or without masks. Run it again to resume."""
    screen.train(**o.given(locals()))


@app.command()
def evaluate(
    data: Data,
    task: Annotated[
        Literal["detect", "segment"] | None, Option(help="[default: the model's own, or detect]")
    ] = None,
    overlays: o.Overlays = None,
    style: o.Format = "table",
    config: o.Config = None,
    model: o.Model = None,
    diameter: o.Diameter = None,
    voxel_size: o.VoxelSize = None,
    channel: o.Channel = None,
    tile: o.Tile = None,
    device: o.Device = None,
    columns: o.Columns = None,
) -> None:
    """Score a model against labels. In a detector's overlays, green is true, pink false and blue missed."""
    o.show(screen.evaluate(**o.given(locals())), style)
