"""Keeps a policy near the behaviour in its data, which is as far as a model has evidence.

The entropy bonus gives way to the KL divergence from a clone of that behaviour, as in BRAC (Wu et
al. 2019, arXiv 1911.11361). The temperature holds the divergence at a budget, so neither the size
of the rewards nor that of the actions needs a setting. Once the policy acts, the anchor fades.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import huber_loss

from mbrl.core.maths import gaussian_kl
from mbrl.core.nets import frozen_copy, move_towards
from mbrl.core.optim import Adam
from mbrl.core.replay import Replay
from mbrl.parts.policies.gaussian import Distribution, GaussianPolicy

FADE_STEPS = 2000
BATCH_SIZE, LR = 256, 2e-3
FEWEST_BATCHES, MOST_BATCHES = 600, 4000
LEAST_STD = 0.02  # Adam's own jitter moves an actor nearly as much.
STEEPEST = 4.0  # budgets, beyond which the cost grows linearly
LEAST_CHANCE = 1e-3
LARGEST_ACTION = 0.99  # A bound lies infinitely far out, before the tanh.


class Anchor(nn.Module):
    weight: Tensor

    def __init__(self, policy: GaussianPolicy, budget: float, steps: float) -> None:
        """It holds in full for `steps`, at `budget` nats for each action."""
        super().__init__()
        self.behaviour = frozen_copy(policy.net)
        self.budget, self.steps = (
            budget * (policy.spec.continuous + len(policy.spec.discrete)),
            steps,
        )
        self.register_buffer("weight", torch.ones((), device=policy.runtime.device))

    def follow(self, step: int) -> None:
        self.weight.fill_(min(max(1 - (step - self.steps) / FADE_STEPS, 0), 1))

    def excess(self, policy: GaussianPolicy, state: Tensor, given: Distribution) -> Tensor:
        """What the divergence costs [B], which is 0 at the budget.

        It counts by its square, or rare states, where the model is worst, would get the most of
        it. A cost at every step would reward ending an episode.
        """
        usual = _floored(policy.distribution(self.behaviour, state))
        total = gaussian_kl(given.mean, given.std.log(), usual.mean, usual.std.log())
        for ours, theirs in zip(given.log_chances, usual.log_chances, strict=True):
            total = total + (ours.exp() * (ours - theirs)).sum(-1)
        cost = huber_loss(
            total / self.budget, torch.zeros_like(total), reduction="none", delta=STEEPEST
        )
        return self.budget * (cost - 0.5)

    def clone(self, policy: GaussianPolicy, replay: Replay, *, start_there: bool) -> None:
        """Fit the behaviour by maximum likelihood."""
        net = frozen_copy(self.behaviour)
        batches = min(max(len(replay) // 2, FEWEST_BATCHES), MOST_BATCHES)
        optimiser = Adam(net.requires_grad_().parameters(), LR, decay_steps=batches // 4)
        for _ in range(batches):
            steps = replay.sizes.unpack(replay.sample(BATCH_SIZE))
            taken, *choices = policy.spec.split(policy.share(steps.state, steps.action))
            mean, std, log_chances = _floored(policy.distribution(net, steps.state))
            error = (taken.clamp(-LARGEST_ACTION, LARGEST_ACTION).atanh() - mean) / std
            losses = [0.5 * error.square() + std.log()]
            losses += [
                -(c * p).sum(-1, keepdim=True) for c, p in zip(choices, log_chances, strict=True)
            ]
            optimiser.minimise(torch.cat(losses, -1).mean())
            move_towards(self.behaviour, net, max(0.01, 1 / float(optimiser.steps) ** 0.5 / 4))
        if start_there:
            move_towards(policy.net, self.behaviour, 1.0)
            policy.update_average(1.0)


def _floored(given: Distribution) -> Distribution:
    log_chances = [(part.exp() + LEAST_CHANCE).log() for part in given.log_chances]
    return Distribution(given.mean, (given.std.square() + LEAST_STD**2).sqrt(), log_chances)
