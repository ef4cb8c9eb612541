"""Options that several commands share, and the printing of results."""

import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from typer import Option

from screen.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

Config = Annotated[
    Path | None,
    Option(metavar="FILE", help="YAML settings, or deepscratch-paper or adgan-paper. Options win."),
]
Model = Annotated[
    Path | None, Option(metavar="FILE", help="A model from `train`, instead of the shipped one.")
]
Diameter = Annotated[
    float | None, Option(metavar="PX", help="Typical width of what the stain shows. Estimated if absent.")
]
PixelSize = Annotated[float | None, Option(metavar="UM", help="A pixel's side, to report lengths in µm.")]
VoxelSize = Annotated[
    tuple[float, float, float] | None,
    Option(metavar="Z Y X", help="A voxel's sides in µm.  [default: the file's]"),
]
Assay = Annotated[
    Literal["scratch", "scaffold"] | None,
    Option(help="Needed for z stacks: scratch projects them, scaffold segments them."),
]
Simulated = Annotated[
    Literal["scratch", "scaffold"] | None, Option(help="What to simulate.  [default: scratch]")
]
Labels = Annotated[Literal["tiff", "zarr"] | None, Option(help="The format of the labels.  [default: tiff]")]
Channel = Annotated[str | None, Option(metavar="NAME", help="The channel to find cells in.")]
Contrast = Annotated[
    Literal["auto", "stain", "transmitted"] | None, Option(help="Whether cells are stained.  [default: auto]")
]
Pattern = Annotated[
    str | None, Option(metavar="REGEX", help="Named groups for file names that are not recognised.")
]
PlateMap = Annotated[Path | None, Option(metavar="FILE", help="What is in each well: CSV, TSV or XLSX.")]
Tile = Annotated[int | None, Option(metavar="PX", help="Side of the pieces that an image is cut into.")]
Device = Annotated[
    Literal["auto", "cpu", "cuda"] | None, Option(help="What the network computes on.  [default: auto]")
]
Workers = Annotated[
    int | None, Option(metavar="N", help="CPU workers on this machine.  [default: one a core]")
]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Use this running Dask scheduler.")]
Columns = Annotated[
    list[str] | None, Option("--column", metavar="OURS=THEIRS", help="A table's own name for a column.")
]
Overlays = Annotated[Path | None, Option(metavar="DIR", help="Write a picture of each image's cells here.")]
Format = Annotated[Literal["table", "csv"], Option("--format", help="How to print the result.")]
RunFolder = Annotated[str, Option("--out", "-o", metavar="DIR", help="The run's folder: a path or a URL.")]


def given(arguments: dict[str, Any]) -> dict[str, Any]:
    """Turn a command's arguments into those of its verb, which has the same names."""
    pairs = arguments.get("columns") or ()
    for pair in pairs:
        if "=" not in pair:
            raise InputError(
                f"--column {pair}: write our name and then the table's, as in --column well=well_position."
            )
    renamed = {"columns": dict(pair.split("=", 1) for pair in pairs)} if "columns" in arguments else {}
    return {name: value for name, value in (arguments | renamed).items() if name != "style"}


def show(table: "pd.DataFrame", style: str) -> None:
    if style == "csv":
        from screen.tables.files import to_csv

        sys.stdout.write(to_csv(table))
    elif table.empty:
        print("  ".join(map(str, table.columns)), "(no rows)", sep="\n")
    else:
        shown = table.astype(object).where(table.notna(), "null")
        print(
            shown.map(lambda value: _number(value) if isinstance(value, float) else value).to_string(
                index=False
            )
        )


def _number(value: float) -> str:
    """DuckDB gives a sum of integers as a float, and that is not to be rounded."""
    return f"{value:.0f}" if 1e5 <= abs(value) < 1e16 else f"{value:.6g}"
