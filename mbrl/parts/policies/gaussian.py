"""The tanh-squashed Gaussian policy of SAC."""

from typing import Any, Literal

import torch
from torch import Tensor, nn

from mbrl.core.batch import Sizes
from mbrl.core.maths import squashed_gaussian
from mbrl.core.nets import BatchedMLP, MLPConfig, frozen_copy
from mbrl.core.runtime import Runtime
from mbrl.core.settings import setting
from mbrl.parts.policies.network import PolicyNetwork


class ActorConfig(MLPConfig):
    layer_norm: bool = False
    std: Literal["softplus", "exp"] = setting("softplus", "gives the deviation: softplus or exp")


class GaussianPolicy(PolicyNetwork):
    kind, config_type = "gaussian", ActorConfig
    config: ActorConfig

    def __init__(self, config: ActorConfig, sizes: Sizes, runtime: Runtime) -> None:
        super().__init__(config, sizes, runtime)
        self.net = BatchedMLP(
            config, 1, sizes.state, 2 * self.actions, runtime.generator, runtime.matmul_dtype
        )
        self.average = frozen_copy(self.net)
        self.average.matmul_dtype = torch.float32

    def sample(self, state: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Actions [B, A] and their log-densities [B]."""
        mean, raw_std = self.net(self.scale(state)[None])[0].chunk(2, -1)
        if self.config.std == "exp":
            std = raw_std.clamp(-20, 2).exp()
        else:
            std = nn.functional.softplus(raw_std) + 1e-4
        return squashed_gaussian(mean, std, noise)

    def action(self, state: Tensor, noise: Tensor) -> Tensor:
        return self.sample(state, noise)[0]

    def best_action(self, state: Tensor) -> Tensor:
        return self.average.forward(self.scale(state)[None])[0, :, : self.actions].tanh()

    def export(self) -> dict[str, Any]:
        delivered = {"scale": self.scale.state_dict(), "weights": self.average.state_dict()}
        return super().export() | delivered

    def restore(self, exported: dict[str, Any]) -> None:
        self.scale.load_state_dict(exported["scale"])
        self.net.load_state_dict(exported["weights"])
        self.average.load_state_dict(exported["weights"])
