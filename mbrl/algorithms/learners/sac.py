"""Soft actor-critic with a learned temperature (Haarnoja et al. 2018, arXiv 1812.05905).

The defaults depart from the paper: standardised states, LayerNorm in the critics, and an actor
that trains less often than the critics and against their mean. Each is a setting.
"""

from torch import Tensor

from mbrl.algorithms.learners.actor_critic import ActorCritic, ActorCriticConfig
from mbrl.algorithms.task import Task
from mbrl.core.batch import Metrics
from mbrl.core.settings import Count, setting


class SACConfig(ActorCriticConfig):
    actor_every: Count = setting(2, "updates of the critics for each of the actor")

    @property
    def steps_to_repay_compiling(self) -> float:
        return 12_500 / self.updates_per_step


class SACLearner(ActorCritic):
    config: SACConfig

    def __init__(self, config: SACConfig, task: Task) -> None:
        super().__init__(config, task)
        self.update_critic = task.runtime.kernel(self._update_critic)
        self.update_actor = task.runtime.kernel(self._update_actor)

    def update(self, batches: Tensor) -> Metrics:
        noise, metrics = self.draw_noise(batches), Metrics()
        for index, rows in enumerate(batches):
            metrics |= self.update_critic(rows, noise[0, index])
            if (self.updates.count + index) % self.config.actor_every == 0:
                metrics |= self.update_actor(rows, noise[1, index])
        self.updates.count += len(batches)
        return metrics

    def draw_noise(self, batches: Tensor) -> Tensor:
        """[2, updates, B, A]: for the targets' actions, and for the actor's."""
        return self.policy.draw_noise(2, *batches.shape[:2])

    def _update_critic(self, rows: Tensor, noise: Tensor) -> Metrics:
        batch = self.sizes.unpack(rows)
        return self.step_critic(batch.state, batch.action, self.soft_target(batch, noise))

    def _update_actor(self, rows: Tensor, noise: Tensor) -> Metrics:
        state = self.sizes.unpack(rows).state
        action, log_density = self.sample(state, noise)
        return self.step_actor(self.actor_value(state, action), log_density)


class PairedSACLearner(SACLearner):
    """Each batch ends in `pairs` pairs of rows from a `PairedRollout`.

    A critic errs on a state's value by far more than its actions differ, which hides the slope that
    the actor climbs. Within a pair that error cancels, so the difference gets a loss of its own.
    """

    SMOOTH = 0.5  # units of reward. Beyond, the loss is linear, as a fall may part the two.

    def __init__(self, config: SACConfig, task: Task, pairs: int, weight: float) -> None:
        super().__init__(config, task)
        self.first, self.weight = config.batch_size - 2 * pairs, weight

    def draw_noise(self, batches: Tensor) -> Tensor:
        noise = super().draw_noise(batches)
        noise[0, :, self.first + 1 :: 2] = noise[0, :, self.first :: 2]
        return noise

    def critic_loss(self, errors: Tensor) -> Tensor:
        half_gap = (errors[:, self.first :: 2] - errors[:, self.first + 1 :: 2]) / 2
        within_pairs = (half_gap.square() + self.SMOOTH**2).sqrt().mean()
        return super().critic_loss(errors) + self.weight * within_pairs
