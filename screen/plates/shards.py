"""The chunks inside other writers' shards. Zarr has no way to ask which of them were written."""

from math import prod
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from screen.storage import Location, read_many

_ABSENT = 2**64 - 1
_CHECKSUM = 4


class Sharding(NamedTuple):
    chunk: tuple[int, ...]
    counts: tuple[int, ...]
    """How many chunks a shard holds along each axis."""
    span: slice
    """The bytes of a shard that give each chunk's offset and length."""

    @classmethod
    def of(cls, array: dict[str, Any]) -> "Sharding | None":
        codecs = array.get("codecs") or [{}]
        if codecs[0].get("name") != "sharding_indexed":
            return None
        own, shard = codecs[0]["configuration"], array["chunk_grid"]["configuration"]["chunk_shape"]
        counts = tuple(whole // part for whole, part in zip(shard, own["chunk_shape"], strict=True))
        size = 16 * prod(counts) + _CHECKSUM * any(c["name"] == "crc32c" for c in own["index_codecs"])
        span = slice(0, size) if own.get("index_location") == "start" else slice(-size, None)
        return cls(tuple(own["chunk_shape"]), counts, span)

    def written(self, array: Location, shards: list[str]) -> list[NDArray]:
        """Return the places, within each shard, of the chunks that it holds."""
        count, places = prod(self.counts), []
        for index in read_many(array, shards, self.span):
            offsets = np.frombuffer(index[: 16 * count].ljust(16 * count, b"\xff"), "<u8")[::2]
            places.append(np.argwhere(offsets.reshape(self.counts) != _ABSENT))
        return places
