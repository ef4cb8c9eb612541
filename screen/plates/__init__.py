"""Plates: well names, image files, manifests and OME-Zarr."""
