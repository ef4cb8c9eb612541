"""Measure one patch at one time, in pixels."""

from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from screen.monolayer import shape
from screen.monolayer.cooccurrence import count_neighbours
from screen.monolayer.density import corrected_density, tally, tally_from_front
from screen.monolayer.front import Wound
from screen.monolayer.gaps import find_gaps
from screen.monolayer.neighbours import neighbour_distances, typical_spacing
from screen.monolayer.patches import Patch
from screen.monolayer.settings import MonolayerSettings
from screen.monolayer.sheet import Sheet, lay_sheet
from screen.monolayer.voronoi import tessellate
from screen.monolayer.wound import first_wound, fixed_wound, later_wound

HOLE = 5
"""In spacings: a cell beside an empty circle of this radius is not interior."""
NEAREST_CENTRE = 3
"""In spacings: the least distance by which a bounded normalised density is divided."""


class Unmeasurable(Exception):
    """The patch's cells are no monolayer. The argument is the status that says why."""


@dataclass(frozen=True)
class Anchor:
    """What later times need of the first. An unscratched patch has no centre."""

    sheet: Sheet
    mask: np.ndarray
    grain: float
    start: shape.Centre | None
    centre: shape.Centre | None
    """`start`, moved with the plate."""

    def on(self, sheet: Sheet, moved: bool) -> np.ndarray:
        """The first wound on another time's grid, where it was or where the plate has carried it."""
        dy, dx = self.centre.point - self.start.point if moved and self.centre and self.start else (0, 0)
        return self.mask.ravel()[self.sheet.grid.nodes(sheet.grid.y - dy, sheet.grid.x - dx)] & sheet.inside


@dataclass
class Survey:
    patch: Patch
    anchor: Anchor
    cells: dict[str, np.ndarray]
    tallies: dict[str, np.ndarray]
    """Regions, each as its count of cells and its area, so that patches can be pooled by adding."""
    grain: float
    wound_area: float = 0.0
    width: float = np.nan
    roughness: float = np.nan
    rings: list[np.ndarray] = field(default_factory=list)


def survey_patch(patch: Patch, anchor: Anchor | None, settings: MonolayerSettings) -> Survey:
    """`anchor` is that of the patch's last survey, or None at its first. Raises `Unmeasurable`."""
    neighbours = _neighbours(patch.points, settings)
    sheet = lay_sheet(patch, neighbours[0], settings, anchor.sheet if anchor else None)
    drift = settings.max_drift * min(patch.fields[0].shape)
    wound, grain = _find_wound(sheet, anchor, drift, settings)
    outline = shape.trace(sheet, wound) if wound else None
    if anchor is None:
        centre = shape.find_centre(sheet, wound, outline) if wound and outline else None
        anchor = Anchor(sheet, wound.mask if wound else np.zeros_like(sheet.inside), grain, centre, centre)
    elif wound and anchor.start and settings.wound == "adaptive":
        anchor = replace(anchor, centre=anchor.start.towards(shape.centroid(sheet, wound), drift))

    cells = _measure_cells(patch.points, neighbours, sheet, wound)
    cells |= _from_centre(patch.points, anchor, settings)
    survey = Survey(patch, anchor, cells, _tally_regions(sheet, wound, anchor), grain)
    if wound and outline:
        centre = anchor.centre or shape.find_centre(sheet, wound, outline)
        survey.wound_area, survey.rings = wound.area, outline.rings
        survey.width, survey.roughness = shape.width(sheet, wound, centre), shape.roughness(outline, centre)
    elif anchor.centre:
        survey.width = 0.0
    return survey


def _neighbours(points: np.ndarray, settings: MonolayerSettings) -> np.ndarray:
    if len(points) < settings.min_cells:
        raise Unmeasurable("low_count")
    neighbours = neighbour_distances(points)
    spacing = typical_spacing(neighbours[0])
    crowd = points[neighbours[0] <= spacing * 2]
    # No image resolves cells this close: those are copies of a few points.
    if spacing < 0.01 or not neighbours[0].all():
        raise Unmeasurable("low_count")
    if np.linalg.eigvalsh(np.cov(crowd.T))[0] < (spacing / 4) ** 2:
        raise Unmeasurable("collinear")
    return neighbours


