"""From cell centres to the wound, the topology and the density of a monolayer.

Pure functions on arrays. `well.measure_well` is the way in.
"""
