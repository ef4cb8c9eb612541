"""Place the wound's front between the last cells and the empty space."""

from dataclasses import dataclass

import numpy as np

from screen.monolayer.sheet import Sheet

MARGIN, REFERENCE = 1.0, 4.0
"""In grains from the gap: where the cells at the front end, and where those they are compared with do."""
MOST_SETBACK = 1.25
"""In grains."""


@dataclass(frozen=True)
class Wound:
    distance: np.ndarray
    """From each node to the front, in pixels; negative in the wound."""
    mask: np.ndarray
    area: float


def place_front(sheet: Sheet, gap: np.ndarray, grain: float) -> Wound:
    """Shrink a gap, which reaches the very centres of the cells round it, by the ground those cells cover.

    The cells within a margin of the gap are given as much area each as the cells just behind them have,
    and the rest is wound. That needs no model of how cells are arranged, so it holds alike for a lattice
    and for clumps.
    """
    grid, scale = sheet.grid, max(grain, sheet.spacing)
    distance = _signed_distance(sheet, gap)
    near = sheet.inside & (distance < MARGIN * scale)
    behind = sheet.inside & ~near & (distance < REFERENCE * scale)
    # One cell of the usual area keeps the ratio defined where the gap leaves no room behind the front.
    nodes_a_cell = (np.count_nonzero(behind) + scale**2 / grid.node_area) / (sheet.counts[behind].sum() + 1)
    depths = np.sort(distance[near])
    size = len(depths) - sheet.counts[near & ~gap].sum() * nodes_a_cell
    least = max(np.searchsorted(depths, -MOST_SETBACK * scale), np.count_nonzero(gap) // 4, 1)
    size = int(np.clip(round(size), least, max(np.count_nonzero(gap), least)))
    distance -= np.nextafter(depths[min(size, len(depths)) - 1], np.float32(np.inf))
    return Wound(distance, sheet.inside & (distance < 0), size * grid.node_area)


def front_at_edge(sheet: Sheet, gap: np.ndarray) -> Wound:
    """The gap itself as the wound."""
    return Wound(_signed_distance(sheet, gap), gap, np.count_nonzero(gap) * sheet.grid.node_area)


def _signed_distance(sheet: Sheet, gap: np.ndarray) -> np.ndarray:
    """To the boundary between gap and tissue. The image's edge and the well's wall are no front."""
    grid = sheet.grid
    tissue = sheet.inside & ~gap
    # Nodes on both sides of the boundary are half a step from it, so one transform serves both sides.
    reach = grid.steps.max() * 1.01
    shore = (gap & grid.dilate(tissue, reach)) | (tissue & grid.dilate(gap, reach))
    distance = grid.distance_to(shore) + np.float32(grid.step / 2)
    wound_side = gap if sheet.inside.all() else gap | (grid.dilate(gap, 3 * reach) & ~_ashore(sheet, tissue))
    np.negative(distance, out=distance, where=wound_side)
    return grid.smooth(distance, 0.8 * grid.step, "nearest")


def _ashore(sheet: Sheet, tissue: np.ndarray) -> np.ndarray:
    """The tissue, continued a little beyond the wall, so that smoothing does not bend the front there."""
    return tissue | (~sheet.inside & sheet.grid.dilate(tissue, 2 * sheet.grid.step))
