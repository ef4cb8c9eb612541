"""Joining the measured wells to the plate map, so that every well of either has a row."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from screen.errors import InputError
from screen.plates.wells import well_position

PLACE = ["plate", "well"]
MAP_COLUMNS = ("perturbation", "role", "class", "reagent", "dose")
NOT_MAPPED, NOT_MEASURED, EMPTY = (
    "it is not in the plate map",
    "it is in the plate map, but not the data",
    "empty",
)
BAD_PLATE = "its plate is set aside: "
BAD_IMAGES = ("missing", "failed", "saturated", "out_of_focus")
SPARSE = ("low_count", "collinear", "fragmented")
USABLE = ("ok", "closed", "no_wound", "pass")
START = {"start_width": ("first_wound_width", "first_wound_fraction"), "start_density": ("first_density",)}
MAIN_READOUTS = ("closure", "wound_fraction")
ADJUSTED = ("closure",)
COUNTS = ("last_n_cells", "n_cells", "cell_count")


@dataclass(frozen=True)
class Measured:
    """What was measured, a row a well. The two tables have one index."""

    places: pd.DataFrame
    """`plate`, `well` and `status`."""
    numbers: pd.DataFrame
    features: list[str]
    """The columns of `numbers` that make a well's profile."""
    source: str = "The table"
    """What to call it in a message."""
    foreign: bool = True
    """False for a run's own tables, in which a few features are null as a matter of course."""


def for_plates(platemap: pd.DataFrame, places: pd.DataFrame, source: object) -> pd.DataFrame:
    """Return `platemap` with a row for each plate and well, refusing one that fits none of the `places`."""
    if "plate" not in platemap:
        platemap = places[["plate"]].drop_duplicates().merge(platemap, how="cross")
    if not pd.MultiIndex.from_frame(platemap[PLACE]).isin(pd.MultiIndex.from_frame(places[PLACE])).any():
        what = "well" if platemap["plate"].isin(places["plate"]).any() else "plate"
        listed = (table[what].unique() for table in (platemap, places))
        theirs, ours = (", ".join(names[:5]) + " and more" * (len(names) > 5) for names in listed)
        otherwise = ", or leave out the map's `plate` column to use it for all" * (what == "plate")
        raise InputError(
            f"{source}: the plate map fits none of the measured wells. Its {what}s are {theirs}, and the "
            f"data's are {ours}. Spell them alike{otherwise}."
        )
    return platemap


def unnamed(places: pd.DataFrame) -> pd.DataFrame:
    """Return the map to use without one: each well is a sample of its own."""
    return places[PLACE].assign(perturbation=places["plate"] + " " + places["well"], role="sample")


def annotate(measured: Measured, platemap: pd.DataFrame, readout: str) -> pd.DataFrame:
    """Return a row a well, in plate order. `set_aside` says why one cannot be scored, or is "".

    `source_row` is its row in `measured`, or -1. Wells with one `treatment` have the same perturbation and
    dose, and those with one `replicates` also the same reagent.
    """
    numbers = measured.numbers
    data = measured.places.assign(
        source_row=np.arange(len(numbers)),
        value=numbers[readout].astype(float),
        cells=_first_of(numbers, COUNTS),
        growth=_first_of(numbers, ("last_n_cells",)) / _first_of(numbers, ("first_n_cells",), positive=True),
        **{
            name: np.log(_first_of(numbers, columns if readout in ADJUSTED else (), positive=True))
            for name, columns in START.items()
        },
    )
    wells = data.merge(platemap.reindex(columns=[*PLACE, *MAP_COLUMNS]), how="outer", on=PLACE)
    wells[["row", "column"]] = np.array([well_position(well) for well in wells["well"]])
    wells = wells.sort_values(["plate", "row", "column"], ignore_index=True)
    wells["source_row"] = wells["source_row"].fillna(-1).astype(int)
    wells["set_aside"] = _reasons(wells, readout)
    wells.loc[wells["status"].isin(BAD_IMAGES), ["cells", "growth"]] = np.nan
    keys = ["perturbation", "dose"]
    wells["treatment"] = wells.groupby(keys, dropna=False).ngroup()
    wells["replicates"] = wells.groupby([*keys, "reagent"], dropna=False).ngroup()
    return wells


def _first_of(numbers: pd.DataFrame, names: tuple[str, ...], positive: bool = False) -> pd.Series:
    name = next((name for name in names if name in numbers), None)
    values = numbers[name].astype(float) if name else pd.Series(np.nan, numbers.index)
    return values.where(values > 0) if positive else values


def _reasons(wells: pd.DataFrame, readout: str) -> np.ndarray:
    status, blank = wells["status"].fillna("ok"), wells["value"].isna()
    # Too few cells spoil a measure of the wound, but not the count itself.
    unusable = ~status.str.casefold().isin(USABLE + (SPARSE if readout.endswith(COUNTS) else ()))
    reasons = [
        (wells["role"] == "empty", EMPTY),
        (wells["source_row"] < 0, NOT_MEASURED),
        (wells["role"].isna(), NOT_MAPPED),
        (unusable | (blank & (status != "ok")), ("its status is " + status).to_numpy(object)),
        (blank, f"it has no {readout}"),
    ]
    return np.select([when for when, _ in reasons], [np.asarray(why, object) for _, why in reasons], "")
