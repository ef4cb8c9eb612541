"""Decide which gaps are the wound."""

import numpy as np
from scipy import ndimage

from screen.monolayer.front import Wound, front_at_edge, place_front
from screen.monolayer.gaps import Gaps
from screen.monolayer.settings import MonolayerSettings
from screen.monolayer.sheet import Sheet

ANCHORED = 0.5
"""The strength that a gap needs where a wound is known to have been."""
FRAGMENT = 0.2
"""The strength that a further part needs, once the wound is established."""
RIVAL = 0.2
"""A gap with this share of the strongest one's strength is of a kind with it."""
MOST_STRAGGLERS = 0.3
"""A wound's density over that around it. Above this it is a thin place in the sheet."""


def first_wound(sheet: Sheet, gaps: Gaps) -> Wound | None:
    """The strongest gap and those in line with it, if chance, uneven seeding or cell death cannot explain it."""
    strength = np.where(_cuts_a_corner(sheet, gaps), 0, gaps.strength)
    if gaps.in_pieces or strength.max() < 1:
        return None
    main = strength >= max(1, RIVAL * strength.max())
    in_line = _in_line(gaps.labels, main, strength >= FRAGMENT)
    if np.count_nonzero(main & ~in_line) > 1:
        return None
    wound = place_front(sheet, (main | in_line)[gaps.labels], gaps.grain)
    around = sheet.inside & ~wound.mask & (wound.distance < 4 * max(gaps.grain, sheet.spacing))
    stands_out = sheet.counts[wound.mask].mean() < MOST_STRAGGLERS * sheet.counts[around].mean()
    return wound if stands_out else None


def later_wound(sheet: Sheet, gaps: Gaps, anchor: np.ndarray, drift: float) -> Wound | None:
    """Every gap that reaches into `anchor`, the first wound, as far as `drift` pixels beyond it."""
    overlap = np.bincount(gaps.labels[anchor], minlength=len(gaps.strength))
    allowed = sheet.grid.dilate(anchor, max(drift, 2 * sheet.spacing))
    strength = np.where(overlap > 0, gaps.strength, 0)
    if strength.max() < 1:
        # A thin wound may have drifted clear of its anchor. That takes the evidence of a first wound.
        nearby = np.bincount(gaps.labels[allowed], minlength=len(strength)) > 0.8 * np.bincount(
            gaps.labels.flat
        )
        strength = np.where(nearby & (gaps.strength > 3), gaps.strength, strength)
    if strength.max() < ANCHORED:
        return None
    return place_front(sheet, (strength >= FRAGMENT)[gaps.labels] & allowed, gaps.grain)


def fixed_wound(sheet: Sheet, settings: MonolayerSettings) -> Wound | None:
    """DeepScratch's recipe, on a grid of the image's own pixels."""
    grid, radius = sheet.grid, settings.opening_px / 2
    occupied = ndimage.maximum_filter(
        (sheet.counts > 0) | ~sheet.imaged, settings.box_px, mode="constant", cval=1
    )
    labels, count = ndimage.label(grid.dilate(grid.erode(~occupied, radius), radius))
    if not count:
        return None
    sizes = np.bincount(labels.ravel())
    sizes[0] = 0
    largest = np.arange(count + 1) == sizes.argmax()
    parts = largest | _in_line(labels, largest, sizes > 0)
    return front_at_edge(sheet, ndimage.binary_fill_holes(parts[labels]))


def _in_line(labels: np.ndarray, main: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """The `candidates` whose centres lie in the band that the `main` parts run along, if they run along one."""
    if np.count_nonzero(candidates) == 1:
        return candidates
    rows, columns = np.nonzero(candidates[labels])
    parts, at = labels[rows, columns], np.stack([rows, columns])
    own = at[:, main[parts]]
    variances, axes = np.linalg.eigh(np.cov(own))
    if variances[1] < 4 * variances[0]:
        return main & (np.count_nonzero(main) == 1)
    across = axes[:, 0] @ (at - own.mean(axis=1, keepdims=True))
    sizes = np.maximum(np.bincount(parts, minlength=len(main)), 1)
    offsets = np.bincount(parts, across, len(main)) / sizes
    half_width = np.sqrt(3 * np.mean((across - offsets[parts])[main[parts]] ** 2))
    return candidates & (np.abs(offsets) <= half_width)


def _cuts_a_corner(sheet: Sheet, gaps: Gaps) -> np.ndarray:
    """Gaps that fill just one corner of the image and are deepest there: a piece of wall, too short to fit."""
    corners = np.ix_((0, -1), (0, -1))
    labels, depths = gaps.labels[corners].ravel(), gaps.depth[corners].ravel()
    cuts = np.zeros(len(gaps.strength), bool)
    for label, depth in zip(labels, depths, strict=True):
        if gaps.strength[label] >= FRAGMENT and np.count_nonzero(labels == label) == 1:
            own = gaps.labels == label
            # A right triangle of height h has an area of h² if it is isosceles, and 3 h² if six times as long.
            cuts[label] = np.count_nonzero(own) * sheet.grid.node_area < 3 * depth**2
    return cuts
