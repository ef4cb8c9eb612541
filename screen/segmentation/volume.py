"""An image or a stack with the shape of its voxels, and how a network is shown it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from screen.learning.grid import Grid, Plane
from screen.learning.levels import Levels, measure_levels, sample_windows

MOST_PLANES, SAMPLE_SIDE = 96, 1024
LEVELS_DIAMETER = 9.0


@dataclass(frozen=True)
class Volume:
    voxels: Plane
    spacing: tuple[float, ...]
    """A voxel's sides, in any one unit."""

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.voxels.shape)

    @property
    def stretch(self) -> NDArray:
        """A voxel's sides, in pixels along x."""
        return np.divide(self.spacing, self.spacing[-1])

    def grid(self, diameter: float, network_diameter: float) -> Grid:
        """Return the grid of cubic voxels on which nuclei `diameter` pixels wide are `network_diameter`."""
        return Grid.scaled(self.shape, self.stretch * network_diameter / diameter)

    def planes(self, diameter: float) -> Iterator[Plane]:
        """Yield planes close enough to cut through every nucleus, unless there would be very many."""
        if len(self.shape) == 2:
            yield self.voxels
            return
        step = max(1, int(diameter / 3 / self.stretch[0]), -(-self.shape[0] // MOST_PLANES))
        yield from (
            _Section(self.voxels, z) for z in range(min(step, self.shape[0]) // 2, self.shape[0], step)
        )

    def levels(self, diameter: float) -> Levels:
        """Return the intensity levels that all the tiles share."""
        grid = Grid.scaled(self.shape[-2:], LEVELS_DIAMETER / diameter).unless_enlarged
        windows = sample_windows(grid.shape, SAMPLE_SIDE)
        return measure_levels(grid.read(plane, each) for plane in self.planes(diameter) for each in windows)


class _Section:
    def __init__(self, stack: Plane, z: int) -> None:
        self.stack, self.z, self.shape = stack, z, stack.shape[1:]

    def __getitem__(self, region: Any) -> NDArray:
        return self.stack[slice(self.z, self.z + 1), *region][0]


def scaled(pixels: NDArray[np.float32], levels: Levels) -> NDArray[np.float32]:
    """Make the background about 0 and nuclei about 1, in place."""
    pixels -= levels.background
    pixels /= levels.span
    return pixels


def evened(pixels: Any, strength: float = 1.0) -> Any:
    """Lift the dim parts of an array or a tensor. At full `strength` it is a signed square root."""
    return pixels * (abs(pixels) + 0.25) ** (-strength / 2)
