"""Nikon's `.nd2` files."""

from pathlib import Path

import nd2
import numpy as np
from numpy.typing import NDArray

from screen.plates.sources import Scale
from screen.plates.stacks.series import Series
from screen.plates.units import micrometres


class Reader:
    def __init__(self, path: Path) -> None:
        self._file = file = nd2.ND2File(path)
        try:
            self._frames = {
                (at.get("P", 0), at.get("T", 0), at.get("Z", 0)): n for n, at in enumerate(file.loop_indices)
            }
            points = [
                p for loop in file.experiment if loop.type == "XYPosLoop" for p in loop.parameters.points
            ]
            names = [point.name or "" for point in points] + [""] * file.sizes.get("P", 1)
            self.series = [self._describe(names[position]) for position in range(file.sizes.get("P", 1))]
        except BaseException:
            file.close()
            raise

    def _describe(self, name: str) -> Series:
        t, c, z, y, x = (self._file.sizes.get(axis, 1) for axis in "TCZYX")
        channels = self._file.metadata.channels or []
        volume = channels[0].volume
        steps = [micrometres(volume.axesCalibration[n]) if volume.axesCalibrated[n] else None for n in (0, 2)]
        # The first position's clock serves them all, so that wells share their times.
        frames = [self._file.frame_metadata(self._frames[0, time, 0]) for time in range(t)]
        other = set(self._file.sizes) - set("PTCZYXS")
        return Series(
            name,
            (t, c, z, y, x),
            Scale(*steps),
            [each.channel.name for each in channels],
            [each.channel.emissionLambdaNm for each in channels],
            [frame.channels[0].time.relativeTimeMs / 1000 for frame in frames],  # type: ignore[union-attr]
            unusable=f"it has a loop, {min(other)}, that is not time, position or z" if other else None,
        )

    def plane(self, series: int, t: int, c: int, z: int) -> NDArray:
        frame = self._file.read_frame(self._frames[series, t, z])
        # A frame is a view of the mapped file, and would not outlive it.
        return np.array(frame[c] if self._file.sizes.get("C", 1) > 1 else frame)

    def close(self) -> None:
        self._file.close()
