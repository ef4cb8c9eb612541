"""One well at one time: its fields' nuclei together, and what they say of the specimen."""

from collections.abc import Sequence
from itertools import pairwise, product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from screen.scaffold.settings import ScaffoldSettings
from screen.scaffold.shapes import Columns, nearest

RANDOM_NEAREST = 0.554
"""The mean distance to the nearest of random points in space, at a density of 1."""
FEWEST_FOR_FADING = 20


class Stack(NamedTuple):
    field: int
    shape: tuple[int, int, int]
    origin: tuple[float, float] | None
    """Its first pixel in the well's frame, if that is known."""
    nuclei: Columns
    fragments: int


class Specimen(NamedTuple):
    nuclei: Columns
    row: dict[str, Any]
    depths: list[dict[str, Any]]


def measure_specimen(stacks: Sequence[Stack], voxel: Sequence[float], settings: ScaffoldSettings) -> Specimen:
    """Where the fields' places are known, a nucleus in an overlap is counted once."""
    tables = [
        each.nuclei | {"field": np.full(len(each.nuclei["y"]), each.field, np.int32)} for each in stacks
    ]
    nuclei = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
    areas = np.array([each.shape[1] * each.shape[2] for each in stacks], float)
    if len(stacks) > 1 and all(each.origin for each in stacks):
        nuclei, areas = _joined(nuclei, stacks, voxel)
    areas, thickness = areas * voxel[1] * voxel[2], voxel[0] * np.array([each.shape[0] for each in stacks])
    count, depth, whole = len(nuclei["y"]), nuclei["z"] * voxel[0], nuclei["diameter"][~nuclei["at_edge"]]
    row: dict[str, Any] = {
        "n_cells": count,
        "n_fragments": sum(each.fragments for each in stacks),
        "area": areas.sum(),
        "density": count / (areas @ thickness),
        "depth_median": np.median(depth) if count else None,
    }
    if len(whole):
        row |= {"diameter_mean": whole.mean()} | {
            f"diameter_q{q}": np.percentile(whole, q) for q in (10, 50, 90)
        }
    if np.isfinite(nuclei["nearest"]).any():
        row["nearest_mean"] = np.nanmean(nuclei["nearest"])
        row["clustering"] = RANDOM_NEAREST / np.cbrt(row["density"]) / row["nearest_mean"]
    row |= _fading(depth, nuclei["intensity"], settings.fades_below)
    slabs = depth // settings.slab_um
    profile = [
        {"depth": slab * settings.slab_um, "n_cells": int(within.sum())}
        | ({"intensity": np.median(nuclei["intensity"][within])} if within.any() else {})
        for slab in range(int((thickness.max() - voxel[0]) // settings.slab_um) + 1)
        for within in [slabs == slab]
    ]
    return Specimen(nuclei, row, profile)


def _joined(nuclei: Columns, stacks: Sequence[Stack], voxel: Sequence[float]) -> tuple[Columns, NDArray]:
    """Return the nuclei that each field answers for, and the pixels that it is the first to cover."""
    starts = np.array([each.origin for each in stacks], float)
    stops = starts + np.array([each.shape[1:] for each in stacks])
    own = np.repeat(np.arange(len(stacks)), [len(each.nuclei["y"]) for each in stacks])
    points = np.column_stack([nuclei["y"], nuclei["x"]]) + starts[own]

    def margin(start: NDArray, stop: NDArray) -> NDArray:
        return np.minimum(points - start, stop - 1 - points).min(axis=1)

    # A nucleus belongs to the field that it lies deepest in, where no edge cuts it.
    kept, depth = np.ones(len(own), bool), margin(starts[own], stops[own])
    for n, (start, stop) in enumerate(zip(starts, stops, strict=True)):
        other = margin(start, stop)
        kept &= (other < depth) | ((other == depth) & (own <= n))
    nuclei = {name: values[kept] for name, values in nuclei.items()}
    nuclei["nearest"] = nearest(np.column_stack([nuclei["z"], points[kept]]) * voxel).astype(np.float32)
    areas = np.zeros(len(stacks))
    for (top, bottom), (left, right) in product(
        *(pairwise(np.unique(at)) for at in np.vstack([starts, stops]).T)
    ):
        if (covers := ((starts <= (top, left)) & (stops >= (bottom, right))).all(axis=1)).any():
            areas[covers.argmax()] += (bottom - top) * (right - left)
    return nuclei, areas


def _fading(depth: NDArray, intensity: NDArray, below: float) -> dict[str, Any]:
    lit = intensity > 0
    if lit.sum() < FEWEST_FOR_FADING or not (span := np.ptp(np.percentile(depth[lit], [5, 95]))):
        return {}
    (slope, _), errors = np.polyfit(depth[lit], np.log(intensity[lit]), 1, cov=True)
    kept = np.exp(-abs(slope) * span)
    return {"signal_kept": kept, "fades": bool(kept < below and abs(slope) > 3 * errors[0, 0] ** 0.5)}
