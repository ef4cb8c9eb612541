"""From images alone to a segmenter: train the GAN, check it, and distil it."""

import logging
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch

from screen.errors import InputError
from screen.learning.budget import Budget
from screen.learning.loop import Report, checkpoint_of
from screen.learning.split import spread_out
from screen.learning.weights import save_model
from screen.segmentation.adgan_training import GanTrainer, Scenery, diagnose
from screen.segmentation.examples import Example
from screen.segmentation.lessons import SHARES, lessons
from screen.segmentation.nuclei import typical_width
from screen.segmentation.recipe import DIAMETER, GAN, WIDTHS, SegmenterRecipe
from screen.segmentation.segmenter import Segmenter
from screen.segmentation.sizing import sample
from screen.segmentation.spec import SegmenterSpec
from screen.segmentation.training import CompactTrainer

log = logging.getLogger(__name__)
ATTEMPTS = 2
BIASES = (-0.75, 0.25, 1.25, 2.25)
PAIRS, MOST_PAIRS_A_STEP = 400, 2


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
        learn, judge = lessons(gan, scenery, min(PAIRS, MOST_PAIRS_A_STEP * (recipe.steps or PAIRS)))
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
            (typical_width(sample(trial, e.volume, e.diameter)), e.diameter) for e in spread_out(examples, 16)
        )
        ratios.append(np.median([found / known for found, known in widths if found] or [1.0]))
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
