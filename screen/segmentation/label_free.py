"""From images alone to a segmenter: train the GAN, check it, and distil it."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from scipy import ndimage
from skimage.segmentation import expand_labels

from screen.errors import InputError
from screen.learning.budget import Budget
from screen.learning.faults import tubes
from screen.learning.levels import Levels
from screen.learning.loop import Report, checkpoint_of
from screen.learning.split import spread_out
from screen.learning.weights import save_model
from screen.segmentation.adgan import MASK, from_domain
from screen.segmentation.adgan_training import GanTrainer, Scenery, diagnose
from screen.segmentation.examples import Example
from screen.segmentation.fibres import bare_fibres
from screen.segmentation.masks import as_mask
from screen.segmentation.nuclei import typical_width
from screen.segmentation.recipe import CROP, DIAMETER, GAN, WIDTHS, SegmenterRecipe
from screen.segmentation.segmenter import Segmenter
from screen.segmentation.sizing import sample
from screen.segmentation.spec import SegmenterSpec
from screen.segmentation.training import CompactTrainer
from screen.segmentation.volume import Volume
from screen.tiling import round_up

log = logging.getLogger(__name__)
ATTEMPTS = 2
LEAST_FIBRE = 0.005
BIASES = (-0.75, 0.25, 1.25, 2.25)
SQUEEZED = 0.25
"""How far the nuclei of rendered pairs may be pressed into each other."""
PAIRS, MOST_PAIRS_A_STEP, JUDGED_PAIRS = 300, 2, 12
SHARES = {"rendered": 0.8, "fibres": 0.1, "real fibres": 0.3, "empty": 0.06}


def train_label_free(
    examples: Sequence[Example],
    recipe: SegmenterRecipe,
    gan: Segmenter | None,
    device: torch.device,
    path: Path,
    widths_known: bool,
    report: Report = lambda progress: None,
) -> SegmenterSpec:
    """Write a model to `path`. Given a trained `gan`, all of the budget goes to distilling it."""
    axes = len(examples[0].volume.shape)
    spec = (
        gan.spec
        if gan
        else SegmenterSpec.model_validate(
            {"axes": axes, "diameter": recipe.network_diameter or DIAMETER[axes], "credit": recipe.credit}
            | {"gan": recipe.gan.network or GAN[axes]}
        )
    )
    assert spec.gan
    scenery = Scenery(examples, spec.diameter, spec.gan)
    spec = spec.model_copy(update={"evening": scenery.evening})
    log.info(
        "Masks are drawn with widths that vary by %.0f%%%s.",
        100 * scenery.prior.spread,
        f", and {scenery.prior.stretch:.1f} times as long along z" * (axes == 3),
    )
    share = 0.0 if gan else recipe.gan.share if recipe.distil else 1.0
    gan = gan or _sound_gan(scenery, spec, recipe, share, device, path, lambda done: report(share * done))
    if recipe.distil:
        learn, judge = _lessons(
            gan, scenery, min(PAIRS, JUDGED_PAIRS + MOST_PAIRS_A_STEP * (recipe.steps or PAIRS))
        )
        student = SegmenterSpec.model_validate(
            gan.spec.model_dump(include={"axes", "diameter", "credit"})
            | {
                "widths": recipe.widths or WIDTHS[axes],
                "training": {"gan": gan.spec.training | gan.spec.scores},
            }
        )
        rest = recipe.model_copy(update=_part(recipe, 1 - share).model_dump() | {"shares": SHARES})
        trainer = CompactTrainer(learn, judge, rest, student, None, device)
        spec = trainer.fit(path, lambda done: report(share + (1 - share) * done))
        if widths_known:
            spec = spec.model_copy(update={"bias": fit_bias(trainer.segmenter, examples)})
            save_model(trainer.segmenter.network, spec, path)
    else:
        save_model(gan.network, spec := gan.spec, path)
    for attempt in range(ATTEMPTS):
        checkpoint_of(path, f"gan{attempt}").unlink(missing_ok=True)
    return spec


def fit_bias(student: Segmenter, examples: Sequence[Example]) -> float:
    """Return the bias at which the real images' nuclei come out as wide as they are known to be."""
    ratios = []
    for bias in BIASES:
        trial = Segmenter(student.network, student.spec.model_copy(update={"bias": bias}), student.device)
        widths = (
            (typical_width(sample(trial, e.volume, e.diameter)), e.diameter) for e in spread_out(examples, 8)
        )
        ratios.append(np.mean([found / known for found, known in widths if found] or [1.0]))
    return round(float(np.interp(1, np.maximum.accumulate(ratios), BIASES)), 2)


def _part(budget: Budget, share: float) -> Budget:
    steps = budget.steps and max(1, round(share * budget.steps))
    return Budget(minutes=share * budget.minutes, steps=steps, epochs=budget.epochs, seed=budget.seed)


