"""A Gaussian process for each element's change, for the reward and for termination, in float64."""

import math

import torch
from torch import Tensor, nn
from torch.linalg import cholesky, solve_triangular

from mbrl.core.batch import Metrics, Prediction, Sizes
from mbrl.core.protocols import Noise
from mbrl.core.quasi_newton import minimise
from mbrl.core.replay import Replay
from mbrl.core.runtime import Runtime
from mbrl.parts.moments.features import Features
from mbrl.parts.moments.matching import Bumps

MOST_ROWS, MOST_TUNING_ROWS = 10_000, 300
TUNING_ITERATIONS = 40
# Of the length scales, signal and noise, in deviations of the data. Beyond, a fit is singular.
LOWEST, HIGHEST = (0.05, 0.05, 0.003), (100.0, 10.0, 2.0)
JITTER = 1e-7


class GaussianProcess(nn.Module):
    """With more rows than `points`, it keeps that many as inducing points (Titsias 2009)."""

    centres: Tensor
    precision: Tensor
    weights: Tensor
    explained: Tensor
    variance: Tensor
    noise: Tensor
    tuning: Tensor

    def __init__(self, features: Features, sizes: Sizes, points: int, runtime: Runtime) -> None:
        super().__init__()
        self.features, self.sizes, self.runtime = features, sizes, runtime
        inputs, outputs = features.size + sizes.action, sizes.state + 2
        shapes = {"centres": (points, inputs), "precision": (outputs, inputs)}
        shapes |= {"weights": (outputs, points), "tuning": (outputs, inputs + 2)}
        others = {
            "explained": (outputs, points, points),
            "variance": (outputs,),
            "noise": (outputs,),
        }
        for name, shape in (shapes | others).items():
            self.register_buffer(name, torch.zeros(*shape, dtype=torch.float64))
        self.tuning[:, -1] = -0.5

    def bumps(self, outputs: slice = slice(None)) -> Bumps:
        """The posterior mean."""
        used = int(self.weights.any(0).sum())
        return Bumps(self.centres[:used], self.precision[outputs], self.weights[outputs, :used])

    def fit(self, replay: Replay) -> Metrics:
        real = self.sizes.unpack(replay.newest(MOST_ROWS).double())
        inputs = torch.cat([self.features(real.state), real.action], 1)
        targets = torch.column_stack([real.next_state - real.state, real.reward, real.terminated]).T
        spread, size = _or_one(inputs.std(0)), targets.square().mean(1, keepdim=True).sqrt()
        scaled, targets = inputs / spread, targets / _or_one(size)

        sample = self.runtime.permutation(len(inputs))[:MOST_TUNING_ROWS]
        varied = size[:, 0].nonzero()[:, 0].tolist()
        loss = sum(self._tune(output, scaled[sample], targets[output, sample]) for output in varied)
        precision, signal, noise = _hyperparameters(self.tuning)
        everything = Bumps(scaled, precision, targets)
        chosen = _most_informative(everything, (size > 0) * signal / noise, len(self.centres))
        heights = everything._replace(centres=scaled[chosen]).heights(scaled).mT
        weights, explained = _posterior(heights, heights[:, :, chosen], targets, noise / signal)

        count, variance = len(chosen), signal * size.square()
        self.weights.zero_()
        self.centres[:count], self.weights[:, :count] = inputs[chosen], weights * size
        self.explained[:, :count, :count] = explained * variance[..., None]
        self.precision.copy_(precision / spread.square())
        self.variance.copy_(variance[:, 0])
        self.noise.copy_((noise * size.square())[:, 0])
        return {"model/loss": loss / max(len(varied), 1), "model/points": count}

    def draw_noise(self, rows: int) -> Noise:
        return (self.runtime.normal(rows, self.sizes.state + 1),)

    def step(self, state: Tensor, action: Tensor, noise: Noise) -> Prediction:
        bumps = self.bumps(outputs := slice(self.sizes.state + 1))
        heights, used = (
            bumps.heights(torch.cat([self.features(state), action], 1)),
            len(bumps.centres),
        )
        explained = ((heights @ self.explained[outputs, :used, :used]) * heights).sum(2).T
        variance = (self.variance[outputs] - explained).relu() + self.noise[outputs]
        sample = (heights * bumps.weights[:, None]).sum(2).T + variance.sqrt() * noise[0]
        return Prediction(state + sample[:, :-1].float(), sample[:, -1].float())

    def _tune(self, output: int, inputs: Tensor, targets: Tensor) -> float:
        """Raise one output's marginal likelihood, from where the last fit left it."""
        tuning = self.tuning[output].clamp(-2, 2).requires_grad_()
        squares = (inputs[:, None] - inputs).square()
        identity = torch.eye(len(inputs), dtype=inputs.dtype, device=inputs.device)

        def loss() -> Tensor:
            precision, signal, noise = _hyperparameters(tuning)
            kernel = signal * (squares @ (-0.5 * precision)).exp() + noise * identity
            factor = cholesky(kernel.detach())
            inverse = torch.cholesky_inverse(factor)
            weights = inverse @ targets
            value: Tensor = targets @ weights / 2 + factor.diagonal().log().sum()
            # The gradient in closed form, at a third of the cost of passing it through the factor.
            slope: Tensor = (
                (inverse - weights.outer(weights)) * (kernel - kernel.detach())
            ).sum() / 2
            return (value + slope + tuning.square().sum() / 2) / len(inputs)

        least = minimise(loss, [tuning], TUNING_ITERATIONS)
        self.tuning[output] = tuning.detach()
        return least


