"""The tanh-squashed Gaussian policy of SAC, with a categorical for each discrete part."""

from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import softplus, softsign

from mbrl.core.action_spec import highest
from mbrl.core.batch import Sizes
from mbrl.core.maths import gumbel, squashed_gaussian, with_gradient
from mbrl.core.nets import BatchedMLP, MLPConfig, frozen_copy
from mbrl.core.runtime import Runtime
from mbrl.core.settings import setting
from mbrl.parts.policies.network import PolicyNetwork


class ActorConfig(MLPConfig):
    layer_norm: bool = False
    std: Literal["softplus", "exp"] = setting("softplus", "gives the deviation: softplus or exp")


class Distribution(NamedTuple):
    mean: Tensor  # [B, continuous], before the tanh
    std: Tensor
    log_chances: list[Tensor]  # [B, choices] for each discrete part


class GaussianPolicy(PolicyNetwork):
    kind, config_type = "gaussian", ActorConfig
    config: ActorConfig

    def __init__(self, config: ActorConfig, sizes: Sizes, runtime: Runtime) -> None:
        super().__init__(config, sizes, runtime)
        self.moves = sizes.moves
        outputs = self.actions + self.spec.continuous
        self.net = BatchedMLP(
            config, 1, sizes.state, outputs, runtime.generator, runtime.matmul_dtype
        )
        self.average = frozen_copy(self.net)
        self.average.matmul_dtype = torch.float32

    def sample(self, state: Tensor, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Actions [B, A] and their log-densities [B], in which a choice counts with its mean."""
        return self.drawn(state, self.distribution(self.net, state), noise)

    def distribution(self, net: BatchedMLP, state: Tensor) -> Distribution:
        seen = self.moves.seen(state, self.scale.mean) if self.moves else state
        widths = [self.spec.continuous, self.spec.continuous, *self.spec.discrete]
        mean, raw, *logits = net.forward(self.scale(seen)[None])[0].split(widths, -1)
        std = raw.clamp(-20, 2).exp() if self.config.std == "exp" else softplus(raw) + 1e-4
        return Distribution(mean, std, [part.log_softmax(-1) for part in logits])

    def drawn(self, state: Tensor, given: Distribution, noise: Tensor) -> tuple[Tensor, Tensor]:
        noise, *others = self.spec.split(noise)
        share, log_density = squashed_gaussian(given.mean, given.std, noise)
        parts = [self.moves.action(state, share) if self.moves else share]
        for log_chances, normal in zip(given.log_chances, others, strict=True):
            parts.append(with_gradient(highest(log_chances + gumbel(normal)), log_chances))
            log_density = log_density + (log_chances.exp() * log_chances).sum(-1)
        return torch.cat(parts, -1) if others else parts[0], log_density

    def share(self, state: Tensor, action: Tensor) -> Tensor:
        """What the tanh gives for an action. A move that another has made may be far larger."""
        return self.moves.share(state, action).clamp(-2, 2) if self.moves else action

    def action(self, state: Tensor, noise: Tensor) -> Tensor:
        return self.sample(state, noise)[0]

    def scored_action(self, state: Tensor, noise: Tensor) -> Tensor:
        given, (noise, *others) = self.distribution(self.net, state), self.spec.split(noise)
        scores = [
            own + gumbel(normal) for own, normal in zip(given.log_chances, others, strict=True)
        ]
        return self._scored(state, given.mean + given.std * noise, scores)

    def best_action(self, state: Tensor) -> Tensor:
        given = self.distribution(self.average, state)
        return self._scored(state, given.mean, given.log_chances)

    def _scored(self, state: Tensor, unsquashed: Tensor, scores: Iterable[Tensor]) -> Tensor:
        share = unsquashed.tanh()
        if self.spec.discrete:
            return torch.cat([share, *map(softsign, scores)], -1)
        return self.moves.action(state, share) if self.moves else share

    def export(self) -> dict[str, Any]:
        delivered = {"scale": self.scale.state_dict(), "weights": self.average.state_dict()}
        return super().export() | delivered

    def restore(self, exported: dict[str, Any]) -> None:
        self.scale.load_state_dict(exported["scale"])
        self.net.load_state_dict(exported["weights"])
        self.average.load_state_dict(exported["weights"])
