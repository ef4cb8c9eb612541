"""A well over time: closure, speed, and the change in each measure."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from screen.monolayer.columns import CHANGES
from screen.monolayer.settings import MonolayerSettings
from screen.monolayer.statistics import ratio

Row = dict[str, Any]


def progress(first: Row, row: Row) -> Row:
    """How far `row` has come since the `first` time. Empty unless both were measured, from a wound."""
    if not first.get("wound_area") or "wound_area" not in row:
        return {}
    start = first["density_in_first_wound"]
    gained, possible = row["density_in_first_wound"] - start, row["density_outside_first_wound"] - start
    return {
        "closure": 1 - row["wound_area"] / first["wound_area"],
        "relative_wound_density": 100 * ratio(gained, possible),
    }


def profile(rows: Sequence[Row], settings: MonolayerSettings) -> Row:
    """The row of `profiles` for a well's rows of `wells`, which are in order of time."""
    first, last = rows[0], rows[-1]
    unusable_end = last["status"] not in ("ok", "closed", "no_wound")
    use_last = first["status"] == "ok" or (first["status"] == "no_wound" and unusable_end)
    result = {
        "status": last["status"] if use_last else first["status"],
        "n_times": sum("wound_area" in row for row in rows),
        "duration_h": last["time_h"] - first["time_h"],
        "unit": first["unit"],
    }
    for name in ("n_cells", "wound_fraction", "wound_width", "density"):
        result |= {f"first_{name}": first.get(name), f"last_{name}": last.get(name)}
    if len(rows) == 1:
        return result
    result |= {name: last.get(name) for name in ("closure", "relative_wound_density")}
    for name, positive in CHANGES.items():
        if first.get(name) is not None and last.get(name) is not None:
            result[f"{name}_change"] = _change(first[name], last[name], positive, settings)
    return result | _kinetics([row for row in rows if "closure" in row and row["status"] in ("ok", "closed")])


def _change(first: float, last: float, positive: bool, settings: MonolayerSettings) -> float:
    if settings.change == "fold":
        return last / first if first else np.nan
    if not positive:
        return last - first
    return float(np.log2(last / first)) if first > 0 and last > 0 else np.nan


def _kinetics(rows: Sequence[Row]) -> Row:
    if len(rows) < 2:
        return {}
    time, closure, width = (
        np.array([row[name] for row in rows]) for name in ("time_h", "closure", "wound_width")
    )
    # Once the wound has closed, further times say nothing of speed and would only flatten the slope.
    end = int(np.argmax(closure >= 1)) + 1 if (closure >= 1).any() else len(rows)
    result = {"front_speed": -float(np.polyfit(time[:end], width[:end], 1)[0]) / 2} if end > 1 else {}
    after = int(np.argmax(closure >= 0.5))
    if after:
        around = slice(after - 1, after + 1)
        result["half_closure_h"] = float(np.interp(0.5, closure[around], time[around]) - time[0])
    return result
