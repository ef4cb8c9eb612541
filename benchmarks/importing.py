"""Time listing an export, importing it, and describing and reading the plate.

python benchmarks/importing.py [--files 100000] [--images 96]

Each figure is given as wall time, and as the CPU time of all threads.
"""

import argparse
import logging
import shutil
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import islice, product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tifffile
import zarr

import screen
from screen.plates.exports import read_exports
from screen.plates.planes import StoredPlane
from screen.plates.plate import Plate
from screen.plates.wells import numbered_well, well_position
from screen.simulation.render import render

SHAPE = (512, 1392)
RECORD = (
    "<Image><State>Ok</State><URL>{name}</URL><Row>{row}</Row><Col>{column}</Col><FieldID>{field}</FieldID>"
    "<PlaneID>1</PlaneID><TimepointID>0</TimepointID><ChannelID>{channel}</ChannelID><FlimID>1</FlimID>"
    "<ChannelName>Dye {channel}</ChannelName><ImageResolutionX>6E-07</ImageResolutionX>"
    "<PositionX>{field}E-04</PositionX><PositionY>0</PositionY><PositionZ>0</PositionZ>"
    "<AbsTime>2024-01-01T10:00:00+01:00</AbsTime>" + '<Other Unit="m">1080</Other>' * 19 + "</Image>\n"
)
"""With as many elements as a record of Harmony 5, the longest kind."""


def timed(label: str, action: Callable[[], object], count: int = 0, repeats: int = 1) -> np.ndarray:
    """Print and return the best wall and CPU seconds of `repeats`."""
    spent = []
    for _ in range(repeats):
        began = np.array([time.perf_counter(), time.process_time()])
        action()
        spent.append([time.perf_counter(), time.process_time()] - began)
    best = np.min(spent, axis=0)
    wall, cpu, unit = (*best * 1e3 / count, "ms an image") if count else (*best, "s")
    print(f"{label:<58}{wall:8.3f} wall {cpu:8.3f} CPU  {unit}", flush=True)
    return best


def listing(folder: Path, count: int) -> None:
    places = list(islice(product(range(1, 385), range(1, 100), range(1, 4)), count))
    for kind in ("ImageXpress names", "Harmony names and index"):
        folder.mkdir()
        records = []
        for number, field, channel in places:
            well = numbered_well(number, 24)
            row, column = (n + 1 for n in well_position(well))
            name = f"r{row:02}c{column:02}f{field:02}p01-ch{channel}sk1fk1fl1.tiff"
            records.append(RECORD.format(name=name, row=row, column=column, field=field, channel=channel))
            (folder / (name if "index" in kind else f"screen_{well}_s{field}_w{channel}.TIF")).touch()
        if "index" in kind:
            (folder / "Index.idx.xml").write_text(f"<Data><Images>{''.join(records)}</Images></Data>")
        del records
        timed(f"List {len(places):,} files: {kind}", lambda: read_exports([folder]))
        timed("  the whole dry run", lambda: screen.import_plates(folder, dry_run=True))
        shutil.rmtree(folder)


def write_export(folder: Path, images: list[np.ndarray], times: int) -> list[Path]:
    folder.mkdir()
    paths = [
        folder / f"p_t{24 * (n % times)}_Well_{numbered_well(n // times + 1, 48)}.tif"
        for n in range(len(images))
    ]
    for path, image in zip(paths, images, strict=True):
        tifffile.imwrite(path, image)
    return paths


def importing(folder: Path, count: int, threads: int) -> None:
    rng = np.random.default_rng(0)
    drawn = [render(rng.random((3000, 2)) * SHAPE, SHAPE, "nuclei", 8.0, rng) for _ in range(4)]
    paths = write_export(folder / "export", [np.roll(drawn[n % 4], n) for n in range(count)], 2)
    fresh = (folder / f"copy{n}" for n in range(100))

    def plainly() -> None:
        """The cheapest Zarr there is: one array for all, with zarr's defaults and no pyramid."""
        array = zarr.create_array(
            next(fresh), shape=(count, *SHAPE), chunks=(1, *SHAPE), dtype=drawn[0].dtype
        )
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(lambda n: array.__setitem__(n, tifffile.imread(paths[n])), range(count)))

    def ours(out: Path) -> Path:
        return screen.import_plates(folder / "export", out, workers=threads)[0]

    plate = Plate(ours(folder / "plates"))
    plain = timed(f"Plain read and Zarr write, {threads} threads", plainly, count, 3)
    ratio = timed("Import, with pyramids", lambda: ours(next(fresh)), count, 3) / plain
    print(f"{'  times the plain one':<58}{ratio[0]:8.2f} wall {ratio[1]:8.2f} CPU")
    timed("Import again, unchanged", lambda: ours(folder / "plates"), count, 3)
    images = [image for each in plate.images("0").values() for image in each]
    timed("Open and read a stored image", lambda: [StoredPlane(i).whole().size for i in images], count, 3)


def describing(folder: Path) -> None:
    for times in (1, 2):
        write_export(folder / f"small{times}", [np.ones((64, 64), np.uint8)] * 384 * times, times)
        [root] = screen.import_plates(folder / f"small{times}", folder / f"stored{times}")
        timed(f"Describe a plate of 384 wells x {times}", lambda r=root: Plate(r).images("0"), 384 * times, 5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, default=100_000)
    parser.add_argument("--images", type=int, default=96)
    parser.add_argument("--threads", type=int, default=2)
    options = parser.parse_args()
    logging.disable(logging.ERROR)
    with TemporaryDirectory() as scratch:
        importing(Path(scratch), options.images, options.threads)
        describing(Path(scratch))
        if options.files:
            listing(Path(scratch) / "names", options.files)


if __name__ == "__main__":
    main()
