"""The recurrent state-space model of DreamerV3 (Hafner et al. 2023, arXiv 2301.04104).

A latent state [B, L] is a deterministic memory, and then a sample of some categoricals, one-hot.
"""

import torch
from torch import Tensor, nn

from mbrl.core.settings import Settings, setting
from mbrl.parts.latent.layers import Activation, Dense, normalised

UNIFORM_SHARE = 0.01
SLOWEST_GATE = -5.0  # Such a unit starts out keeping what it holds for some 100 steps.


class RSSMConfig(Settings):
    memory: int = setting(256, "units of the recurrent state", ge=1, le=8192)
    width: int = setting(128, "units in each hidden layer", ge=2, le=4096)
    variables: int = setting(16, "categorical variables in the state", ge=1, le=64)
    classes: int = setting(16, "values of each", ge=2, le=64)
    channels: int = setting(16, "of the first convolution; each later one doubles", ge=1, le=256)

    @property
    def size(self) -> int:
        return self.memory + self.variables * self.classes


class RSSM(nn.Module):
    gate_bias: Tensor

    def __init__(self, config: RSSMConfig, actions: int, dtype: torch.dtype) -> None:
        super().__init__()
        self.config = config
        memory, width, logits = config.memory, config.width, config.size - config.memory
        self.from_sample = Dense(logits, width, dtype, gain=config.classes**0.5)
        self.from_action = Dense(actions, width // 2, torch.float32)
        self.gates = Dense(memory + width + width // 2, 3 * memory, dtype)
        self.register_buffer("gate_bias", torch.linspace(1, SLOWEST_GATE, memory))
        self.prior = nn.Sequential(
            Dense(memory, width, dtype), Activation(), Dense(width, logits, dtype)
        )
        self.from_memory = Dense(memory, width, dtype)
        self.posterior = nn.Sequential(Activation(), Dense(width, logits, dtype))

    def remember(self, latent: Tensor, action: Tensor) -> Tensor:
        """The next memory."""
        memory, sample = latent[:, : self.config.memory], latent[:, self.config.memory :]
        inputs = normalised(self.from_sample(sample)), self.from_action(action)
        features = torch.cat([memory, nn.functional.silu(torch.cat(inputs, 1))], 1)
        reset, candidate, update = normalised(self.gates(features)).chunk(3, 1)
        return memory.lerp(
            (reset.sigmoid() * candidate).tanh(), (update + self.gate_bias).sigmoid()
        )

    def expected(self, memory: Tensor) -> Tensor:
        """The prior's chances [B, variables, classes]."""
        return self._chances(self.prior(memory))

    def inferred(self, memory: Tensor, embedding: Tensor) -> Tensor:
        """The posterior's."""
        return self._chances(self.posterior(self.from_memory(memory) + embedding))

    def imagine(self, latent: Tensor, action: Tensor, uniform: Tensor) -> Tensor:
        memory = self.remember(latent, action)
        return latent_of(memory, sampled(self.expected(memory), uniform))

    def _chances(self, logits: Tensor) -> Tensor:
        chances: Tensor = logits.unflatten(1, (-1, self.config.classes)).softmax(-1)
        return (1 - UNIFORM_SHARE) * chances + UNIFORM_SHARE / self.config.classes


def latent_of(memory: Tensor, sample: Tensor) -> Tensor:
    return torch.cat([memory, sample.flatten(1)], 1)


def sampled(chances: Tensor, uniform: Tensor) -> Tensor:
    """One-hot [..., N], from one uniform number [...] each. It has the gradient of its chances."""
    fixed = chances.detach()
    chosen = (fixed.cumsum(-1)[..., :-1] < uniform[..., None]).sum(-1, keepdim=True)
    return (torch.arange(fixed.shape[-1], device=fixed.device) == chosen) + (chances - fixed)


def divergence(chances: Tensor, other: Tensor) -> Tensor:
    """KL(chances || other) [B], summed over the variables."""
    return (chances * (chances.log() - other.log())).sum((1, 2))
