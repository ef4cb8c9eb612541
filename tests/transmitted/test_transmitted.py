import numpy as np
import pandas as pd
import pytest
import tifffile
from plates import monolayer

import screen
from screen.detection.networks import load_network
from screen.detection.sizing import mean_score
from screen.detection.spec import read_model
from screen.learning.weights import save_model
from screen.plates.images import list_images, read_image
from screen.simulation.render import render
from screen.transmitted.recognise import look_of
from screen.transmitted.texture import covered_probes

SHAPE = (400, 560)


def scratched(stain, gap, diameter=12):
    rng = np.random.default_rng(0)
    return render(monolayer(SHAPE, rng, 14, gap), SHAPE, stain, diameter, rng)


@pytest.fixture
def manifest(tmp_path):
    rows = [("A1", 0, 0.4), ("A1", 24, 0.2), ("A2", 0, 0.4), ("A2", 24, 0), ("A3", 0, 0.4), ("A3", 24, 2)]
    for well, time, gap in rows:
        tifffile.imwrite(tmp_path / f"{well}_{time}.tif", scratched("phase", gap))
    table = pd.DataFrame(
        [(f"{w}_{t}.tif", "p", w, t) for w, t, _ in rows], columns=["path", "plate", "well", "time_h"]
    )
    table.to_csv(tmp_path / "m.csv")
    return tmp_path / "m.csv"


@pytest.mark.parametrize("gap", [0, 0.3])
@pytest.mark.parametrize("stain", ["nuclei", "outlines", "cells", "mixed"])
def test_a_stain_is_not_mistaken_even_with_an_offset_and_shading(detector, stain, gap):
    image = (scratched(stain, gap) + 3000.0) * np.linspace(1, 1.5, SHAPE[1])
    assert look_of(image, lambda: mean_score(detector, image)) in ("stain", "unclear")


def test_noise_is_blank():
    noise = np.random.default_rng(0).normal(120, 4, SHAPE)
    assert look_of(noise, None) is None
    assert not len(covered_probes(noise))


def test_a_run_measures_the_wound_counts_nothing_and_says_so(manifest, client, tmp_path, caplog):
    screen.run(manifest, out := tmp_path / "out", client=client)
    assert "in transmitted light" in caplog.text
    wells = screen.query(out, "from wells order by well, time_h")
    assert wells.status.tolist() == ["ok", "ok", "ok", "closed", "ok", "low_count"]
    # The band is clear of centres, and cells reach half their width into it.
    assert wells.wound_fraction[:4].to_numpy() == pytest.approx([0.39, 0.19, 0.39, 0], abs=0.025)
    assert set(wells.measured_from) == {"texture"}
    assert wells[["n_cells", "density", "share_6", "n_stragglers", "density_front_r"]].isna().all(axis=None)
    profile = screen.query(out, "from profiles where well = 'A01'").iloc[0]
    assert profile.closure == pytest.approx(0.52, abs=0.05)
    assert profile[["first_n_cells", "n_cells_change"]].isna().all()
    assert screen.query(out, "from cells").empty


def test_only_a_model_that_learnt_the_contrast_counts_in_it(manifest, client, tmp_path):
    with pytest.raises(screen.InputError, match=r"transmitted light.*--contrast stain"):
        screen.detect(tmp_path)
    shipped = read_model(None)
    save_model(
        load_network(shipped), shipped.spec.model_copy(update={"transmitted": True}), model := tmp_path / "m"
    )
    for n, options in enumerate([{"model": model}, {"contrast": "stain"}]):
        screen.run(manifest, tmp_path / str(n), client=client, diameter=12, **options)
        assert screen.query(tmp_path / str(n), "from wells").n_cells.notna().all()


def test_real_images_are_told_apart(shared, detector):
    def looks(folder, step=1):
        images = map(read_image, list_images(shared / "data" / folder)[::step])
        return {look_of(image, lambda image=image: mean_score(detector, image)) for image in images}

    assert looks("label-free/cellprofiler-example/images") == {"transmitted", "likely transmitted"}
    assert looks("label-free/time-lapse/imgs", 3) == {"transmitted"}
    for folder, step in (("membranes/mdck-zo1", 1), ("migration/mda231", 3), ("nuclei/dsb2018/images", 12)):
        assert not looks(folder, step) & {"transmitted", "likely transmitted"}


def test_the_real_time_lapse_closes_steadily(shared, client, tmp_path):
    paths = [shared / f"data/label-free/time-lapse/imgs/{hour}.jpeg" for hour in range(11)]
    pd.DataFrame({"path": paths, "plate": "p", "well": "A1", "time_h": range(11)}).to_csv(tmp_path / "m.csv")
    screen.run(tmp_path / "m.csv", tmp_path / "out", client=client)
    wound = screen.query(tmp_path / "out", "from wells order by time_h").wound_fraction
    assert np.corrcoef(wound, range(11))[0, 1] < -0.9
    assert wound.diff().max() < 0.01
