from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from plates import field

from screen import InputError
from screen.learning.budget import Budget
from screen.segmentation import adgan, label_free, masks
from screen.segmentation.adgan import Critic, Translator, critic_loss, translator_losses
from screen.segmentation.adgan_training import GanTrainer, Scenery, diagnose
from screen.segmentation.examples import Example
from screen.segmentation.nuclei import from_labels, typical_width
from screen.segmentation.recipe import GanRecipe, SegmenterRecipe
from screen.segmentation.spec import GanSpec, SegmenterSpec
from screen.segmentation.volume import Volume
from screen.settings import load_settings

TINY, CPU = GanSpec(width=4, critic_width=4, crop=24), torch.device("cpu")
SPEC = SegmenterSpec(axes=2, diameter=8, gan=TINY)


@pytest.fixture(scope="module")
def images():
    return [Example(str(n), Volume(field((96, 96), n)[0], (1, 1)), 8.0) for n in range(2)]


@pytest.mark.parametrize("axes", [2, 3])
@pytest.mark.parametrize(
    ("loss", "reached"),
    [
        ("reconstruction", {"encoder", "decoder"}),
        ("cycle", {"encoder"}),
        ("content", {"encoder"}),
        ("adversarial", {"encoder"}),
        ("critic", {"critic"}),
    ],
)
def test_which_loss_reaches_which_weights(axes, loss, reached):
    torch.manual_seed(0)
    translator, critic = Translator(axes, TINY), Critic(axes, TINY)
    losses, rebuilt, fakes = translator_losses(translator, critic, tuple(torch.randn(2, 2, 1, *[16] * axes)))
    (critic_loss(critic, rebuilt, fakes) if loss == "critic" else losses[loss]).backward()
    for name, part in {
        "encoder": translator.encoder,
        "decoder": translator.decoder,
        "critic": critic,
    }.items():
        kernels = [p.grad is not None and bool(p.grad.any()) for p in part.parameters() if p.ndim > 1]
        assert set(kernels) == {name in reached}, name


def test_the_domain_sets_the_normalisation_and_so_a_tile_depends_on_all_of_itself():
    torch.manual_seed(0)
    translator, image = Translator(2, TINY), torch.randn(1, 1, 128, 128)
    assert not torch.allclose(*(translator.encode(image, domain) for domain in (adgan.IMAGE, adgan.MASK)))
    far = image.clone()
    far[..., 112:] += 3
    assert not torch.allclose(translator(image)[..., :8], translator(far)[..., :8], atol=1e-3)


def test_the_published_network_costs_what_the_published_one_does():
    from torch.utils.flop_counter import FlopCounterMode

    spec = load_settings(Path(__file__).parents[2] / "configs/adgan-paper.yaml", {}).segmenter.gan.network
    with torch.device("meta"), FlopCounterMode(display=False) as counter:
        Translator(3, spec)(torch.empty(1, 1, 64, 512, 512))
    assert counter.get_total_flops() == pytest.approx(5e12, rel=0.1)


@pytest.mark.parametrize("evening", [0, 1, 1.4])
def test_intensities_come_back_from_the_gans_range(evening):
    image = torch.linspace(0, 1.1, 50)
    assert np.allclose(adgan.from_domain(adgan.to_domain(image, evening).numpy(), evening), image, atol=1e-3)


@pytest.mark.parametrize("shape", [(128, 128), (48, 48, 48)])
def test_masks_have_the_size_and_density_asked_for_and_the_prior_finds_them_again(shape):
    prior = masks.Prior(10.0, 0.15, 1.4 if len(shape) == 3 else 1.0, 1.0)
    first, second = (masks.draw(prior, shape, 0.2, np.random.default_rng(seed)).labels for seed in range(2))
    assert not np.array_equal(first, second)
    assert (first > 0).mean() == pytest.approx(0.2, abs=0.02)
    assert typical_width(from_labels(first)) == pytest.approx(10, rel=0.12)
    assert masks.fit_prior([first, second], 10.0).stretch == pytest.approx(prior.stretch, rel=0.12)


def test_inverted_and_collapsed_masks_are_told_from_sound_ones(images):
    trainer = GanTrainer(Scenery(images, 8, TINY), SPEC, GanRecipe(), Budget(), CPU)

    def verdict(translate):
        trainer.translator = lambda inputs, source=0: translate(inputs)
        return diagnose(trainer._judge()[1])

    assert verdict(lambda x: x) is None
    assert verdict(lambda x: -x) == "inverted"
    assert verdict(lambda x: 0 * x - 1) == "collapsed"
    assert verdict(lambda x: x.roll(1, 0).roll(4, -1)) == "unrelated to the images"


def test_a_gan_that_stays_unsound_is_tried_again_and_then_writes_nothing(
    images, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(Translator, "forward", lambda self, inputs, source=0: -inputs)
    recipe = SegmenterRecipe(steps=8, epochs=4, network_diameter=8, gan=GanRecipe(network=TINY))
    with pytest.raises(InputError, match="were inverted in 2 attempts"):
        label_free.train_label_free(images, recipe, None, CPU, tmp_path / "model", True)
    assert caplog.text.count("discarded") == 2
    assert not list(tmp_path.iterdir())


def test_an_interrupted_gan_resumes_to_the_same_weights(images, tmp_path):
    def trainer():
        return GanTrainer(
            Scenery(images, 8, TINY), SPEC, GanRecipe(batch=16), Budget(steps=12, epochs=4), CPU
        )

    def interrupt(done):
        if done > 0.4:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        trainer().run(tmp_path / "broken", interrupt)
    resumed, whole = (trainer().run(tmp_path / name, lambda done: None) for name in ("broken", "whole"))
    assert all(torch.equal(resumed.best_weights[name], each) for name, each in whole.best_weights.items())


def test_flat_images_are_refused(images):
    blank = replace(images[0], volume=Volume(np.zeros((64, 64)), (1, 1)))
    with pytest.raises(InputError, match="nothing like nuclei"):
        Scenery([blank], 8, TINY)
