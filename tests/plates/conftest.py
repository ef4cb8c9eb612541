import zlib
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import screen
from screen.plates.exports import read_exports


@pytest.fixture
def write(tmp_path):
    """Writes a small image, of pixels that follow from its name, and returns them."""

    def write(name, shape=(12, 16), dtype=np.uint8, **options):
        path = tmp_path / "export" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        pixels = np.random.default_rng(zlib.crc32(name.encode())).integers(1, 250, shape).astype(dtype)
        if path.suffix.lower() in (".tif", ".tiff"):
            tifffile.imwrite(path, pixels, **options)
        else:
            Image.fromarray(pixels).save(path)
        return pixels

    return write


@pytest.fixture
def export(tmp_path):
    """The folder that `write` writes to."""
    (tmp_path / "export").mkdir(exist_ok=True)
    return tmp_path / "export"


@pytest.fixture
def places(export):
    """Reads the export, and gives each file's plate, well, time, field, channel and z by its name."""

    def places(pattern=None):
        return {
            str(Path(source.path).relative_to(export)): (plate.name, *source.place)
            for plate in read_exports([export], pattern).plates
            for source in plate.present
        }

    return places


@pytest.fixture
def imported(export, tmp_path):
    """Imports the export's one plate, and opens it."""

    def imported(source=export, **options):
        [root] = screen.import_plates(source, tmp_path / "plates", **options)
        return screen.open_plate(root)

    return imported
