import numpy as np
import pytest

from screen.simulation.layout import lay_out
from screen.simulation.settings import SimulationSettings


def wells(**settings):
    return list(lay_out(SimulationSettings(**settings)))


def test_controls_lie_as_in_the_paper_and_replicates_share_their_genes():
    screen = {(well.plate, well.name): well.content for well in wells(plates=3)}
    assert [screen["plate01", name].perturbation for name in ("A01", "B12", "D01", "E12", "H12")] == [
        *("mock", "untreated", "weak_protrusion", "weak_adhesion", "mock")
    ]
    assert screen["plate01", "C05"] == screen["plate02", "C05"] != screen["plate03", "C05"]
    assert (screen["plate01", "C05"].role, screen["plate01", "C05"].known_class) == ("sample", "")


def test_shuffling_gives_each_plate_its_own_order_of_the_same_contents():
    names = [well.content.perturbation for well in wells(shuffle=True)]
    assert sorted(names[:96]) == sorted(names[96:])
    assert np.mean(np.array(names[:96]) == names[96:]) < 0.1


def test_spreads_are_as_stated():
    screen = wells(plates=200, wells=24, edge_effect=0)
    closure, density, width = np.array([[*vars(well.conditions).values()] for well in screen]).T
    logs = np.log([closure, density, width]).reshape(3, 200, 24)
    assert logs.var(axis=2, ddof=1).mean(axis=1) ** 0.5 == pytest.approx([0.1, 0.1, 0.15], rel=0.05)
    assert logs.mean(axis=2).std(axis=1) == pytest.approx([0.1, 0.1, 0.1], rel=0.15)
    counts = (density * (1 - 0.4 * width)).reshape(200, 24)
    assert np.mean(counts.std(axis=1, ddof=1) / counts.mean(axis=1)) == pytest.approx(0.1, rel=0.1)


def test_the_outermost_wells_close_less():
    screen = wells(plates=40)
    outer = np.array([well.name[0] in "AH" or well.name[1:] in ("01", "12") for well in screen])
    closure = np.array([well.conditions.closure for well in screen])
    assert closure[outer].mean() / closure[~outer].mean() == pytest.approx(0.95, abs=0.01)
