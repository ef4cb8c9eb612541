"""Which of a field's images are really stored. A chunk that was never written would read as black."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Iterator
from math import prod

import numpy as np

from screen.plates.fields import StoredField
from screen.plates.planes import ImageRef, StoredPlane
from screen.plates.shards import Sharding
from screen.storage import Location

BLACK_BACKGROUND = 0.05
"""With this share of a stored chunk exactly 0, the chunks that are left out are believed to be background."""
_NUMBERS = re.compile(r"\d+")


class Inventory:
    """Takes stock of one channel of one plate."""

    def __init__(self, root: Location, zarr_format: int, channel: str) -> None:
        self._root, self._zarr_format, self._channel = root, zarr_format, channel
        self._black: bool | None = None

    def images(
        self, well: str, number: int, array: str, field: StoredField, chunks: dict[str, str], located: bool
    ) -> Iterator[ImageRef]:
        """Yield the images that are there, whole or `failed`. `chunks` holds the array's stamps, by key."""
        if self._channel not in field.channels:
            return
        c, url = field.channels.index(self._channel), f"{self._root}/{array}"
        if field.sharding:
            chunks = _within_shards(self._root / array, field.sharding, chunks)
        keys, origin = _keys_by_image(field.axes, chunks), field.origin if located else None
        for t, time in enumerate(field.times):
            odd = field.ours.get("images", {}).get(f"{t}.{c}", {})
            own = keys.get((t // field.chunks["t"], c // field.chunks["c"]), [])
            if odd.get("missing") or not (own or odd.get("error")):
                continue
            depths = tuple(odd.get("z") or range(field.sizes["z"]))
            shape = (odd["shape"][0], odd["shape"][1]) if "shape" in odd else field.shape
            listing = "".join([f"{array} {t} {c} {shape}", *(f" {key} {chunks[key]}" for key in sorted(own))])
            stamp = hashlib.blake2b(listing.encode(), digest_size=10).hexdigest()
            image = ImageRef(
                *(well, time, number, shape, origin, url, self._zarr_format, field.axes, t, c, stamp),
                depths=depths,
                chunking=field.chunking,
            )
            error = odd.get("error") or self._holes(image, field, own)
            yield ImageRef(well, time, number, problem="failed", error=error) if error else image

    def _holes(self, image: ImageRef, field: StoredField, keys: list[str]) -> str | None:
        lengths = len(image.depths), *field.shape
        due = prod(-(-length // field.chunks[axis]) for axis, length in zip("zyx", lengths, strict=True))
        # Other writers leave out chunks that are all zero. We write every one.
        if len(keys) >= due or (not field.ours and self._has_black_background(image, field, min(keys))):
            return None
        return (
            f"{image.url}: {due - len(keys)} of the {due} chunks of the image at {image.time_h:g} h are not "
            "stored, and would pass for a wound. Import or copy the plate again, whole."
        )

    def _has_black_background(self, image: ImageRef, field: StoredField, key: str) -> bool:
        if self._black is None:
            at = {"z": 0} | dict(zip(field.axes, map(int, _NUMBERS.findall(key)), strict=False))
            region = tuple(slice(at[a] * field.chunks[a], (at[a] + 1) * field.chunks[a]) for a in "yx")
            try:
                pixels = StoredPlane(image).project((at["z"] * field.chunks["z"],), region)
            except (RuntimeError, ValueError):
                return False
            self._black = bool(np.mean(pixels == 0) >= BLACK_BACKGROUND)
        return self._black


def _within_shards(array: Location, sharding: Sharding, shards: dict[str, str]) -> dict[str, str]:
    """Return a key for each chunk that the shards hold, with the stamp of its shard."""
    chunks: dict[str, str] = {}
    keys = [key for key in shards if len(_NUMBERS.findall(key)) == len(sharding.counts)]
    for key, places in zip(keys, sharding.written(array, keys), strict=True):
        corner = np.multiply(list(map(int, _NUMBERS.findall(key))), sharding.counts)
        chunks |= {".".join(map(str, place)): shards[key] for place in (corner + places).tolist()}
    return chunks


def _keys_by_image(axes: str, chunks: dict[str, str]) -> dict[tuple[int, int], list[str]]:
    """Group the chunks' keys by their place along time and channel."""
    t, c = axes.find("t"), axes.find("c")
    keys = defaultdict(list)
    for key in chunks:
        if len(place := _NUMBERS.findall(key)) == len(axes):
            keys[int(place[t]) if t >= 0 else 0, int(place[c]) if c >= 0 else 0].append(key)
    return keys
