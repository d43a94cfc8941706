"""The policy of TRPO: a Gaussian with one variance for all states, whose samples are clipped."""

import math
from typing import Any

import torch
from torch import Tensor, nn

from mbrl.core.batch import Sizes
from mbrl.core.nets import BatchedMLP, MLPConfig, frozen_copy
from mbrl.core.runtime import Runtime
from mbrl.core.settings import Positive, setting
from mbrl.parts.policies.network import PolicyNetwork


class ClippedActorConfig(MLPConfig):
    initial_std: Positive = setting(1.0, "the most action noise to start with; bounds are 1")


class ClippedGaussianPolicy(PolicyNetwork):
    """It is fp32 throughout, since a trust region is narrower than bf16's rounding."""

    kind, config_type = "clipped_gaussian", ClippedActorConfig

    def __init__(self, config: ClippedActorConfig, sizes: Sizes, runtime: Runtime) -> None:
        super().__init__(config, sizes, runtime)
        self.net = BatchedMLP(config, 1, sizes.state, self.actions, runtime.generator)
        self.average = frozen_copy(self.net)
        self.log_std = nn.Parameter(
            torch.full((self.actions,), math.log(config.initial_std), device=runtime.device)
        )

    def forward(self, state: Tensor) -> tuple[Tensor, Tensor]:
        """The mean [B, A] and the log standard deviation [A], before clipping."""
        return self.net(self.scale(state)[None])[0], self.log_std

    def action(self, state: Tensor, noise: Tensor) -> Tensor:
        mean, log_std = self.forward(state)
        return (mean + log_std.exp() * noise).clamp(-1, 1)

    def best_action(self, state: Tensor) -> Tensor:
        return self.average.forward(self.scale(state)[None])[0].clamp(-1, 1)

    def export(self) -> dict[str, Any]:
        weights = self.scale.state_dict(prefix="scale.") | self.average.state_dict(prefix="net.")
        return super().export() | {"weights": weights | {"log_std": self.log_std.detach()}}

    def restore(self, exported: dict[str, Any]) -> None:
        weights = exported["weights"]
        average = {key.replace("net.", "average."): value for key, value in weights.items()}
        self.load_state_dict(weights | average)
