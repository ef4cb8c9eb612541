"""Fitting a detector to labelled images, within a budget of time or steps."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor
from torch.nn import functional as F

from screen.detection.crops import Batch, Crops
from screen.detection.detector import Detector
from screen.detection.examples import Example
from screen.detection.int8 import calibrate
from screen.detection.networks import SIZE_OCTAVES, Compact, Network, build_network, load_network
from screen.detection.recipe import Recipe
from screen.detection.spec import DetectorFile, ModelSpec, PeakSpec
from screen.detection.validation import tune_threshold, with_threshold
from screen.learning.loop import Loop, Report, checkpoint_of
from screen.learning.optimizers import descend, muon_and_adam, warm_then_cool
from screen.learning.weights import has_bfloat16, save_model

SIZE_LOSS_WEIGHT = 0.015
CALIBRATING_CROPS = 1024


class Trainer(Loop):
    def __init__(
        self,
        learn: Sequence[Example],
        judge: Sequence[Example],
        recipe: Recipe,
        start: DetectorFile | None,
        device: torch.device,
    ) -> None:
        """Fine-tune `start`, or without one train `recipe.network` from scratch."""
        with torch.random.fork_rng([]):
            torch.manual_seed(recipe.seed)
            self.spec, network = _starting_point(recipe, start)
        self.detector = Detector(network, self.spec, device, exact=True)
        self.network, self.recipe, self.judge = self.detector.network, recipe, judge
        self.crops = Crops(learn, recipe, self.spec.network)
        optimizers = (
            muon_and_adam(network, recipe.learning_rate)
            if recipe.optimizer == "muon"
            else [torch.optim.Adam(network.parameters(), recipe.learning_rate)]
        )
        inputs = (
            f"{start and start.digest} {each.diameter}".encode()
            + each.points.tobytes()
            + each.image.tobytes()
            for each in (*learn, *judge)
        )
        super().__init__(network, optimizers, recipe, inputs)

    def fit(self, path: Path, report: Report = lambda progress: None) -> ModelSpec:
        """Train, and write the best epoch's model to `path`. The same job, started again, resumes."""
        state = self.run(checkpoint := checkpoint_of(path), report)
        training = self.recipe.model_dump(exclude={"credit", "network", "peaks", "transmitted"}) | state.spent
        spec = with_threshold(self.spec, state.best_scores.pop("threshold"))
        spec = spec.model_copy(update={"training": training, "scores": state.best_scores})
        if isinstance(self.network, Compact):
            rng, device = np.random.default_rng(self.recipe.seed), self.detector.device
            batches = range(-(-CALIBRATING_CROPS // self.recipe.batch))
            calibrate(self.network, (self.crops.batch(rng).images.to(device) for _ in batches))
        save_model(self.network, spec, path)
        checkpoint.unlink()
        return spec

    def _step(self, rng: Generator, progress: float) -> None:
        share = warm_then_cool(progress) if self.recipe.optimizer == "muon" else 1.0
        descend(self._loss(self.crops.batch(rng)), self.optimizers, share * self.recipe.learning_rate)

    def _loss(self, batch: Batch) -> Tensor:
        device, network = self.detector.device, self.network
        images, beliefs, weights, octaves = (tensor.to(device) for tensor in batch)
        images = images.contiguous(memory_format=torch.channels_last)
        with torch.autocast(device.type, torch.bfloat16, enabled=has_bfloat16(device)):
            maps, sizes = (
                network.with_sizes(images) if isinstance(network, Compact) else (network(images), None)
            )
        if self.recipe.loss == "squared":
            loss = ((maps.sigmoid() if network.logits else maps) - beliefs).square().mul(weights).mean()
        else:
            loss = F.binary_cross_entropy_with_logits(maps, beliefs, weights)
        if sizes is None:
            return loss
        # Size is read at peaks, so it is learnt wherever the network sees a cell, rightly or not.
        seen = F.avg_pool2d(maps.detach().sigmoid().square(), 8)[:, 0]
        classes = SIZE_OCTAVES.to(device)
        targets = (
            1 - (octaves.clamp(classes[0], classes[-1])[:, None] - classes).abs() / classes.diff()[0]
        ).relu()
        errors = -(sizes.log_softmax(dim=1) * targets[:, :, None, None]).sum(dim=1)
        return (
            loss + SIZE_LOSS_WEIGHT * ((errors * seen).sum(dim=(1, 2)) / (seen.sum(dim=(1, 2)) + 0.03)).mean()
        )

    def _judge(self) -> tuple[float, dict[str, float], str]:
        verdict = tune_threshold(self.detector, self.judge, self.recipe.shares)
        scores = {
            f"{stain} {name}".strip(): getattr(tally, name)
            for stain, tally in verdict.tallies.items()
            for name in ("f1", "precision", "recall")
        }
        each = ", ".join(f"{stain} {tally.f1:.3f}" for stain, tally in verdict.tallies.items())
        return (
            verdict.f1 if self.recipe.best_by == "f1" else -self._held_out_loss(),
            scores | {"threshold": verdict.threshold},
            f"held-out F1 {verdict.f1:.3f} at threshold {verdict.threshold:.3g}"
            + f" ({each})" * (len(verdict.tallies) > 1),
        )

    @torch.no_grad()
    def _held_out_loss(self) -> float:
        crops, rng = (
            Crops(self.judge, self.recipe, self.spec.network),
            np.random.default_rng(self.recipe.seed),
        )
        return float(
            np.mean([float(self._loss(crops.batch(rng))) for _ in range(-(-256 // self.recipe.batch))])
        )


def _starting_point(recipe: Recipe, start: DetectorFile | None) -> tuple[ModelSpec, Network]:
    if start:
        network, peaks, weights = start.spec.network, start.spec.peaks, load_network(start)
        credit = recipe.credit_after(start.spec.credit)
    else:
        assert recipe.network
        network, peaks, weights, credit = (
            recipe.network,
            PeakSpec(),
            build_network(recipe.network),
            recipe.credit,
        )
    spec = ModelSpec(
        network=network, peaks=recipe.peaks or peaks, transmitted=bool(recipe.transmitted), credit=credit
    )
    return spec, weights
