"""The hit list: a score, a q-value and a verdict for each perturbation and dose, and for each reagent."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import false_discovery_control

from screen.analysis import scoring
from screen.analysis.effects import FEWEST_DF
from screen.analysis.levels import replicate_groups
from screen.analysis.normalise import Normalised
from screen.analysis.scoring import Null
from screen.analysis.settings import AnalysisSettings

HIGH_IS_FAST = ("closure", "front_speed", "relative_wound_density")
HIGH_IS_SLOW = ("wound_fraction", "wound_area", "wound_width", "half_closure_h")
RESULTS = ["score", "p_value", "note"]
LONE = "only one well was usable, and it may be a spoiled one"
UNCHECKED = "it rests on one well, which may be a spoiled one"
NO_NULL = "the scores have a MAD of zero, so there is no noise to compare with"


class Hits(NamedTuple):
    treatments: pd.DataFrame
    """By `treatment`, the strongest first."""
    reagents: pd.DataFrame
    """Empty unless some perturbation has several."""
    null: Null | None
    disagreeing: pd.Index
    """The wells that disagree with their replicates."""


def call_hits(normalised: Normalised, readout: str, settings: AnalysisSettings) -> Hits:
    wells = normalised.wells[normalised.wells["role"].isin(["sample", "negative", "positive"])]
    wells = wells.assign(cell_ratio=_cell_ratios(wells))
    usable = wells.dropna(subset="normalised")
    null = _fit_null(usable, normalised, settings) if len(usable) else None
    each = _describe(wells, "replicates")
    disagreeing = usable.index[:0]
    if null:
        scored, disagreeing = _score_replicates(usable, wells.groupby("replicates").size(), null)
        each.loc[scored.index, RESULTS] = scored[RESULTS]
    each = _decide(each, readout, settings)
    together = _decide(_pool_reagents(wells, each, null), readout, settings)
    several = together["n_reagents"].max() > 1
    return Hits(together, each if several else each.iloc[:0], null, disagreeing)


def _fit_null(usable: pd.DataFrame, normalised: Normalised, settings: AnalysisSettings) -> Null | None:
    library = usable[usable["in_reference"] & (usable["role"] == "sample")]
    if len(library):
        df = float(normalised.plates.loc[library["plate"].unique(), "df"].median())
        values, groups = library["normalised"].to_numpy(), library["replicates"].to_numpy()
        return scoring.null_of_library(values, groups, df)
    negative = (usable["role"] == "negative").to_numpy()
    values, groups = usable["normalised"].to_numpy(), replicate_groups(usable)
    # An active perturbation's effect varies from plate to plate, which says nothing of an inactive one.
    on_a_plate = usable.groupby(["plate", groups]).ngroup().to_numpy()
    if len(values) - on_a_plate.max() - 1 >= 2 * FEWEST_DF:
        groups = on_a_plate
    return scoring.null_of_replicates(values, groups, negative, settings.shared_noise, normalised.used_df)


def _score_replicates(usable: pd.DataFrame, planned: pd.Series, null: Null) -> tuple[pd.DataFrame, pd.Index]:
    values, groups, doubt = (usable[name].to_numpy() for name in ("normalised", "replicates", "doubt"))
    scored = scoring.score(values, groups, doubt, null)
    suspects = usable.iloc[scored.loc[scored["suspect"] >= 0, "suspect"]]
    notes = "well " + suspects["well"] + " of plate " + suspects["plate"] + " disagrees with the others"
    scored["note"] = notes.set_axis(suspects["replicates"]).astype(object).reindex(scored.index)
    lone = (scored["n"] == 1) & (planned[scored.index] > 1)
    # With no replicate left to check it, a well is no surer than the screen's wells are sound.
    spoiled = len(suspects) / max(scored["n"][scored["n"] > 1].sum(), 1)
    scored["p_value"] = scored["p_value"].clip(lower=lone * spoiled)
    scored["note"] = scored["note"].mask(lone, LONE)
    return scored, suspects.index


def _cell_ratios(wells: pd.DataFrame) -> pd.Series:
    """Return the lesser of each well's cell count and its growth, as a share of its plate's reference."""
    measures = wells[["cells", "growth"]]
    usual = measures.where(wells["in_reference"], axis=0).groupby(wells["plate"]).transform("median")
    return (measures / usual.where(usual > 0)).min(axis=1)


def _describe(wells: pd.DataFrame, key: str) -> pd.DataFrame:
    table = wells.groupby(key).agg(
        **{name: (name, "first") for name in ("perturbation", "dose", "reagent", "treatment", "role")},
        n_wells=("normalised", "count"),
        value=("value", "median"),
        effect=("effect", "median"),
        cell_ratio=("cell_ratio", "median"),
    )
    why = wells["set_aside"].replace("", None).groupby(wells[key]).first()
    unscored = ("no well could be scored, since " + why.astype("string")).where(table["n_wells"] == 0)
    return table.assign(score=np.nan, p_value=np.nan, note=unscored.astype(object))


def _pool_reagents(wells: pd.DataFrame, each: pd.DataFrame, null: Null | None) -> pd.DataFrame:
    """A treatment with one scored reagent keeps that reagent's result."""
    table, scored = _describe(wells, "treatment"), each.dropna(subset="score")
    table["n_reagents"] = each.groupby("treatment").size()
    table["n_reagent_hits"] = each.groupby("treatment")["hit"].sum()
    alone = ~scored["treatment"].duplicated(keep=False)
    table.loc[scored["treatment"][alone], RESULTS] = scored[alone].set_index("treatment")[RESULTS]
    several = scored[~alone].dropna(subset="p_value")
    if null and len(several):
        pooled = scoring.combine_reagents(several, several["treatment"].to_numpy(), null.fitted_to > 0)
        table.loc[pooled.index, ["score", "p_value"]] = pooled[["score", "p_value"]]
        suspects = several.iloc[pooled.loc[pooled["suspect"] >= 0, "suspect"]]
        names = suspects["reagent"].astype("string").fillna("with no name")
        table.loc[suspects["treatment"], "note"] = (
            "reagent " + names + " disagrees with the others"
        ).to_numpy()
    table["score"] = table["score"].fillna(scored.groupby("treatment")["score"].mean())
    return table


