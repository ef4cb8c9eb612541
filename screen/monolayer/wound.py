"""Decide which gaps are the wound."""

import numpy as np
from scipy import ndimage

from screen.monolayer.front import Wound, front_at_edge, place_front
from screen.monolayer.gaps import Gaps
from screen.monolayer.settings import MonolayerSettings
from screen.monolayer.sheet import Sheet
from screen.monolayer.strip import empty_strip
from screen.monolayer.texture import Texture, measure_texture

ANCHORED = 0.35
"""The strength that a gap needs where a wound is known to have been."""
FRAGMENT = 0.1
"""The strength that a further part needs, once the wound is established."""
RIVAL = 0.2
"""A gap with this share of the strongest one's strength is of a kind with it."""
TWIN = 0.7
"""With this share it counts wherever it lies, as a second scratch would."""
MOST_SCATTERED = 2
"""More rivals than this, apart and out of line, are the holes of a dying sheet."""
MOST_STRAGGLERS = 0.3
"""A wound's density over that around it."""


def first_wound(sheet: Sheet, gaps: Gaps) -> Wound | None:
    """The strongest gap and its other parts, unless chance, seeding or cell death could explain it."""
    strength = np.where(_cuts_a_corner(sheet, gaps), 0, gaps.strength)
    parts = main = strength >= max(1, RIVAL * strength.max())
    if main.any():
        akin = _in_line(gaps.labels, main, strength >= FRAGMENT) | _beside_strongest(
            sheet, gaps, strength, main
        )
        if np.count_nonzero(main & ~akin) > MOST_SCATTERED:
            return None
        parts = akin | (main & (strength >= TWIN * strength.max()))
    gap, texture = _add_strip(sheet, gaps, parts[gaps.labels], None)
    if not gap.any() or not _stands_out(sheet, gap, texture.grain):
        return None
    return place_front(sheet, gap, texture)


def later_wound(
    sheet: Sheet, gaps: Gaps, anchor: np.ndarray, normal: np.ndarray | None, drift: float
) -> Wound | None:
    """The gaps that reach into `anchor`, the first wound, as far as `drift` pixels beyond it.

    `normal` is the direction across the first wound, if that was a band.
    """
    count = len(gaps.strength)
    allowed = sheet.grid.dilate(anchor, max(drift, 2 * sheet.spacing))
    strength = np.where(np.bincount(gaps.labels[anchor], minlength=count) > 0, gaps.strength, 0)
    if strength.max() < 1:
        # A thin wound may have drifted clear of its anchor. That takes the evidence of a first wound.
        nearby = np.bincount(gaps.labels[allowed], minlength=count) > 0.8 * np.bincount(gaps.labels.ravel())
        strength = np.where(nearby & (gaps.strength > 1), gaps.strength, strength)
    parts = (strength >= FRAGMENT) & (strength.max() >= ANCHORED)
    gap, texture = parts[gaps.labels], gaps.texture
    if normal is not None:
        gap, texture = _add_strip(sheet, gaps, gap, normal)
    # A gap that runs on beyond any drift has been joined by the ground of dead cells, which is no wound.
    gap &= anchor if np.count_nonzero(gap & ~allowed) > 0.1 * np.count_nonzero(gap) else allowed
    return place_front(sheet, gap, texture) if gap.any() else None


def _add_strip(
    sheet: Sheet, gaps: Gaps, gap: np.ndarray, normal: np.ndarray | None
) -> tuple[np.ndarray, Texture]:
    """Join an empty strip, if there is one, and the gaps that it runs through, to the mask `gap`."""
    strip = empty_strip(sheet, normal, gap, gaps.texture.grain)
    if strip is None:
        return gap, gaps.texture
    crossed = np.bincount(gaps.labels[strip], minlength=len(gaps.strength)) > 0
    gap = gap | (crossed[gaps.labels] & (gaps.labels > 0))
    # A strip's sides are the cut itself. With the ground up to the next cells it is a gap like others.
    beside = sheet.grid.dilate(strip & ~gap, sheet.grid.steps.max() * 1.01) & (sheet.counts == 0)
    gap |= beside & sheet.inside
    return gap, measure_texture(sheet, gap)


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


def _stands_out(sheet: Sheet, gap: np.ndarray, grain: float) -> bool:
    """Whether the gap is far emptier than the ground around it, and not just a thin place in the sheet."""
    around = sheet.inside & ~gap & sheet.grid.dilate(gap, 4 * max(grain, sheet.spacing))
    # A gap along a whole side of the image has but one front, as has a sheet that peters out.
    fills_a_side = any(side.mean() > 0.9 for side in (gap[0], gap[-1], gap[:, 0], gap[:, -1]))
    most = MOST_STRAGGLERS / (4 if fills_a_side else 1)
    return bool(around.any() and sheet.counts[gap].mean() < most * sheet.counts[around].mean())


def _beside_strongest(sheet: Sheet, gaps: Gaps, strength: np.ndarray, main: np.ndarray) -> np.ndarray:
    """The strongest gap, and the `main` ones that only a bridge of a few cells parts from it."""
    if np.count_nonzero(main) == 1:
        return main
    near = sheet.grid.dilate(gaps.labels == strength.argmax(), 3 * gaps.texture.grain)
    return main & (np.bincount(gaps.labels[near], minlength=len(main)) > 0)


def _in_line(labels: np.ndarray, main: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """The `candidates` whose centres lie in the band, if any, that the `main` parts run along."""
    if np.count_nonzero(candidates) == 1:
        return candidates
    rows, columns = np.nonzero(candidates[labels])
    parts, at = labels[rows, columns], np.stack([rows, columns])
    own = at[:, main[parts]]
    variances, axes = np.linalg.eigh(np.cov(own))
    if variances[1] < 4 * variances[0]:
        return np.zeros_like(main)
    across = axes[:, 0] @ (at - own.mean(axis=1, keepdims=True))
    sizes = np.maximum(np.bincount(parts, minlength=len(main)), 1)
    offsets = np.bincount(parts, across, len(main)) / sizes
    half_width = np.sqrt(3 * np.mean((across - offsets[parts])[main[parts]] ** 2))
    return candidates & (np.abs(offsets) <= half_width)


def _cuts_a_corner(sheet: Sheet, gaps: Gaps) -> np.ndarray:
    """Gaps that fill just one corner and are deepest there: a piece of wall too short to fit."""
    corners = np.ix_((0, -1), (0, -1))
    labels, depths = gaps.labels[corners].ravel(), sheet.depth[corners].ravel()
    cuts = np.zeros(len(gaps.strength), bool)
    for label, depth in zip(labels, depths, strict=True):
        if gaps.strength[label] >= FRAGMENT and np.count_nonzero(labels == label) == 1:
            own = gaps.labels == label
            # A right triangle of height h has an area of h² if isosceles, and 3 h² if six times as long.
            cuts[label] = sheet.grid.area(own) < 3 * depth**2
    return cuts
