"""The gaps in a sheet of cells, and how far each is beyond what chance would leave."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from screen.monolayer.sheet import Sheet

RADIUS = 1.5
"""A gap is where an empty disc of this many grains fits."""
ISLAND = 0.02, 3, 30
"""Cells cut off by a gap are stragglers up to this share of all, within these bounds on their number."""


@dataclass(frozen=True)
class Gaps:
    labels: np.ndarray
    """The gap that each node belongs to, stragglers included; 0 in the tissue."""
    depth: np.ndarray
    """From each node to the nearest settled cell, in pixels."""
    strength: np.ndarray
    """For each label, the area over which the disc's centre can move, over what chance allows."""
    grain: float
    """The spacing of the random pattern that would leave holes as large as this tissue's."""
    in_pieces: bool
    """The cells are scattered colonies, with no sheet for a wound to be in."""


def find_gaps(sheet: Sheet) -> Gaps:
    """Gaps at the tissue's own scale: finer than the spacing in an even sheet, coarser in a clumpy one."""
    depth = sheet.grid.distance_to(sheet.settled)
    gaps = _gaps_at(sheet, depth, sheet.spacing)
    for _ in range(8):
        grain = 1.4 * gaps.grain if gaps.in_pieces else _measure_grain(sheet, gaps)
        converged = grain < 1.1 * gaps.grain
        gaps = _gaps_at(sheet, depth, grain)
        if converged and not gaps.in_pieces:
            break
    return gaps


def _measure_grain(sheet: Sheet, gaps: Gaps) -> float:
    """Random points of spacing s lie at a mean square distance of s² / π from anywhere.

    The few gaps that may be the wound are left out, so that it is not its own yardstick.
    """
    strongest = np.argsort(gaps.strength)[-5:]
    suspect = np.zeros(len(gaps.strength), bool)
    suspect[strongest] = gaps.strength[strongest] > max(1, gaps.strength.max() / 20)
    depth = gaps.depth[sheet.inside & ~suspect[gaps.labels]]
    return max(float(np.sqrt(np.pi * np.mean(depth**2))), 0.75 * sheet.spacing)


def _gaps_at(sheet: Sheet, depth: np.ndarray, grain: float) -> Gaps:
    grid, radius = sheet.grid, RADIUS * grain
    centres = (depth > radius) & sheet.inside
    pieces, count = ndimage.label(sheet.inside & ~grid.dilate(centres, radius))
    cells = np.bincount(pieces.ravel()[sheet.nodes], minlength=count + 1)
    cells[0] = 0
    tissue = cells > np.clip(ISLAND[0] * len(sheet.nodes), *ISLAND[1:])
    labels, count = ndimage.label(sheet.inside & ~tissue[pieces])
    # A disc that hangs over the edge is empty far more easily, so it is no evidence.
    room = np.bincount(labels[centres & grid.erode(sheet.inside, radius - grid.step)], minlength=count + 1)
    strength = room * grid.node_area / _chance(sheet, grain)
    in_pieces = np.sort(cells[tissue])[-4:].sum() < 0.6 * cells.sum() or not tissue.any()
    return Gaps(labels, depth, strength, grain, bool(in_pieces))


def _chance(sheet: Sheet, grain: float) -> float:
    """The most room that an unscratched sheet gives the disc, in px², fitted to seeded trials."""
    return 7.0 * max(grain, sheet.spacing) ** 2
