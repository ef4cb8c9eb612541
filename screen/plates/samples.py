"""A few of a plate's images, to judge it by before any work."""

from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from itertools import islice

from numpy.typing import NDArray

from screen.errors import InputError
from screen.plates.channels import Clues
from screen.plates.planes import StoredPlane
from screen.plates.plate import Plate
from screen.plates.sources import Source, SourcePlate
from screen.plates.stacks import PlaneReader

TRIED, JUDGED, SIDE = 8, 3, 1024


def readable(sources: Sequence[Source]) -> Iterator[NDArray]:
    """Yield a few images from across `sources`. If none that is tried can be read, raise an error."""
    errors, tried = [], sources[:: max(1, len(sources) // TRIED)]
    with closing(PlaneReader()) as reader:
        for source in tried:
            try:
                yield reader.read(source)
            except InputError as error:
                errors.append(error)
    if errors and len(errors) == len(tried):
        raise errors[0]


def clues_of(plate: Plate | SourcePlate) -> Clues:
    if isinstance(plate, SourcePlate):
        return Clues(plate.emission, plate.habit, lambda channel: _from_files(plate, channel))
    emission = plate.first_field().emission | plate.ours.get("emission", {})
    return Clues(emission, plate.ours.get("habit"), lambda channel: _from_store(plate, channel))


def _middle(shape: Sequence[int]) -> tuple[slice, ...]:
    return tuple(slice(max(0, (length - SIDE) // 2), (length + SIDE) // 2) for length in shape)


def _from_files(plate: SourcePlate, channel: str) -> list[NDArray]:
    sources = [source for source in plate.present if source.channel == channel]
    depths = sorted({source.z for source in sources})
    with suppress(InputError):
        images = readable([source for source in sources if source.z == depths[len(depths) // 2]])
        return [image[_middle(image.shape)].copy() for image in islice(images, JUDGED)]
    return []


def _from_store(plate: Plate, channel: str) -> list[NDArray]:
    wells = list(plate.wells)[:: max(1, len(plate.wells) // TRIED)]
    images: list[NDArray] = []
    for first, *_ in plate.images(channel, wells).values():
        if not first.problem and len(images) < JUDGED:
            with suppress(RuntimeError, ValueError):  # The run reports it, against its own well.
                images.append(StoredPlane(first)[_middle(first.shape)])
    return images
