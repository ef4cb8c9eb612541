"""Tables of wells with known hits and artefacts, for trials of the statistics. No cells are simulated."""

import numpy as np
import pandas as pd

from screen.analysis.annotate import Measured
from screen.analysis.pipeline import analyse
from screen.analysis.settings import AnalysisSettings
from screen.plates.wells import row_name

NOISE = 0.04
"""A well's own noise in closure. Everything else is given as a multiple of it."""


def library(
    seed,
    genes=2400,
    replicates=2,
    shape=(8, 12),
    active=0.0,
    errors=6.0,
    shared=0.7,
    spoiled=1 / 200,
    artefact=3.0,
):
    """Return a row a well, with controls in the outer columns and `shift` as the truth.

    Plates, rows and edges differ by up to `artefact`; half of each row effect is the screen's, and half the
    plate's own. An `active` gene is shifted by `errors` standard errors of its replicates' mean.
    """
    rng = np.random.default_rng(seed)
    row, column = np.divmod(np.arange(shape[0] * shape[1]), shape[1])
    inner = (column > 0) & (column < shape[1] - 1)
    outer = ~inner | (row == 0) | (row == shape[0] - 1)
    names = np.array([f"{row_name(r)}{c + 1:02}" for r, c in zip(row, column, strict=True)])
    role = np.where(inner, "sample", np.where(row % 4 == 3, "positive", "negative"))
    layouts = -(-genes // inner.sum())
    count = layouts * inner.sum()
    chosen = rng.permutation(count) < round(active * count)
    shifts = chosen * errors * np.sqrt(shared**2 + 1 / replicates) * rng.choice([-1, -1, -1, 1], count)
    of_reagent, of_rows = rng.normal(0, shared, count), rng.uniform(-1, 1, shape[0]) * artefact / 2
    plates = []
    for layout, replicate in np.ndindex(layouts, replicates):
        gene = layout * inner.sum() + np.cumsum(inner) - 1
        shift = np.where(inner, shifts[gene], -10.0 * (role == "positive"))
        rows = of_rows + rng.uniform(-1, 1, shape[0]) * artefact / 2
        place = rng.uniform(-1, 1) * artefact + rows[row] - outer * artefact * rng.uniform(0.5, 1)
        accident = (
            (rng.random(len(row)) < spoiled) * rng.choice([-1, 1], len(row)) * rng.uniform(4, 15, len(row))
        )
        value = shift + inner * of_reagent[gene] + place + accident + rng.normal(size=len(row))
        what = np.where(inner, np.char.add("gene", gene.astype(str)), np.char.add(role, " control"))
        plate = f"p{layout + 1:03}-{replicate + 1}"
        columns = {"well": names, "perturbation": what, "role": role, "shift": shift}
        plates.append(pd.DataFrame({"plate": plate, **columns, "closure": 0.6 + NOISE * value}))
    return pd.concat(plates, ignore_index=True)


def duplicates_with_a_spoiled_control(seed):
    """Return seven inactive conditions and a negative control, in two wells each."""
    rng = np.random.default_rng(seed)
    row, column = np.divmod(np.arange(16), 2)
    value = rng.normal(size=16) + (row > 0) * rng.normal(0, 0.5, 8)[row]
    value[0] -= rng.uniform(4, 15)
    columns = {
        "well": [f"{row_name(r)}{c + 1:02}" for r, c in zip(row, column, strict=True)],
        "perturbation": np.char.add("condition", row.astype(str)),
        "role": np.where(row > 0, "sample", "negative"),
    }
    return pd.DataFrame({"plate": "p", **columns, "shift": 0.0, "closure": 0.6 + NOISE * value})


def analyse_wells(wells, **settings):
    """Analyse a table that holds both the plate map and the measurements."""
    mapped = [name for name in ("perturbation", "role", "class", "reagent", "dose") if name in wells]
    numbers = wells.drop(columns=[*mapped, "shift"], errors="ignore").select_dtypes("number")
    places = wells[["plate", "well"]].assign(status=wells.get("status", "ok"))
    measured = Measured(places, numbers, list(numbers))
    return analyse(measured, wells[["plate", "well", *mapped]], AnalysisSettings(**settings))


def tally(wells, **settings):
    """Return how many genes are active, how many of them are hits, and how many other genes are."""
    hits = analyse_wells(wells, **settings).tables["hits"].query("role == 'sample' and hit")
    active = set(wells.query("role == 'sample' and shift != 0")["perturbation"])
    found = hits["perturbation"].isin(active).sum()
    return len(active), int(found), int(len(hits) - found)