def _sound_gan(
    scenery: Scenery,
    spec: SegmenterSpec,
    recipe: SegmenterRecipe,
    share: float,
    device: torch.device,
    path: Path,
    report: Report,
) -> Segmenter:
    """Train the GAN. If it is still unsound halfway, train another in the time that is left."""
    problem = None
    for attempt in range(ATTEMPTS):
        budget = _part(recipe, share / 2**attempt).model_copy(update={"seed": recipe.seed + 1000 * attempt})
        trainer = GanTrainer(scenery, spec, recipe.gan, budget, device)
        state = trainer.run(checkpoint_of(path, f"gan{attempt}"), report)
        if not (problem := diagnose(state.best_scores)):
            training = recipe.gan.model_dump(exclude={"network"}) | state.spent | scenery.prior._asdict()
            described = spec.model_copy(update={"training": training, "scores": state.best_scores})
            return Segmenter(trainer.translator, described, device)
        log.warning("The GAN's masks are %s, so it is discarded.", problem)
    for attempt in range(ATTEMPTS):
        checkpoint_of(path, f"gan{attempt}").unlink()
    raise InputError(
        f"The GAN's masks were {problem} in {ATTEMPTS} attempts, so no model was written. Check that "
        "the nuclei are bright on a dark ground, and --diameter, or give more --minutes."
    )


@torch.no_grad()
def _lessons(gan: Segmenter, scenery: Scenery, pairs: int) -> tuple[list[Example], list[Example]]:
    """Return examples to learn from and to judge on: masks that the GAN renders, and bare noise.

    No rendering of a mask shows a fibre, so some are laid in, and those in the real stacks are shown too.
    """
    rng, diameter, spacing = np.random.default_rng(0), gan.spec.diameter, (1.0,) * gan.spec.axes
    noise = _Noise(scenery)

    def example(pixels: np.ndarray, labels: np.ndarray, stain: str, fibres: bool) -> Example:
        if fibres:
            pixels = tubes(torch.from_numpy(pixels).float()[None, None], rng)[0, 0].numpy()
        return Example("", Volume(noise.added(pixels, rng), spacing), diameter, labels, stain, Levels(0, 1))

    rendered = []
    for n in range(pairs):
        [packing] = scenery.packings(
            scenery.crops(1, rng)[1], rng, round_up(CROP[gan.spec.axes] * 5 // 4, 4), SQUEEZED
        )
        # Real nuclei do not always show a line where they touch, and differ in brightness.
        mask = as_mask(
            packing.labels if n % 3 == 0 else packing.labels.clip(max=1), scenery.style, packing.depth
        )
        pixels = gan.network(torch.from_numpy(mask)[None, None].to(gan.device), MASK)[0, 0].cpu().numpy()
        gains = np.append(0, rng.normal(0, 0.3, len(packing.placed)))[expand_labels(packing.labels, 2)]
        pixels = from_domain(pixels, gan.spec.evening) * np.exp(ndimage.gaussian_filter(gains, 0.7))
        rendered.append(example(pixels, packing.labels, "rendered", n % 2 == 1))
    nothing, ground = np.zeros_like(packing.labels), np.full(pixels.shape, noise.levels[0])
    bare = [example(ground, nothing, "fibres", True) for _ in range(pairs // 3)]
    for each in scenery.examples if gan.spec.axes == 3 else ():
        if (found := bare_fibres(np.asarray(each.volume.voxels), diameter)).mean() > LEAST_FIBRE:
            bare.append(replace(each, labels=found.astype(np.int32) - 1, stain="real fibres"))
    empty = [replace(example(ground, nothing, "empty", False), given_levels=None) for _ in range(4)]
    return rendered[JUDGED_PAIRS:] + bare + empty, rendered[:JUDGED_PAIRS]


class _Noise:
    """The images' noise, which a GAN that is trained on absolute errors smooths away."""

    def __init__(self, scenery: Scenery) -> None:
        samples = [np.asarray(each.volume.voxels) for each in scenery.examples[:8]]
        smooth = [ndimage.gaussian_filter(each, 1.0).ravel() for each in samples]
        bends = [ndimage.correlate1d(each, [1, -2, 1]).ravel() for each in samples]
        level, bend = np.concatenate(smooth), np.abs(np.concatenate(bends))
        self.levels = np.quantile(level, [0.25, 0.9, 0.98])
        # A second difference of white noise has a median size of 1.652 deviations.
        self.deviations = [np.median(bend[np.abs(level - each) < 0.05]) / 1.652 for each in self.levels]

    def added(self, pixels: np.ndarray, rng: Generator) -> np.ndarray:
        deviation = np.interp(pixels, self.levels, np.nan_to_num(self.deviations)) * rng.uniform(0.6, 1.3)
        return (pixels + deviation * rng.standard_normal(pixels.shape)).astype(np.float32)
