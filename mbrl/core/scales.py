"""Scales that follow the real data."""

import torch
from torch import Tensor, nn


class Standardiser(nn.Module):
    """Scales each column by the mean and standard deviation of all the rows that it has been shown.

    It is the identity until then. A constant column maps to zero, and back to its constant.
    """

    moments: Tensor
    mean: Tensor
    std: Tensor
    inverse_std: Tensor

    def __init__(self, size: int, device: torch.device) -> None:
        super().__init__()
        # Count, mean and sum of squared deviations.
        self.register_buffer("moments", torch.zeros(3, size, dtype=torch.float64, device=device))
        self.register_buffer("mean", torch.zeros(size, device=device))
        self.register_buffer("std", torch.ones(size, device=device))
        self.register_buffer("inverse_std", torch.ones(size, device=device))

    def update(self, rows: Tensor) -> None:
        """Merge in new rows [B, size], at a cost that does not grow with the old ones."""
        if not rows.numel():
            return
        count, mean, squares = self.moments
        new_variance, new_mean = torch.var_mean(rows.double(), 0, correction=0)
        shift, share = new_mean - mean, len(rows) / (count + len(rows))
        squares += new_variance * len(rows) + shift.square() * count * share
        mean += shift * share
        count += len(rows)
        std = (squares / count).sqrt()
        # A deviation below float32's resolution is rounding, which must not be magnified.
        varies = std > (1e-7 * mean.abs()).clamp_min(1e-12)
        self.mean.copy_(mean)
        self.std.copy_(torch.where(varies, std, 0.0))
        self.inverse_std.copy_(torch.where(varies, 1 / std, 0.0))

    def forward(self, raw: Tensor) -> Tensor:
        return (raw - self.mean) * self.inverse_std

    def restore(self, standardised: Tensor) -> Tensor:
        return standardised * self.std + self.mean


class RewardScale(nn.Module):
    """The unit of a learner's rewards and values, which an exploration bonus shares.

    It is the root mean square of the first nonzero rewards, until those so far outgrow it, or
    recent ones fall far below it.
    """

    OUTGROWN = 20  # Within that, a critic follows by itself.
    TOO_COARSE, SHRINK = 8, 0.6
    NEAR = 10  # units of value
    has_shrunk: Tensor
    unit: Tensor
    largest: Tensor
    sums: Tensor

    def __init__(self, device: torch.device, largest_bonus: float = 0.0) -> None:
        super().__init__()
        self.largest_bonus = largest_bonus  # in units
        self.register_buffer("unit", torch.ones((), device=device))
        self.register_buffer("largest", torch.zeros((), device=device))
        self.register_buffer("has_shrunk", torch.zeros((), device=device))
        # Of the nonzero rewards: their count and their squares.
        self.register_buffer("sums", torch.zeros(2, dtype=torch.float64, device=device))

    def update(self, reward: Tensor, *, rescale: bool) -> float:
        """Return the factor that turns values in the old unit into the new one."""
        self.sums += torch.stack([reward.count_nonzero(), reward.double().square().sum()])
        size, unit = float((self.sums[1] / self.sums[0]).sqrt()), float(self.unit)
        is_first, is_outgrown = not self.largest and size > 0, size > self.OUTGROWN * unit
        self.largest.clamp_(min=reward.abs().max())
        if rescale and (is_first or is_outgrown):
            self.unit.fill_(size)
            self.has_shrunk.zero_()
        return 1.0 if is_first else unit / float(self.unit)

    def shrink_towards(self, size: float) -> float:
        """One step, which a critic can follow, if rewards of `size` need it. Return the factor."""
        if size > 2 * self.unit:
            self.has_shrunk.zero_()
        if self.TOO_COARSE * size >= self.unit:
            return 1.0
        self.has_shrunk.fill_(1)
        self.unit.mul_(self.SHRINK)
        # The earlier rewards must not outgrow it again.
        self.sums[1] = self.sums[0] * self.unit.double().square()
        return self.SHRINK

    def weights(self, values: Tensor) -> Tensor:
        """For the errors of a batch of values [B]: 1, until the unit has shrunk.

        The warm-up's states are then worth thousands of units, and their errors would drown those
        near the set-point. So an error counts relative to how far its value lies below the best.
        """
        below = values.detach().amax() - values.detach()
        return 1 / (1 + self.has_shrunk * below / self.NEAR)


class TerminalReward(nn.Module):
    """What a termination pays beyond an ordinary step, if that dwarfs the ordinary rewards.

    A network would smooth such a prize or penalty into a slope before the end, where a policy could
    collect it again and again. So it is left out of the model, and paid when an episode ends.
    """

    DWARFS = 10  # times the ordinary rewards' root mean square
    sums: Tensor
    value: Tensor

    def __init__(self, device: torch.device) -> None:
        super().__init__()
        # Of 1, the reward and its square, over ordinary steps and over terminating ones.
        self.register_buffer("sums", torch.zeros(2, 3, dtype=torch.float64, device=device))
        self.register_buffer("value", torch.zeros((), device=device))

    def update(self, reward: Tensor, terminated: Tensor) -> None:
        powers = reward.double()[:, None] ** torch.arange(3, device=reward.device)
        self.sums += torch.stack([1 - terminated, terminated]).double() @ powers
        (_, ordinary, square), (_, terminal, _) = self.sums / self.sums[:, :1]
        # The comparison fails on NaN, until there have been steps of both kinds.
        dwarfs = (terminal - ordinary).square() > self.DWARFS**2 * square
        self.value.copy_(torch.where(dwarfs, terminal - ordinary, 0))
