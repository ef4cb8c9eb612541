"""Each nucleus's position, size and shape."""

from collections.abc import Sequence
from math import prod

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from screen.segmentation.nuclei import Nucleus

Columns = dict[str, NDArray]
SMALL, DIM = 0.4, 0.7
"""Shares of the median volume and brightness. In a stack, what is under both is haze or a piece of fibre."""


def equivalent_diameter(volume: NDArray | float, axes: int) -> NDArray:
    return np.cbrt(6 * volume / np.pi) if axes == 3 else np.sqrt(4 * volume / np.pi)


def without_fragments(nuclei: Sequence[Nucleus], spacing: Sequence[float], least_px: float) -> list[Nucleus]:
    """Leave out an image's objects that are under `least_px` across, or both small and dim among them."""
    volumes = np.array([nucleus.size for nucleus in nuclei]) * prod(spacing)
    kept = equivalent_diameter(volumes, len(spacing)) >= least_px * spacing[-1]
    if len(spacing) == 3 and kept.any():
        brightness = np.array([nucleus.intensity for nucleus in nuclei])
        small, dim = (
            volumes < SMALL * np.median(volumes[kept]),
            brightness < DIM * np.median(brightness[kept]),
        )
        kept &= ~(small & dim)
    return [nucleus for nucleus, keep in zip(nuclei, kept, strict=True) if keep]


def measure_nuclei(nuclei: Sequence[Nucleus], shape: Sequence[int], spacing: Sequence[float]) -> Columns:
    """Return the columns of the `nuclei` table for one image, whose voxels have the sides `spacing`."""
    axes, count = len(shape), len(nuclei)
    sizes, centres, moments = np.zeros(count), np.zeros((count, axes)), np.zeros((count, axes, axes))
    for n, nucleus in enumerate(nuclei):
        voxels = np.array(np.nonzero(nucleus.mask), float)
        sizes[n], centres[n] = voxels.shape[1], voxels.mean(axis=1)
        voxels -= centres[n, :, None]
        moments[n] = voxels @ voxels.T / sizes[n]
    # A voxel is a box, not a point, which matters for a nucleus only a few planes thick.
    lengths = np.sqrt(np.linalg.eigvalsh((moments + np.eye(axes) / 12) * np.outer(spacing, spacing)))
    corners, extents = (np.reshape([nucleus[part] for nucleus in nuclei], (count, axes)) for part in (0, 1))
    centres, volumes, nulls = centres + corners, sizes * prod(spacing), np.full(count, np.nan)
    measures = {"z": nulls} | dict(zip("zyx"[-axes:], centres.T, strict=True))
    measures |= {
        "volume": volumes,
        "diameter": equivalent_diameter(volumes, axes),
        "elongation": lengths[:, -1] / lengths[:, 0],
        "flatness": lengths[:, 1] / lengths[:, 0] if axes == 3 else nulls,
        "nearest": nearest(centres * spacing),
        "intensity": np.array([nucleus.intensity for nucleus in nuclei]),
    }
    return {name: values.astype(np.float32) for name, values in measures.items()} | {
        "label": np.arange(1, count + 1, dtype=np.int32),
        "at_edge": ((corners == 0) | (corners + extents == shape)).any(axis=1),
    }


def nearest(points: NDArray) -> NDArray:
    return KDTree(points).query(points, [2])[0][:, 0] if len(points) > 1 else np.full(len(points), np.nan)
