"""The report of a screen: its figures, and the tables that the page's scripts draw."""

from typing import Any

import numpy as np
import pandas as pd

from screen.analysis import store
from screen.analysis.annotate import PLACE
from screen.analysis.hits import directions
from screen.analysis.layout import plate_shape
from screen.analysis.pipeline import Findings
from screen.engine.folder import RunFolder
from screen.plates.wells import well_position
from screen.reporting import screen_charts
from screen.reporting.charts import Chart, styled
from screen.reporting.gallery import Gallery, make_gallery
from screen.reporting.monolayer_charts import monolayer_charts
from screen.reporting.monolayers import Monolayers, Place
from screen.tables.files import to_csv

NO_CELLS = "This analysis is of a table of wells, so there are no images or cells to show."
_WELL_COLUMNS = (*PLACE, "row", "column", "entry", "reagent", "value", "normalised", "set_aside", "disagrees")


def screen_contents(folder: RunFolder, run: RunFolder, stored: store.Record) -> dict[str, Any]:
    """Return what the template shows of the analysis in `folder`, of the wells in `run`."""
    tables = store.load(folder.root)
    findings, hits, classes = Findings.model_validate(stored.findings), tables["hits"], tables["classes"]
    scores = _placed(tables["scores"], hits)
    with styled():
        gallery, of_cells = _evidence(run, scores, hits, stored.request.analysis.pictured_wells)
        charts = {
            "overview": list(screen_charts.overview(scores, hits, findings.readout)),
            "quality": list(screen_charts.quality(scores, findings.readout)),
            "classes": list(screen_charts.components(scores, hits, findings)),
            "monolayer": of_cells,
        }
    return {
        "findings": findings,
        "request": stored.request,
        "charts": charts,
        "counts": _counts(scores, tables),
        "directions": directions(findings.readout),
        "plates": tables["plates"],
        "validation": tables["validation"],
        "predicted": classes["predicted_class"][classes["known_class"].isna()].value_counts().to_dict(),
        "set_aside": _set_aside(scores),
        "gallery": gallery,
        "data": _for_scripts(scores, tables, gallery)
        | {"readout": findings.readout, "high_is_slow": directions(findings.readout)[1] == "slower"},
        "csv": to_csv(hits),
    }


def _placed(scores: pd.DataFrame, hits: pd.DataFrame) -> pd.DataFrame:
    """Add each well's `row`, `column` and `entry`, which is its row of `hits`."""
    keys = ["perturbation", "dose"]
    entries = scores[keys].merge(hits[keys].assign(entry=hits.index), "left")["entry"]
    rows, columns = np.array([well_position(well) for well in scores["well"]]).T
    return scores.assign(row=rows, column=columns, entry=entries.where(scores["role"] != "empty"))


def _evidence(
    run: RunFolder, scores: pd.DataFrame, hits: pd.DataFrame, most: int
) -> tuple[Gallery, list[Chart]]:
    if run.record().source == "table" or not (monolayers := Monolayers(run)).parts:
        return Gallery(notes=[NO_CELLS]), []
    gallery = make_gallery(monolayers, scores, hits, most)
    return gallery, list(monolayer_charts(monolayers, scores, _examples(scores, hits, gallery, monolayers)))


def _examples(
    scores: pd.DataFrame, hits: pd.DataFrame, gallery: Gallery, monolayers: Monolayers
) -> dict[str, Place]:
    """Return a control, and a well of each of the strongest hits, those that are not toxic first."""
    usable = scores[scores["set_aside"].isna()]
    found = hits[hits["hit"]].sort_values("verdict", key=lambda verdicts: verdicts == "toxic", kind="stable")
    rows = [(usable["entry"] == entry).idxmax() for entry in found.index[:3]]
    control = (
        gallery.controls.get(scores.at[rows[0], "plate"])
        if rows
        else min(gallery.controls.values(), default=0)
    )
    wells = scores.loc[[row for row in (control, *rows) if row is not None]]
    return {
        f"{well.perturbation} ({well.well})": (well.plate, well.well)
        for well in wells.itertuples()
        if (well.plate, well.well) in monolayers.parts
    }


def _counts(scores: pd.DataFrame, tables: dict[str, pd.DataFrame]) -> dict[str, Any]:
    hits, plates = tables["hits"], tables["plates"]
    return {
        "hits": int(hits["hit"].sum()),
        "controls": int((hits["hit"] & (hits["role"] == "positive")).sum()),
        "verdicts": hits["verdict"][hits["hit"]].value_counts().to_dict(),
        "tested": int(hits["p_value"].count()),
        "wells": len(scores),
        "scored": int(scores["normalised"].count()),
        "plates": len(plates),
        "good_plates": int(plates["set_aside"].isna().sum()),
        "references": plates["reference"][plates["set_aside"].isna()].value_counts().to_dict(),
    }


def _set_aside(scores: pd.DataFrame) -> list[dict[str, Any]]:
    return [
        {"why": why, "count": len(wells), "plates": wells.groupby("plate")["well"].agg(" ".join).to_dict()}
        for why, wells in scores.groupby("set_aside")
    ]


def _for_scripts(scores: pd.DataFrame, tables: dict[str, pd.DataFrame], gallery: Gallery) -> dict[str, Any]:
    hits = tables["hits"].drop(columns="readout")
    classes = hits[["perturbation"]].merge(tables["classes"], "left").drop(columns="perturbation")
    return {
        "shape": plate_shape(scores),
        "hits": _packed(hits.assign(**classes)),
        "wells": _packed(scores[list(_WELL_COLUMNS)]),
        "reagents": _packed(
            tables["reagents"][["perturbation", "dose", "reagent", "n_wells", "score", "q_value", "verdict"]]
        ),
        "neighbours": _packed(tables["neighbours"]),
        "controls": gallery.controls,
        "pictured": list(gallery.pictures),
    }


def _packed(table: pd.DataFrame) -> dict[str, Any]:
    """Return a table's columns and rows, with no more digits than a page shows."""
    cells = table.astype(object).where(table.notna(), None).to_numpy().tolist()
    rows = [
        [float(f"{cell:.4g}") if isinstance(cell, float) and cell % 1 else cell for cell in row]
        for row in cells
    ]
    return {"columns": list(table), "rows": rows}
