"""Files that hold many planes: OME-TIFF and ImageJ stacks, and Nikon's, Zeiss's and Leica's own."""

from screen.plates.stacks.opening import EXTRA_SUFFIXES, PlaneReader, is_stack
from screen.plates.stacks.placing import loose_plates, unstack

__all__ = ["EXTRA_SUFFIXES", "PlaneReader", "is_stack", "loose_plates", "unstack"]
