"""A sheet of cells that crowd, stick, crawl, divide and die.

Lengths are in spacings of the confluent sheet, and times in hours. The ground wraps round at its edges,
so the sheet behaves as if it went on beyond the image.
"""

import numpy as np
from scipy import ndimage, sparse
from scipy.spatial import KDTree

from screen.simulation.mechanisms import Mechanism

STEPS_AN_HOUR = 3
REACH = 1.7
"""Cells farther apart than this, in cell widths, do not touch."""
CROWDING = 0.4
STICKING = 0.15
CRAWLING = 0.182
WANDERING = 0.14
PERSISTENCE_H = 2.0
SIZE_SPREAD = 0.22


class Culture:
    def __init__(self, size: np.ndarray, mechanism: Mechanism, rng: np.random.Generator) -> None:
        """Seed a confluent sheet at random on ground of this height and width."""
        self.size, self.mechanism, self.rng = size, mechanism, rng
        # One cell to each tile of a grid: a confluent sheet has already evened out its density.
        tiles = np.rint(size).astype(int)
        self.points = (np.indices(tiles).reshape(2, -1).T + rng.random((tiles.prod(), 2))) * size / tiles
        self.points = rng.normal(self.points, 0.4) % size
        self.widths = rng.lognormal(0, SIZE_SPREAD, len(self.points))
        self.headings = rng.uniform(0, 2 * np.pi, len(self.points))
        self.polarity = np.zeros_like(self.points)
        self.typical_width = 1.0

    def keep(self, rows: np.ndarray) -> None:
        self.points, self.widths = self.points[rows], self.widths[rows]
        self.headings, self.polarity = self.headings[rows], self.polarity[rows]

    def live(self, hours: float, pace: float) -> None:
        """`pace` is this well's own factor on the speed of all movement."""
        rounds = int(np.ceil(hours - 1e-9))
        for _ in range(rounds):
            if not len(self.points):
                return
            density, room = self._sense()
            self._move(hours / rounds, pace, density, room)
            self._divide_and_die(hours / rounds, density)

    def _sense(self) -> tuple[np.ndarray, np.ndarray]:
        """The density about each cell, and the way to free ground: a unit vector at a front, else 0."""
        tiles = np.rint(self.size * 1.5).astype(int)
        nodes = np.ravel_multi_index(
            tuple((self.points * tiles / self.size).astype(int).T), tiles, mode="wrap"
        )
        counts = np.bincount(nodes, minlength=tiles.prod()).reshape(tiles) * tiles.prod() / self.size.prod()
        density = ndimage.gaussian_filter(counts, 1.8, mode="wrap", truncate=3)
        free = np.clip(1 - density / (0.4 * np.median(density.flat[nodes])), 0, 1)
        slopes = [
            ndimage.gaussian_filter(free, 1.8, order, mode="wrap", truncate=3) for order in ((1, 0), (0, 1))
        ]
        room = np.stack([slope.flat[nodes] for slope in slopes], axis=1)
        return density.flat[nodes], room / np.maximum(np.hypot(*room.T), 0.06)[:, None]

    def _move(self, hours: float, pace: float, density: np.ndarray, room: np.ndarray) -> None:
        count, adhesion, dt = len(self.points), self.mechanism.adhesion, hours / STEPS_AN_HOUR
        # A cell flattens to fill the ground that it has, up to a limit.
        widths = self.widths * np.clip(density, 0.55, None) ** -0.5
        self.typical_width = float(np.median(widths))
        tree = KDTree(self.points, boxsize=self.size, balanced_tree=False, compact_nodes=False)
        a, b = np.ascontiguousarray(tree.query_pairs(REACH * self.typical_width, output_type="ndarray").T)
        contacts = sparse.coo_array((np.ones(2 * len(a)), (np.r_[a, b], np.r_[b, a])), (count, count))
        rest = (widths[a] + widths[b]) / 2
        for _ in range(STEPS_AN_HOUR):
            self._follow(contacts, room)
            self.headings += self.rng.normal(0, np.sqrt(2 * dt / PERSISTENCE_H), count)
            wander = np.stack([np.sin(self.headings), np.cos(self.headings)], axis=1)
            # Junctions steady a cell's direction: without them more of its effort goes astray.
            steady = 0.25 + 0.75 * adhesion
            crawl = CRAWLING * steady * self.polarity + WANDERING / steady**0.25 * wander
            self.points += pace * dt * (self.mechanism.protrusion * crawl + self._forces(a, b, rest))
        # The second modulo is for a tiny negative value, which the first rounds up to the size itself.
        self.points = self.points % self.size % self.size

    def _follow(self, contacts: sparse.coo_array, room: np.ndarray) -> None:
        """Cells at a front lead. Others follow their most polarised neighbours, through junctions."""
        weights = (self.polarity[:, 0] ** 2 + self.polarity[:, 1] ** 2) ** 2
        total = contacts @ weights + 1e-12
        passed_on = self.mechanism.adhesion / (self.mechanism.adhesion + 0.08)
        lead = np.stack([contacts @ (weights * axis) / total for axis in self.polarity.T], axis=1)
        self.polarity = room + passed_on * lead * (1 - np.hypot(*room.T))[:, None]

    def _forces(self, a: np.ndarray, b: np.ndarray, rest: np.ndarray) -> np.ndarray:
        """Cells closer than their widths push apart; those a little farther pull together."""
        gaps = [axis[a] - axis[b] for axis in self.points.T]
        dy, dx = (gap - side * np.rint(gap / side) for gap, side in zip(gaps, self.size, strict=True))
        distance = np.sqrt(dy * dy + dx * dx) + 1e-9
        stretch = distance / rest - 1.05
        pull = STICKING * self.mechanism.adhesion * np.maximum(1 - stretch / (REACH - 1.05), 0)
        push = -stretch * np.where(stretch < 0, CROWDING, pull) / distance
        count = len(self.points)
        return np.stack(
            [np.bincount(a, f, count) - np.bincount(b, f, count) for f in (push * dy, push * dx)], 1
        )

    def _divide_and_die(self, hours: float, density: np.ndarray) -> None:
        """Crowding holds division back."""
        division = self.mechanism.division * np.clip(1.6 - density, 0, 1)
        fate = self.rng.random(len(self.points))
        mothers = np.flatnonzero(fate < division * hours)
        self.keep(np.r_[np.flatnonzero(fate < 1 - self.mechanism.death * hours), mothers])
        daughters = slice(len(self.points) - len(mothers), None)
        self.points[daughters] = self.rng.normal(self.points[daughters], 0.35) % self.size % self.size
        self.headings[daughters] += np.pi
