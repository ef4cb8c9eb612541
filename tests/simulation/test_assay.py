import numpy as np
import pytest

from screen.monolayer.frames import Field, Frame
from screen.monolayer.settings import MonolayerSettings
from screen.monolayer.well import measure_well
from screen.simulation.assay import Conditions, run_assay
from screen.simulation.mechanisms import MECHANISMS, Mechanism
from screen.simulation.settings import SimulationSettings


def grow(mechanism, seed=0, conditions=None, **settings):
    settings = SimulationSettings(**settings)
    return list(run_assay(mechanism, conditions or Conditions(), settings, np.random.default_rng(seed)))


def closure(shots):
    return 1 - shots[-1].wound_fraction / shots[0].wound_fraction


@pytest.fixture(scope="module")
def wells():
    return {name: [grow(mechanism, seed) for seed in range(3)] for name, mechanism in MECHANISMS.items()}


def test_the_mechanisms_close_and_grow_as_stated(wells):
    closures = {name: np.mean([closure(shots) for shots in own]) for name, own in wells.items()}
    counts = {name: np.mean([len(shots[1].points) for shots in own]) for name, own in wells.items()}
    assert [closures[name] for name in ("mock", "weak_protrusion", "weak_adhesion")] == pytest.approx(
        [0.75, 0.38, 0.38], abs=0.03
    )
    assert closures["fast"] > 0.9
    assert counts["weak_adhesion"] == pytest.approx(counts["weak_protrusion"], rel=0.05)
    assert counts["toxic"] < 0.5 * counts["mock"]
    assert counts["non_dividing"] < len(wells["mock"][0][0].points) < 0.9 * counts["mock"]


@pytest.mark.parametrize("name", ["mock", "weak_protrusion", "weak_adhesion"])
def test_the_measured_wound_agrees_with_the_truth(name, wells):
    for shots in wells[name]:
        frames = [Frame(shot.time_h, [Field(0, shot.points, None, (512, 1392))]) for shot in shots]
        rows = measure_well(frames, MonolayerSettings(), None).wells
        truth = [shot.wound_fraction for shot in shots]
        assert [row["wound_fraction"] for row in rows] == pytest.approx(truth, abs=0.025)
        assert (truth[0], rows[0]["density"]) == pytest.approx((0.4, 0.0055), rel=0.05)


def test_a_wells_conditions_set_its_closure_width_and_density(wells):
    first, last = grow(
        MECHANISMS["weak_protrusion"], conditions=Conditions(closure=1.2, density=0.8, width=1.2)
    )
    assert closure([first, last]) == pytest.approx(1.2 * closure(wells["weak_protrusion"][0]), rel=0.1)
    assert first.wound_fraction == pytest.approx(0.48, rel=0.03)
    assert len(first.points) == pytest.approx(0.8 * 0.0055 * 512 * 1392 * 0.52, rel=0.05)


def test_a_round_gap_closes_over_any_times():
    shots = grow(MECHANISMS["mock"], gap="round", shape=(400, 400), times_h=(0, 0.5, 6, 12))
    areas = [shot.wound_fraction for shot in shots]
    assert areas[0] == pytest.approx(0.4, rel=0.06)
    assert areas[0] > areas[2] > areas[3] > 0


def test_a_well_in_which_every_cell_dies_is_empty():
    first, last = grow(Mechanism(death=0.6), shape=(128, 128))
    assert (len(first.points) > 0, len(last.points)) == (True, 0)
