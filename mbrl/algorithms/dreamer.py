"""Dreamer, after its third version (Hafner et al. 2023, arXiv 2301.04104).

Departures, for few updates on a CPU: the networks are small and their rates high, and the gradient
of continuous actions passes through the model. Rewards and values have squared losses
in a running unit, in place of two-hot ones. The memory's units start out with many time scales.
"""

import torch
from torch import Tensor

from mbrl.algorithms.learners.imagination import SPIKE_LIMIT, ImaginationConfig, ImaginationLearner
from mbrl.algorithms.task import Task
from mbrl.core.algorithm import Algorithm
from mbrl.core.batch import Metrics
from mbrl.core.clock import Clock
from mbrl.core.optim import Adam
from mbrl.core.replay import Bookmark, Replay
from mbrl.core.settings import BatchSize, Count, Rate, setting
from mbrl.parts.latent.policy import RecurrentPolicy
from mbrl.parts.latent.rssm import RSSMConfig
from mbrl.parts.latent.sequences import Sequences
from mbrl.parts.latent.world_model import WorldModel


class DreamerConfig(ImaginationConfig):
    uses = frozenset({"log", "discrete", "pixels"})

    net: RSSMConfig = RSSMConfig()
    batch_size: BatchSize = setting(12, "sequences in an update")
    length: int = setting(48, "steps in each, and so the longest memory it learns", ge=2, le=1000)
    update_every: Count = setting(5, "real steps between updates")
    first_updates: int = setting(100, "further ones, when the warm-up ends", ge=0, le=10**6)
    model_lr: Rate = setting(1e-3, "Adam's rate for the world model")

    def build(self, task: Task) -> Algorithm:
        return Dreamer(self, task)

    @property
    def steps_to_repay_compiling(self) -> float:
        return 1500 * self.update_every


class Dreamer(Algorithm):
    def __init__(self, config: DreamerConfig, task: Task) -> None:
        self.config, self.runtime = config, (runtime := task.runtime)
        model = WorldModel(config.net, task.sizes, runtime).to(runtime.device)
        self.latent_world = self.model = model
        self.optimiser = Adam(model.parameters(), config.model_lr, spike_limit=SPIKE_LIMIT)
        self.critic = self.learner = ImaginationLearner(config, model)
        self.policy, self.bookmark = RecurrentPolicy(model, self.learner.actor), Bookmark()
        names = ("model", "optimiser", "learner", "bookmark")
        self.parts = {name: getattr(self, name) for name in names}
        self.descend = runtime.piece(self.optimiser.descend)
        self.fit, self.improve = runtime.replayed(self._fit), runtime.replayed(self._improve)

    def learn(self, replay: Replay, clock: Clock) -> Metrics:
        config, runtime, metrics = self.config, self.runtime, Metrics()
        for _ in range(clock.every(config.update_every) + clock.is_first * config.first_updates):
            with runtime.timed(metrics, "model"):
                batch = Sequences.drawn(replay, config.length, config.batch_size)
                if self.bookmark.count < replay.added:
                    self.model.watch(replay.sizes.unpack(self.bookmark.unread(replay)))
                if not self.optimiser.steps:
                    self.model.set_background(batch)
                latent, losses = self.fit(batch, self.model.draw_noise(*batch.reward.shape))
            with runtime.timed(metrics, "agent"):
                chosen, rows = (
                    runtime.integers(len(latent), config.starts),
                    (config.horizon, config.starts),
                )
                noise = self.learner.actor.draw_noise(*rows), self.model.draw_noise(*rows)
                is_alive = 1 - batch.terminated.flatten()[chosen]
                metrics |= losses | self.improve(latent[chosen], is_alive, *noise)
        return metrics

    def _fit(self, batch: Sequences, noise: Tensor) -> tuple[Tensor, Metrics]:
        loss, latent, metrics = self.model.loss(batch, noise)
        self.descend(*torch.autograd.grad(loss, self.optimiser.trained))
        return latent, metrics

    def _improve(self, *arguments: Tensor) -> Metrics:
        # A compiled piece would work out the model's own gradients too.
        self.model.requires_grad_(False)
        try:
            return self.learner.update(*arguments)
        finally:
            self.model.requires_grad_(True)
