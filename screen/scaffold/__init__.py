"""Segmented nuclei to the measures of a specimen on a scaffold."""
