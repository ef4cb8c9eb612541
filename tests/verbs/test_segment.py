"""`segment`, and `train` and `evaluate` for it."""

import shutil

import numpy as np
import pandas as pd
import pytest
import tifffile
import zarr
from plates import field
from scipy import ndimage

import screen
from screen.detection.spec import SHIPPED as DETECTOR
from screen.plates import loose
from screen.segmentation.masks import Prior, draw
from screen.segmentation.spec import SHIPPED
from screen.simulation.scaffold import photograph


def write_spheres(path, voxel=(1.5, 0.5, 0.5), calibrated=True):
    """Three spheres 12 µm wide."""
    z, y, x = (
        at * side
        for at, side in zip(np.ogrid[tuple(slice(round(50 / s)) for s in voxel)], voxel, strict=True)
    )
    centres = ((14.2, 12, 12), (25.9, 30, 36), (34.6, 36, 14))
    inside = sum((z - a) ** 2 + (y - b) ** 2 + (x - c) ** 2 < 36 for a, b, c in centres)
    image = photograph(inside, np.divide((0.6, 0.3, 0.3), voxel), 200, np.random.default_rng(0))
    scale = {
        "resolution": (1 / voxel[2], 1 / voxel[1]),
        "metadata": {"axes": "ZYX", "spacing": voxel[0], "unit": "um"},
    }
    tifffile.imwrite(path, image, **({"imagej": True} | scale if calibrated else {}))
    return path


@pytest.mark.parametrize("voxel", [(0.5, 0.5, 0.5), (1.0, 1.0, 1.0), (1.5, 0.5, 0.5), (2.0, 0.3, 0.3)])
def test_spheres_have_their_volume_at_any_anisotropy(tmp_path, voxel):
    nuclei = screen.segment(write_spheres(tmp_path / "s.tif", voxel), tmp_path / "out")
    assert nuclei.volume.tolist() == pytest.approx([4 / 3 * np.pi * 6**3] * 3, rel=0.05)
    assert np.allclose(nuclei[["z", "y", "x"]].to_numpy()[0] * voxel, (14.2, 12, 12), atol=0.4)


def test_the_command_writes_labels_that_match_the_table(tmp_path, command):
    stack, out = write_spheres(tmp_path / "_a b.tif"), tmp_path / "out"
    tifffile.imwrite(flat := tmp_path / "flat.tif", (drawn := field((120, 150), 0, diameter=14))[0])
    done = command("segment", stack, flat, "-o", out, "--overlays", tmp_path / "look")
    assert done.returncode == 0, done.stderr
    table = pd.read_parquet(out / "nuclei")
    for path, unit, voxel in ((stack, "µm", 0.375), (flat, "px", 1)):
        own, labels = table[table.image == str(path)], tifffile.imread(out / path.name)
        assert labels.shape == tifffile.imread(path).shape
        assert np.allclose(np.bincount(labels.ravel())[own.label] * voxel, own.volume)
        assert (set(own.unit), len(own)) == ({unit}, labels.max())
        assert (tmp_path / "look" / f"{path.stem}.overlay.png").exists()
    assert len(own) == pytest.approx(len(drawn[1]), rel=0.15)
    assert own.z.isna().all()
    assert loose.read_header(out / stack.name, None).scale == (0.5, 1.5)
    assert screen.query(out, "select count(*) n from nuclei").n[0] == len(table)


def test_zarr_labels_and_a_stack_too_large_to_hold(tmp_path, monkeypatch):
    from yaozarrs import validate_zarr_store

    stack = write_spheres(tmp_path / "s.tif")
    held = screen.segment(stack, tmp_path / "out")
    monkeypatch.setattr(loose, "MOST_HELD", 1000)
    pd.testing.assert_frame_equal(screen.segment(stack, tmp_path / "out", labels="zarr"), held)
    assert len(pd.read_parquet(tmp_path / "out" / "nuclei")) == 3
    validate_zarr_store(tmp_path / "out/s.ome.zarr")
    assert np.array_equal(
        zarr.open_group(tmp_path / "out/s.ome.zarr")["0"], tifffile.imread(tmp_path / "out/s.tif")
    )


def test_voxels_are_never_assumed(tmp_path):
    stack = write_spheres(tmp_path / "s.tif", calibrated=False)
    with pytest.raises(screen.InputError, match=r"s\.tif: .*pixel size or z step.*--voxel-size"):
        screen.segment(stack, tmp_path / "out")
    assert not (tmp_path / "out").exists()
    assert len(screen.segment(stack, tmp_path / "out", voxel_size=(1.5, 0.5, 0.5))) == 3