def _decide(table: pd.DataFrame, readout: str, settings: AnalysisSettings) -> pd.DataFrame:
    """Add `q_value`, `hit` and `verdict`, and rank the rows."""
    negative = table["role"] == "negative"
    table["p_value"] = table["p_value"].mask(negative)
    table["note"] = table["note"].mask((table["n_wells"] > 0) & table["score"].isna(), NO_NULL)
    table["note"] = table["note"].mask(negative & table["score"].notna(), "a negative control is not tested")
    # Positive controls are adjusted apart: as sure discoveries, they would lower the bar for the samples.
    tested = table.dropna(subset="p_value").groupby("role")["p_value"]
    table["q_value"] = tested.transform(lambda p: false_discovery_control(np.clip(p, 0, 1))).astype(float)
    table["hit"] = table["q_value"] <= settings.fdr
    unchecked = table["hit"] & (table["n_wells"] == 1) & table["note"].isna()
    table["note"] = table["note"].mask(unchecked, UNCHECKED)
    low, high = directions(readout)
    toxic = table["cell_ratio"] < settings.toxic_below
    verdict = pd.Series(np.where(toxic, "toxic", np.where(table["score"] < 0, low, high)), table.index)
    # Wells that lost too many cells to be measured are the clearest sign of toxicity there is.
    table["verdict"] = verdict.where(table["hit"] | (toxic & (table["n_wells"] == 0)))
    strength = -table["score"].abs().where(~negative)
    order = np.lexsort((strength, ~table["hit"]))
    return table.assign(readout=readout).iloc[order]


def directions(readout: str) -> tuple[str, str]:
    """Return the verdicts for a readout below the reference, and above it."""
    if readout in HIGH_IS_FAST:
        return "slower", "faster"
    return ("faster", "slower") if readout.removeprefix("last_") in HIGH_IS_SLOW else ("lower", "higher")
