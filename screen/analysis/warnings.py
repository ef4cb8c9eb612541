"""What a screener must be told about an analysis before she trusts its hits."""

from collections.abc import Iterable, Iterator

import pandas as pd

from screen.analysis.annotate import BAD_PLATE, EMPTY
from screen.analysis.scoring import SPOILED_ODDS

SHIFTED = 3.0
MANY_FAILURES = 0.6


def about_wells(wells: pd.DataFrame, plates: pd.DataFrame, dropped: list[str], mapped: bool) -> Iterator[str]:
    if not mapped:
        yield "There is no plate map, so each well is a sample of its own. Give one with --platemap."
    for column, verb in (("set_aside", "set aside"), ("warning", "doubtful")):
        for why, names in plates.groupby(column)["plate"]:
            yield f"{_counted(names, 'plate')} {verb} ({why}): {_some(names)}."
    aside = wells[~wells["set_aside"].isin(["", EMPTY]) & ~wells["set_aside"].str.startswith(BAD_PLATE)]
    for why, own in aside.groupby("set_aside"):
        yield f"{_counted(own, 'well')} set aside ({why}): {_some(own['plate'] + ' ' + own['well'])}."
    if wells["normalised"].isna().all():
        yield "No well could be scored."
    if mapped and not (wells["role"] == "negative").any():
        yield "The plate map has no negative controls. Mark them in a `role` column, or in the settings."
    yield from _unmeasurable_positions(wells)
    shift = wells["normalised"][(wells["role"] == "negative") & ~wells["in_reference"]].dropna()
    if len(shift) and abs(shift.median()) > SHIFTED:
        yield (
            f"The negative controls lie {abs(shift.median()):.1f} deviations from the typical sample. If "
            "most samples are active, set `analysis: {reference: negatives}`."
        )
    if dropped:
        yield f"{_counted(dropped, 'feature')} constant or mostly null, and in no profile: {_some(dropped)}."


def about_hits(hits: pd.DataFrame) -> Iterator[str]:
    if (hits["verdict"] == "slower").any() and hits["cell_ratio"].isna().all():
        yield "No cell count (`n_cells`) is known, so a hit that is `slower` may be toxic instead."
    single = hits["hit"][(hits["role"] == "sample") & (hits["n_wells"] == 1)]
    if single.any():
        yield (
            f"{_counted(single[single], 'hit')} from one well alone, where the false discovery rate does not "
            f"cover spoiled wells. If one well in {1 / SPOILED_ODDS:.0f} is spoiled, expect about "
            f"{min(SPOILED_ODDS * len(single), single.sum()):,.1f} more false hits. Test them again."
        )


def _unmeasurable_positions(wells: pd.DataFrame) -> Iterator[str]:
    samples = wells[(wells["role"] == "sample") & (wells["source_row"] >= 0)]
    lost = samples["set_aside"].str.startswith(("its status", "it has no"))
    kinds = samples["perturbation"][lost].groupby(samples["well"]).nunique()
    share = lost.groupby(samples["well"]).mean()[kinds.index]
    if len(always := kinds.index[(kinds >= 3) & (share >= MANY_FAILURES)]) and lost.mean() < 0.2:
        yield f"These positions could not be measured on most plates, whatever was in them: {_some(always)}."


def _counted(items: pd.Series | pd.DataFrame | list[str], noun: str) -> str:
    return f"1 {noun} is" if len(items) == 1 else f"{len(items):,} {noun}s are"


def _some(names: Iterable[str]) -> str:
    listed = list(names)
    return ", ".join(listed[:6]) + (f" and {len(listed) - 6:,} more" if listed[6:] else "")
