from pathlib import Path

import numpy as np
import pytest
import torch
from plates import field
from scipy import ndimage

from screen import InputError
from screen.detection.crops import Crops
from screen.detection.detector import Detector
from screen.detection.examples import Example
from screen.detection.recipe import Recipe
from screen.detection.scoring import match
from screen.detection.spec import NetworkSpec, read_model
from screen.detection.training import Trainer
from screen.learning.split import hold_out
from screen.settings import load_settings

CPU = torch.device("cpu")
PAPER = Path(__file__).parents[2] / "configs" / "deepscratch-paper.yaml"


def examples(count, stain="", diameter=8):
    return [
        Example(f"{stain}{n}", *field((112, 128), n, 0, diameter), diameter, stain=stain)
        for n in range(count)
    ]


def test_whole_images_are_held_out_of_each_stain():
    learn, judge = hold_out(examples(10, "a") + examples(2, "b"), 0.2, seed=0)
    assert sorted(e.stain for e in judge) == ["a", "a", "b"]
    assert len({e.name for e in learn + judge}) == 12


@pytest.mark.parametrize("diameter", [6, 8, 23])
def test_labels_stay_on_their_cells_through_augmentation(diameter):
    points = np.mgrid[2:18:3, 2:18:3].reshape(2, -1).T * diameter + np.random.default_rng(0).integers(
        0, 3, (36, 2)
    )
    image = np.zeros((19 * diameter,) * 2)
    image[tuple(points.T)] = 1
    image = ndimage.gaussian_filter(image, 1.5 * diameter / 8) * 4095 * 14 * (diameter / 8) ** 2
    recipe = Recipe(augmentation="published", batch=16, sigma=1.5)
    crops = Crops([Example("", image, points, diameter)], recipe, NetworkSpec(scaling="12-bit"))
    batch = crops.batch(np.random.default_rng(0))
    for pixels, belief, counted in zip(batch.images, batch.beliefs, batch.weights > 0, strict=True):
        assert np.corrcoef(pixels[counted], belief[counted])[0, 1] > 0.97


def test_each_batch_is_balanced_between_stains_however_many_images_each_has():
    dark, lit = (np.full((99, 99), value) for value in (0, 4095))
    many = [Example(str(n), dark, np.zeros((0, 2)), stain="many") for n in range(30)]
    recipe = Recipe(augmentation="published", batch=16)
    crops = Crops(
        [*many, Example("", lit, np.zeros((0, 2)), stain="one")], recipe, NetworkSpec(scaling="12-bit")
    )
    for seed in range(5):
        assert (crops.batch(np.random.default_rng(seed)).images[:, 0, 32, 32] > 0.3).sum() == 8


def test_a_network_learns_from_scratch(tmp_path):
    data = examples(5)
    spec = Trainer(
        data[:3], data[3:4], Recipe(network=NetworkSpec(), steps=150, batch=8, epochs=1), None, CPU
    ).fit(tmp_path / "m")
    model = read_model(tmp_path / "m")
    assert model.spec == spec
    assert spec.training["steps"] == 150
    assert (
        match(Detector.load(model, "cpu").detect(data[4].image, 8).points, data[4].points, 4).tally.f1 > 0.9
    )


def test_interrupted_training_resumes_to_the_same_model(tmp_path):
    data, recipe = examples(3), Recipe(steps=12, batch=4, epochs=3)

    def trainer(recipe=recipe):
        return Trainer(data[:2], data[2:], recipe, read_model(None), CPU)

    def interrupt(progress):
        if progress > 0.8:
            raise KeyboardInterrupt

    unbroken = trainer()
    unbroken.fit(tmp_path / "unbroken")
    with pytest.raises(KeyboardInterrupt):
        trainer().fit(tmp_path / "m", interrupt)
    with pytest.raises(InputError, match=r"m\.checkpoint: this is unfinished training on other"):
        trainer(recipe.model_copy(update={"seed": 1})).fit(tmp_path / "m")
    seen, resumed = [], trainer()
    resumed.fit(tmp_path / "m", seen.append)
    assert seen[0] == pytest.approx(8 / 12)
    for these, those in zip(resumed.network.parameters(), unbroken.network.parameters(), strict=True):
        assert torch.equal(these, those)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m", "unbroken"]


@pytest.mark.parametrize("architecture", ["unet", "resnet"])
def test_the_published_recipe_trains_through_the_same_code(tmp_path, architecture):
    small = {"steps": 2, "batch": 64, "epochs": 1, "network": {"architecture": architecture, "maps": 2}}
    recipe, data = load_settings(PAPER, {"train": small}).train, examples(2)
    trainer = Trainer(data[:1], data[1:], recipe, None, CPU)
    before = trainer._held_out_loss()
    spec = trainer.fit(tmp_path / "m")
    assert trainer._held_out_loss() < before
    assert (spec.network.scaling, spec.peaks.window, spec.peaks.relative) == ("12-bit", 3, True)
    assert {name: spec.training[name] for name in ("sigma", "crop", "loss", "learning_rate", "best_by")} == {
        "sigma": 2.5,
        "crop": 96,
        "loss": "squared",
        "learning_rate": 1.28e-4,
        "best_by": "loss",
    }
