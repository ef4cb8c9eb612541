from pathlib import Path
from runpy import run_path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from screen.plates.wells import row_name

BENCHMARKS = Path(__file__).resolve().parents[2] / "benchmarks"


@pytest.fixture(scope="session")
def screens():
    """The screens that the full-size trials use, and the way to analyse one."""
    modules = ("synthetic_screens.py", "published_screens.py")
    return SimpleNamespace(**{k: v for name in modules for k, v in run_path(BENCHMARKS / name).items()})


@pytest.fixture(scope="session")
def in_rows():
    """Makes an experiment with a condition to a row. `shifts` are in deviations; the first is mock."""

    def make(shifts, wells=4, plates=1, seed=0):
        rng = np.random.default_rng(seed)
        rows = [
            (f"p{plate}", f"{row_name(row)}{column + 1:02}", name, "sample" if row else "negative", shift)
            for plate in range(plates)
            for row, (name, shift) in enumerate(shifts.items())
            for column in range(wells)
        ]
        table = pd.DataFrame(rows, columns=["plate", "well", "perturbation", "role", "shift"])
        return table.assign(closure=0.6 + 0.04 * (table["shift"] + rng.normal(size=len(table))))

    return make
