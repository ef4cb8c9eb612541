"""The columns of `cells`, `wells` and `profiles`, each declared once with its unit and formula."""

from itertools import pairwise, product

from screen.column import Column
from screen.monolayer.cooccurrence import SHARED, SIDES
from screen.monolayer.density import FRONT_BINS
from screen.monolayer.statistics import STATISTICS


def _number(name: str, unit: str, meaning: str) -> Column:
    return Column(name, "float32", unit, meaning)


SCALES = {"lcd_10": -1, "lcd_36": -1, "lcd_voronoi": -2}
"""The three scales of local cell density, each with the power of length in its unit."""
POWERS = {"L": 1, "L²": 2, "1/L": -1, "1/L²": -2, "1/L³": -3}
_UNITS = {power: unit for unit, power in POWERS.items()}

_TIME = Column("time_h", "float64", "h", "When the well was imaged.")
_UNIT = Column("unit", "string", "", "The length unit L: `µm` if the pixel size is known, else `px`.")

CELLS = (
    _TIME,
    Column("field", "int32", "", "The field in which the cell was counted."),
    _number("y", "px", "Row in the field's image; 0 is the centre of the first pixel."),
    _number("x", "px", "Column in the field's image."),
    _number("well_y", "px", "`y` plus the field's position in the well. Null where that is unknown."),
    _number("well_x", "px", "`x` plus the field's position in the well."),
    _number("score", "", "The detector's confidence."),
    Column(
        "interior",
        "bool",
        "",
        "No cell beyond the image, the well's wall or the wound's front could change its Voronoi polygon.",
    ),
    Column("n_sides", "int32", "", "Sides of the Voronoi polygon. Null unless `interior`."),
    _number("area", "L²", "Area of the Voronoi polygon. Null unless `interior`."),
    _number("elongation", "", "Long over short axis of the ellipse with that polygon's second moments."),
    _number(
        "density",
        "1/L²",
        "Edge-corrected cells per area: a Gaussian-weighted count (σ of two spacings) over the "
        "equally weighted area that is imaged, in the well and not wound.",
    ),
    _number("lcd_10", "1/L", "Local cell density: 1 / distance to the 10th neighbour."),
    _number("lcd_36", "1/L", "1 / distance to the 36th neighbour: DeepScratch's LCD. Low beside any edge."),
    _number("lcd_voronoi", "1/L²", "1 / `area`."),
    _number("front_distance", "L", "To the wound's front at this time; negative in it, null without one."),
    _number("centre_distance", "L", "To the first wound's centre line, or its centre if it is round."),
    _number("normalised_density", "1/L²", "`lcd_36` / max(`centre_distance`, three spacings)."),
)

_WOUND = (
    _number("wound_fraction", "", "`wound_area` / `imaged_area`; 0 in a monolayer with no gap."),
    _number("wound_area", "L²", "Area of all the wound's parts, stragglers' ground included."),
    _number("wound_width", "L", "Width of the straight band, or diameter of the disc, of that area."),
    Column("wound_shape", "string", "", "`band` or `round`, at the first time."),
    _number("front_roughness", "L", "RMS distance of the front from two parallel lines, or from a circle."),
    Column("n_stragglers", "int32", "", "Cells more than half a spacing inside the wound."),
    _number("closure", "", "1 − `wound_area` / that of the first time. Null in a well imaged once."),
    _number(
        "relative_wound_density",
        "%",
        "100 (w − w₀) / (c − w₀): w is the density in the first wound, w₀ its first value, c that outside.",
    ),
    Column("outline", "outline", "px", "The wound's boundary, in `outline_field`'s coordinates."),
    Column(
        "outline_field", "int32", "", "The field that `outline` is drawn in. Null: in `well_y`, `well_x`."
    ),
)

_POSITIVE = (
    _number("density", "1/L²", "Cells outside the wound / (`well_area` − `wound_area`)."),
    _number("clumping", "", "RMS distance to the nearest cell in the tissue, over that for random points."),
    _number("area_mean", "L²", "Mean `area` of interior cells."),
    _number("area_cv", "", "Standard deviation of `area` / its mean."),
    _number("elongation_mean", "", "Mean `elongation` of interior cells."),
    *(
        _number(
            f"density_front_{near}_{far}",
            "1/L²",
            f"Cells per area from {near} to {far} spacings (those of the first time) behind the front.",
        )
        for near, far in pairwise(FRONT_BINS)
    ),
)

