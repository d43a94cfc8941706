"""What the policy networks share."""

from typing import Any, ClassVar

import torch
from torch import Tensor, nn

from mbrl.core.batch import Carry, Sizes
from mbrl.core.nets import BatchedMLP, MLPConfig, move_towards
from mbrl.core.runtime import Runtime
from mbrl.core.scales import Standardiser


class PolicyNetwork(nn.Module):
    """An `Actor` that is stored whole, so that loading it needs nothing else of its run.

    It explores with the trained weights, and otherwise acts with their running average, whose
    return swings less from one evaluation to the next.
    """

    kind: ClassVar[str]
    config_type: ClassVar[type[MLPConfig]]
    net: BatchedMLP
    average: BatchedMLP

    def __init__(self, config: MLPConfig, sizes: Sizes, runtime: Runtime) -> None:
        super().__init__()
        self.config = config
        self.actions, self.spec = sizes.action, sizes.actions
        self.runtime = runtime
        self.scale = Standardiser(sizes.state, runtime.device)
        self.explore = runtime.kernel(self.scored_action)

    def draw_noise(self, *rows: int) -> Tensor:
        return self.runtime.normal(*rows, self.actions)

    def action(self, state: Tensor, noise: Tensor) -> Tensor:
        raise NotImplementedError

    def scored_action(self, state: Tensor, noise: Tensor) -> Tensor:
        """With scores for the choices, which rank those that a mask allows."""
        return self.action(state, noise)

    def best_action(self, state: Tensor) -> Tensor:
        raise NotImplementedError

    @torch.no_grad()
    def act(self, state: Tensor, carry: Carry, *, explore: bool) -> tuple[Tensor, Carry]:
        if explore:
            return self.explore(state, self.draw_noise(len(state))), carry
        return self.best_action(state), carry

    def update_average(self, rate: float) -> None:
        move_towards(self.average, self.net, rate)

    def export(self) -> dict[str, Any]:
        return {"kind": self.kind, "config": self.config.model_dump()}

    def restore(self, exported: dict[str, Any]) -> None:
        raise NotImplementedError
