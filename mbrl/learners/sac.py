"""Soft actor-critic with a learned temperature (Haarnoja et al. 2018, arXiv 1812.05905).

The defaults depart from the paper: standardised states, LayerNorm in the critics, and an actor
that trains less often than the critics and against their mean. Each is a setting.
"""

from torch import Tensor

from mbrl.data import Metrics, Sizes
from mbrl.learners.actor_critic import ActorCritic, ActorCriticConfig
from mbrl.runtime import Runtime
from mbrl.settings import Count


class SACConfig(ActorCriticConfig):
    actor_every: Count = 2

    @property
    def steps_to_repay_compiling(self) -> float:
        return 12_500 / self.updates_per_step


class SACLearner(ActorCritic):
    config: SACConfig

    def __init__(self, config: SACConfig, sizes: Sizes, runtime: Runtime) -> None:
        super().__init__(config, sizes, runtime)
        self.update_critic = runtime.kernel(self._update_critic)
        self.update_actor = runtime.kernel(self._update_actor)

    def update(self, batches: Tensor, step: int) -> Metrics:
        noise = self.runtime.normal(2, *batches.shape[:2], self.sizes.action)
        metrics: Metrics = {}
        for index, rows in enumerate(batches):
            metrics |= self.update_critic(rows, noise[0, index])
            if (step * len(batches) + index) % self.config.actor_every == 0:
                metrics |= self.update_actor(rows, noise[1, index])
        return metrics

    def _update_critic(self, rows: Tensor, noise: Tensor) -> Metrics:
        batch = self.sizes.unpack(rows)
        return self._step_critic(batch.state, batch.action, self._td_target(batch, noise))

    def _update_actor(self, rows: Tensor, noise: Tensor) -> Metrics:
        state = self.sizes.unpack(rows).state
        action, log_density = self.policy.sample(state, noise)
        return self._step_actor(self._actor_value(state, action), log_density)
