"""Plate maps: what is in each well, from long tables or plate-shaped grids."""

from screen.plates.platemap.reading import read_platemap

__all__ = ["read_platemap"]
