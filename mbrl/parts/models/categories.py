"""Discrete observations, as classes that a model is told and predicts.

As numbers, state 5 would lie between 4 and 6, and a step that leads to either would predict it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn

from mbrl.core.scales import Standardiser
from mbrl.parts.models.heads import Head


class Category(NamedTuple):
    place: int  # in the observation
    first: float  # the least value, as a state has it
    classes: int


class OneHot:
    def __init__(self, categories: Sequence[Category], device: torch.device) -> None:
        columns = [(at, first + k) for at, first, classes in categories for k in range(classes)]
        self.places = torch.tensor([at for at, _ in columns], dtype=torch.int64, device=device)
        self.values = torch.tensor([value for _, value in columns], device=device)

    def __call__(self, state: Tensor) -> Tensor:
        return ((state[..., self.places] - self.values).abs() < 0.5).float()


class CategoricalHead(nn.Module):
    """Adds logits to another head. A category's target is its class from 0, under `scale`."""

    def __init__(
        self, rest: Head, categories: Sequence[Category], scale: Standardiser, noise_gain: float
    ) -> None:
        super().__init__()
        self.rest, self.categories, self.noise_gain = rest, categories, noise_gain
        self.standardised, self.restored = scale.forward, scale.restore
        self.widths = [rest.outputs, *(category.classes for category in categories)]
        self.outputs = sum(self.widths)
        if callable(std := getattr(rest, "std", None)):
            self.std = lambda raw: std(raw[..., : rest.outputs])

    def loss(self, raw: Tensor, target: Tensor) -> Tensor:
        own, *logits = raw.split(self.widths, -1)
        classes = self.restored(target).round().long()
        losses = [
            -part.log_softmax(-1).gather(-1, classes[..., at, None].clamp(0, count - 1)).mean()
            for (at, _, count), part in zip(self.categories, logits, strict=True)
        ]
        others = self._with_classes(target, [torch.zeros_like(raw[..., 0])] * len(logits))
        return self.rest.loss(own, others) + torch.stack(losses).mean()

    def mean(self, raw: Tensor) -> Tensor:
        """With the likeliest classes."""
        own, *logits = raw.split(self.widths, -1)
        return self._with_classes(self.rest.mean(own), [part.argmax(-1) for part in logits])

    def sample(self, raw: Tensor, noise: Tensor) -> Tensor:
        if not self.noise_gain:
            return self.mean(raw)
        own, *logits = raw.split(self.widths, -1)
        uniform = torch.special.ndtr(noise / self.noise_gain)
        classes = [
            (part.softmax(-1).cumsum(-1)[..., :-1] < uniform[..., category.place, None]).sum(-1)
            for category, part in zip(self.categories, logits, strict=True)
        ]
        return self._with_classes(self.rest.sample(own, noise), classes)

    def _with_classes(self, target: Tensor, classes: list[Tensor]) -> Tensor:
        places = torch.arange(target.shape[-1], device=target.device)
        for category, chosen in zip(self.categories, classes, strict=True):
            scaled = self.standardised(chosen[..., None].float().expand_as(target))
            target = torch.where(places == category.place, scaled, target)
        return target
