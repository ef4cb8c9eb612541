"""Each well's readout as deviations from its plate's reference, less what position and start explain."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
from scipy.special import erfcx

from screen.analysis import effects, layout
from screen.analysis.annotate import BAD_PLATE, START
from screen.analysis.levels import plate_levels, replicate_groups
from screen.analysis.reference import choose_references
from screen.analysis.robust import bound_side
from screen.analysis.settings import AnalysisSettings

REFITS = 3
EXACT = 1e-3
"""If correction leaves less than this share of a spread, what is left is rounding."""
DISCORD = 3.0
"""Two controls disagree if their deviation is this many of their plate's spreads."""
NO_NOISE = "its wells have a MAD of zero once position and start are allowed for"
BAD_POSITION = "this position fails on every plate"


@dataclass
class Normalised:
    wells: pd.DataFrame
    """Gains `in_reference`, `effect`, `normalised` and `doubt`, the variance that normalising adds."""
    plates: pd.DataFrame
    """By plate: `reference`, `rule`, `centre`, `spread`, `df` and `set_aside`."""
    used_df: float = 0.0
    adjusted_for: list[str] = field(default_factory=list)


def normalise(wells: pd.DataFrame, settings: AnalysisSettings) -> Normalised:
    shape = layout.plate_shape(wells)
    wells = wells.assign(
        outer=layout.ring(wells["row"].to_numpy(), wells["column"].to_numpy(), shape) == 0,
        in_reference=False,
        **dict.fromkeys(("normalised", "doubt", "effect"), np.nan),
    )
    result = _attempt(wells, shape, settings)
    library = _library(result.wells[result.wells["normalised"].notna()])
    if not settings.position_effects or library.empty:
        return result
    if failing := layout.failing_positions(library):
        wells.loc[wells["well"].isin(failing) & (wells["set_aside"] == ""), "set_aside"] = BAD_POSITION
        result = _attempt(wells, shape, settings)
    offsets = layout.position_offsets(_library(result.wells.dropna(subset="normalised")))
    result.wells["normalised"] -= result.wells["well"].map(offsets).fillna(0)
    return result


def _library(wells: pd.DataFrame) -> pd.DataFrame:
    return wells[wells["in_reference"] & (wells["role"] == "sample")]


def _attempt(wells: pd.DataFrame, shape: tuple[int, int], settings: AnalysisSettings) -> Normalised:
    wells, usable = wells.copy(), wells[wells["set_aside"] == ""]
    plates = choose_references(usable, settings.reference)
    role = usable["plate"].map(plates["reference"].map({"samples": "sample", "negatives": "negative"}))
    usable = usable.assign(in_reference=usable["role"] == role)
    reference = usable.loc[usable["in_reference"], "value"].to_numpy()
    bound = bound_side(reference) if len(reference) else 0
    plates = plates.join(plate_levels(usable, plates["reference"], bound))
    plates["set_aside"] = plates["set_aside"].where(plates["reference"].notna(), plates["rule"])
    wells.loc[usable.index, "in_reference"] = usable["in_reference"]
    result, sound = Normalised(wells, plates), usable["plate"].map(plates["set_aside"]) == ""
    if sound.any():
        _correct(usable[sound], shape, bound, settings, result)
    why = usable["plate"].map(plates["set_aside"]).astype(object)
    wells.loc[why.index[why != ""], "set_aside"] = BAD_PLATE + why[why != ""]
    return result


def _correct(
    usable: pd.DataFrame, shape: tuple[int, int], bound: int, settings: AnalysisSettings, result: Normalised
) -> None:
    """Fill `result` in for the `usable` wells.

    A closed wound only says that closure reached its limit. Taken at face value, such wells would hide part
    of each effect, so the fit is repeated with each at its expected value beyond the limit.
    """
    plate, seen = usable["plate"], usable["value"]
    start = _start(usable) if settings.adjust_closure else usable[[]]
    terms = effects.terms_of(usable, start.to_numpy(float), shape, settings.position_effects)
    library = usable.index.isin(_library(usable).index)
    at_limit = (seen * bound == (seen * bound).max()) & bool(bound)
    beyond = at_limit & library.any()
    centre, spread = (plate.map(result.plates[name]) for name in ("centre", "spread"))
    expected, noise, value = centre, spread, seen.copy()
    for _ in range(REFITS if beyond.any() else 1):
        limit = (bound * (seen - expected) / noise)[beyond]
        value.update(expected + bound * noise * _mean_above(limit))
        scaled = ((value - centre) / spread).to_numpy()
        explained, doubt, result.used_df = (
            effects.from_library(usable, scaled, library, terms)
            if library.any()
            else effects.from_replicates(usable, scaled, replicate_groups(usable), terms)
        )
        corrected = usable.assign(value=value - explained * spread)
        levels = plate_levels(corrected, result.plates["reference"], bound)
        expected, noise = plate.map(levels["centre"]) + explained * spread, plate.map(levels["spread"])
        noise = noise.where(noise > EXACT * spread)
    result.plates.loc[plate[noise.isna()].unique(), "set_aside"] = NO_NOISE
    # No adjustment may make a closed wound a slow one.
    effect = (value - expected).mask(at_limit & (bound * (value - expected) < 0), 0)
    # Expected values vary less than the true ones, and would make the null too narrow.
    lost = (1 - _mean_above(limit) * (_mean_above(limit) - limit)).sum() / len(usable)
    doubt = doubt + lost + _centre_doubt(usable, effect / noise)
    filled = {"effect": effect, "normalised": effect / noise, "doubt": doubt}
    result.wells.loc[usable.index, list(filled)] = pd.DataFrame(filled)
    result.plates.loc[levels.index, ["spread", "df"]] = levels[["spread", "df"]]
    result.adjusted_for = list(start) if explained.any() else []


def _mean_above(limit: pd.Series) -> pd.Series:
    """Return the mean of a standard normal's values above `limit`."""
    return np.sqrt(2 / np.pi) / erfcx(limit / np.sqrt(2))


def _centre_doubt(wells: pd.DataFrame, normalised: pd.Series) -> pd.Series:
    """A few controls give an uncertain centre. It averages out over plates, and not over wells.

    If there are two and they disagree, the true centre may be at either.
    """
    controls = normalised.where(wells["in_reference"] & (wells["role"] == "negative")).groupby(wells["plate"])
    count, variance = controls.transform("count"), controls.transform("var")
    doubt = (1 / count.where(count > 0)).mask((count == 2) & (variance > DISCORD**2), variance / 2)
    return (doubt / wells.groupby("replicates")["plate"].transform("nunique")).fillna(0)


def _start(wells: pd.DataFrame) -> pd.DataFrame:
    """Return the starting width and density that vary, about their plate's median, in deviations."""
    start = wells[list(START)]
    centred = start - start.groupby(wells["plate"]).transform("median")
    return (centred / centred.std()).loc[:, centred.std() > 1e-6].fillna(0)
