"""From tables of wells to plate quality, hits and classes."""
