"""Place the wound's front between the last cells and the empty space."""

from dataclasses import dataclass

import numpy as np

from screen.monolayer.sheet import Sheet
from screen.monolayer.texture import Texture

STRAGGLER_REACH = 5.5
"""Stragglers close to the front pass for part of it, and advance it by this many spacings times their
density over the tissue's."""
CLOSED_END = 1.6
"""In cell areas: what the setback takes too much from a gap that is rounded off, not open-ended."""


@dataclass(frozen=True)
class Wound:
    distance: np.ndarray
    """From each node to the front, in pixels; negative in the wound."""
    mask: np.ndarray
    area: float


def place_front(sheet: Sheet, gap: np.ndarray, texture: Texture) -> Wound | None:
    """Shrink a gap, which reaches the very centres of the cells round it, by the ground that they cover."""
    grid, distance = sheet.grid, _signed_distance(sheet, gap)
    setback = texture.setback - _straggler_advance(sheet, distance, texture)
    depths = np.sort(distance[sheet.inside & (distance < grid.step - setback)])
    if not len(depths):
        return None
    # Nodes count in part, or the area of a band along the grid would move a whole row at a time.
    nodes = np.clip(0.5 - (depths + setback) / grid.step, 0, 1).sum()
    area = min(float(nodes) * grid.node_area + CLOSED_END * texture.cell_area, len(depths) * grid.node_area)
    distance -= np.nextafter(depths[min(int(area / grid.node_area), len(depths) - 1)], np.float32(np.inf))
    return Wound(distance, sheet.inside & (distance < 0), area)


def front_at_edge(sheet: Sheet, gap: np.ndarray) -> Wound:
    """The gap itself as the wound."""
    return Wound(_signed_distance(sheet, gap), gap, sheet.grid.area(gap))


def _straggler_advance(sheet: Sheet, distance: np.ndarray, texture: Texture) -> float:
    """Judged from the depths of the gap, since a cell cut off near its rim may just be a bold front cell."""
    spacing = texture.cell_area**0.5
    deep = sheet.inside & (distance < -4 * max(texture.setback, spacing / 2))
    room = sheet.grid.area(deep) / texture.cell_area
    return STRAGGLER_REACH * spacing * min(sheet.cells_in(deep) / (room + 10), 0.2)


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
