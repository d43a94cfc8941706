"""PILCO's policy: radial basis functions, bounded by (9 sin x + sin 3x) / 8."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from mbrl.core.batch import Carry
from mbrl.core.runtime import Runtime
from mbrl.parts.moments.features import Features
from mbrl.parts.moments.matching import Bumps, Gaussian, Pairs, sines


class RadialPolicy(nn.Module):
    """It is deterministic. Its centres are in units of the features' `spread` at its restart."""

    spread: Tensor
    frequency: Tensor
    mixing: Tensor
    smoothing: Tensor
    solved: Tensor

    def __init__(self, features: Features, actions: int, count: int, runtime: Runtime) -> None:
        super().__init__()
        self.features, self.runtime = features, runtime
        self.centres = nn.Parameter(torch.zeros(count, features.size))
        self.log_widths = nn.Parameter(torch.zeros(actions, features.size))
        self.weights = nn.Parameter(torch.zeros(actions, count))
        identity = torch.eye(actions)
        self.register_buffer("spread", torch.ones(features.size))
        self.register_buffer("frequency", torch.cat([identity, 3 * identity], 1))
        self.register_buffer("mixing", torch.cat([9 * identity, identity]) / 8)
        self.register_buffer("smoothing", 0.01 * torch.eye(count), persistent=False)
        self.register_buffer("solved", torch.zeros(actions, count))
        self.double()

    @torch.no_grad()
    def restart(self, states: Tensor) -> None:
        """With small random weights, and centres near some of the states [B, S]."""
        seen, normal = self.features(states), self.runtime.normal
        self.spread.copy_((spread := seen.std(0)).where(spread > 0, 1.0))
        centres = seen[self.runtime.integers(len(seen), len(self.centres))] / self.spread
        self.centres.copy_(centres + 0.5 * normal(*centres.shape))
        self.log_widths.fill_(0.5)
        self.weights.copy_(0.1 * normal(*self.weights.shape))

    @torch.no_grad()
    def act(self, state: Tensor, carry: Carry, *, explore: bool) -> tuple[Tensor, Carry]:
        unbounded = self._bumps(self.solved).at(self.features(state))
        return ((unbounded @ self.frequency).sin() @ self.mixing).float(), carry

    def matcher(self) -> Callable[[Gaussian], tuple[Gaussian, Tensor]]:
        """From features to the moments of the action and its gain, under the present weights."""
        pairs, phase = Pairs.of(self._searched()), torch.zeros_like(self.frequency[0])

        def moments(features: Gaussian) -> tuple[Gaussian, Tensor]:
            unbounded, gain = pairs.moments(features)
            waves, wave_gain = sines(unbounded, self.frequency, phase)
            return waves.mapped(self.mixing), gain @ wave_gain @ self.mixing

        return moments

    def _bumps(self, weights: Tensor) -> Bumps:
        precision = (self.log_widths.exp() * self.spread) ** -2
        return Bumps(self.centres * self.spread, precision, weights)

    def _searched(self) -> Bumps:
        bumps = self._bumps(self.weights)
        # The weights are about the values at the centres, which is far easier to search in.
        overlap = bumps.heights(bumps.centres) + self.smoothing
        return bumps._replace(weights=torch.linalg.solve(overlap, self.weights[..., None])[..., 0])

    @torch.no_grad()
    def settle(self) -> None:
        """Act on the present weights. Solving for them at each step would not export."""
        self.solved.copy_(self._searched().weights)
