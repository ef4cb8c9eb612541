"""Plates: well names, image files, exports, manifests, plate maps and OME-Zarr."""
