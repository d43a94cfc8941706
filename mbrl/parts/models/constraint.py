"""Holds an episode's cost under a limit, by a Lagrange multiplier on a learned cost.

Imagined rewards are charged for the cost that the most fearful of several networks expects. The
multiplier follows the real costs, so the model's errors do not shift the limit.
"""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import binary_cross_entropy_with_logits, softplus

from mbrl.core.batch import UNKNOWN_COST, Metrics, Sizes
from mbrl.core.nets import BatchedMLP, MLPConfig
from mbrl.core.optim import Adam
from mbrl.core.replay import Bookmark, Replay
from mbrl.core.runtime import Runtime
from mbrl.core.scales import Standardiser

CostFunction = Callable[[Tensor, Tensor, Tensor], Tensor]
NET = MLPConfig(width=64, depth=2, layer_norm=False)
MEMBERS, BATCH_SIZE, LR, WEIGHT_DECAY = 3, 128, 3e-3, 0.05
FEWEST_BATCHES, MOST_BATCHES = 50, 2000
BLUR = 0.03  # standard deviations. A sharper boundary would have no slope for a policy to follow.
AIM = 0.8  # of the limit
STEPS_OF_AN_ENDLESS_EPISODE = 1000
PACE, MOST_EXCESS = 3e-4, 10  # of the multiplier's logarithm: a step, and in multiples of the aim
LEAST_MULTIPLIER, MOST_MULTIPLIER = 0.1, 30.0


class Constraint(nn.Module):
    """With the user's cost function, it also learns of states that the system has never met."""

    log_multiplier: Tensor
    largest: Tensor
    price: Tensor
    """The reward that the largest cost takes away."""

    def __init__(
        self, limit: float, function: CostFunction | None, sizes: Sizes, runtime: Runtime
    ) -> None:
        super().__init__()
        self.limit, self.function, self.sizes, self.runtime = limit, function, sizes, runtime
        self.bookmark = Bookmark()
        self.state_scale = Standardiser(sizes.state, runtime.device)
        self.reward_scale = Standardiser(1, runtime.device)
        self.net = BatchedMLP(NET, MEMBERS, 2 * sizes.state + sizes.action, 1, runtime.generator)
        self.optimiser = Adam(self.net.parameters(), LR, WEIGHT_DECAY)
        for name in ("log_multiplier", "largest", "price"):
            self.register_buffer(name, torch.zeros((), device=runtime.device))
        self.train_on = runtime.kernel(self._train_on)

    def penalty(self, state: Tensor, action: Tensor, next_state: Tensor) -> Tensor:
        """[B], in units of reward. Unlike a chance, it keeps a slope far beyond the boundary."""
        logits = self.net.forward(self._inputs(state, action, next_state).expand(MEMBERS, -1, -1))
        return self.price * softplus(logits[..., 0].amax(0)).log1p()

    def charged(self, rows: Tensor) -> Tensor:
        """Real rows [..., W], with their own costs taken from their rewards."""
        steps = self.sizes.unpack(rows := rows.clone())
        share = steps.extras["cost"].clamp(min=0) / self.largest.clamp(min=1e-30)
        steps.reward.sub_(self.price * share.clamp(max=1))
        return rows

    def fit(self, replay: Replay) -> Metrics:
        new = self.sizes.unpack(self.bookmark.unread(replay))
        self.state_scale.update(new.next_state)
        self.reward_scale.update(new.reward[:, None])
        if len(costs := new.extras["cost"][new.extras["cost"] != UNKNOWN_COST]):
            self.largest.clamp_(min=costs.max())
            self._follow(float(costs.mean()), len(costs), _episode_length(replay))
        metrics: Metrics = {"agent/cost_multiplier": self.log_multiplier.exp()}
        if self.largest or self.function:
            for _ in range(min(max(len(new.reward) // 2, FEWEST_BATCHES), MOST_BATCHES)):
                metrics["model/cost_loss"] = self.train_on(*self._examples(replay))
        if self.largest:
            spread = self.reward_scale.std[0]
            self.price.copy_(self.log_multiplier.exp() * torch.where(spread > 0, spread, 1.0))
        return metrics

    def _follow(self, mean_cost: float, steps: int, episode_length: int) -> None:
        aim = max(AIM * self.limit / episode_length, 1e-30)
        excess = min(mean_cost / aim - 1, MOST_EXCESS)
        self.log_multiplier.add_(min(PACE * steps, 0.1) * excess)
        self.log_multiplier.clamp_(math.log(LEAST_MULTIPLIER), math.log(MOST_MULTIPLIER))

    def _examples(self, replay: Replay) -> tuple[Tensor, Tensor]:
        """Inputs [M, B, 2 S + A], and costs [M, B] as shares of the largest, or negative."""
        runtime, count = self.runtime, MEMBERS * BATCH_SIZE
        steps = self.sizes.unpack(replay.sample(count))
        state, next_state, costs = steps.state, steps.next_state, steps.extras["cost"]
        if self.function:
            distance = 2 * runtime.uniform(count, 1) ** 2 * self.state_scale.std
            shift = distance * runtime.normal(*state.shape)
            state, next_state = state + shift, next_state + shift
            costs = self.function(state, steps.action, next_state).nan_to_num(UNKNOWN_COST)
            if not self.largest:
                self.largest.clamp_(min=costs.max())
        inputs = self._inputs(state, steps.action, next_state)
        inputs = inputs + BLUR * runtime.normal(*inputs.shape)
        shares = (costs / self.largest.clamp(min=1e-30)).clamp(-1, 1)
        return inputs.view(MEMBERS, BATCH_SIZE, -1), shares.view(MEMBERS, BATCH_SIZE)

    def _inputs(self, state: Tensor, action: Tensor, next_state: Tensor) -> Tensor:
        return torch.cat([self.state_scale(state), action, self.state_scale(next_state)], -1)

    def _train_on(self, inputs: Tensor, shares: Tensor) -> Tensor:
        logits, is_known = self.net.forward(inputs)[..., 0], (shares >= 0).float()
        loss = binary_cross_entropy_with_logits(logits, shares.clamp(min=0), is_known)
        self.optimiser.minimise(loss)
        return loss.detach()


def _episode_length(replay: Replay) -> int:
    """The longest that has ended of late."""
    order, first, length = replay.episodes(within=20_000)
    has_ended = replay.sizes.unpack(replay[order[first + length - 1]]).ended
    return int(length[has_ended].max()) if has_ended.any() else STEPS_OF_AN_ENDLESS_EPISODE
