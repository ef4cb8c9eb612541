"""Training AD-GAN on images alone, and judging it without a label."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional as F

from screen.ellipsoids import Packing
from screen.errors import InputError
from screen.learning.budget import Budget
from screen.learning.levels import Levels
from screen.learning.loop import Loop
from screen.learning.optimizers import descend
from screen.learning.split import spread_out
from screen.segmentation import masks
from screen.segmentation.adgan import (
    MASK,
    Critic,
    Translator,
    critic_loss,
    to_domain,
    translator_losses,
)
from screen.segmentation.examples import Example
from screen.segmentation.nuclei import from_labels, typical_width
from screen.segmentation.recipe import GanRecipe
from screen.segmentation.spec import GanSpec, SegmenterSpec
from screen.segmentation.threshold import by_threshold
from screen.segmentation.volume import Volume, scaled

UNSOUND = -9.0
EVENINGS = (0.0, 0.5, 1.0, 1.4)
"""The images are evened by the one of these at which a threshold finds nuclei of the right width."""
POOL, JUDGED_CROPS, GUIDE_WEIGHT = 50, 24, 20
LEAST_CONTRAST, MOST_MISFIT = 0.2, 3.0
"""A sound model's masks correlate this well with the images, and cover a share within this factor of due."""


class Scenery:
    """The images on the network's grid, what a threshold makes of them, and masks fitted to that."""

    def __init__(self, examples: Sequence[Example], diameter: float, gan: GanSpec) -> None:
        self.side, self.style = gan.crop, gan.masks
        shrunk = [_on_grid(example, diameter, self.side) for example in examples]

        def misfit(evening: float) -> float:
            nuclei = [n for each in spread_out(shrunk, 12) for n in from_labels(_thresholded(each, evening))]
            # An outline that holds the dim nuclei whole lies a little outside the bright ones.
            return abs((typical_width(nuclei) or 0) - diameter - 0.5)

        self.evening = min(EVENINGS, key=misfit)
        self.examples = [replace(each, labels=_thresholded(each, self.evening)) for each in shrunk]
        if not any(each.has_cells for each in self.examples):
            raise InputError(
                "The images show nothing like nuclei to learn from. Check --diameter and --channel."
            )
        thresholded = [np.asarray(each.labels) for each in self.examples]
        self.prior = masks.fit_prior(thresholded, diameter)
        self._guides = [masks.as_mask(labels, self.style) for labels in thresholded]
        self._odds = np.array([np.count_nonzero(labels) for labels in thresholded]) ** 0.5

    def crops(self, count: int, rng: Generator) -> tuple[Tensor, Tensor]:
        """Return crops of the images, in the GAN's range, and a threshold's masks of them."""
        pairs = []
        for index in rng.choice(len(self.examples), count, p=self._odds / self._odds.sum()):
            example, guide = self.examples[index], self._guides[index]
            centre = (
                example.inside[rng.integers(len(example.inside))]
                + rng.uniform(-0.5, 0.5, guide.ndim) * self.side
            )
            starts = np.clip(centre - self.side / 2, 0, np.subtract(guide.shape, self.side)).astype(int)
            window = tuple(slice(start, start + self.side) for start in starts)
            pair = np.stack([example.volume.voxels[window], guide[window]])
            pair = np.flip(pair, tuple(1 + np.flatnonzero(rng.random(guide.ndim) < 0.5)))
            pairs.append(pair.swapaxes(-1, -2) if rng.random() < 0.5 else pair)
        images, guides = torch.from_numpy(np.array(pairs)).split(1, dim=1)
        return to_domain(images, self.evening), guides

    def packings(
        self, guides: Tensor, rng: Generator, side: int, overlap: float = 0.1, crowding: float = 1.0
    ) -> list[Packing]:
        """Return fresh ellipsoids for each of the `guides`, `crowding` times as dense as its nuclei."""
        shares = (guides > -0.25).flatten(1).float().mean(dim=1) * self.prior.growth * crowding
        shape = (side,) * (guides.ndim - 2)
        return [masks.draw(self.prior, shape, share, rng, overlap) for share in shares.tolist()]

    def drawn(self, guides: Tensor, rng: Generator) -> Tensor:
        drawn = [masks.as_mask(p.labels, self.style, p.depth) for p in self.packings(guides, rng, self.side)]
        return torch.from_numpy(np.array(drawn))[:, None]


def _on_grid(example: Example, diameter: float, side: int) -> Example:
    shrunk = example.at(diameter)
    pixels = scaled(np.asarray(shrunk.volume.voxels), shrunk.levels)
    pixels = np.pad(pixels, [(0, max(0, side - n)) for n in pixels.shape], "symmetric")
    return replace(
        shrunk, volume=Volume(pixels, shrunk.volume.spacing), labels=None, given_levels=Levels(0, 1)
    )