def test_a_later_image_of_the_same_name_replaces_nothing(tmp_path):
    for seed, name in enumerate(("monday", "tuesday")):
        (tmp_path / name).mkdir()
        tifffile.imwrite(tmp_path / name / "A01.tif", field((96, 96), seed, diameter=14)[0])
    for _ in range(2):
        first = screen.segment(tmp_path / "monday", tmp_path / "out", diameter=14)
    with pytest.raises(screen.InputError, match=r"would replace those of .*monday"):
        screen.segment(tmp_path / "tuesday", tmp_path / "out", diameter=14)
    assert pd.read_parquet(tmp_path / "out/nuclei").x.tolist() == first.x.tolist() != []


def test_bad_input_loses_nothing(tmp_path):
    (tmp_path / "other").mkdir()
    stack, out = write_spheres(tmp_path / "s.tif"), tmp_path / "out"
    before = stack.read_bytes()
    for inputs, folder, options, message in (
        (stack, tmp_path, {}, "could replace it"),
        ([stack, shutil.copy(stack, tmp_path / "other")], out, {}, "one file of labels"),
        (stack, tmp_path / "other", {}, "not empty"),
        (stack, out, {"model": DETECTOR}, "this is a detector"),
        (stack, out, {"model": SHIPPED[2]}, "for flat images, and these are stacks"),
    ):
        with pytest.raises(screen.InputError, match=message):
            screen.segment(inputs, folder, **options)
    with pytest.raises(screen.InputError, match="this is a segmenter"):
        screen.detect(stack, model=SHIPPED[2])
    assert (stack.read_bytes(), out.exists()) == (before, False)
    (cut := tmp_path / "cut.tif").write_bytes(before[:5000])
    with pytest.raises(screen.UnreadableImages, match=r"cut\.tif"):
        screen.segment([cut, stack], out)
    assert len(pd.read_parquet(out / "nuclei")) == 3


@pytest.mark.parametrize("name", ["xyz_8bit*", "*.czi"])
def test_real_confocal_files(shared, tmp_path, name):
    path = next((shared / "data/confocal-files").glob(name))
    if path.suffix == ".czi":
        with pytest.raises(screen.InputError, match="several times or positions"):
            screen.segment(path, tmp_path / "out")
    else:
        assert 5 < screen.segment(path, tmp_path / "out").diameter.median() < 25


def write_set(folder, count, masks, dark=False):
    for n in range(count):
        labels = draw(
            Prior(14.0, 0.12, 1.0, 1.0), (128, 128), 0.25, rng := np.random.default_rng([n, masks])
        ).labels
        stain = ndimage.gaussian_filter((labels == 0) if dark else (labels > 0), 0.5, output=float)
        for kind, pixels in (("images", photograph(stain, 0.5, 100, rng)), ("masks", labels))[: 1 + masks]:
            (folder / kind).mkdir(parents=True, exist_ok=True)
            tifffile.imwrite(folder / kind / f"{n}.tif", pixels)
    return folder


def test_a_real_nucleus_that_lies_flat(shared, tmp_path):
    path = shared / "data/confocal-files/xyzc_16bit__dna_conf_wf.tif"
    # A plain threshold gives it 1,450 µm³.
    assert screen.segment(path, tmp_path, channel="1").volume.tolist() == [pytest.approx(1450, rel=0.15)]


def test_learning_without_labels(tmp_path):
    gan = {"network": {"width": 6, "crop": 32}, "share": 0.4}
    small = {"steps": 330, "epochs": 2, "widths": (12, 16), "batch": 4, "gan": gan}
    model = tmp_path / "models" / "m"
    spec = screen.train(write_set(tmp_path / "bare", 3, False), model, task="segment", segmenter=small)
    assert (spec.saw_labels, spec.gan, list(model.parent.iterdir())) == (False, None, [model])
    scores = screen.evaluate(write_set(tmp_path / "test", 2, True), model=model)
    assert scores.method.tolist() == ["model", "threshold"]
    assert scores.dice[0] > 0.85
    assert scores.f1[0] > 0.7


def test_masks_teach_the_shipped_model_a_new_contrast(tmp_path):
    data, model = write_set(tmp_path / "dark", 4, True, dark=True), tmp_path / "m"
    assert screen.evaluate(data, task="segment", diameter=14).dice[0] < 0.5
    spec = screen.train(data, model, task="segment", segmenter={"steps": 150, "epochs": 1, "batch": 4})
    assert spec.saw_labels
    assert "Fine-tuned from" in spec.credit
    assert screen.evaluate(data, model=model, diameter=14).dice[0] > 0.85


def test_accuracy_on_real_embryos(shared):
    scores = screen.evaluate(shared / "data/volumes/bbbc050-test", task="segment").set_index("method")
    assert scores.dice["model"] >= 0.85 > scores.dice["threshold"]
    assert scores.f1["model"] >= 0.84 > scores.f1["threshold"]
