"""Where an unstained image is covered by cells, from its texture alone."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from screen.learning.grid import Grid, Plane

SIDE = 512
"""Images are shrunk to this many pixels a side, but at most fourfold, which leaves a cell several wide."""
WINDOW, STEP, GAP = 7, 5, 7
"""In shrunk pixels: the side of the window that texture is judged in, the spacing of the probes, and the
radius of the smallest bare patch that is not just the space between two cells."""


class Texture(NamedTuple):
    grid: Grid
    pixels: NDArray[np.float32]
    roughness: NDArray[np.float32]
    """The root mean square of the fine detail round each pixel."""
    bare: NDArray[np.bool_]
    """Where it is too smooth to be cells."""
    blank: bool
    """Whether the image shows nothing but noise."""


def measure_texture(plane: Plane) -> Texture:
    grid = Grid.scaled(
        plane.shape, float(np.clip(SIDE / np.sqrt(np.prod(plane.shape, dtype=float)), 0.25, 1))
    )
    strips = [
        (slice(top, min(top + 64, grid.shape[0])), grid.whole[1]) for top in range(0, grid.shape[0], 64)
    ]
    pixels = np.concatenate([grid.read(plane, strip) for strip in strips])
    detail = ndimage.uniform_filter(pixels, 2) - ndimage.uniform_filter(pixels, WINDOW - 1)
    roughness = np.sqrt(np.maximum(ndimage.uniform_filter(detail**2, WINDOW), 0))
    calm, rough = np.quantile(roughness[::2, ::2], [0.03, 0.97])
    # Midway between the two on a log scale, but bounded, since an image may be all cells or free of noise.
    limit = np.clip(np.sqrt(calm * rough), 0.15 * rough, 0.3 * rough)
    # In white noise, the detail is a fifth of the size of the second differences between neighbours.
    curvature = np.sqrt(np.mean(np.diff(pixels, 2) ** 2)) if pixels.shape[1] > 2 else np.inf
    blank = bool(np.sqrt(np.mean(detail**2)) <= 0.22 * curvature or rough <= 0.006 * np.abs(pixels).mean())
    return Texture(grid, pixels, roughness, roughness < limit, blank)


def covered_probes(plane: Plane) -> NDArray[np.float32]:
    """Return those points of a fixed, even pattern that fall on cells, in source pixels.

    They are not cells. They stand in for cells' centres, so that the wound is found in the same way.
    """
    texture = measure_texture(plane)
    if texture.blank:
        return np.zeros((0, 2), np.float32)
    rows, columns = texture.grid.shape
    probes = np.mgrid[STEP / 2 : rows : STEP, STEP / 2 : columns : STEP].reshape(2, -1).T
    # On an exact square lattice, every triangulation is a tie.
    probes = np.minimum(
        probes + np.random.default_rng(0).uniform(-1, 1, probes.shape), (rows - 1, columns - 1)
    )
    open_ground = ndimage.distance_transform_edt(texture.bare) > GAP
    # The window feels a cell from half its width away, so bare ground reaches a little further.
    bare = ndimage.distance_transform_edt(~open_ground) <= GAP + 2 if open_ground.any() else open_ground
    return texture.grid.to_source(probes[~bare[tuple(np.rint(probes).astype(int).T)]]).astype(np.float32)
