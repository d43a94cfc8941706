"""Dreamer's actor and critic, which learn from a latent model's imagination alone."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from mbrl.algorithms.config import AlgorithmConfig
from mbrl.algorithms.learners.actor_critic import EntropyConfig
from mbrl.core.batch import Metrics, Transitions
from mbrl.core.maths import lambda_returns, returns_that_followed
from mbrl.core.nets import frozen_copy, move_towards
from mbrl.core.optim import Adam
from mbrl.core.settings import BatchSize, Fraction, Horizon, Rate, setting
from mbrl.parts.latent.layers import head
from mbrl.parts.latent.world_model import WorldModel
from mbrl.parts.policies.gaussian import ActorConfig, GaussianPolicy

VALUE_GAIN = 10.0  # A value is many rewards, and a network's outputs start small.
RANGE_RATE, SPIKE_LIMIT = 0.05, 3.0
# The weight of the entropy, beside returns that have a range of 1.
FIRST_TEMPERATURE, TEMPERATURES, TEMPERATURE_RATE = 0.01, (1e-4, 0.1), 0.02


class ImaginationConfig(EntropyConfig, AlgorithmConfig):
    horizon: Horizon = setting(15, "imagined steps")
    starts: BatchSize = setting(96, "replayed states that an update imagines from")
    trace: Fraction = setting(0.95, "the lambda of the returns")
    actor: ActorConfig = ActorConfig(layer_norm=True)
    actor_lr: Rate = setting(3e-4, "Adam's rate for the actor")
    critic_lr: Rate = setting(1e-3, "Adam's rate for the critic")
    target_rate: Rate = setting(0.1, "how fast the slow critic follows")
    average_rate: Rate = setting(0.05, "how fast the delivered actor follows")


class ImaginationLearner(nn.Module):
    """The actor climbs the lambda-return's gradient, which passes through the model."""

    return_range: Tensor
    temperature: Tensor

    def __init__(self, config: ImaginationConfig, model: WorldModel) -> None:
        super().__init__()
        self.config, runtime, size = config, model.runtime, model.config.size
        # Its methods alone, since the model is stored as a part of its own.
        self.imagine, self.outcome, self.recall = model.rssm.imagine, model.outcome, model.recall
        self.reward_unit, self.sizes = model.reward_unit, model.sizes
        self.actor = GaussianPolicy(config.actor, replace(model.sizes, state=size), runtime)
        self.critic = head(size, model.config.width, 1, runtime.matmul_dtype).to(runtime.device)
        self.slow_critic = frozen_copy(self.critic)
        self.actor_optimiser, self.critic_optimiser = (
            Adam(net.parameters(), lr, spike_limit=SPIKE_LIMIT)
            for net, lr in [(self.actor.net, config.actor_lr), (self.critic, config.critic_lr)]
        )
        self.register_buffer("return_range", torch.zeros((), device=runtime.device))
        self.register_buffer("temperature", self.return_range + FIRST_TEMPERATURE)
        self.target_entropy = config.entropy_target(model.sizes.actions)
        self.step, self.losses = runtime.piece(self._step), runtime.piece(self._losses)
        self.descend = runtime.piece(self._descend)

    def update(self, start: Tensor, is_alive: Tensor, normal: Tensor, uniform: Tensor) -> Metrics:
        """From latent states [B, L], with the noise of each step's action and of its model."""
        latents, densities = [start.requires_grad_()], []
        for noise in zip(normal, uniform, strict=True):
            latent, log_density = self.step(latents[-1], *noise)
            latents.append(latent)
            densities.append(log_density)
        loss, returns, critic_loss = self.losses(
            torch.stack(latents), log_densities := torch.stack(densities), is_alive
        )
        trained = [*self.actor_optimiser.trained, *self.critic_optimiser.trained]
        entropy = -log_densities.detach().mean()
        self.descend(returns, entropy, *torch.autograd.grad(loss, trained))
        return {
            "agent/critic_loss": critic_loss,
            "agent/value": self.reward_unit * returns.mean(),
            "agent/entropy": entropy,
            "agent/temperature": self.temperature.clone(),
        }

    def value(self, state: Tensor) -> Tensor:
        """As the first observations of episodes."""
        zeros = torch.zeros_like(state[:, 0])
        action = state.new_zeros(len(state), self.sizes.action)
        steps = Transitions.of(state, action, state, zeros, zeros, 1 + zeros)
        return self.reward_unit * _value(self.critic, self.recall(steps)[0])

    @torch.no_grad()
    def values_and_returns(self, recent: Transitions) -> tuple[Tensor, Tensor]:
        value, after = (self.reward_unit * _value(self.critic, x) for x in self.recall(recent))
        return value, returns_that_followed(recent, value, after, self.config.discount)

    def _step(self, latent: Tensor, normal: Tensor, uniform: Tensor) -> tuple[Tensor, Tensor]:
        action, log_density = self.actor.sample(latent.detach(), normal)
        return self.imagine(latent, action, uniform), log_density

    def _losses(
        self, latent: Tensor, log_density: Tensor, is_alive: Tensor
    ) -> tuple[Tensor, Tensor, Tensor]:
        config = self.config
        reward, ending = self.outcome(latent[1:])
        discount = config.discount * (-ending).sigmoid()
        returns = lambda_returns(
            reward, discount, _value(self.slow_critic, latent[1:]), config.trace
        )
        weight = torch.cat([is_alive[None], discount[:-1].detach()]).cumprod(0)
        gain = returns / self.return_range.clamp(min=1) - self.temperature * log_density
        error = _value(self.critic, latent[:-1].detach()) - returns.detach()
        critic_loss = (weight * (error / VALUE_GAIN).square()).mean()
        return critic_loss - (weight * gain).mean(), returns[0].detach(), critic_loss.detach()

    @torch.no_grad()
    def _descend(self, returns: Tensor, entropy: Tensor, *gradients: Tensor) -> None:
        count = len(self.actor_optimiser.trained)
        self.actor_optimiser.descend(*gradients[:count])
        self.critic_optimiser.descend(*gradients[count:])
        move_towards(self.slow_critic, self.critic, self.config.target_rate)
        self.actor.update_average(self.config.average_rate)
        # The span of the middle 90%, were they normal.
        self.return_range.lerp_(3.3 * returns.std(correction=0), RANGE_RATE)
        shortfall = (self.target_entropy - entropy).clamp(-1, 1)
        self.temperature.mul_((TEMPERATURE_RATE * shortfall).exp()).clamp_(*TEMPERATURES)


def _value(critic: nn.Sequential, latent: Tensor) -> Tensor:
    value: Tensor = critic(latent)[..., 0]
    return VALUE_GAIN * value
