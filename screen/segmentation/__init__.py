"""Nuclei as instances, in two or three dimensions: AD-GAN, a compact segmenter, training and scoring."""
