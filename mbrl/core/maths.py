"""Equations as pure functions."""

import math
from collections.abc import Callable
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import softplus

from mbrl.core.batch import Transitions

LOG_SQRT_2PI = 0.5 * math.log(2 * math.pi)


def squashed_gaussian(mean: Tensor, std: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
    """tanh(mean + std * noise) [..., A] and its log-density [...]."""
    unsquashed = mean + std * noise
    gaussian = -0.5 * noise.square() - std.log() - LOG_SQRT_2PI
    # log(1 - tanh(u)^2), in a form that stays finite where tanh saturates.
    log_slope = 2 * (math.log(2) - unsquashed - softplus(-2 * unsquashed))
    return unsquashed.tanh(), (gaussian - log_slope).sum(-1)


def gumbel(normal: Tensor) -> Tensor:
    """Gumbel noise from standard normal noise. Added to logits, its highest is a sample of them."""
    log_uniform: Tensor = torch.special.log_ndtr(normal)
    return -(-log_uniform).log()


def with_gradient(choice: Tensor, log_chances: Tensor) -> Tensor:
    """A sampled one-hot [..., N], with the gradient of ReinMax (Liu et al. 2023, arXiv 2304.08612).

    Its expectation is exact for a quadratic function of the choice.
    """
    chances = log_chances.exp()
    halfway = ((choice + chances) / 2).detach()
    change = log_chances - log_chances.detach()

    def softmax_slope(at: Tensor) -> Tensor:
        return at * (change - (at * change).sum(-1, keepdim=True))

    return choice + 2 * softmax_slope(halfway) - softmax_slope(chances.detach()) / 2


def clipped_gaussian_log_density(action: Tensor, mean: Tensor, log_std: Tensor) -> Tensor:
    """The log-likelihood [...] of actions [..., A] that were sampled and then clipped to [-1, 1].

    An action on a bound has the probability of the whole tail (Fujita and Maeda 2018).
    """
    score = (action - mean) * torch.exp(-log_std)
    inside = -0.5 * score.square() - log_std - LOG_SQRT_2PI
    tail = torch.special.log_ndtr(-action.sign() * score)
    return torch.where(action.abs() < 1, inside, tail).sum(-1)


def gaussian_kl(mean: Tensor, log_std: Tensor, new_mean: Tensor, new_log_std: Tensor) -> Tensor:
    """KL(old || new) [...] of diagonal Gaussians [..., A]."""
    moment = torch.exp(2 * log_std) + (mean - new_mean).square()
    return (new_log_std - log_std + 0.5 * moment * torch.exp(-2 * new_log_std) - 0.5).sum(-1)


def limited_entropy(mean: Tensor, log_std: Tensor, limit: float) -> Tensor:
    """The integral [...] of -p log p over [-limit, limit], for a diagonal Gaussian [..., A].

    Unlike the whole entropy it has a maximum, so a bonus cannot widen the policy for ever.
    """

    def up_to(bound: float) -> Tensor:
        score = (bound - mean) * torch.exp(-log_std)
        density = torch.exp(-0.5 * score.square() - LOG_SQRT_2PI)
        mass: Tensor = torch.special.ndtr(score)
        return mass * (log_std + LOG_SQRT_2PI + 0.5) - 0.5 * score * density

    return (up_to(limit) - up_to(-limit)).sum(-1)


def generalised_advantages(
    steps: Transitions, value: Tensor, next_value: Tensor, discount: float, gae_lambda: float
) -> Tensor:
    """GAE [T, B] (Schulman et al. 2016) of trajectories that may hold several episodes.

    A termination has no future. A time limit, and the last row, bootstrap from `next_value`.
    """
    total = td_target(steps.reward, steps.continuation, next_value, discount) - value
    decay = torch.where(steps.ended, 0.0, discount * gae_lambda)
    # Each pass doubles the number of steps that a sum covers, so it takes log T passes.
    span = 1
    while span < len(total):
        total[:-span] += decay[:-span] * total[span:]
        decay[:-span] = decay[:-span] * decay[span:]
        span *= 2
    return total


def returns_that_followed(
    steps: Transitions, value: Tensor, next_value: Tensor, discount: float
) -> Tensor:
    """Of consecutive rows. Where an episode is cut short, `next_value` supplies the rest."""
    return value + generalised_advantages(steps, value, next_value, discount, 1.0)


def lambda_returns(reward: Tensor, discount: Tensor, next_value: Tensor, trace: float) -> Tensor:
    """Of rollouts [T, B], in which each step has a discount of its own. Differentiable."""
    returns = [next_value[-1]]
    for step in reversed(range(len(reward))):
        returns.append(reward[step] + discount[step] * next_value[step].lerp(returns[-1], trace))
    return torch.stack(returns[:0:-1])


def conjugate_gradient(
    product: Callable[[Tensor], Tensor], target: Tensor, iterations: int
) -> Tensor:
    """Approximately solve product(x) = target, for a symmetric positive definite product."""
    solution, residual, direction = torch.zeros_like(target), target, target
    # Once the residual is zero, the solution stays as it is.
    tiny = torch.finfo(target.dtype).tiny
    for _ in range(iterations):
        image, error = product(direction), residual @ residual
        length = error / (direction @ image).clamp_min(tiny)
        solution, residual = solution + length * direction, residual - length * image
        direction = residual + (residual @ residual) / error.clamp_min(tiny) * direction
    return solution


def td_target(reward: Tensor, continuation: Tensor, next_value: Tensor, discount: float) -> Tensor:
    """r + discount * continuation * V'. Even a NaN counts for nothing after a termination."""
    return reward + discount * torch.where(continuation > 0, continuation * next_value, 0.0)


def multi_step(steps: Transitions, valid: Tensor, length: int, discount: float) -> Transitions:
    """Merge each of `steps` [T, B] with the valid ones after it, into up to `length` steps.

    The further discount goes into `continuation`, so `td_target` gives the multi-step target.
    """
    fields = ("reward", "next_state", "terminated", "continuation")
    merged = replace(steps, **{name: getattr(steps, name).clone() for name in fields})
    for ahead in range(1, min(length, len(valid))):
        weight, follows = discount**ahead, valid[ahead:]
        merged.reward[:-ahead] += torch.where(follows, weight * steps.reward[ahead:], 0.0)
        for kept, later, mask in [
            (merged.next_state, steps.next_state, follows[..., None]),
            (merged.terminated, steps.terminated, follows),
            (merged.continuation, weight * steps.continuation, follows),
        ]:
            kept[:-ahead] = later[ahead:].where(mask, kept[:-ahead])
    return merged


def pessimistic_value(values: Tensor, pessimism: float) -> Tensor:
    """Critics' values [M, B] to [B]: their mean at pessimism 0, their minimum at 1."""
    return torch.lerp(values.mean(0), values.amin(0), pessimism)


def soft_clamp(value: Tensor, low: Tensor, high: Tensor) -> Tensor:
    """A clamp that passes gradients to the value and to both bounds."""
    return low + softplus(high - softplus(high - value) - low)


def gaussian_loss(error: Tensor, log_variance: Tensor) -> Tensor:
    """Twice the negative log-likelihood, less its constant, for each element."""
    return error.square() * torch.exp(-log_variance) + log_variance


def mean_pairwise_divergence(mean: Tensor, std: Tensor) -> Tensor:
    """The mean Bhattacharyya distance [B] of Gaussians [M, B, D], over pairs and dimensions."""
    pooled = std.square() + std[:, None].square()
    apart = (mean - mean[:, None]).square() / (4 * pooled)
    unlike = 0.5 * torch.log(pooled / (2 * std * std[:, None]))
    # A member's distance from itself is zero.
    return (apart + unlike).mean(-1).sum((0, 1)) / (len(mean) * (len(mean) - 1))


def linear_ramp(step: int, first_step: int, last_step: int, first: int, last: int) -> int:
    """`first` until `first_step`, `last` from `last_step` on, and rounded down in between."""
    if step >= last_step:
        return last
    if step <= first_step:
        return first
    return first + (last - first) * (step - first_step) // (last_step - first_step)