def _thresholded(example: Example, evening: float) -> np.ndarray:
    return by_threshold(np.minimum(np.asarray(example.volume.voxels), 1.5), example.diameter, evening).owners


class GanTrainer(Loop):
    def __init__(
        self, scenery: Scenery, spec: SegmenterSpec, recipe: GanRecipe, budget: Budget, device: torch.device
    ) -> None:
        assert spec.gan
        with torch.random.fork_rng([]):
            torch.manual_seed(budget.seed)
            self.translator, self.critic = Translator(spec.axes, spec.gan), Critic(spec.axes, spec.gan)
        self.scenery, self.recipe, self.device = scenery, recipe, device
        self.batch, self.surface = recipe.batch, spec.gan.surface
        both = nn.ModuleList([self.translator, self.critic])
        both.register_buffer("pool", torch.zeros(2, POOL, 1, *[spec.gan.crop] * spec.axes))
        self.pool = both.to(device).get_buffer("pool")
        optimizers = [
            torch.optim.Adam(each.parameters(), betas=(0.5, 0.99), weight_decay=1e-4, fused=True)
            for each in both
        ]
        inputs = (spec.model_dump_json().encode(), recipe.model_dump_json().encode())
        super().__init__(both, optimizers, budget, (*inputs, *(each.content for each in scenery.examples)))

    def _step(self, rng: Generator, progress: float) -> None:
        images, guides = self.scenery.crops(self.batch, rng)
        drawn = self.scenery.drawn(guides, rng)
        pair = images.to(self.device), drawn.to(self.device)
        losses, rebuilt, fakes = translator_losses(self.translator, self.critic, pair)
        if progress < self.recipe.guided:
            fading = 1 - progress / self.recipe.guided
            losses["guide"] = GUIDE_WEIGHT * fading * F.l1_loss(fakes[MASK], guides.to(self.device))
        rate = self.recipe.learning_rate * min(1.0, 2 * (1 - progress))
        descend(torch.stack(list(losses.values())).sum(), self.optimizers[:1], rate)
        pooled = [self._pooled(domain, batch.detach(), rng) for domain, batch in enumerate(fakes)]
        descend(critic_loss(self.critic, rebuilt, pooled), self.optimizers[1:], rate)

    def _hopeless(self) -> bool:
        return 2 * self.state.epoch >= self._budget.epochs and self.state.best_merit == UNSOUND

    def _pooled(self, domain: int, fakes: Tensor, rng: Generator) -> Tensor:
        """Exchange half of the fakes for earlier ones, once the pool is full."""
        shown, pool = fakes.clone(), self.pool[domain]
        for n, fake in enumerate(fakes):
            if (count := self.state.step * len(fakes) + n) < POOL:
                pool[count] = fake
            elif rng.random() < 0.5:
                shown[n] = pool[place := int(rng.integers(POOL))]
                pool[place] = fake
        return shown

    @torch.no_grad()
    def _judge(self) -> tuple[float, dict[str, float], str]:
        """A good model gets a mask back from its rendering, and an image from its mask's bare outline."""
        rng = np.random.default_rng(0)
        images, guides = self.scenery.crops(JUDGED_CROPS, rng)
        drawn = self.scenery.drawn(guides, rng).to(self.device)
        found = self.translator(images := images.to(self.device))
        inside, due = found > self.surface, drawn > self.surface
        # Fine shades of a mask could smuggle the image through.
        outlined = [masks.as_mask(each[0], self.scenery.style) for each in inside.int().cpu().numpy()]
        redrawn = self.translator(torch.from_numpy(np.array(outlined))[:, None].to(self.device), MASK)
        again = self.translator(self.translator(drawn, MASK)) > self.surface
        scores = {
            "contrast": _correlation(inside, images),
            "coverage": float(inside.sum() / due.sum().clamp(min=1)),
            "mask round trip": float(2 * (again & due).sum() / (again.sum() + due.sum()).clamp(min=1)),
            "image round trip": _correlation(redrawn, images),
        }
        words = ", ".join(f"{name} {value:.3f}" for name, value in scores.items())
        if problem := diagnose(scores):
            return UNSOUND, scores, f"the GAN's masks are {problem} ({words})"
        return scores["mask round trip"] + scores["image round trip"], scores, words


def diagnose(scores: dict[str, float]) -> str | None:
    """Say what is wrong with a GAN that has these scores, if anything."""
    if scores["contrast"] < -LEAST_CONTRAST:
        return "inverted"
    if not 1 / MOST_MISFIT < scores["coverage"] < MOST_MISFIT:
        return "collapsed"
    return "unrelated to the images" if scores["contrast"] < LEAST_CONTRAST else None


def _correlation(these: Tensor, those: Tensor) -> float:
    return float(torch.corrcoef(torch.stack([these.flatten().float(), those.flatten()]))[0, 1].nan_to_num())
