"""The whole analysis: measured wells and a plate map in, tables out."""

from difflib import get_close_matches
from typing import NamedTuple

import pandas as pd
from pydantic import BaseModel

from screen.analysis import annotate, profiles, quality
from screen.analysis.annotate import MAIN_READOUTS, Measured
from screen.analysis.classes import classify
from screen.analysis.columns import TABLES
from screen.analysis.hits import call_hits
from screen.analysis.normalise import Normalised, normalise
from screen.analysis.settings import AnalysisSettings
from screen.analysis.warnings import about_hits, about_wells
from screen.errors import InputError
from screen.sheets.headers import plain

PAPERS_FEATURES = "normalised_"


class Findings(BaseModel):
    """What the tables do not say of how they were made."""

    readout: str
    null: dict[str, float] | None
    adjusted_for: list[str]
    n_features: int
    dropped_features: list[str]
    pca_of_density: bool
    """Whether the PCA is the paper's, of normalised density, or else of all features."""
    explained: list[float]
    warnings: list[str]
    class_note: str | None


class Analysis(NamedTuple):
    tables: dict[str, pd.DataFrame]
    findings: Findings


def analyse(measured: Measured, platemap: pd.DataFrame | None, settings: AnalysisSettings) -> Analysis:
    """`platemap` has a row for each plate and well. Without one, each well is a sample of its own."""
    readout = choose_readout(measured, settings.readout)
    layout = annotate.unnamed(measured.places) if platemap is None else platemap
    normalised, plates = _normalise_and_judge(annotate.annotate(measured, layout, readout), settings)
    wells, hits = normalised.wells, call_hits(normalised, readout, settings)

    scaled, dropped = profiles.scale_profiles(wells, measured.numbers[measured.features])
    basics = [name for name in measured.numbers if name in (readout, *annotate.COUNTS, "n_cells_change")]
    simple = profiles.scale_profiles(wells, measured.numbers[basics]).values
    classes = classify(wells, scaled, simple, settings.seed)
    density = [name for name in scaled if name.startswith(PAPERS_FEATURES)]
    components, explained = profiles.principal_components(scaled[density] if density[1:] else scaled)

    found = {
        "plates": plates,
        "hits": hits.treatments,
        "reagents": hits.reagents,
        "scores": wells.join(components).assign(disagrees=wells.index.isin(hits.disagreeing)),
        "classes": classes.table,
        "validation": classes.validation,
        "neighbours": profiles.nearest_neighbours(wells, scaled, hits.treatments),
    }
    unused = dropped if len(scaled) and measured.foreign else []
    findings = Findings(
        readout=readout,
        null=hits.null._asdict() if hits.null else None,
        adjusted_for=normalised.adjusted_for,
        n_features=scaled.shape[1],
        dropped_features=dropped,
        pca_of_density=len(density) > 1,
        explained=explained,
        warnings=[*about_wells(wells, plates, unused, platemap is not None), *about_hits(hits.treatments)],
        class_note=classes.note,
    )
    return Analysis(_declared(found, wells, layout), findings)


def choose_readout(measured: Measured, asked: str | None) -> str:
    numbers, source = measured.numbers, measured.source
    names = list(numbers.columns[numbers.notna().any()])
    if asked is None:
        if chosen := [name for name in MAIN_READOUTS if name in numbers] or (
            names if len(names) == 1 else []
        ):
            return next((name for name in chosen if name in names), chosen[0])
    else:
        alike = [name for name in numbers if name == asked] or [
            n for n in numbers if plain(n) == plain(asked)
        ]
        if alike and alike[0] in names:
            return alike[0]
        if alike:
            raise InputError(f"{source}: `{asked}` is null in every well. Name another with --readout.")
    close = get_close_matches(asked or "", names, 3)
    problem = f"there are no numbers named `{asked}`" if asked else "there is no `closure` column to score"
    raise InputError(f"{source}: {problem}. Name a column with --readout: {', '.join(close or names[:8])}.")


def _normalise_and_judge(wells: pd.DataFrame, settings: AnalysisSettings) -> tuple[Normalised, pd.DataFrame]:
    controls, least = quality.control_quality(wells), settings.min_z_prime
    poor = controls.index[:0] if least is None else controls.index[controls["robust_z_prime"] < least]
    why = f"its robust Z' is below {least}"
    wells.loc[wells["plate"].isin(poor) & (wells["set_aside"] == ""), "set_aside"] = annotate.BAD_PLATE + why
    normalised = normalise(wells, settings)
    return normalised, quality.plate_quality(normalised, controls, pd.Series(why, poor, object))


def _declared(
    found: dict[str, pd.DataFrame], wells: pd.DataFrame, platemap: pd.DataFrame
) -> dict[str, pd.DataFrame]:
    """Keep each table's declared columns, and carry the plate map's other columns along."""
    tables = {name: table.reindex(columns=[c.name for c in TABLES[name]]) for name, table in found.items()}
    tables["scores"]["set_aside"] = tables["scores"]["set_aside"].replace("", None)
    others = wells[annotate.PLACE].merge(platemap, how="left", on=annotate.PLACE)
    others = others.drop(columns=[*annotate.PLACE, *annotate.MAP_COLUMNS], errors="ignore")
    # SQL ignores case, so `Score` would clash with `score` too.
    ours = {*tables["hits"], *tables["scores"]}
    others = others.rename(columns=lambda name: f"map_{name}" if name.casefold() in ours else name)
    if len(others.columns):
        grouped = others.groupby(wells["treatment"])
        tables["hits"] = tables["hits"].join(grouped.first().where(grouped.nunique(dropna=False) == 1))
        tables["scores"] = tables["scores"].join(others)
    return {name: table.reset_index(drop=True) for name, table in tables.items()}
