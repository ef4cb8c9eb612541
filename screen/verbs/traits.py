"""What `run` must know of each plate before any work."""

import logging
from collections import Counter
from math import isclose
from typing import NamedTuple

from screen.errors import InputError
from screen.plates.channels import choose_channel
from screen.plates.images import check_size
from screen.plates.plate import Plate
from screen.plates.samples import clues_of
from screen.plates.sources import SourcePlate
from screen.plates.units import UNTIMED, voxel_size_of
from screen.settings import Settings

log = logging.getLogger(__name__)


class PlateTraits(NamedTuple):
    """What must be known of a plate before any work."""

    channel: str
    pixel_size: float | None
    images_a_well: int
    voxel_size: tuple[float, ...] | None
    """For the scaffold assay."""
    untimed: bool
    """Whether its time points are only numbered."""


def plate_traits(plate: Plate | SourcePlate, settings: Settings) -> PlateTraits:
    """Choose the plate's channel, and refuse a plate that cannot be run as `settings` stand."""
    if isinstance(plate, Plate):
        field = plate.first_field()
        check_size(plate.root, field.shape)
        if untimed := bool(field.untimed or plate.ours.get("untimed")):
            log.warning("Plate %s: %s", plate.name, UNTIMED)
        channels, depth, images = field.channels, field.sizes["z"], len(field.times)
        pixel_size = settings.pixel_size or field.pixel_size
        steps = {each.field.z_step for each in plate.fields()} if settings.assay == "scaffold" else set()
    else:
        channels, depth, pixel_size = plate.channels, plate.depth, settings.pixel_size or plate.pixel_size()
        steps, untimed = {source.scale.z_step for source in plate.present}, UNTIMED in plate.notes
        images = max(Counter(well for well, *_ in {source.place[:3] for source in plate.sources}).values())
    if depth > 1 and not settings.assay:
        raise InputError(
            f"Plate {plate.name} has {depth} z planes. To project them, give --assay scratch; to segment "
            "them in 3D, --assay scaffold."
        )
    name = f"Plate {plate.name}"
    voxel_size = (
        _voxel_size(name, depth, pixel_size, steps, settings) if settings.assay == "scaffold" else None
    )
    return PlateTraits(
        choose_channel(name, channels, settings.channel, clues_of(plate)),
        pixel_size,
        images,
        voxel_size,
        untimed,
    )


def _voxel_size(
    name: str, depth: int, pixel_size: float | None, steps: set[float | None], settings: Settings
) -> tuple[float, ...] | None:
    if depth == 1:
        raise InputError(f"{name} has one z plane, and the scaffold assay needs stacks. Use `segment`.")
    step = max(each or 0 for each in steps)
    if not settings.voxel_size and not all(isclose(each or 0, step, rel_tol=1e-3) for each in steps):
        raise InputError(f"{name} has stacks of different z steps. Run them apart, or give --voxel-size.")
    return voxel_size_of(name, 3, (pixel_size, step), settings.voxel_size, None)


def common_pixel_size(traits: dict[str, PlateTraits]) -> float | None:
    (first, size), *others = sorted((name, each.pixel_size) for name, each in traits.items())
    for name, other in others:
        if not isclose(size or 0, other or 0, rel_tol=1e-3):
            sizes = " and ".join(f"{value:g} µm" if value else "unknown" for value in (size, other))
            raise InputError(
                f"Plates {first} and {name} differ in pixel size ({sizes}). Give --pixel-size if they are "
                "really alike, or run them apart."
            )
    return size


def common_voxel_size(traits: dict[str, PlateTraits]) -> tuple[float, float, float]:
    (first, voxel), *others = sorted((name, each.voxel_size or ()) for name, each in traits.items())
    for name, other in others:
        if not isclose(voxel[0], other[0], rel_tol=1e-3):
            raise InputError(
                f"Plates {first} and {name} differ in their z step ({voxel[0]:g} and {other[0]:g} µm). Give "
                "--voxel-size if they are really alike, or run them apart."
            )
    return voxel[0], voxel[1], voxel[2]
