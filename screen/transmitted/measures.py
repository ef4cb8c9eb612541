"""What can be said of a well whose cells were not counted."""

from typing import Any

from screen.monolayer.well import WellMeasures

_OF_THE_WELL = {"time_h", "status", "unit", "n_fields", "n_times", "duration_h", "imaged_area", "well_area"}
_OF_THE_WOUND = (
    "wound_",
    "first_wound_",
    "last_wound_",
    "relative_wound_",
    "front_",
    "outline",
    "closure",
    "half_closure",
)


def wound_only(measures: WellMeasures) -> WellMeasures:
    """Drop all that was computed from texture probes as if they were cells."""

    def kept(row: dict[str, Any]) -> dict[str, Any]:
        return {
            name: value
            for name, value in row.items()
            if name in _OF_THE_WELL or name.startswith(_OF_THE_WOUND)
        }

    cells = {name: values[:0] for name, values in measures.cells.items()}
    return WellMeasures(cells, [kept(row) for row in measures.wells], kept(measures.profile))
