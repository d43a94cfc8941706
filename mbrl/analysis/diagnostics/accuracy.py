"""A model's predictions against real transitions. It needs only the `Model` protocol."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import torch
from torch import Tensor

from mbrl.core.batch import Prediction, Transitions
from mbrl.core.protocols import Model
from mbrl.core.window import Window

SAMPLES = 39  # They cut the line into 40 equally likely parts.
PARTICLES = 20
MOST_WINDOWS = 200
FEWEST_WINDOWS = 5
TRUSTED_SHARE = 0.5  # of the error of predicting no change


class Inputs(NamedTuple):
    """The exogenous observations, which a model is told and does not predict."""

    window: Window
    places: list[int]

    def told(self, state: Tensor, action: Tensor, predicted: Tensor, real: Tensor) -> Tensor:
        observation = self.window.newest(predicted).clone()
        observation[:, self.places] = real[:, self.places]
        return self.window.shifted(state, action, observation) if self.places else predicted


class Ruler(NamedTuple):
    """Measures a difference of states, whatever their units."""

    dimensions: Tensor  # [D], those that change within an episode
    state_spread: Tensor  # [D]
    change_spread: Tensor  # [D], the root mean square of one step's change

    @classmethod
    def of(cls, real: Transitions, inputs: Inputs | None = None) -> Self:
        """On what a model predicts, which is neither an input nor a window's past."""
        change = root_mean_square((real.next_state - real.state).double(), 0)
        if inputs:
            change[inputs.places] = change[inputs.window.observations :] = 0
        dimensions = change.nonzero()[:, 0]
        spread = torch.cat([real.state, real.next_state]).double().std(0, correction=0)
        return cls(dimensions, spread[dimensions].float(), change[dimensions].float())

    def size(self, difference: Tensor) -> Tensor:
        """[..., S] to [...], in standard deviations of the real states."""
        return root_mean_square(difference[..., self.dimensions] / self.state_spread, -1)


class OneStep(NamedTuple):
    real: Transitions
    mean: Prediction
    rank: Tensor  # [B, S], how many samples fell below the truth, with a tie as a half

    @classmethod
    def measure(cls, model: Model, real: Transitions, samples: int = SAMPLES) -> Self:
        # Summed as errors, since a sum of large states would round a small change away.
        error, rank = torch.zeros(2, *real.state.shape)
        reward = torch.zeros_like(real.reward)
        for _ in range(samples):
            sample = model.step(real.state, real.action, model.draw_noise(len(reward)))
            miss = sample.next_state - real.next_state
            error += miss / samples
            reward += sample.reward / samples
            rank += (1 - miss.sign()) / 2
        return cls(real, Prediction(real.next_state + error, reward), rank)

    @property
    def error(self) -> Tensor:
        return self.mean.next_state - self.real.next_state

    def error_share(self, ruler: Ruler) -> float:
        """The mean error, as a share of that of predicting no change."""
        change = self.real.next_state - self.real.state
        return float(ruler.size(self.error).mean() / ruler.size(change).mean())

    def coverage(self, level: float) -> Tensor:
        """How often [S] the truth is in the central interval that should hold it with `level`."""
        tail = round((SAMPLES + 1) * (1 - level) / 2)
        return ((self.rank >= tail) & (self.rank <= SAMPLES - tail)).float().mean(0)


class Drift(NamedTuple):
    """The mean error [H] after 1 to H open-loop steps."""

    model: Tensor
    no_change: Tensor

    @classmethod
    def measure(
        cls,
        model: Model,
        real: Transitions,
        ruler: Ruler,
        horizon: int,
        inputs: Inputs | None = None,
    ) -> Self:
        """Up to `horizon`, or as far as the episodes are long."""
        left = steps_left(real)
        horizon = min(horizon, int(left.topk(FEWEST_WINDOWS).values[-1]))
        spaced = torch.linspace(0, len(left) - 1, MOST_WINDOWS).long()
        first = torch.cat([spaced, left.topk(FEWEST_WINDOWS).indices]).unique()
        errors = []
        for step, (rows, particles) in enumerate(open_loop(model, real, first, horizon, inputs)):
            truth, running = real.next_state[rows], left[first] > step
            misses = torch.stack([(particles - truth).mean(0), real.state[first] - truth])
            errors.append(ruler.size(misses)[:, running].mean(1))
        return cls(*torch.stack(errors, 1))

    @property
    def limit(self) -> Tensor:
        # A gait comes back to where it began, which is no merit of predicting no change.
        return TRUSTED_SHARE * self.no_change.cummax(0).values

    @property
    def trusted_steps(self) -> int:
        return int((self.model <= self.limit).cumprod(0).sum())


class Trace(NamedTuple):
    """One open-loop prediction, from a real state at index 0. Each field is [H + 1, S]."""

    truth: Tensor
    mean: Tensor
    low: Tensor
    high: Tensor

    @classmethod
    def measure(
        cls, model: Model, real: Transitions, horizon: int, inputs: Inputs | None = None
    ) -> Self:
        """From the middle one of the rows that `horizon` steps follow, however it turns out."""
        candidates = (steps_left(real) >= horizon).nonzero()
        first = candidates[len(candidates) // 2]
        start = real.state[first]
        steps = [particles[:, 0] for _, particles in open_loop(model, real, first, horizon, inputs)]
        paths = torch.stack([start.expand(PARTICLES, -1), *steps])
        truth = torch.cat([start, real.next_state[first + torch.arange(horizon)]])
        return cls(truth, paths.mean(1), paths.amin(1), paths.amax(1))


def open_loop(
    model: Model, real: Transitions, first: Tensor, horizon: int, inputs: Inputs | None
) -> Iterator[tuple[Tensor, Tensor]]:
    """Feed the model the real actions and inputs from rows `first` [B] on, and its own states.

    Yields each step's real rows [B], and the sampled next states [PARTICLES, B, S].
    """
    state = real.state[first].repeat(PARTICLES, 1)
    for step in range(horizon):
        rows = (first + step).clamp(max=len(real.state) - 1)
        action = real.action[rows].repeat(PARTICLES, 1)
        predicted = model.step(state, action, model.draw_noise(len(state))).next_state
        truth = real.next_state[rows].repeat(PARTICLES, 1)
        state = inputs.told(state, action, predicted, truth) if inputs else predicted
        yield rows, state.unflatten(0, (PARTICLES, -1))


def steps_left(real: Transitions) -> Tensor:
    """How many rows [B] of its episode each row begins, itself included."""
    rows = torch.arange(len(real.state))
    last = torch.where(real.ended, rows, len(rows) - 1).flip(0).cummin(0).values.flip(0)
    return last - rows + 1


def root_mean_square(values: Tensor, dim: int) -> Tensor:
    return values.square().mean(dim).sqrt()


def explained(predicted: Tensor, real: Tensor) -> float | None:
    """R², unless the real values are all alike."""
    if len(real.unique()) < 2:
        return None
    return 1 - float((predicted - real.double()).square().mean() / real.double().var(correction=0))
