"""What a Gaussian process sees of a state: each angle as its sine and cosine."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn

from mbrl.parts.moments.matching import Gaussian, sines


class Features(nn.Module):
    """The other elements come first, then the sines, and then the cosines."""

    kept: Tensor
    frequency: Tensor
    phase: Tensor
    picking: Tensor

    def __init__(self, size: int, angles: Sequence[int]) -> None:
        super().__init__()
        self.size = size + len(angles)
        self.places = [place for place in range(size) if place not in angles] + [*angles] * 2
        identity = torch.eye(size, dtype=torch.float64)
        kept, frequency = identity[:, self.places].split([size - len(angles), 2 * len(angles)], 1)
        phase = torch.tensor([0, math.pi / 2], dtype=torch.float64).repeat_interleave(len(angles))
        picking = torch.block_diag(kept, torch.eye(len(phase)).double())
        constants = {"kept": kept, "frequency": frequency, "phase": phase, "picking": picking}
        for name, constant in constants.items():
            self.register_buffer(name, constant.contiguous(), persistent=False)

    def forward(self, state: Tensor) -> Tensor:
        state = state.double()
        return torch.cat([state @ self.kept, (state @ self.frequency + self.phase).sin()], -1)

    def moments(self, state: Gaussian) -> tuple[Gaussian, Tensor]:
        """With the gain [S, F]."""
        if not len(self.phase):
            return state, self.kept
        waves, gain = sines(state, self.frequency, self.phase)
        return state.joined(waves, gain).mapped(self.picking), torch.cat([self.kept, gain], 1)
