"""Trust region policy optimisation (Schulman et al. 2015, arXiv 1502.05477), with GAE.

Departures: actions on a bound have the likelihood of the clipped tail, and the critic predicts
standardised returns, so the size of the rewards does not matter.
"""

import math

import torch
from torch import Tensor, nn
from torch.nn.utils import parameters_to_vector

from mbrl.algorithms.task import Task
from mbrl.core.batch import Metrics, Transitions
from mbrl.core.maths import (
    clipped_gaussian_log_density,
    conjugate_gradient,
    gaussian_kl,
    generalised_advantages,
    limited_entropy,
    returns_that_followed,
)
from mbrl.core.nets import BatchedMLP, MLPConfig
from mbrl.core.optim import Adam
from mbrl.core.scales import Standardiser
from mbrl.core.settings import (
    BatchSize,
    Count,
    Discount,
    Fraction,
    Frequency,
    NonNegative,
    Rate,
    Repeats,
    Settings,
    setting,
)
from mbrl.parts.policies.clipped import ClippedActorConfig, ClippedGaussianPolicy

KL_TOLERANCE = 1.5  # times max_kl, since the step is sized by a quadratic approximation
HALVINGS = 10
ENTROPY_LIMIT = 2.0
LEAST_INITIAL_STD = 0.1


class TRPOConfig(Settings):
    discount: Discount = 0.99
    trace: Fraction = setting(0.95, "lambda, in generalised advantage estimation")
    max_kl: Rate = setting(0.01, "the KL divergence of a policy step")
    cg_iterations: Repeats = setting(10, "of conjugate gradient")
    cg_damping: Rate = setting(0.1, "added to the Fisher matrix's diagonal")
    fisher_share: Rate = setting(0.25, "of the transitions, which estimate that matrix")
    entropy_bonus: NonNegative = setting(0.0, "the weight of the policy's entropy")
    entropy_until: Count | None = setting(None, "the step after the warm-up at which it ends")
    actor: ClippedActorConfig = ClippedActorConfig(width=64, activation="tanh", layer_norm=False)
    noise_cost: Rate | None = setting(0.5, "of the reward for living, which that noise may cost")
    average_rate: Rate = setting(1.0, "of the actor's running average, which is delivered")
    critic: MLPConfig = MLPConfig(width=64, activation="tanh", layer_norm=False)
    critic_lr: Rate = setting(1e-3, "learning rate of the critic")
    critic_epochs: Frequency = setting(5.0, "its passes over an update's transitions")
    critic_batch_size: BatchSize = setting(256, "transitions in each of its gradient steps")


