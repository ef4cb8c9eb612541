"""Fitting a detector to labelled images, within a budget of time or steps."""

import hashlib
import io
import logging
from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import asdict, dataclass, field
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from screen.detection.crops import Batch, Crops
from screen.detection.detector import Detector
from screen.detection.examples import Example
from screen.detection.networks import SIZE_OCTAVES, Compact, Network, build_network
from screen.detection.optimizers import build_optimizers, learning_rate
from screen.detection.recipe import Recipe
from screen.detection.spec import ModelFile, ModelSpec, PeakSpec
from screen.detection.validation import tune_threshold, with_threshold
from screen.detection.weights import has_bfloat16, load_network, save_model
from screen.errors import InputError
from screen.storage import write_atomically

log = logging.getLogger(__name__)
SIZE_LOSS_WEIGHT = 0.015


@dataclass
class _State:
    """How far training has come. With the weights and the optimizers, it is all that resuming needs."""

    step: int = 0
    epoch: int = 0
    seconds: float = 0.0
    best_merit: float = -np.inf
    best_threshold: float = 0.5
    best_scores: dict[str, float] = field(default_factory=dict)
    best_weights: dict[str, Tensor] = field(default_factory=dict)


class Trainer:
    def __init__(
        self,
        learn: Sequence[Example],
        judge: Sequence[Example],
        recipe: Recipe,
        start: ModelFile | None,
        device: torch.device,
    ) -> None:
        """Fine-tune `start`, or without one train `recipe.network` from scratch."""
        with torch.random.fork_rng([]):
            torch.manual_seed(recipe.seed)
            self.spec, network = _starting_point(recipe, start)
        self.detector = Detector(network, self.spec, device)
        self.network, self.recipe, self.judge, self.state = self.detector.network, recipe, judge, _State()
        self.crops = Crops(learn, recipe, self.spec.network)
        self.optimizers = build_optimizers(self.network, recipe)
        job = hashlib.sha256(f"{recipe.model_dump_json()} {start and start.digest}".encode())
        for example in (*learn, *judge):
            job.update(f"{example.diameter}".encode() + example.points.tobytes() + example.image.tobytes())
        self.job = job.hexdigest()

    def fit(self, path: Path, report: Callable[[float], None] = lambda progress: None) -> ModelSpec:
        """Train, and write the best epoch's model to `path`. `report` hears the share that is done.

        Each epoch leaves a checkpoint beside `path`. The same job, started again, goes on from it.
        """
        checkpoint = path.with_name(f"{path.name}.checkpoint")
        self._resume(checkpoint)
        state, recipe = self.state, self.recipe
        began = monotonic() - state.seconds
        while state.epoch < recipe.epochs:
            progress = (
                state.step / recipe.steps if recipe.steps else (monotonic() - began) / (60 * recipe.minutes)
            )
            report(min(progress, 1.0))
            if state.step and progress * recipe.epochs >= state.epoch + 1:
                state.epoch = min(int(progress * recipe.epochs), recipe.epochs)
                self._validate()
                state.seconds = monotonic() - began
                self._save(checkpoint)
            else:
                self._step(min(progress, 1.0))
        training = recipe.model_dump(exclude={"credit", "network", "peaks", "transmitted"})
        training |= {"steps": state.step, "minutes": round(state.seconds / 60, 1)}
        spec = with_threshold(self.spec, state.best_threshold)
        spec = spec.model_copy(update={"training": training, "scores": state.best_scores})
        self.network.load_state_dict(state.best_weights)
        save_model(self.network, spec, path)
        checkpoint.unlink()
        return spec

    def _step(self, progress: float) -> None:
        # A generator for each step makes a resumed run draw what an unbroken one would.
        loss = self._loss(self.crops.batch(np.random.default_rng([self.recipe.seed, self.state.step])))
        self.network.zero_grad()
        loss.backward()
        for optimizer in self.optimizers:
            optimizer.param_groups[0]["lr"] = learning_rate(self.recipe, progress)
            optimizer.step()
        self.state.step += 1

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

    def _validate(self) -> None:
        state, recipe = self.state, self.recipe
        if not all(parameter.isfinite().all() for parameter in self.network.parameters()):
            raise InputError(f"Training diverged by step {state.step}. Lower train.learning_rate.")
        verdict = tune_threshold(self.detector, self.judge, recipe.shares)
        merit = verdict.f1 if recipe.best_by == "f1" else -self._held_out_loss()
        each = ", ".join(f"{stain} {tally.f1:.3f}" for stain, tally in verdict.tallies.items())
        log.info(
            "Epoch %d of %d, step %d: held-out F1 %.3f at threshold %.3g%s",
            *(state.epoch, recipe.epochs, state.step, verdict.f1, verdict.threshold),
            f" ({each})" if len(verdict.tallies) > 1 else "",
        )
        if merit >= state.best_merit:
            state.best_merit, state.best_threshold = merit, verdict.threshold
            state.best_weights = deepcopy(self.network.state_dict())
            state.best_scores = {
                f"{stain} {name}".strip(): round(float(np.nan_to_num(getattr(tally, name))), 4)
                for stain, tally in verdict.tallies.items()
                for name in ("f1", "precision", "recall")
            }

    @torch.no_grad()
    def _held_out_loss(self) -> float:
        crops, rng = (
            Crops(self.judge, self.recipe, self.spec.network),
            np.random.default_rng(self.recipe.seed),
        )
        return float(
            np.mean([float(self._loss(crops.batch(rng))) for _ in range(-(-256 // self.recipe.batch))])
        )

    def _save(self, checkpoint: Path) -> None:
        optimizers = [optimizer.state_dict() for optimizer in self.optimizers]
        saved = {"job": self.job, "state": asdict(self.state), "weights": self.network.state_dict()}
        torch.save(saved | {"optimizers": optimizers}, buffer := io.BytesIO())
        write_atomically(checkpoint, buffer.getbuffer())

    def _resume(self, checkpoint: Path) -> None:
        if not checkpoint.exists():
            return
        advice = "Delete it to start afresh, or choose another output."
        try:
            saved: dict[str, Any] = torch.load(checkpoint, self.detector.device, weights_only=True)
            job = saved["job"]
        except Exception as error:
            raise InputError(f"{checkpoint}: the checkpoint is damaged. {advice}") from error
        if job != self.job:
            raise InputError(f"{checkpoint}: this is unfinished training on other data or settings. {advice}")
        self.state = _State(**saved["state"])
        self.network.load_state_dict(saved["weights"])
        for optimizer, state in zip(self.optimizers, saved["optimizers"], strict=True):
            optimizer.load_state_dict(state)
        log.info("Resuming from %s, at step %d.", checkpoint, self.state.step)


def _starting_point(recipe: Recipe, start: ModelFile | None) -> tuple[ModelSpec, Network]:
    if start:
        network, peaks, weights = start.spec.network, start.spec.peaks, load_network(start)
        credit = f"{recipe.credit} Fine-tuned from: {start.spec.credit or 'a model with no credit'}".strip()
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
