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
        self.moves = sizes.moves
        self.net = BatchedMLP(
            config, 1, sizes.state, 2 * self.actions, runtime.generator, runtime.matmul_dtype
        )
        self.average = frozen_copy(self.net)
        self.average.matmul_dtype = torch.float32

    def sample(self, state: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Actions [B, A] and their log-densities [B]."""
        return self.squashed(state, *self.moments(self.net, state), noise)

    def moments(self, net: BatchedMLP, state: Tensor) -> tuple[Tensor, Tensor]:
        """The mean and the standard deviation [B, A], before the tanh."""
        mean, raw_std = self._outputs(net, state).chunk(2, -1)
        if self.config.std == "exp":
            return mean, raw_std.clamp(-20, 2).exp()
        return mean, nn.functional.softplus(raw_std) + 1e-4

    def squashed(
        self, state: Tensor, mean: Tensor, std: Tensor, noise: Tensor
    ) -> tuple[Tensor, Tensor]:
        share, log_density = squashed_gaussian(mean, std, noise)
        return self.moves.action(state, share) if self.moves else share, log_density

    def share(self, state: Tensor, action: Tensor) -> Tensor:
        """What the tanh gives for an action. A move that another has made may be far larger."""
        return self.moves.share(state, action).clamp(-2, 2) if self.moves else action

    def action(self, state: Tensor, noise: Tensor) -> Tensor:
        return self.sample(state, noise)[0]

    def best_action(self, state: Tensor) -> Tensor:
        share = self._outputs(self.average, state)[:, : self.actions].tanh()
        return self.moves.action(state, share) if self.moves else share

    def _outputs(self, net: BatchedMLP, state: Tensor) -> Tensor:
        seen = self.moves.seen(state, self.scale.mean) if self.moves else state
        return net.forward(self.scale(seen)[None])[0]

    def export(self) -> dict[str, Any]:
        delivered = {"scale": self.scale.state_dict(), "weights": self.average.state_dict()}
        return super().export() | delivered

    def restore(self, exported: dict[str, Any]) -> None:
        self.scale.load_state_dict(exported["scale"])
        self.net.load_state_dict(exported["weights"])
        self.average.load_state_dict(exported["weights"])