_SIGNED = (
    *(_number(f"share_{n}", "", f"Share of interior cells with {n} sides.") for n in SIDES),
    _number("lewis_r", "", "Pearson's r of `n_sides` with `area`."),
    _number("density_centre_r", "", "Pearson's r of `density` with `centre_distance`, outside the wound."),
    _number("density_front_r", "", "Pearson's r of `density` with `front_distance`, outside the wound."),
    _number(
        "lcd_centre_r", "", "Pearson's r of `lcd_36` with `centre_distance`: DeepScratch's, edge-biased."
    ),
)

_DISTRIBUTIONS = tuple(
    _number(
        f"{prefix}{scale}_{key}",
        "" if key == "skew" else _UNITS[power - bool(prefix)],
        f"The {statistic} of `{scale}`{divided}, over interior cells.",
    )
    for prefix, divided in (("", ""), ("normalised_", " / max(`centre_distance`, three spacings)"))
    for scale, power in SCALES.items()
    for key, statistic in STATISTICS.items()
)


def _cooccurrence(n: int, m: int) -> list[Column]:
    name = f"neighbours_{n}_{m}"
    return [
        _number(name, "", f"Mean number of {m}-sided neighbours of a {n}-sided cell."),
        _number(f"{name}_expected", "", f"{n} × the share of all sides that belong to {m}-sided cells."),
        _number(f"{name}_excess", "", f"`{name}` − `{name}_expected`."),
        *(
            _number(
                f"{name}_with_{k}",
                "",
                f"Share of {n}-sided cells with {k}{' or more' * (k == SHARED[-1])} {m}-sided neighbours.",
            )
            for k in SHARED
        ),
    ]


WELLS = (
    _TIME,
    Column(
        "status",
        "string",
        "",
        "The first that applies of `missing`, `failed`, `saturated`, `out_of_focus`, `low_count`, "
        "`collinear`, `fragmented`, `no_wound`, `closed` and `ok`.",
    ),
    Column("n_cells", "int32", "", "Cells, each counted once."),
    Column("n_interior", "int32", "", "Interior cells."),
    Column("n_fields", "int32", "", "Fields with enough cells to be measured."),
    _UNIT,
    _number("imaged_area", "L²", "Area of those fields, overlaps counted once."),
    _number("well_area", "L²", "The part of `imaged_area` within the well's wall."),
    _number("saturated_fraction", "", "Share of pixels that are clipped, in the median field."),
    _number("blur", "", "Width of the finest detail in the median field, in diameters of what is stained."),
    *_WOUND,
    *_POSITIVE,
    *_SIGNED,
    *_DISTRIBUTIONS,
    *(column for n, m in product(SIDES, SIDES) for column in _cooccurrence(n, m)),
)

CHANGES = {
    "n_cells": True,
    "front_roughness": True,
    **{column.name: True for column in _POSITIVE},
    **{column.name: False for column in _SIGNED},
    **{column.name: not column.name.endswith("_skew") for column in _DISTRIBUTIONS},
}
"""The columns of `wells` whose change is in `profiles`, and whether each is a positive quantity."""

PROFILES = (
    Column("status", "string", "", "The first time's status if it is not `ok`, else the last time's."),
    Column("n_times", "int32", "", "Times at which the well was measured."),
    _number("duration_h", "h", "Last time − first time."),
    _UNIT,
    _number("closure", "", "1 − last `wound_area` / first. Null if imaged once or never scratched."),
    _number(
        "front_speed",
        "L/h",
        "Least-squares slope of −`wound_width` / 2 against time, up to closing; then a lower bound.",
    ),
    _number("half_closure_h", "h", "Time to a closure of 0.5, interpolated. Null if it is never reached."),
    _number("relative_wound_density", "%", "That of the last time."),
    *(
        column._replace(name=f"{end}_{column.name}", meaning=f"`{column.name}` at the {end} time.")
        for end in ("first", "last")
        for column in WELLS
        if column.name in ("n_cells", "wound_fraction", "wound_width", "density")
    ),
    *(
        _number(
            f"{name}_change",
            "",
            f"log₂(last / first) of `{name}`." if positive else f"Last − first `{name}`.",
        )
        for name, positive in CHANGES.items()
    ),
)
