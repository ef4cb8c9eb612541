"""Image files to OME-Zarr plates: lossless, parallel and resumable."""

from screen.plates.importing.checks import check_import, estimate_size
from screen.plates.importing.plate import import_plate
from screen.plates.sources import SourcePlate

__all__ = ["SourcePlate", "check_import", "estimate_size", "import_plate"]
