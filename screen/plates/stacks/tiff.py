"""OME-TIFF files, ImageJ stacks and plain TIFFs of many pages."""

from math import prod
from pathlib import Path
from typing import Any
from xml.etree import ElementTree
from xml.etree.ElementTree import Element

import numpy as np
import tifffile
from numpy.typing import NDArray

from screen.plates.sources import Scale
from screen.plates.stacks.series import Series
from screen.plates.units import HOURS, micrometres
from screen.plates.wells import well_at


class Reader:
    def __init__(self, path: Path) -> None:
        # Micro-Manager's files are read by their OME metadata, like any other's.
        self._file = file = tifffile.TiffFile(path, is_mmstack=False)
        try:
            if not (every := list(enumerate(file.series))):
                raise ValueError("it holds no image")
            if file.is_ome and every[0][1].kind == "ome":
                # Each file of a set describes the whole set, but answers only for the series that it begins.
                own = [(n, each) for n, each in every if _files(each)[:1] == [file.filehandle.path]]
                ome = ElementTree.fromstring(file.ome_metadata or "")
                images, wells = ome.findall("{*}Image"), _wells(ome)
                if len(images) != len(every):
                    raise ValueError("some of the images that its metadata lists are not there")
                facts = [_ome_facts(images[n], wells) for n, _ in own]
            else:
                own = [(n, each) for n, each in every if each.keyframe.shape == file.pages.first.shape]
                facts = [_imagej_facts(file, _shape(each)[0]) for _, each in own]
            self._series = [each for _, each in own]
            self.series = [_describe(each, known) for each, known in zip(self._series, facts, strict=True)]
        except BaseException:
            file.close()
            raise

    def plane(self, series: int, t: int, c: int, z: int) -> NDArray:
        stored, at = self._series[series], {"T": t, "C": c, "Z": z, "S": c}
        axes, page = _axes(stored), stored.keyframe
        outer = len(axes) - len(page.axes)
        index = int(
            np.ravel_multi_index([0, *(at[axis] for axis in axes[:outer])], (1, *stored.shape[:outer]))
        )
        if stored.dataoffset is not None:
            # ImageJ writes a header for only the first plane of a large stack.
            kind, start = self._file.byteorder + stored.dtype.char, stored.dataoffset + index * page.nbytes
            pixels = self._file.filehandle.read_array(kind, page.size, start).reshape(page.shape)
        elif stored[index] is None:
            raise ValueError(f"the plane at time {t}, channel {c}, z {z} was never written")
        else:
            pixels = stored.asarray(key=index, maxworkers=1).reshape(page.shape)
        inner = axes[outer:]
        pixels = pixels[tuple(slice(None) if axis in "YXS" else at[axis] for axis in inner)]
        return np.moveaxis(pixels, 0, -1) if inner.startswith("S") else pixels

    def close(self) -> None:
        self._file.close()


def _files(series: Any) -> list[str]:
    return list(dict.fromkeys(page.parent.filehandle.path for page in series.pages if page is not None))


def _axes(series: Any) -> str:
    """Return the axes, with an unnamed one as z, and samples that are not colours as channels."""
    axes = series.axes
    if series.keyframe.photometric == tifffile.PHOTOMETRIC.MINISBLACK and "C" not in axes:
        axes = axes.replace("S", "C")
    return axes if "Z" in axes else axes.replace("I", "Q").replace("Q", "Z", 1)


def _shape(series: Any) -> tuple[int, int, int, int, int]:
    sizes = dict(zip(_axes(series), series.shape, strict=True))
    t, c, z, y, x = (sizes.get(axis, 1) for axis in "TCZYX")
    return t, c, z, y, x


def _describe(series: Any, facts: dict[str, Any]) -> Series:
    axes, shape = _axes(series), _shape(series)
    if prod(shape) * dict(zip(axes, series.shape, strict=True)).get("S", 1) != series.size:
        facts["unusable"] = f"its axes are {series.axes}, and only T, C, Z, Y and X are understood"
    elif "Z" in axes and "Z" not in series.axes:
        facts["note"] = "The files do not say what their pages are, so they are taken as z planes."
    beside = tuple(_files(series)[1:]) if series.kind == "ome" else ()
    return Series(shape=shape, beside=beside, **facts)


def _imagej_facts(file: tifffile.TiffFile, frames: int) -> dict[str, Any]:
    known = file.imagej_metadata or {}
    per_unit, unit = file.pages.first.resolution[0], known.get("unit")
    step = known.get("finterval", 0) * HOURS.get(known.get("tunit", "sec"), 0) * 3600
    return {
        "name": "",
        "scale": Scale(
            micrometres(per_unit and 1 / per_unit, unit),
            micrometres(known.get("spacing"), known.get("zunit", unit)),
        ),
        "seconds": [step * t for t in range(frames)],
    }


def _ome_facts(image: Element, wells: dict[str | None, str]) -> dict[str, Any]:
    [pixels] = image.findall("{*}Pixels")
    channels, label = pixels.findall("{*}Channel"), image.find("{*}StageLabel")
    sizes = [(pixels.get(f"PhysicalSize{a}"), pixels.get(f"PhysicalSize{a}Unit", "µm")) for a in "XZ"]
    return {
        "name": (image if label is None else label).get("Name", ""),
        "scale": Scale(*(micrometres(*size) for size in sizes)),
        "channels": [channel.get("Name") or channel.get("Fluor") for channel in channels],
        "emission": [float(channel.get("EmissionWavelength", 0)) for channel in channels],
        "seconds": _ome_seconds(pixels),
        "well": wells.get(image.get("ID")),
    }


def _ome_seconds(pixels: Element) -> list[float]:
    def seconds(element: Element, name: str) -> float:
        return float(element.get(name, 0)) * HOURS.get(element.get(f"{name}Unit", "s"), 0) * 3600

    frames = range(int(pixels.attrib["SizeT"]))
    if step := seconds(pixels, "TimeIncrement"):
        return [step * t for t in frames]
    taken = {int(p.get("TheT", 0)): seconds(p, "DeltaT") for p in reversed(pixels.findall("{*}Plane"))}
    return [taken.get(t, 0.0) for t in frames]


def _wells(ome: Element) -> dict[str | None, str]:
    """Return the well of each image that a plate in the metadata refers to."""
    return {
        image.get("ID"): well_at(int(well.attrib["Row"]), int(well.attrib["Column"]))
        for well in ome.iterfind("{*}Plate/{*}Well")
        for image in well.iterfind("{*}WellSample/{*}ImageRef")
    }