def _hyperparameters(tuning: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The inputs' precisions, and the variances of the signal and of the noise."""
    parts = tuning.sigmoid().split([tuning.shape[-1] - 2, 1, 1], -1)
    length, signal, noise = (
        low * (share * math.log(high / low)).exp()
        for share, low, high in zip(parts, LOWEST, HIGHEST, strict=True)
    )
    return length**-2, signal.square(), noise.square()


def _most_informative(bumps: Bumps, importance: Tensor, count: int) -> Tensor:
    """Each next centre is the one that those before it explain least: a pivoted Cholesky."""
    outputs, rows = bumps.weights.shape
    if rows <= count:
        return torch.arange(rows, device=importance.device)
    factor, left = importance.new_zeros(outputs, rows, count), importance.new_ones(outputs, rows)
    chosen: list[int] = []
    for column in range(count):
        score = (importance * left).log1p().sum(0)
        score[chosen] = -1
        chosen.append(pivot := int(score.argmax()))
        heights = bumps.heights(bumps.centres[pivot, None])[:, 0]
        unexplained = heights - (factor @ factor[:, pivot, :, None])[..., 0]
        factor[..., column] = unexplained / (left[:, pivot, None] + JITTER).sqrt()
        left = (left - factor[..., column].square()).relu()
    return torch.tensor(chosen, device=importance.device)


def _posterior(
    across: Tensor, among: Tensor, targets: Tensor, noise: Tensor
) -> tuple[Tensor, Tensor]:
    """For a signal of variance 1, from the kernel between centres and rows, and among centres."""
    identity = torch.eye(among.shape[1], dtype=among.dtype, device=among.device)
    whitening = solve_triangular(cholesky(among + JITTER * identity), identity, upper=False)
    whitened = whitening @ across
    remaining = torch.cholesky_inverse(
        cholesky(identity + whitened @ whitened.mT / noise[..., None])
    )
    weights = whitening.mT @ remaining @ whitened @ (targets / noise)[..., None]
    return weights[..., 0], whitening.mT @ (identity - remaining) @ whitening


def _or_one(scale: Tensor) -> Tensor:
    return scale.where(scale > 0, 1.0)
