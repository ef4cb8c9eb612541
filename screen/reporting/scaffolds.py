"""The report of a scaffold assay."""

import logging
from collections.abc import Iterator
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from scipy import ndimage

from screen.analysis import store
from screen.analysis.scaffolds import CONDITION
from screen.analysis.sources import read_parts
from screen.engine.folder import POINTS, RunFolder
from screen.engine.found import recall
from screen.engine.reading import Unreadable, open_stack
from screen.errors import InputError
from screen.overlay import draw_three_planes
from screen.plates.plate import Plate
from screen.reporting.camera import encoded
from screen.reporting.charts import COLOURS, Chart, canvas, finish, legend, short, styled
from screen.scaffold.settings import ScaffoldSettings
from screen.scaffold.shapes import without_fragments

log = logging.getLogger(__name__)
PLACE = ["plate", "well", "time_h"]
MOST_CONDITIONS, MOST_DAYS, MOST_PICTURES = 8, 5, 12
HEAT_BINS, HEAT_BLUR_UM = 96, 12


def scaffold_contents(folder: RunFolder, run: RunFolder) -> dict[str, Any]:
    """Return what the template shows of the analysis in `folder`, of the specimens in `run`."""
    tables = store.load(folder.root, ("scaffolds", "specimens"))
    scaffolds, named = (table.assign(name=_names(table)) for table in tables.values())
    wells = named.merge(read_parts(run.root / "wells"), "left", PLACE)
    drawn = wells[wells["name"].isin(scaffolds["name"].unique()[:MOST_CONDITIONS])]
    days = np.sort(drawn["time_h"].unique())
    drawn = drawn[drawn["time_h"].isin(days[np.linspace(0, len(days) - 1, MOST_DAYS).astype(int)])]
    nuclei, depths = (
        read_parts(run.root / table, [*PLACE, *columns]).merge(drawn[[*PLACE, "name"]], on=PLACE)
        for table, columns in (
            ("nuclei", ("field", "y", "x", "diameter", "at_edge")),
            ("depths", ("depth", "n_cells", "intensity")),
        )
    )
    offsets = (drawn["n_cells"] - drawn.groupby(["name", "time_h"])["n_cells"].transform("median")).abs()
    typical = drawn.loc[offsets.groupby([drawn["name"], drawn["time_h"]]).idxmin()]
    with styled():
        charts = {
            "growth": list(_growth(scaffolds[scaffolds["name"].isin(drawn["name"])], wells)),
            "nuclei": [
                _heat_maps(typical, nuclei, run.record().pixel_size or 1),
                _sizes(nuclei, drawn),
                _depths(depths, drawn),
            ],
        }
    notes = []
    if len(drawn) < len(wells):
        notes.append(
            f"The charts show up to {MOST_CONDITIONS} conditions and {MOST_DAYS} days. The tables have all."
        )
    pictures = list(_pictures(run, typical.head(MOST_PICTURES), notes))
    return {"charts": charts, "pictures": pictures, "notes": notes, "scaffolds": scaffolds, "wells": wells}


def _names(table: pd.DataFrame) -> list[str]:
    return [name if pd.isna(dose) else f"{name} {dose:g}" for name, dose in table[CONDITION].to_numpy()]


def _day(hours: float) -> str:
    return f"day {hours / 24:.3g}"


def _growth(scaffolds: pd.DataFrame, wells: pd.DataFrame) -> Iterator[Chart]:
    groups = list(scaffolds.groupby("name"))
    for value, bounds, label, title, caption in (
        ("mean_nuclei", "mean", "nuclei a specimen", "Adhesion and count", "Each dot is a specimen."),
        ("fold_change", "fold", "fold change", "Proliferation", "The mean against that of the first day."),
    ):
        (figure, [axes]), lines = canvas(), {}
        for n, ((name, rows), colour) in enumerate(zip(groups, cycle(COLOURS))):
            shift = (n - (len(groups) - 1) / 2) * 0.02 * (np.ptp(scaffolds["time_h"].to_numpy()) / 24 or 1)
            [lines[str(name)]] = axes.plot(rows["time_h"] / 24 + shift, rows[value], "s-", color=colour, ms=4)
            axes.vlines(rows["time_h"] / 24 + shift, rows[f"{bounds}_low"], rows[f"{bounds}_high"], colour)
            if bounds == "mean":
                own = wells[wells["name"] == name]
                axes.plot(own["time_h"] / 24 + shift, own["n_cells"], ".", color=colour, alpha=0.45)
        axes.set(xlabel="day", ylabel=label, ylim=(0, None))
        legend(axes, lines, loc="upper left")
        yield finish(figure, title, f"{caption} Bars are 95% intervals over specimens.")


