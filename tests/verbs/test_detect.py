import json
import logging

import numpy as np
import pandas as pd
import pytest
import safetensors.numpy
import tifffile
import torch
from PIL import Image
from plates import field

import screen
from screen.detection.scoring import match
from screen.detection.spec import SHIPPED, read_model
from screen.overlay import FOUND


@pytest.fixture
def image(tmp_path):
    pixels, points = field((200, 260), 0, diameter=13)
    tifffile.imwrite(path := tmp_path / "a.tif", pixels)
    return path, points


def test_the_command_writes_cells_and_overlays_and_says_the_size(command, image, tmp_path):
    path, points = image
    done = command("detect", path, "-o", tmp_path / "cells.csv", "--overlays", tmp_path / "look")
    assert done.returncode == 0, done.stderr
    assert "Cells are about 1" in done.stderr
    cells = pd.read_csv(tmp_path / "cells.csv")
    assert list(cells) == ["image", "y", "x", "score"]
    assert set(cells.image) == {str(path)}
    assert match(cells[["y", "x"]].to_numpy(), points, 3).tally.f1 > 0.95
    picture = Image.open(tmp_path / "look" / "a.overlay.png")
    marked = picture.getpixel(tuple((cells.loc[20, ["x", "y"]] + 0.5) * picture.width / 260))
    assert "#{:02x}{:02x}{:02x}".format(*marked) == FOUND


def test_a_folder_to_parquet_twice(image, tmp_path):
    for _ in range(2):
        cells = screen.detect(tmp_path, tmp_path / "cells.parquet", diameter=13)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "cells.parquet"), cells)


def test_images_at_different_magnifications_are_each_sized(tmp_path):
    truth = {}
    for diameter in (6, 30):
        pixels, truth[diameter] = field((300, 400), 0, diameter=diameter)
        tifffile.imwrite(tmp_path / f"{diameter}.tif", pixels)
    cells = screen.detect(tmp_path)
    for diameter, points in truth.items():
        found = cells[cells.image == str(tmp_path / f"{diameter}.tif")][["y", "x"]].to_numpy()
        assert match(found, points, diameter / 2).tally.f1 > 0.93


def test_with_nothing_to_size_from_it_says_so(tmp_path, caplog):
    tifffile.imwrite(tmp_path / "empty.tif", np.random.default_rng(0).poisson(50, (99, 99)).astype(np.uint8))
    with caplog.at_level(logging.WARNING):
        assert screen.detect(tmp_path, tmp_path / "cells.csv").empty
    assert "no cells to estimate the diameter from" in caplog.text
    assert (tmp_path / "cells.csv").read_text().strip() == "image,y,x,score"


def test_another_file_is_never_overwritten(image, tmp_path):
    (out := tmp_path / "dots.csv").write_text("y,x\n1,2\n")
    with pytest.raises(screen.InputError, match=r"dots\.csv: the file holds something other"):
        screen.detect(image[0], out)
    assert out.read_text() == "y,x\n1,2\n"


def test_one_damaged_image_loses_no_others(image, tmp_path):
    (tmp_path / "b.tif").write_bytes(image[0].read_bytes()[:5000])
    with pytest.raises(screen.UnreadableImages, match=r"b\.tif"):
        screen.detect(tmp_path, tmp_path / "cells.csv")
    assert set(pd.read_csv(tmp_path / "cells.csv").image) == {str(image[0])}
    with pytest.raises(screen.InputError, match=r"b\.tif: the file is damaged"):
        screen.detect(tmp_path / "b.tif")


def test_a_channel_is_chosen_from_a_file_of_several(image, tmp_path):
    pixels = tifffile.imread(image[0])
    tifffile.imwrite(
        path := tmp_path / "two.tif", np.stack([0 * pixels, pixels]), imagej=True, metadata={"axes": "CYX"}
    )
    assert len(screen.detect(path, channel="2")) == len(screen.detect(image[0]))
    with pytest.raises(screen.InputError, match="--channel one of: 1, 2"):
        screen.detect(path)


def write_model(path, kind):
    weights, spec = safetensors.numpy.load_file(SHIPPED), read_model(None).spec.model_dump()
    if kind == "cut short":
        path.write_bytes(SHIPPED.read_bytes()[:-999])
    elif kind == "flipped bits":
        path.write_bytes(SHIPPED.read_bytes()[:-9000] + bytes(8000) + SHIPPED.read_bytes()[-1000:])
    elif kind == "pickle":
        torch.save({"weight": torch.zeros(3)}, path)
    elif kind == "foreign":
        safetensors.numpy.save_file(weights, path)
    elif kind == "newer":
        safetensors.numpy.save_file(weights, path, {"platescreen": json.dumps(spec | {"format_version": 99})})


@pytest.mark.parametrize(
    ("kind", "cause"),
    [
        ("mistyped", "no such model"),
        ("cut short", "damaged"),
        ("flipped bits", "damaged"),
        ("pickle", "not safetensors"),
        ("foreign", "not a platescreen model"),
        ("newer", "format 99"),
    ],
)
def test_a_bad_model_is_named_and_the_default_is_not_run(image, tmp_path, kind, cause):
    write_model(model := tmp_path / "mine.safetensors", kind)
    with pytest.raises(screen.InputError, match=rf"mine\.safetensors: .*{cause}"):
        screen.detect(image[0], tmp_path / "cells.csv", model=model)
    assert not (tmp_path / "cells.csv").exists()


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine with no GPU")
def test_cuda_without_a_gpu_is_an_error(image):
    with pytest.raises(screen.InputError, match="sees no GPU"):
        screen.detect(image[0], device="cuda")


@pytest.mark.parametrize(("name", "least"), [("dsb2018", 0.89), ("kromp2020", 0.91)])
def test_accuracy_on_real_nuclei(shared, tmp_path, name, least):
    from accuracy import load_yardstick

    yardstick = load_yardstick(shared / "tools" / "nuclei_benchmark.py")
    yardstick.write(yardstick.test_samples(shared / "data" / "nuclei" / name), tmp_path)
    screen.detect(tmp_path, tmp_path / "cells.csv")
    assert yardstick.score(tmp_path, tmp_path / "cells.csv", 4)[0] >= least


def test_one_colour_of_a_composite_is_chosen(tmp_path):
    (red, _), (blue, dots) = field((128, 160), 0, gap=0), field((128, 160), 1, gap=0.5)
    tifffile.imwrite(path := tmp_path / "both.tif", np.dstack([red, 0 * red, blue]), photometric="rgb")
    assert len(screen.detect(path, channel="Blue", diameter=8)) == pytest.approx(len(dots), rel=0.1)
    with pytest.raises(screen.InputError, match="red, green, blue"):
        screen.detect(path, channel="DAPI")
