"""Fitting the compact segmenter to labels: a person's, or those of the GAN's rendered pairs."""

from collections.abc import Sequence
from pathlib import Path

import torch
from numpy.random import Generator
from torch.nn import functional as F

from screen.learning.faults import FOR_OUTLINES, degrade
from screen.learning.loop import Loop, Report, checkpoint_of
from screen.learning.optimizers import descend, muon_and_adam, warm_then_cool
from screen.learning.weights import save_model, with_weights
from screen.segmentation.examples import Crops, Example
from screen.segmentation.nuclei import paint
from screen.segmentation.recipe import BATCH, CROP, SegmenterRecipe
from screen.segmentation.scoring import compare, summarise
from screen.segmentation.segmenter import Segmenter, build_network
from screen.segmentation.spec import SegmenterFile, SegmenterSpec

OFFSET_WEIGHT = 2.0


class CompactTrainer(Loop):
    def __init__(
        self,
        learn: Sequence[Example],
        judge: Sequence[Example],
        recipe: SegmenterRecipe,
        spec: SegmenterSpec,
        start: SegmenterFile | None,
        device: torch.device,
    ) -> None:
        """Train a network of this `spec`, from the weights of `start` if there is one."""
        with torch.random.fork_rng([]):
            torch.manual_seed(recipe.seed)
            network = build_network(spec)
        self.segmenter = Segmenter(with_weights(network, start) if start else network, spec, device)
        self.recipe, self.judge = recipe, judge
        self.crops = Crops(learn, spec.diameter, CROP[spec.axes], recipe.shares)
        inputs = (f"{start and start.digest}".encode() + each.content for each in (*learn, *judge))
        super().__init__(network, muon_and_adam(network, recipe.learning_rate), recipe, inputs)

    def fit(self, path: Path, report: Report = lambda progress: None) -> SegmenterSpec:
        """Train, and write the best epoch's model to `path`. The same job, started again, resumes."""
        state, spec = self.run(checkpoint := checkpoint_of(path), report), self.segmenter.spec
        training = self.recipe.model_dump(exclude={"credit", "gan", "distil"}) | state.spent | spec.training
        spec = spec.model_copy(update={"training": training, "scores": state.best_scores})
        save_model(self.segmenter.network, spec, path)
        checkpoint.unlink()
        return spec

    def _step(self, rng: Generator, progress: float) -> None:
        batch = self.crops.batch(self.recipe.batch or BATCH[self.segmenter.spec.axes], rng)
        batch = batch._replace(images=degrade(batch.images, rng, FOR_OUTLINES))
        images, inside, offsets, counted, voting = (part.to(self.segmenter.device) for part in batch)
        logits, ways = self.segmenter.network(images).split([1, offsets.shape[1]], dim=1)
        surface = F.binary_cross_entropy_with_logits(logits, inside, counted)
        centres = (F.smooth_l1_loss(ways, offsets, reduction="none", beta=0.05) * voting).mean()
        rate = warm_then_cool(progress) * self.recipe.learning_rate
        descend(surface + OFFSET_WEIGHT * offsets.shape[1] * centres, self.optimizers, rate)

    def _judge(self) -> tuple[float, dict[str, float], str]:
        scores: dict[str, float] = {}
        words, merit = [], 0.0
        for stain in sorted({each.stain for each in self.judge if each.has_cells}):
            summary = summarise(
                [
                    compare(
                        paint(self.segmenter.segment(each.volume, each.diameter), each.labels.shape),
                        each.labels,
                    )
                    for each in self.judge
                    if each.stain == stain and each.labels is not None
                ]
            )
            scores |= {f"{stain} {name}".strip(): summary[name] for name in ("dice", "f1")}
            words.append(f"{stain} Dice {summary['dice']:.3f}, F1 {summary['f1']:.3f}".strip())
            merit += (summary["dice"] + summary["f1"]) * self.recipe.shares.get(stain, 1.0)
        return merit, scores, "held out: " + "; ".join(words)
