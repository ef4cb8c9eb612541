"""The gaps in a sheet of cells, and how far each is beyond what chance would leave.

The thresholds were set on seeded patterns; `benchmarks/monolayer.py` checks them on other seeds.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

from screen.monolayer.rim import within_hull
from screen.monolayer.sheet import Sheet
from screen.monolayer.texture import Texture, measure_grain, measure_texture

RADIUS = 1.5
"""A gap is where an empty disc of this many grains fits."""
ISLAND = 0.02, 3, 30
"""Cells cut off by a gap are stragglers up to this share of all, within these bounds on their number."""
CHANCE_DEPTH = 2.5
"""The radius of the largest empty disc that chance leaves, in spacings times √dispersion."""
CHANCE_ROOM = 12
"""The most room that chance gives the disc's centre, in cell areas times dispersion to the power 1.5."""
MOST_IN_HULL = 0.6
"""The density within a wound's convex hull over that of the whole well."""
COLONY_HOLES = 1.45
"""Between colonies, chance leaves holes this much deeper than between random cells of the same grain."""


@dataclass(frozen=True)
class Gaps:
    labels: np.ndarray
    """The gap that each node belongs to, stragglers included; 0 in the tissue."""
    strength: np.ndarray
    """For each label: above 1, the gap is deeper or longer than chance would leave."""
    texture: Texture


class _Opening(NamedTuple):
    labels: np.ndarray
    centres: np.ndarray
    """The flat indices of the nodes on which the disc can be centred."""
    room: np.ndarray
    """For each label, the area of those nodes."""
    in_pieces: bool
    """The cells are scattered islands, with no sheet for a wound to be in."""


def find_gaps(sheet: Sheet, anchor: np.ndarray | None = None) -> Gaps:
    """Gaps at the tissue's own scale: finer than the spacing in an even sheet, coarser in a clumpy one.

    `anchor` marks where a wound is known to have been.
    """
    # `least` rises above 0 if the gaps run together, and keeps the grain from falling back to where they did.
    grain, least = 0.83 * sheet.spacing, 0.0
    for _ in range(16):
        opening = _open(sheet, RADIUS * grain)
        suspects = _suspects(sheet, opening, anchor)[opening.labels]
        measured = max(measure_grain(sheet, suspects), least)
        if not opening.in_pieces and abs(measured / grain - 1) > 0.06:
            grain = measured
        elif opening.in_pieces or _winds_among_cells(sheet, opening):
            grain = least = 1.25 * grain
        else:
            break
    texture = measure_texture(sheet, suspects, least)
    return Gaps(opening.labels, _strength(sheet, opening, texture, least), texture)


def _winds_among_cells(sheet: Sheet, opening: _Opening) -> bool:
    """A pin or a stopper clears a convex shape. The space between colonies has cells all through its hull."""
    grid = sheet.grid
    if opening.room.max() < CHANCE_ROOM * sheet.spacing**2:
        return False
    largest = opening.labels == opening.room.argmax()
    rows = np.flatnonzero(largest.any(axis=1))
    ends = largest[rows].argmax(axis=1), grid.shape[1] - 1 - largest[rows, ::-1].argmax(axis=1)
    if len(rows) < 2 or (ends[0] == ends[1]).all():
        return False
    hull = ConvexHull(np.stack([np.tile(grid.y[rows, 0], 2), grid.x[np.concatenate(ends)]], axis=1))
    share = hull.volume / grid.area(sheet.inside)
    return bool(within_hull(hull, sheet.points[:, 0], sheet.points[:, 1], 0).mean() > MOST_IN_HULL * share)


def _open(sheet: Sheet, radius: float) -> _Opening:
    centres = (sheet.depth > radius) & sheet.inside
    pieces, count = ndimage.label(sheet.inside & ~sheet.grid.dilate(centres, radius), output=np.intp)
    cells = np.bincount(pieces.ravel()[sheet.nodes], minlength=count + 1)
    cells[0] = 0
    tissue = cells > np.clip(ISLAND[0] * len(sheet.nodes), *ISLAND[1:])
    labels, count = ndimage.label(sheet.inside & ~tissue[pieces], output=np.intp)
    # A disc that hangs over the edge is empty far more easily, so it is no evidence.
    whole = np.flatnonzero(centres & (sheet.clearance > radius - sheet.grid.step / 2))
    room = np.bincount(labels.ravel()[whole], minlength=count + 1) * sheet.grid.node_area
    return _Opening(labels, whole, room, bool(np.sort(cells[tissue])[-4:].sum() <= 0.6 * cells.sum()))


def _suspects(sheet: Sheet, opening: _Opening, anchor: np.ndarray | None) -> np.ndarray:
    """The few gaps that may be the wound, which must not be its own yardstick."""
    room = opening.room / sheet.spacing**2
    suspects = room > min(room.max() / 3, 2 * CHANCE_ROOM)
    suspects[np.argsort(room)[:-5]] = False
    if anchor is not None:
        suspects |= (np.bincount(opening.labels[anchor], minlength=len(room)) > 0) & (room > CHANCE_ROOM / 2)
    return suspects


def _strength(sheet: Sheet, opening: _Opening, texture: Texture, least: float) -> np.ndarray:
    """`least` is the grain below which the gaps ran together, or 0 if they never did."""
    cell_area = texture.cell_area
    dispersion = max(texture.worst_dispersion, (COLONY_HOLES * least) ** 2 / cell_area)
    centres, deepest = opening.centres, np.zeros(len(opening.room), np.float32)
    depths = np.minimum(sheet.depth.ravel()[centres], sheet.clearance.ravel()[centres] + sheet.spacing / 2)
    np.maximum.at(deepest, opening.labels.ravel()[centres], depths)
    # Beyond some 20,000 cells, chance has so many tries that its largest hole outgrows the threshold.
    tries = max(1, np.log(len(sheet.nodes) * 1e4) / np.log(2e8))
    by_depth = deepest**2 / (CHANCE_DEPTH**2 * cell_area * dispersion * tries)
    by_room = opening.room / (CHANCE_ROOM * cell_area * dispersion**1.5 * tries**3)
    # Near the threshold, room grows about as the sixth power of depth.
    return np.maximum(by_room, np.minimum(by_depth**3, np.maximum(1, by_depth)))
