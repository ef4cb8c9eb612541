"""Training within a budget of time or steps, with a checkpoint after each epoch."""

import hashlib
import io
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from copy import deepcopy
from dataclasses import asdict, dataclass, field
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.optim import Optimizer

from screen.allocator import keep_freed_memory
from screen.errors import InputError
from screen.learning.budget import Budget
from screen.storage import write_atomically

log = logging.getLogger(__name__)
Report = Callable[[float], None]
"""Hears the share of the training that is done."""


@dataclass
class State:
    """How far training has come. With the weights and the optimizers, it is all that resuming needs."""

    step: int = 0
    epoch: int = 0
    seconds: float = 0.0
    best_merit: float = -np.inf
    best_scores: dict[str, float] = field(default_factory=dict)
    best_weights: dict[str, Tensor] = field(default_factory=dict)

    @property
    def spent(self) -> dict[str, float]:
        return {"steps": self.step, "minutes": round(self.seconds / 60, 1)}


def checkpoint_of(model: Path, stage: str = "") -> Path:
    return model.with_name(f"{model.name}{stage and f'.{stage}'}.checkpoint")


class Loop(ABC):
    def __init__(
        self, network: nn.Module, optimizers: Sequence[Optimizer], budget: Budget, inputs: Iterable[bytes]
    ) -> None:
        """`inputs` and `budget` are all that the result depends on. They tell its checkpoint from others."""
        self._network, self.optimizers, self._budget, self.state = network, optimizers, budget, State()
        job = hashlib.sha256(budget.model_dump_json().encode())
        for content in inputs:
            job.update(content)
        self._job = job.hexdigest()

    @abstractmethod
    def _step(self, rng: Generator, progress: float) -> None:
        """Learn from one batch."""

    @abstractmethod
    def _judge(self) -> tuple[float, dict[str, float], str]:
        """Return the weights' merit, the scores to store with them, and a few words for the log."""

    def _hopeless(self) -> bool:
        """Say whether to stop early."""
        return False

    def run(self, checkpoint: Path, report: Report) -> State:
        """Train, going on from `checkpoint` if it is there, and end with the best epoch's weights."""
        keep_freed_memory(4096)
        self._resume(checkpoint)
        state, budget = self.state, self._budget
        began = monotonic() - state.seconds
        while state.epoch < budget.epochs and not self._hopeless():
            progress = (
                state.step / budget.steps if budget.steps else (monotonic() - began) / (60 * budget.minutes)
            )
            report(min(progress, 1.0))
            if state.step and progress * budget.epochs >= state.epoch + 1:
                state.epoch = min(int(progress * budget.epochs), budget.epochs)
                self._end_epoch()
                state.seconds = monotonic() - began
                self._save(checkpoint)
            else:
                # A generator for each step makes a resumed run draw what an unbroken one would.
                self._step(np.random.default_rng([budget.seed, state.step]), min(progress, 1.0))
                state.step += 1
        self._network.load_state_dict(state.best_weights)
        return state

    def _end_epoch(self) -> None:
        state = self.state
        if not all(parameter.isfinite().all() for parameter in self._network.parameters()):
            raise InputError(f"Training diverged by step {state.step}. Lower its learning_rate.")
        merit, scores, words = self._judge()
        log.info("Epoch %d of %d, step %d: %s", state.epoch, self._budget.epochs, state.step, words)
        if merit >= state.best_merit or not state.best_weights:
            state.best_merit, state.best_weights = float(merit), deepcopy(self._network.state_dict())
            state.best_scores = {name: round(float(np.nan_to_num(x)), 4) for name, x in scores.items()}

    def _save(self, checkpoint: Path) -> None:
        optimizers = [optimizer.state_dict() for optimizer in self.optimizers]
        saved = {"job": self._job, "state": asdict(self.state), "weights": self._network.state_dict()}
        torch.save(saved | {"optimizers": optimizers}, buffer := io.BytesIO())
        write_atomically(checkpoint, buffer.getbuffer())

    def _resume(self, checkpoint: Path) -> None:
        if not checkpoint.exists():
            return
        advice = "Delete it to start afresh, or choose another output."
        try:
            saved: dict[str, Any] = torch.load(checkpoint, "cpu", weights_only=True)
            job = saved["job"]
        except Exception as error:
            raise InputError(f"{checkpoint}: the checkpoint is damaged. {advice}") from error
        if job != self._job:
            raise InputError(f"{checkpoint}: this is unfinished training on other data or settings. {advice}")
        self.state = State(**saved["state"])
        self._network.load_state_dict(saved["weights"])
        for optimizer, state in zip(self.optimizers, saved["optimizers"], strict=True):
            optimizer.load_state_dict(state)
        log.info("Resuming from %s, at step %d.", checkpoint, self.state.step)
