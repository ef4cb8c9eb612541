"""Image files to OME-Zarr plates: lossless, parallel and resumable."""

from screen.plates.importing.checks import check_import, estimate_size
from screen.plates.importing.plate import import_plate

__all__ = ["check_import", "estimate_size", "import_plate"]
