"""Exact moments of functions of a Gaussian (Deisenroth 2010, chapter 2 and appendix A).

N points of D inputs give E outputs. Each `gain` is the linear map that best explains the outputs:
the covariance of anything Gaussian with them is its covariance with the inputs, times the gain.
"""

from typing import NamedTuple

import torch
from torch import Tensor


class Gaussian(NamedTuple):
    mean: Tensor  # [..., D]
    covariance: Tensor  # [..., D, D]

    def joined(self, outputs: Gaussian, gain: Tensor) -> Gaussian:
        """The inputs and then the outputs, with `gain` [D, E]."""
        cross = self.covariance @ gain
        rows = torch.cat([self.covariance, cross], 1), torch.cat([cross.T, outputs.covariance], 1)
        return Gaussian(torch.cat([self.mean, outputs.mean]), torch.cat(rows))

    def mapped(self, matrix: Tensor) -> Gaussian:
        """The distribution of x @ matrix."""
        return Gaussian(self.mean @ matrix, matrix.T @ self.covariance @ matrix)


class Bumps(NamedTuple):
    """Output e is the sum over n of weights[e, n] exp(-precision[e] . (x - centres[n])² / 2)."""

    centres: Tensor  # [N, D]
    precision: Tensor  # [E, D]
    weights: Tensor  # [E, N]

    def heights(self, points: Tensor) -> Tensor:
        """Of each bump [E, B, N], at points [B, D]."""
        squares = (points[:, None] - self.centres).square()
        return (squares @ (-0.5 * self.precision.T)).exp().permute(2, 0, 1)

    def at(self, points: Tensor) -> Tensor:
        return (self.heights(points) * self.weights[:, None]).sum(2).T

    def mean(self, given: Gaussian) -> tuple[Tensor, Tensor]:
        """The outputs' mean [..., E], and the gain [..., D, E]."""
        offsets = (self.centres - given.mean[..., None, :])[..., None, :, :]
        widened = given.covariance[..., None, :, :] + torch.diag_embed(1 / self.precision)
        pulls = offsets @ torch.linalg.inv(widened)
        log_volume = widened.logdet() + self.precision.log().sum(1)
        terms = self.weights * (-0.5 * ((pulls * offsets).sum(-1) + log_volume[..., None])).exp()
        return terms.sum(-1), (terms[..., None, :] @ pulls)[..., 0, :].mT


class Pairs(NamedTuple):
    """What the second moments of `Bumps` need, for each of the P pairs of outputs, worked out once.

    As the mean of a Gaussian process, the bumps have a variance of their own: at x, it is
    `variance[e]` less heights' `explained[e]` heights.
    """

    bumps: Bumps
    precisions: Tensor  # [2, P, 1, D]
    weights: Tensor  # [P, N, N]
    places: Tensor  # [E, E], of each pair
    variance: Tensor  # [E, E]

    @classmethod
    def of(cls, bumps: Bumps, uncertainty: tuple[Tensor, Tensor] | None = None) -> Pairs:
        count, device = len(bumps.weights), bumps.weights.device
        first, second = both = torch.triu_indices(count, count, device=device)
        places = torch.zeros(count, count, dtype=torch.int64, device=device)
        places[first, second] = places[second, first] = torch.arange(len(first), device=device)
        weights = bumps.weights[first, :, None] * bumps.weights[second, None]
        variance = bumps.weights.new_zeros(count)
        if uncertainty:
            variance, explained = uncertainty
            weights[places.diagonal()] -= explained
        return cls(bumps, bumps.precision[both, None], weights, places, variance.diag())

    def moments(self, given: Gaussian) -> tuple[Gaussian, Tensor]:
        """The outputs, and the gain."""
        mean, gain = self.bumps.mean(given)
        offsets = self.bumps.centres - given.mean
        scaled = offsets * self.precisions
        identity = torch.eye(len(given.mean), dtype=mean.dtype, device=mean.device)
        spread = given.covariance * self.precisions.sum(0) + identity
        turned = scaled @ (torch.linalg.inv(spread) @ given.covariance)
        own = 0.5 * ((turned - offsets) * scaled).sum(-1, keepdim=True)
        # With these columns added, one product gives each pair of bumps' whole exponent.
        ones = torch.ones_like(own[0])
        rows, columns = (
            torch.cat([turned[0], own[0], ones], 2),
            torch.cat([scaled[1], ones, own[1]], 2),
        )
        products = ((rows @ columns.mT).exp() * self.weights).sum((1, 2)) * (
            -0.5 * spread.logdet()
        ).exp()
        return Gaussian(mean, products[self.places] - mean.outer(mean) + self.variance), gain


def sines(given: Gaussian, frequency: Tensor, phase: Tensor) -> tuple[Gaussian, Tensor]:
    """The moments of sin(x @ frequency + phase), and the gain, for `frequency` [D, E]."""
    angle, covariance = given.mapped(frequency)
    angle, halved = angle + phase, covariance.diagonal() / 2
    damping, joint = (-halved).exp(), -halved[:, None] - halved
    apart = (joint + covariance).exp() * (angle[:, None] - angle).cos()
    together = (joint - covariance).exp() * (angle[:, None] + angle).cos()
    mean = damping * angle.sin()
    outputs = Gaussian(mean, (apart - together) / 2 - mean.outer(mean))
    return outputs, frequency * (damping * angle.cos())
