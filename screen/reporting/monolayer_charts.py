"""DeepScratch's figures: polygon shares, their co-occurrence, Voronoi maps, and density against distance."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.collections import PolyCollection
from matplotlib.patches import Patch
from scipy.spatial import Voronoi

from screen.monolayer.cooccurrence import SHARED, SIDES
from screen.reporting.charts import BLUE, COLOURS, GREY, Chart, canvas, finish, legend, short
from screen.reporting.monolayers import Monolayers, Place, in_one_frame

POLYGONS = dict(zip(SIDES, ("#2166ac", "#92c5de", "#eceae4", "#f4a582", "#b2182b"), strict=True))
CENTRAL = (5, 6, 7, 8)
MOST_CELLS, BINS = 12_000, 14
_CELL_COLUMNS = ("field", "y", "x", "well_y", "well_x", "n_sides", "density", "centre_distance")


def monolayer_charts(
    monolayers: Monolayers, scores: pd.DataFrame, examples: Mapping[str, Place]
) -> Iterator[Chart]:
    """`examples` are the wells to draw cell by cell, by their labels."""
    shared = [f"neighbours_{n}_{m}_with_{k}" for n in CENTRAL for m in SIDES for k in SHARED]
    wells = monolayers.sampled_wells(["unit", *(f"share_{n}" for n in SIDES), *shared])
    wells = wells.merge(scores[["plate", "well", "role"]]).dropna(subset="share_6")
    if wells.empty:
        return
    controls = wells[wells["role"] == "negative"]
    wells, kind = (controls, "negative control wells") if len(controls) else (wells, "wells")
    whose = f"{len(wells[['plate', 'well']].drop_duplicates()):,} {kind}"
    cells = {name: monolayers.of_well("cells", place, _CELL_COLUMNS) for name, place in examples.items()}
    cells = {name: own for name, own in cells.items() if own["n_sides"].count() >= 10}
    yield _shares(wells, whose)
    if any(own["centre_distance"].notna().any() for own in cells.values()):
        yield _density(cells, wells["unit"].iloc[0])
    yield _cooccurrence(wells, whose)
    if cells:
        yield _maps(dict(list(cells.items())[:2]))


def _shares(wells: pd.DataFrame, whose: str) -> Chart:
    figure, (axes,) = canvas()
    ends = wells.sort_values("time_h").groupby(["plate", "well"])
    several = ends.size().max() > 1
    times = {"first time": ends.head(1), "last time": ends.tail(1)} if several else {"": wells}
    width, bars = 0.8 / len(times), {}
    for place, (name, own) in enumerate(times.items()):
        shares = 100 * own[[f"share_{n}" for n in SIDES]]
        x = np.array(SIDES) + (place - (len(times) - 1) / 2) * width
        colour = GREY if several and not place else BLUE
        bars[name] = axes.bar(
            x, shares.mean(), width, yerr=shares.std().fillna(0), color=colour, error_kw={"lw": 0.8}
        )
    legend(axes, bars if several else {})
    axes.set(xlabel="Sides", ylabel="Interior cells (%)", xticks=SIDES)
    return finish(figure, "Polygon shares", f"Mean and standard deviation over {whose}.")


def _cooccurrence(wells: pd.DataFrame, whose: str) -> Chart:
    figure, panels = canvas(1, len(CENTRAL), wide=True, height=2.6, sharey=True)
    first = wells.sort_values("time_h").drop_duplicates(["plate", "well"])
    for axes, n in zip(panels, CENTRAL, strict=True):
        shares = 100 * np.array(
            [[first[f"neighbours_{n}_{m}_with_{k}"].mean() for k in SHARED] for m in SIDES]
        )
        axes.pcolormesh(SHARED, SIDES, shares, cmap="Blues", vmin=0, vmax=80)
        for (m, k), share in np.ndenumerate(shares):
            if share >= 0.5:
                axes.text(
                    k, SIDES[m], f"{share:.0f}", ha="center", va="center", color="w" if share > 45 else "#222"
                )
        axes.set(title=f"Cells with {n} sides", xlabel="Number of such neighbours", yticks=SIDES)
        axes.set_xticks(SHARED, [*map(str, SHARED[:-1]), f"{SHARED[-1]}+"])
    panels[0].set_ylabel("The neighbour's sides")
    caption = (
        f"The percentage of cells that have so many neighbours of each kind, at the first time, in {whose}."
    )
    return finish(figure, "Co-occurrence", caption)


def _density(wells: Mapping[str, pd.DataFrame], unit: str) -> Chart:
    figure, (axes,) = canvas()
    lines = {}
    for (name, cells), colour in zip(wells.items(), ("#444b54", *COLOURS), strict=False):
        known = cells.dropna(subset=["density", "centre_distance"])
        for time, style in {known["time_h"].min(): ":", known["time_h"].max(): "-"}.items():
            own = known.loc[known["time_h"] == time, ["centre_distance", "density"]].sort_values(
                "centre_distance"
            )
            binned = own.groupby(np.arange(len(own)) * BINS // max(len(own), 1)).median()
            (lines[name],) = axes.plot(
                binned["centre_distance"], 1e4 * binned["density"], style, color=colour
            )
    legend(axes, lines, loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    axes.set(xlabel=f"Distance from the wound's centre ({unit})", ylabel=f"Cells per 100 × 100 {unit}")
    caption = "Median edge-corrected density in one well of each, at the last time; dotted, at the first."
    return finish(figure, "Density against distance", caption)


def _maps(wells: Mapping[str, pd.DataFrame]) -> Chart:
    last = {name: in_one_frame(own[own["time_h"] == own["time_h"].max()]) for name, own in wells.items()}
    first = next(iter(last.values()))
    aspect = float(np.clip((np.ptp(first["y"]) + 1) / (np.ptp(first["x"]) + 1), 0.3, 1))
    figure, panels = canvas(1, len(last), wide=True, height=5.3 * aspect + 0.7)
    for axes, (name, cells) in zip(panels, last.items(), strict=True):
        _voronoi(axes, cells)
        axes.set_title(short(name))
    names = [f"{SIDES[0]} sides or fewer", *map(str, SIDES[1:-1]), f"{SIDES[-1]} or more"]
    keys = [Patch(facecolor=colour, edgecolor=GREY) for colour in POLYGONS.values()]
    figure.legend(keys, names, loc="outside lower center", ncols=len(names))
    caption = "Interior cells at the last time. Cells beside the wound or the image's edge are left blank."
    return finish(figure, "Voronoi maps", caption)


def _voronoi(axes: Any, cells: pd.DataFrame) -> None:
    axes.set_axis_off()
    if cells["n_sides"].count() < 10:
        return
    offsets = (cells[["x", "y"]] - cells[["x", "y"]].mean()).abs().max(axis=1)
    near = offsets.nsmallest(MOST_CELLS)
    cells = cells.loc[near.index]
    # Where the well is cropped, the outermost cells have lost their neighbours.
    whole = near < (0.95 * near.max() if len(near) < len(offsets) else np.inf)
    diagram = Voronoi(cells[["x", "y"]].to_numpy(float))
    regions = [diagram.regions[region] for region in diagram.point_region]
    drawn = [n for n in np.flatnonzero(cells["n_sides"].notna() & whole) if -1 not in regions[n]]
    colours = cells["n_sides"].iloc[drawn].clip(SIDES[0], SIDES[-1]).map(POLYGONS)
    polygons = [diagram.vertices[regions[n]] for n in drawn]
    axes.add_collection(
        PolyCollection(polygons, facecolors=list(colours), edgecolors="#555", lw=0.15, rasterized=True)
    )
    axes.set(
        xlim=(cells["x"].min(), cells["x"].max()), ylim=(cells["y"].max(), cells["y"].min()), aspect="equal"
    )
