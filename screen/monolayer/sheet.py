"""A patch's cells laid on a grid: what every search for a gap starts from."""

from dataclasses import dataclass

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


def lay_sheet(patch: Patch, tenth: np.ndarray, settings: MonolayerSettings) -> Sheet:
    """`tenth` is each cell's distance to its 10th neighbour."""
    spacing = typical_spacing(tenth)
    adaptive = settings.wound == "adaptive"
    area = np.prod(patch.boxes[:, 1] - patch.boxes[:, 0], axis=1).sum()
    step = max(spacing / NODES_A_SPACING, np.sqrt(area / len(tenth) / MOST_NODES_A_CELL))
    grid = Grid.over(patch.boxes, step if adaptive else 1)
    nodes = grid.nodes(*patch.points.T)
    company = tenth < LONELY * spacing * np.sqrt(10 / np.pi)
    imaged = grid.cover(patch.boxes, SEAM_PX / 2)
    inside = inside_well(patch.points[company], spacing, grid, imaged) if adaptive else imaged
    return Sheet(grid, spacing, nodes, grid.count(nodes), grid.count(nodes[company]) > 0, imaged, inside)
