"""The Predictron (Silver et al. 2017, arXiv 1612.08810), and a plain network of its size.

It predicts N numbers from a grid. Each of its K abstract steps has a reward, a discount and a
lambda for every one of them.
"""

import torch
from torch import Tensor, nn

HEAD_WIDTH = 32


def preturns(rewards: Tensor, discounts: Tensor, values: Tensor) -> Tensor:
    """The returns [K + 1, ...] of 0 to K steps, from [K, ...], [K, ...] and [K + 1, ...]."""
    reach = torch.cat([torch.ones_like(values[:1]), discounts.cumprod(0)])
    earned = torch.cat([torch.zeros_like(values[:1]), (reach[:-1] * rewards).cumsum(0)])
    return earned + reach * values


def mixture_weights(lambdas: Tensor) -> Tensor:
    """Of each preturn [K + 1, ...] in the lambda-return, from [K, ...]. They sum to 1."""
    ones = torch.ones_like(lambdas[:1])
    return torch.cat([ones, lambdas.cumprod(0)]) * torch.cat([1 - lambdas, ones])


class Recurrence(nn.Module):
    """An encoder, and one core that is applied again and again."""

    def __init__(self, channels: int, depth: int) -> None:
        super().__init__()
        self.depth = depth
        self.encoder = nn.Sequential(_layer(1, channels), _layer(channels, channels))
        self.opening = _layer(channels, channels)
        self.closing = nn.Sequential(_layer(channels, channels), _layer(channels, channels))

    def forward(self, grid: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        """The K + 1 abstract states, and the core's K first layers."""
        states, hidden = [self.encoder(grid[:, None])], []
        for _ in range(self.depth):
            hidden.append(self.opening(states[-1]))
            states.append(self.closing(hidden[-1]))
        return states, hidden


class Predictron(nn.Module):
    def __init__(self, side: int, outputs: int, channels: int, depth: int) -> None:
        super().__init__()
        self.recurrence = Recurrence(channels, depth)
        self.value, self.reward, self.discount, self.trace = (
            _head(channels * side**2, HEAD_WIDTH, outputs) for _ in range(4)
        )

    def forward(self, grid: Tensor) -> Tensor:
        returns, weights = self._preturns(grid)
        return (weights * returns).sum(0)

    def loss(self, grid: Tensor, target: Tensor) -> Tensor:
        """Each preturn learns as far as it is used. Their mixture's error trains lambda alone."""
        returns, weights = self._preturns(grid)
        each = (weights.detach() * (returns - target).square()).sum(0)
        return (each + ((weights * returns.detach()).sum(0) - target).square()).mean()

    def consistency_loss(self, grid: Tensor) -> Tensor:
        """It pulls each preturn towards the mixture, and needs no target."""
        returns, weights = self._preturns(grid)
        return (returns - (weights * returns).sum(0).detach()).square().mean()

    def _preturns(self, grid: Tensor) -> tuple[Tensor, Tensor]:
        states, hidden = (_stacked(layers) for layers in self.recurrence(grid))
        returns = preturns(self.reward(hidden), self.discount(hidden).sigmoid(), self.value(states))
        return returns, mixture_weights(self.trace(hidden.detach()).sigmoid())


class PlainNetwork(nn.Module):
    """The same encoder and core. One head, as large as those four, reads the last state."""

    def __init__(self, side: int, outputs: int, channels: int, depth: int) -> None:
        super().__init__()
        self.recurrence = Recurrence(channels, depth)
        self.value = _head(channels * side**2, 4 * HEAD_WIDTH, outputs)

    def forward(self, grid: Tensor) -> Tensor:
        value: Tensor = self.value(_stacked(self.recurrence(grid)[0][-1:]))
        return value[0]

    def loss(self, grid: Tensor, target: Tensor) -> Tensor:
        return (self.forward(grid) - target).square().mean()


def _layer(inputs: int, outputs: int) -> nn.Module:
    # The core's statistics differ from step to step, so it always takes the batch's own.
    norm = nn.BatchNorm2d(outputs, track_running_stats=False)
    return nn.Sequential(nn.Conv2d(inputs, outputs, 3, padding=1, bias=False), norm, nn.ReLU())


class _BatchNorm(nn.Module):
    """Over the batch of [K, B, D], apart for each step."""

    def forward(self, features: Tensor) -> Tensor:
        variance, mean = torch.var_mean(features, 1, keepdim=True)
        return (features - mean) * (variance + 1e-5).rsqrt()


def _head(inputs: int, width: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, width), _BatchNorm(), nn.ReLU(), nn.Linear(width, outputs)
    )


def _stacked(layers: list[Tensor]) -> Tensor:
    return torch.stack([layer.permute(0, 2, 3, 1).flatten(1) for layer in layers])
