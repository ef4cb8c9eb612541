"""A patch's cells laid on a grid: what every search for a gap starts from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from screen.monolayer.grid import Grid
from screen.monolayer.neighbours import typical_spacing
from screen.monolayer.patches import SEAM_PX, Patch
from screen.monolayer.rim import inside_well
from screen.monolayer.settings import MonolayerSettings

NODES_A_SPACING = 2
MOST_NODES_A_CELL = 40
"""Bounds the grid when a few tight clumps make the spacing tiny."""
LONELY = 2.2
"""A cell whose 10th neighbour is this many times farther than usual has a fifth of the usual company."""


@dataclass(frozen=True)
class Sheet:
    points: np.ndarray
    grid: Grid
    spacing: float
    """1 / √density around the median cell, in pixels."""
    nodes: np.ndarray
    """Each cell's node, as a flat index."""
    counts: np.ndarray
    """Cells in each node."""
    settled: np.ndarray
    """Nodes that hold a cell with company: neither debris nor a straggler."""
    imaged: np.ndarray
    inside: np.ndarray
    """Nodes that were imaged and lie within the well's wall."""

    def cells_in(self, mask: np.ndarray) -> int:
        return int(np.count_nonzero(mask.ravel()[self.nodes]))

    @cached_property
    def depth(self) -> np.ndarray:
        """From each node to the nearest settled cell, in pixels."""
        return self.grid.distance_to(self.settled)

    @cached_property
    def clearance(self) -> np.ndarray:
        """From each node to the edge of `inside`, in pixels."""
        grid = self.grid
        clearance = grid.to_border(grid.y, grid.x).astype(np.float32)
        if self.inside.all():
            return clearance
        return np.minimum(clearance, grid.distance_to(~self.inside) - np.float32(grid.step / 2))


def lay_sheet(patch: Patch, tenth: np.ndarray, settings: MonolayerSettings, first: Sheet | None) -> Sheet:
    """`tenth` is each cell's distance to its 10th neighbour; `first` is the patch's first sheet."""
    spacing = typical_spacing(tenth)
    adaptive = settings.wound == "adaptive"
    step = max(spacing / NODES_A_SPACING, np.sqrt(patch.area / len(tenth) / MOST_NODES_A_CELL))
    grid = Grid.over(patch.boxes, step if adaptive else 1)
    nodes = grid.nodes(*patch.points.T)
    company = tenth < LONELY * spacing * np.sqrt(10 / np.pi)
    imaged = grid.cover(patch.boxes, SEAM_PX / 2)
    # A wall cannot come or go. Where one seems to appear, cells have died; where one is lost, it was there.
    walled = adaptive and (first is None or not np.array_equal(first.inside, first.imaged))
    inside = inside_well(patch.points[company], spacing, grid, imaged) if walled else imaged
    if first and walled and np.array_equal(inside, imaged):
        inside = imaged & first.inside.ravel()[first.grid.nodes(grid.y, grid.x)]
    counts = grid.count(nodes).astype(np.float32)
    settled = counts > 0
    settled.flat[nodes[~company]] = False
    return Sheet(patch.points, grid, spacing, nodes, counts, settled, imaged, inside)
