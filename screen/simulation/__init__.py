"""Simulated screens, images and point patterns, with known truth."""