class TRPOLearner(nn.Module):
    def __init__(self, config: TRPOConfig, task: Task) -> None:
        super().__init__()
        self.config = config
        self.sizes, self.runtime = sizes, runtime = task.sizes, task.runtime
        self.policy = ClippedGaussianPolicy(config.actor, sizes, runtime)
        self.critic = BatchedMLP(
            config.critic, 1, sizes.state, 1, runtime.generator, runtime.matmul_dtype
        )
        self.trained = {
            name: weight for name, weight in self.policy.named_parameters() if weight.requires_grad
        }
        self.return_scale = Standardiser(1, runtime.device)
        # Values are 0 until returns have been seen, or they would drown small rewards.
        self.return_scale.std.zero_()
        self.critic_optimiser = Adam(self.critic.parameters(), config.critic_lr)
        self.fisher_product = runtime.kernel(self._fisher_product)
        self.update_critic = runtime.kernel(self._update_critic)

    @torch.no_grad()
    def watch(self, real: Transitions, *, is_first: bool) -> None:
        """Follow new real steps. The first are the warm-up's, and set the action noise."""
        self.policy.scale.update(real.state)
        if is_first and self.config.noise_cost:
            self.policy.log_std.clamp_(max=math.log(affordable_std(real, self.config.noise_cost)))

    def update(self, trajectories: Tensor, step: int) -> Metrics:
        """One step on rows [T, B, W] that the present policy produced, at real step `step`."""
        config, batch = self.config, self.sizes.unpack(trajectories)
        with torch.no_grad():
            value, next_value = self.value(batch.state), self.value(batch.next_state)
        advantage = generalised_advantages(batch, value, next_value, config.discount, config.trace)
        state, action = batch.state.flatten(0, 1), batch.action.flatten(0, 1)
        bonus = config.entropy_bonus if step < (config.entropy_until or math.inf) else 0.0
        metrics = self._improve_policy(state, action, _standardised(advantage.flatten()), bonus)
        self.policy.update_average(config.average_rate)
        return metrics | self._fit_critic(state, (value + advantage).view(-1, 1))

    def value(self, state: Tensor) -> Tensor:
        """[..., S] to [...]."""
        output = self.critic(self.policy.scale(state).view(1, -1, self.sizes.state))
        return self.return_scale.restore(output).view(state.shape[:-1])

    @torch.no_grad()
    def values_and_returns(self, recent: Transitions) -> tuple[Tensor, Tensor]:
        """V [T] on consecutive real rows, and the discounted return [T] that followed."""
        value, next_value = self.value(recent.state), self.value(recent.next_state)
        return value, returns_that_followed(recent, value, next_value, self.config.discount)

    def _improve_policy(
        self, state: Tensor, action: Tensor, advantage: Tensor, bonus: float
    ) -> Metrics:
        config = self.config
        weights = parameters_to_vector(self.trained.values()).detach().requires_grad_()
        old = self._distribution(weights, state)
        old_density = clipped_gaussian_log_density(action, *old)

        def surrogate(density: Tensor, mean: Tensor, log_std: Tensor) -> Tensor:
            gain = (advantage * torch.exp(density - old_density.detach())).mean()
            if not bonus:
                return gain
            return gain + bonus * limited_entropy(mean, log_std, ENTROPY_LIMIT).mean()

        before = surrogate(old_density, *old)
        (gradient,) = torch.autograd.grad(before, weights)
        metrics: Metrics = {"agent/kl": 0.0, "agent/step_share": 0.0}
        with torch.no_grad():
            full_step = self._natural_step(weights.detach(), state, gradient)
            for share in (0.5**halvings for halvings in range(HALVINGS)):
                candidate = weights + share * full_step
                new = self._distribution(candidate, state)
                kl = gaussian_kl(*old, *new).mean()
                after = surrogate(clipped_gaussian_log_density(action, *new), *new)
                # Both comparisons fail on NaN, as when the gradient is zero.
                if kl <= KL_TOLERANCE * config.max_kl and after >= before:
                    self.policy.load_state_dict(self._named(candidate), strict=False)
                    metrics = {"agent/kl": kl, "agent/step_share": share}
                    break
            return metrics | {"agent/std": self.policy.log_std.exp().mean()}

    def _natural_step(self, weights: Tensor, state: Tensor, gradient: Tensor) -> Tensor:
        """The step along the natural gradient whose KL is about `max_kl`."""
        config = self.config
        count = math.ceil(config.fisher_share * len(state))
        sample = state[self.runtime.permutation(len(state))[:count]]

        def damped(vector: Tensor) -> Tensor:
            return self.fisher_product(weights, sample, vector) + config.cg_damping * vector

        direction = conjugate_gradient(damped, gradient, config.cg_iterations)
        # Conjugate gradient leaves direction' F direction equal to direction' gradient.
        return direction * (2 * config.max_kl / (direction @ gradient)).sqrt()

    def _fisher_product(self, weights: Tensor, state: Tensor, vector: Tensor) -> Tensor:
        """The Hessian of the mean KL times `vector`. For a Gaussian that Hessian is J' M J.

        J is the Jacobian of the mean and the log-deviation. M is 1 / variance for the first, and 2
        for the second.
        """

        def distribution(weights: Tensor) -> tuple[Tensor, Tensor]:
            return self._distribution(weights, state)

        mean_change, log_std_change = torch.func.jvp(distribution, (weights,), (vector,))[1]
        (_, log_std), pull_back = torch.func.vjp(distribution, weights)[:2]
        precision = torch.exp(-2 * log_std) / len(state)
        product: Tensor = pull_back((precision * mean_change, 2 * log_std_change))[0]
        return product

    def _fit_critic(self, state: Tensor, returns: Tensor) -> Metrics:
        config = self.config
        self.return_scale.update(returns)
        rows = torch.cat([self.policy.scale(state), self.return_scale(returns)], -1)
        batches = math.ceil(config.critic_epochs * len(rows) / config.critic_batch_size)
        order = self.runtime.permutation(batches * config.critic_batch_size) % len(rows)
        for index in order.view(batches, 1, -1):
            loss = self.update_critic(rows[index])
        return {"agent/critic_loss": loss, "agent/value": returns.mean()}

    def _update_critic(self, rows: Tensor) -> Tensor:
        """On standardised states and returns [1, B, S + 1]."""
        loss: Tensor = (self.critic(rows[..., :-1]) - rows[..., -1:]).square().mean()
        self.critic_optimiser.minimise(loss)
        return loss.detach()

    def _distribution(self, weights: Tensor, state: Tensor) -> tuple[Tensor, Tensor]:
        """The policy's mean and log-deviation if it had these flat weights."""
        mean, log_std = torch.func.functional_call(self.policy, self._named(weights), state)
        return mean, log_std

    def _named(self, weights: Tensor) -> dict[str, Tensor]:
        held = self.trained
        parts = weights.split([weight.numel() for weight in held.values()])
        return {name: part.view_as(held[name]) for name, part in zip(held, parts, strict=True)}


def affordable_std(steps: Transitions, share: float) -> float:
    """The action noise whose control cost takes `share` of the reward for staying alive.

    With more, ending an episode pays, and a policy learns to fall before it learns to move.
    """
    effort, reward = steps.action.square().mean(-1), steps.reward
    (variance, covariance), _ = torch.stack([effort, reward]).cov().tolist()
    cost = -covariance / variance if variance > 0 else 0.0
    living = float(reward.mean() + cost * effort.mean())
    if not (steps.terminated.any() and cost > 0 and living > 0):
        return math.inf
    return max(LEAST_INITIAL_STD, math.sqrt(share * living / cost))


def _standardised(values: Tensor) -> Tensor:
    std, mean = torch.std_mean(values, correction=0)
    return (values - mean) / std.clamp_min(torch.finfo(values.dtype).tiny)
