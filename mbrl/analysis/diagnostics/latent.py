"""What a model with a state of its own imagines, against what then happened."""

from typing import NamedTuple, Self

import torch
from torch import Tensor

from mbrl.analysis.diagnostics.accuracy import FEWEST_WINDOWS, Drift, root_mean_square, steps_left
from mbrl.core.batch import Sizes, Transitions
from mbrl.core.protocols import LatentWorld
from mbrl.errors import InputError

HORIZON, WINDOWS, FILMS = 30, 64, 3
CONTEXT = 5  # steps that it has seen of an episode, if there are such


class LatentDiagnosis(NamedTuple):
    drift: Drift
    imagined_steps: int
    real_films: Tensor  # [H, FILMS, S]
    imagined_films: Tensor
    reward: Tensor  # [T], one step ahead
    real_reward: Tensor

    @classmethod
    def measure(
        cls, model: LatentWorld, real: Transitions, sizes: Sizes, imagined_steps: int
    ) -> Self:
        if len(real.state) < FEWEST_WINDOWS:
            raise InputError(f"{len(real.state)} real steps are too few to judge a model on")
        left, (before, _) = steps_left(real), model.recall(real)
        has_context = left.roll(CONTEXT) == left + CONTEXT
        if has_context.sum() >= FEWEST_WINDOWS:
            left = left * has_context
        horizon = min(max(HORIZON, imagined_steps), int(left.topk(FEWEST_WINDOWS).values[-1]))
        able = (left >= horizon).nonzero()[:, 0]
        first = able[torch.linspace(0, len(able) - 1, WINDOWS).long()]
        shown = torch.linspace(0, WINDOWS - 1, FILMS + 2).long()[1:-1]

        weight, latent, errors, films = _weights(real.state, sizes), before[first], [], []
        for step in range(horizon):
            latent = model.foresee(latent, real.action[first + step])
            truth, imagined = real.next_state[first + step], model.decode(latent).next_state
            misses = torch.stack([imagined, real.state[first]]) - truth
            errors.append(root_mean_square(weight * misses, -1).mean(1))
            films.append(torch.stack([truth[shown], imagined[shown]]))
        ahead = model.foresee(before, real.action).split(WINDOWS)
        reward = torch.cat([model.decode(part).reward for part in ahead])
        real_films, imagined_films = torch.stack(films, 1)
        drift = Drift(*torch.stack(errors, 1))
        return cls(drift, imagined_steps, real_films, imagined_films, reward, real.reward)

    @property
    def judged_steps(self) -> int:
        return min(self.imagined_steps, len(self.drift.model))

    @property
    def error_share(self) -> float:
        """At the end of the run's rollouts, of the peak error of predicting no change."""
        steps = self.judged_steps
        return float(self.drift.model[steps - 1] / self.drift.no_change[:steps].max())


def _weights(state: Tensor, sizes: Sizes) -> Tensor:
    """One over each standard deviation [S]. The pixels share theirs."""
    numbers, pixels = sizes.split(state.std(0))
    spread = sizes.joined(numbers, root_mean_square(pixels, 0).expand_as(pixels))
    return torch.where(spread > 0, 1 / spread, 0.0)