def _heat_maps(typical: pd.DataFrame, nuclei: pd.DataFrame, pixel_size: float) -> Chart:
    columns = min(len(typical), 4)
    rows = -(-len(typical) // columns)
    figure, panels = canvas(rows, columns, wide=True, height=2.7 * rows)
    side = max(1.0, float(np.nan_to_num(nuclei[["y", "x"]].max(axis=None)))) * pixel_size
    step, maps = side / HEAT_BINS, []
    for panel, well in zip(panels, typical.itertuples(), strict=False):
        own = nuclei[
            (nuclei["plate"] == well.plate)
            & (nuclei["well"] == well.well)
            & (nuclei["time_h"] == well.time_h)
        ]
        y, x = own[own["field"] == own["field"].min()][["y", "x"]].to_numpy().T * pixel_size
        counts = np.histogram2d(y, x, HEAT_BINS, [(0, side)] * 2)[0]
        density = ndimage.gaussian_filter(counts, HEAT_BLUR_UM / step) / step**2 * 1e6
        maps.append(panel.imshow(density, "Reds", extent=(0, side, side, 0)))
        panel.plot(x, y, "k.", ms=1.5, rasterized=True)
        panel.set(title=f"{short(str(well.name))}, {_day(float(well.time_h))}", xlabel="µm")
    for each in maps:
        each.set_clim(0, max(np.max(other.get_array()) for other in maps) or 1)
    for panel in panels[len(maps) :]:
        panel.set_axis_off()
    figure.colorbar(maps[0], ax=panels, label="nuclei per mm²", shrink=0.8)
    return finish(
        figure,
        "Density",
        "Centres projected on the xy plane, in the first field of the specimen with the median count.",
    )


def _panels(wells: pd.DataFrame) -> tuple[Any, list[tuple[Any, str]], dict[float, str]]:
    """Return a figure with a panel for each condition, and a colour for each day."""
    names = sorted(wells["name"].unique())
    rows = -(-len(names) // 4)
    figure, panels = canvas(
        rows, min(len(names), 4), wide=len(names) > 1, height=2.8 * rows, sharex=True, sharey=True
    )
    for panel in panels[len(names) :]:
        panel.set_axis_off()
    return (
        figure,
        list(zip(panels, names, strict=False)),
        dict(zip(sorted(wells["time_h"].unique()), COLOURS, strict=False)),
    )


def _sizes(nuclei: pd.DataFrame, wells: pd.DataFrame) -> Chart:
    (figure, panels, colours), whole = _panels(wells), nuclei[~nuclei["at_edge"]]
    edges, specimens = np.histogram_bin_edges(whole["diameter"], 24), wells.groupby(["name", "time_h"]).size()
    for panel, name in panels:
        bars = {}
        for time, own in whole[whole["name"] == name].groupby("time_h"):
            counts = np.histogram(own["diameter"], edges)[0] / specimens[name, time]
            bars[_day(time)] = panel.stairs(counts, edges, fill=True, alpha=0.5, color=colours[time])
        panel.set(title=short(name), xlabel="equivalent diameter (µm)", ylabel="nuclei a specimen")
        legend(panel, bars)
    return finish(figure, "Sizes", "Fragments, and nuclei cut by the image's edge, are left out.")


def _depths(depths: pd.DataFrame, wells: pd.DataFrame) -> Chart:
    figure, panels, colours = _panels(wells)
    for panel, name in panels:
        lines = {}
        for time, own in depths[depths["name"] == name].groupby("time_h"):
            [lines[_day(time)]] = panel.plot(
                own.groupby("depth")["n_cells"].mean(), "o-", color=colours[time], ms=3
            )
        panel.set(title=short(name), xlabel="start of the slab (µm)", ylabel="nuclei a specimen")
        legend(panel, lines)
    return finish(figure, "Depth", "Where the signal fades, a fall with depth may be the microscope's.")


def _pictures(run: RunFolder, typical: pd.DataFrame, notes: list[str]) -> Iterator[dict[str, str]]:
    record = run.record()
    assert record.voxel_size
    parts = {(each.plate, well): name for name, each in run.receipts().items() for well in each.wells}
    least = ScaffoldSettings(**record.settings["scaffold"]).fragment_below * (
        record.diameter or record.model["diameter"]
    )
    for well in typical.to_dict("records"):
        plate, name = well["plate"], well["well"]
        try:
            images = Plate(run.plate_root(record.images[plate])).images(record.channels[plate], [name])[name]
            first = [image for image in images if image.time_h == well["time_h"]][:1]
            [found] = recall([run.part(POINTS, parts[plate, name])], first, record.detection or "").value
            nuclei = without_fragments(found.nuclei or [], record.voxel_size, least)
            picture = draw_three_planes(open_stack(found.image), record.voxel_size, nuclei)
        except (InputError, OSError, KeyError, ValueError, Unreadable):
            notes.append(
                note := f"The stack of plate {plate}, well {name} is gone or changed, so it has no picture."
            )
            log.warning("%s", note)
            continue
        caption = (
            f"{well['name']}, {_day(well['time_h'])}: plate {plate}, well {name}, {len(nuclei):,} nuclei"
        )
        yield {"caption": caption, "source": encoded(picture, "jpeg", quality=80, subsampling=0)}
