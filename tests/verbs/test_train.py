import numpy as np
import pandas as pd
import pytest
import tifffile
from PIL import Image
from plates import field, monolayer

import screen
from screen.simulation.render import render
from screen.training_data import read_labelled

SHAPE = (150, 230)


def write_data(folder, count=3, stain="nuclei", diameter=8):
    for name in ("images", "dots"):
        (folder / name).mkdir(parents=True)
    for n in range(count):
        rng = np.random.default_rng([count, n])
        points = monolayer(SHAPE, rng, 1.6 * diameter)
        tifffile.imwrite(folder / "images" / f"{n}.tif", render(points, SHAPE, stain, diameter, rng))
        np.savetxt(folder / "dots" / f"{n}.csv", points, delimiter=",", header="y,x", comments="")
    return folder


def test_fine_tuning_learns_a_new_contrast_and_the_model_is_used(tmp_path):
    data, unseen = (write_data(tmp_path / str(n), n, "phase", 12) for n in (6, 2))
    model = tmp_path / "phase.safetensors"
    spec = screen.train(data, model, credit="Simulated.", train={"steps": 250, "batch": 8, "epochs": 1})
    assert spec.credit.startswith("Simulated. Fine-tuned from: ")
    assert spec.scores["f1"] > 0.9
    assert spec.transmitted
    before, after = (screen.evaluate(unseen, model=m).f1[0] for m in (None, model))
    assert before < 0.8 < 0.9 < after
    with pytest.raises(screen.InputError, match="exists already"):
        screen.train(data, model)


def test_the_command_takes_a_budget_in_minutes(command, tmp_path):
    done = command("train", write_data(tmp_path), "-o", tmp_path / "m", "--minutes", 0.02, "--task", "detect")
    assert done.returncode == 0, done.stderr
    assert "Epoch 8 of 8" in done.stderr
    assert "held-out images" in done.stderr


def test_evaluate_counts_false_and_missed_cells_and_draws_them(tmp_path):
    data = write_data(tmp_path, 1)
    clean = screen.evaluate(data, diameter=8).iloc[0]
    points = np.loadtxt(data / "dots/0.csv", delimiter=",", skiprows=1)
    inner = np.flatnonzero((np.abs(points - (75, 50)) < 25).all(axis=1))[:3]
    spoilt = np.vstack([np.delete(points, inner, axis=0), [[40, 115], [90, 115]]])
    np.savetxt(data / "dots/0.csv", spoilt, delimiter=",", header="y,x", comments="")
    scores = screen.evaluate(data, diameter=8, overlays=tmp_path / "look")
    assert scores.radius_px.tolist() == [4, 10]
    assert (scores.false[0] - clean.false, scores.missed[0] - clean.missed) == (3, 2)
    assert scores.count_error[0] == abs(scores.false[0] - scores.missed[0]) / (
        scores.true[0] + scores.missed[0]
    )
    colours = {colour for _, colour in Image.open(tmp_path / "look/0.overlay.png").getcolors(999)}
    assert {(0, 224, 112), (255, 47, 160), (48, 176, 255)} <= colours


@pytest.mark.parametrize(
    "text",
    [
        " ,Area,Mean,X,Y\n1,0,9,200.5,10\n",
        " \tX\tY\tSlice\n1\t200.5\t10\t1\n",
        "index,axis-0,axis-1\n0,10.0,200.5\n",
        "\ufeffDots\r\nY;X\r\n10;200,5\r\n;\r\n",
    ],
    ids=["Fiji", "Fiji with tabs", "napari", "a German Excel"],
)
def test_dots_as_tools_save_them(tmp_path, text):
    (write_data(tmp_path, 1) / "dots/0.csv").write_text(text)
    [example] = read_labelled(tmp_path).values()
    assert example.points.tolist() == [[10, 200.5]]


@pytest.mark.parametrize("text", ["", "\n", "y,x\n"])
def test_an_empty_dots_file_is_an_empty_image(tmp_path, text):
    (write_data(tmp_path, 1) / "dots/0.csv").write_text(text)
    assert [len(example.points) for example in read_labelled(tmp_path).values()] == [0]


def test_masks_give_centres_and_sizes_even_in_black_and_white(tmp_path):
    mask = np.zeros((40, 50), np.uint8)
    mask[4:10, 6:12] = mask[20:26, 30:36] = 255
    for name in ("images", "masks"):
        (tmp_path / name).mkdir()
        Image.fromarray(mask).save(tmp_path / name / "a.png")
    [example] = read_labelled(tmp_path).values()
    assert example.points.tolist() == [[6.5, 8.5], [22.5, 32.5]]
    assert example.diameter == pytest.approx(np.sqrt(4 * 36 / np.pi))


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda d: (d / "dots/1.csv").write_text("y,x\n200,10\n"), r"1\.csv: .*outside.*swapped"),
        (lambda d: (d / "dots/1.csv").write_text("a,b\n1,2\n"), r"1\.csv: .*no column"),
        (
            lambda d: (d / "dots/1.csv").write_text("index,axis-0,axis-1,axis-2\n0,0,5,6\n"),
            r"1\.csv: .*two axes",
        ),
        (lambda d: (d / "dots/1.csv").unlink(), r"1\.tif: the image has no labels"),
        (lambda d: (d / "images/1.tif").unlink(), r"1\.csv: there is no image"),
        (lambda d: (d / "dots/1.csv").write_text(""), "at least two images with cells"),
        (lambda d: (d / "images").rename(d / "pictures"), "no `images` folder"),
    ],
)
def test_bad_labels_are_named(tmp_path, spoil, message):
    spoil(write_data(tmp_path, 2))
    with pytest.raises(screen.InputError, match=message):
        screen.train(tmp_path, tmp_path / "m", diameter=8)
    assert not (tmp_path / "m").exists()


def test_evaluate_reads_the_named_channel(tmp_path):
    (image, dots), other = field((128, 160), 0), field((128, 160), 1)[0]
    for kind in ("images", "dots"):
        (tmp_path / kind).mkdir()
    tifffile.imwrite(
        tmp_path / "images/a.tif", np.array([other, image]), imagej=True, metadata={"axes": "CYX"}
    )
    pd.DataFrame(dots, columns=["y", "x"]).to_csv(tmp_path / "dots/a.csv", index=False)
    wrong, right = (screen.evaluate(tmp_path, channel=name, diameter=8).f1[0] for name in "12")
    assert wrong < 0.7 < 0.95 < right
