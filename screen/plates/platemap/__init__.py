"""Plate maps: what is in each well, from long tables or plate-shaped grids."""

from screen.plates.platemap.reading import platemap_in, read_platemap

__all__ = ["platemap_in", "read_platemap"]
