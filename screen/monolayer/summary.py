"""Pool the surveys of a well's patches into the measures of one row of `wells`, in pixels."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np

from screen.monolayer.columns import SCALES
from screen.monolayer.cooccurrence import SIDES, cooccurrence
from screen.monolayer.density import FRONT_BINS
from screen.monolayer.patches import Patch
from screen.monolayer.settings import MonolayerSettings
from screen.monolayer.statistics import correlation, describe, ratio
from screen.monolayer.survey import Survey

BARE = 0.25
"""A patch with under this share of the tissue's density lies in the wound."""


def summarise(
    surveys: Sequence[Survey], sparse: Sequence[Patch], settings: MonolayerSettings
) -> dict[str, Any]:
    """`sparse` are the well's patches that have never yet had enough cells for a survey."""
    cells = {name: np.concatenate([survey.cells[name] for survey in surveys]) for name in surveys[0].cells}
    interior = np.flatnonzero(cells["interior"])
    row = {"n_fields": sum(len(survey.patch.fields) for survey in surveys), "n_interior": len(interior)}
    row |= _ground(surveys, sparse) | _wound(surveys) | _gradients(cells)
    if len(interior):
        row |= _topology({name: values.take(interior, axis=0) for name, values in cells.items()}, settings)
    return row


def _pooled(surveys: Sequence[Survey], region: str) -> np.ndarray:
    return sum((survey.tallies[region] for survey in surveys if region in survey.tallies), np.zeros(2))


def _ground(surveys: Sequence[Survey], sparse: Sequence[Patch]) -> dict[str, Any]:
    well, wound, first = (_pooled(surveys, region) for region in ("well", "wound", "first_wound"))
    wound_area, imaged = sum(survey.wound_area for survey in surveys), _pooled(surveys, "imaged")[1]
    density = ratio(well[0] - wound[0], well[1] - wound_area)
    for count, area in ((len(patch.points), patch.area) for patch in sparse):
        if count < BARE * density * area:
            well, first = well + np.array([count, area]), first + np.array([count, area])
            wound_area, imaged = wound_area + area - count / density, imaged + area
    row = {
        "imaged_area": imaged,
        "well_area": well[1],
        "wound_area": wound_area,
        "wound_fraction": wound_area / imaged,
        "density": density,
        "clumping": _weighted([(s.grain, len(s.patch.points)) for s in surveys]) * density**0.5,
        "density_in_first_wound": ratio(*first),
        "density_outside_first_wound": ratio(*(well - first)),
    }
    if wound[1]:
        row["n_stragglers"] = int(_pooled(surveys, "open")[0])
        for (near, far), counted in zip(pairwise(FRONT_BINS), _pooled(surveys, "from_front"), strict=True):
            # A sliver with room for a few cells gives no density worth the name.
            row[f"density_front_{near}_{far}"] = ratio(*counted) if counted[1] * density >= 10 else np.nan
    return row


def _wound(surveys: Sequence[Survey]) -> dict[str, Any]:
    """Patches are weighted by their first wounds, so that one which closes still counts."""
    weights = [s.tallies["first_wound"][1] if s.anchor.start else s.wound_area for s in surveys]
    largest = max(surveys, key=lambda survey: survey.wound_area)
    drawn = [survey for survey in surveys if survey.patch.placed] if largest.patch.placed else [largest]
    centre = surveys[int(np.argmax(weights))].anchor.start
    return {
        "wound_width": _weighted([(s.width, weight) for s, weight in zip(surveys, weights, strict=True)]),
        "front_roughness": _weighted([(survey.roughness, survey.wound_area) for survey in surveys]),
        "wound_shape": centre and ("round" if centre.normal is None else "band"),
        "outline": [ring.tolist() for survey in drawn for ring in survey.rings],
        "outline_field": None if largest.patch.placed else largest.patch.key,
    }


def _weighted(pairs: Sequence[tuple[float, float]]) -> float:
    known = [(value, weight) for value, weight in pairs if np.isfinite(value)]
    return ratio(sum(value * weight for value, weight in known), sum(weight for _, weight in known))


def _gradients(cells: dict[str, np.ndarray]) -> dict[str, Any]:
    density = np.where(cells["front_distance"] < 0, np.nan, cells["density"])
    return {
        "density_centre_r": correlation(density, cells["centre_distance"]),
        "density_front_r": correlation(density, cells["front_distance"]),
        "lcd_centre_r": correlation(cells["lcd_36"], cells["centre_distance"]),
    }


def _topology(cells: dict[str, np.ndarray], settings: MonolayerSettings) -> dict[str, Any]:
    """From interior cells alone."""
    sides, area = cells["n_sides"], cells["area"]
    shares = np.bincount(sides, minlength=SIDES.stop) / len(sides)
    row = {f"share_{n}": float(shares[n]) for n in SIDES} | {
        "lewis_r": correlation(sides, area),
        "area_mean": float(area.mean()),
        "area_cv": float(area.std() / area.mean()),
        "elongation_mean": float(cells["elongation"].mean()),
    }
    for scale in SCALES:
        row |= describe(scale, cells[scale]) | describe(
            f"normalised_{scale}", cells[scale] * cells["nearness"]
        )
    return row | cooccurrence(sides, cells["neighbours"], settings)
