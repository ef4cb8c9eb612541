"""Zeiss's `.czi` files. Each scene, or each tile of a scene, is a series."""

from collections import defaultdict
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import czifile
from numpy.typing import NDArray

from screen.plates.sources import Scale
from screen.plates.stacks.series import Series, wells_in_names
from screen.plates.units import micrometres


class Reader:
    def __init__(self, path: Path) -> None:
        self._file = file = czifile.CziFile(str(path))
        try:
            tiles: dict[tuple[int, int], list[Any]] = defaultdict(list)
            for block in file.subblock_directory:
                if block.shape == block.stored_shape:  # The others are a pyramid.
                    tiles[_start(block, "S"), block.mosaic_index or 0].append(block)
            self._blocks = [_by_place(tiles[key]) for key in sorted(tiles)]
            metadata = ElementTree.fromstring(file.metadata())
            self.series = [
                self._describe(metadata, key[0], blocks, len(tiles[key]))
                for key, blocks in zip(sorted(tiles), self._blocks, strict=True)
            ]
        except BaseException:
            file.close()
            raise

    def _describe(self, metadata: Element, scene: int, blocks: dict[tuple, Any], count: int) -> Series:
        t, c, z = (max(place) + 1 for place in zip(*blocks, strict=True))
        first = next(iter(blocks.values()))
        sizes = dict(zip(first.axes, first.shape, strict=True))
        dimensions = ".//Information/Image/Dimensions"
        channels = metadata.findall(f"{dimensions}/Channels/Channel")
        named = metadata.find(f"{dimensions}/S/Scenes/Scene[@Index='{scene}']")
        wells = None if named is None else wells_in_names([named.findtext("ArrayName") or ""])
        shape = None if named is None else named.find("Shape[RowIndex]")
        well = shape.get("Name") if shape is not None else wells and wells[0]
        steps = (metadata.findtext(f".//Scaling/Items/Distance[@Id='{axis}']/Value") for axis in "XZ")
        stamps = [each for each in self._file.attachment_directory if each.name == "TimeStamps" and t > 1]
        plain = count == len(blocks) and all(sizes[axis] == 1 for axis in sizes if axis not in "YX0")
        return Series(
            "" if named is None else named.get("Name", ""),
            (t, c, z, sizes["Y"], sizes["X"]),
            Scale(*(micrometres(step, "m") for step in steps)),
            [channel.get("Name") for channel in channels],
            [float(channel.findtext("EmissionWavelength") or 0) for channel in channels],
            list(stamps[0].data_segment().data()) if stamps else (),
            well or None,
            unusable=None if plain else "it has phases, views or other axes beside time, channel and z",
        )

    def plane(self, series: int, t: int, c: int, z: int) -> NDArray:
        if (t, c, z) not in self._blocks[series]:
            raise ValueError(f"the plane at time {t}, channel {c}, z {z} was never written")
        pixels = self._blocks[series][t, c, z].data_segment().data(resize=False)
        return pixels.reshape(*self.series[series].shape[3:], -1)

    def close(self) -> None:
        self._file.close()


def _start(block: Any, axis: str) -> int:
    return int(block.start[block.axes.index(axis)]) if axis in block.axes else 0


def _by_place(blocks: list[Any]) -> dict[tuple, Any]:
    """Index blocks by time, channel and z. A file cut from a larger one need not count them from 0."""
    firsts = {axis: min(_start(block, axis) for block in blocks) for axis in "TCZ"}
    return {tuple(_start(block, axis) - firsts[axis] for axis in "TCZ"): block for block in blocks}