def _find_wound(
    sheet: Sheet, anchor: Anchor | None, drift: float, settings: MonolayerSettings
) -> tuple[Wound | None, float]:
    if settings.wound == "fixed":
        return fixed_wound(sheet, settings), np.nan
    if anchor is None or anchor.start is None:
        gaps = find_gaps(sheet)
        return None if anchor else first_wound(sheet, gaps), gaps.texture.grain
    region = anchor.on(sheet, moved=False)
    gaps = find_gaps(sheet, region)
    if gaps.texture.grain > max(2 * anchor.grain, 1.8 * sheet.spacing):
        raise Unmeasurable("fragmented")
    wound = later_wound(sheet, gaps, region, anchor.start.normal, drift)
    # Among few survivors the first wound itself would go unseen, and death would read as closure.
    if wound is None and gaps.texture.grain > 1.5 * anchor.sheet.spacing:
        (within, area), (everywhere, whole) = tally(sheet, region), tally(sheet, sheet.inside)
        if area < 100 * gaps.texture.grain**2 or within / area < 0.5 * everywhere / whole:
            raise Unmeasurable("low_count")
    return wound, gaps.texture.grain


def _measure_cells(
    points: np.ndarray, neighbours: np.ndarray, sheet: Sheet, wound: Wound | None
) -> dict[str, np.ndarray]:
    polygons = tessellate(points, partial(_clearance, sheet, wound), HOLE * sheet.spacing)
    tissue = sheet.inside & ~wound.mask if wound else sheet.inside
    return {
        "interior": polygons.sides > 0,
        "n_sides": polygons.sides,
        "area": polygons.area,
        "elongation": polygons.elongation,
        "neighbours": count_neighbours(polygons.pairs, polygons.sides),
        "density": corrected_density(sheet, tissue),
        "lcd_10": 1 / neighbours[0],
        "lcd_36": 1 / neighbours[1],
        "lcd_voronoi": 1 / polygons.area,
        "front_distance": sheet.grid.interpolate(wound.distance, points) if wound else np.nan * polygons.area,
    }


def _clearance(sheet: Sheet, wound: Wound | None, y: np.ndarray, x: np.ndarray) -> np.ndarray:
    """From each position to the image's edge, the well's wall or the wound, whichever is nearest."""
    clearance, nodes = sheet.grid.to_border(y, x), sheet.grid.nodes(y, x)
    if not sheet.inside.all():
        clearance = np.minimum(clearance, sheet.clearance.ravel()[nodes])
    return np.minimum(clearance, wound.distance.ravel()[nodes]) if wound else clearance


def _from_centre(points: np.ndarray, anchor: Anchor, settings: MonolayerSettings) -> dict[str, np.ndarray]:
    distance = np.abs(anchor.centre.offset(*points.T)) if anchor.centre else np.full(len(points), np.nan)
    least = NEAREST_CENTRE * anchor.sheet.spacing if settings.normalise == "bounded" else 0
    divisor = np.maximum(distance, least)
    return {"centre_distance": distance, "nearness": 1 / np.where(divisor > 0, divisor, np.nan)}


def _tally_regions(sheet: Sheet, wound: Wound | None, anchor: Anchor) -> dict[str, np.ndarray]:
    tallies = {"imaged": tally(sheet, sheet.imaged), "well": tally(sheet, sheet.inside)}
    if anchor.start:
        tallies["first_wound"] = tally(sheet, anchor.on(sheet, moved=True))
    if wound:
        tallies["wound"] = tally(sheet, wound.mask)
        tallies["open"] = tally(sheet, wound.mask & (wound.distance < -sheet.spacing / 2))
        tallies["from_front"] = tally_from_front(sheet, wound, anchor.sheet.spacing)
    return tallies
