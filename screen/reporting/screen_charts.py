"""Figures of the screen as a whole: its scores, controls, replicates and profiles."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from screen.analysis.pipeline import Findings
from screen.reporting.charts import (
    BLUE,
    COLOURS,
    GREY,
    ORANGE,
    VERDICTS,
    Chart,
    canvas,
    finish,
    legend,
    short,
)

FEW = 24
"""Up to this many plates or perturbations are each named on an axis."""
SLANTED = {"rotation": 35, "ha": "right"}


def overview(scores: pd.DataFrame, hits: pd.DataFrame, readout: str) -> Iterator[Chart]:
    """Show every well of a small experiment, or every perturbation of a screen."""
    if hits["score"].isna().all():
        return
    figure, (axes,) = canvas(wide=True, height=3)
    if len(hits) > FEW:
        tested = hits.dropna(subset="p_value").sort_values("score")
        rank, kinds = np.arange(1, len(tested) + 1), tested["verdict"].fillna("not a hit")
        dots = {
            kind: axes.scatter(
                rank[own], tested["score"][own], 12, VERDICTS.get(kind, GREY), lw=0, rasterized=True
            )
            for kind in kinds.unique()
            for own in [(kinds == kind).to_numpy()]
        }
        legend(axes, dots, loc="lower right", ncols=4)
        axes.axhline(0, color=GREY, lw=0.6)
        axes.set(xlabel="Perturbations, in order of score", ylabel="Score")
        yield finish(
            figure, "Every perturbation", f"A score is standard errors of {readout} from the reference."
        )
        return
    wells = scores[scores["set_aside"].isna()]
    colours = wells["entry"].map(hits["verdict"].map(VERDICTS)).fillna(GREY)
    axes.scatter(wells["entry"] + _jitter(len(wells)), wells["value"], 22, list(colours), lw=0, alpha=0.8)
    axes.hlines(hits["value"], hits.index - 0.3, hits.index + 0.3, color="#222", lw=1)
    doses = hits["dose"].map(lambda dose: "" if pd.isna(dose) else f"\n{dose:g}")
    axes.set_xticks(hits.index, hits["perturbation"].map(short) + doses, **(SLANTED if len(hits) > 7 else {}))
    axes.set_ylabel(short(readout))
    yield finish(figure, "Every well", "Raw values and their medians. Hits are coloured by their verdict.")


def quality(scores: pd.DataFrame, readout: str) -> Iterator[Chart]:
    usable = scores[scores["set_aside"].isna()]
    if usable.empty:
        return
    (plate, names), (figure, (axes,)) = usable["plate"].factorize(), canvas()
    x, size, dots = plate + _jitter(len(usable)), 14 if len(usable) < 2000 else 3, {}
    for role, colour in (("sample", "#c9ced4"), ("negative", BLUE), ("positive", ORANGE)):
        if (own := (usable["role"] == role).to_numpy()).any():
            dots[role] = axes.scatter(x[own], usable["value"][own], size, colour, lw=0, rasterized=True)
    if len(names) <= FEW / 2:
        axes.set_xticks(
            range(len(names)), [short(name) for name in names], **(SLANTED if len(names) > 4 else {})
        )
    axes.set(xlabel="Plate", ylabel=short(readout), xlim=(-0.7, len(names) - 0.3))
    legend(axes, dots, loc="lower left", bbox_to_anchor=(0, 1), ncols=3, markerscale=(18 / size) ** 0.5)
    yield finish(
        figure, "Controls on each plate", "Raw values. On a good plate, the two kinds of control lie apart."
    )

    samples = usable[usable["role"] == "sample"]
    before = samples.groupby(["entry", "reagent"], dropna=False)["normalised"].shift()
    if before.count() >= 3:
        figure, (axes,) = canvas()
        axes.axline((0, 0), slope=1, color=GREY, lw=0.6)
        axes.scatter(before, samples["normalised"], size, BLUE, lw=0, alpha=0.6, rasterized=True)
        axes.set(xlabel="One well, normalised", ylabel="Its next replicate")
        yield finish(figure, "Replicates", "Real effects lie along the line, and spoiled wells far from it.")


def components(scores: pd.DataFrame, hits: pd.DataFrame, findings: Findings) -> Iterator[Chart]:
    wells = scores.dropna(subset="pc1")
    if wells.empty or not findings.explained:
        return
    if wells["class"].notna().any():
        groups, by = wells["class"], "the plate map's class"
    elif wells["perturbation"].nunique() <= len(COLOURS):
        groups, by = wells["perturbation"], "perturbation"
    else:
        groups, by = wells["entry"].map(hits["verdict"]), "verdict"
    shown, (figure, (axes,)) = groups.value_counts().index[: len(COLOURS)], canvas(height=3.9)
    rest, size = wells[~groups.isin(shown)], 18 if len(wells) < 2000 else 4
    dots = (
        {"others": axes.scatter(rest["pc1"], rest["pc2"], size, "#c9ced4", lw=0, rasterized=True)}
        if len(rest)
        else {}
    )
    for name, colour in zip(sorted(shown), COLOURS, strict=False):
        own = wells[groups == name]
        dots[name] = axes.scatter(
            own["pc1"],
            own["pc2"],
            size,
            VERDICTS.get(name, colour) if by == "verdict" else colour,
            lw=0,
            rasterized=True,
        )
    legend(axes, dots, loc="upper left", bbox_to_anchor=(1, 1), markerscale=(18 / size) ** 0.5)
    axes.set(xlabel=f"PC 1 ({findings.explained[0]:.0%})", ylabel=f"PC 2 ({findings.explained[1]:.0%})")
    basis = "the statistics of normalised density" if findings.pca_of_density else "all its features"
    yield finish(figure, "Principal components", f"A dot is a well, placed by {basis} and coloured by {by}.")


def _jitter(count: int) -> np.ndarray:
    return np.random.default_rng(0).uniform(-0.22, 0.22, count)
