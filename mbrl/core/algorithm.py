"""What a run asks of an algorithm."""

from collections.abc import Mapping
from typing import Any

from torch import nn

from mbrl.core.batch import Metrics
from mbrl.core.clock import Clock
from mbrl.core.protocols import Critic, LatentWorld, Policy, Stateful, World
from mbrl.core.replay import Replay


class Algorithm:
    policy: Policy
    """It is evaluated and delivered. It also gathers the data, unless there is an `explorer`."""
    explorer: Policy | None = None
    world: World | None = None
    latent_world: LatentWorld | None = None
    critic: Critic | None = None
    parts: dict[str, object] = {}  # noqa: RUF012 (replaced, never changed)
    """What a checkpoint holds beside the world. It goes by these names, so they must last."""

    def learn(self, replay: Replay, clock: Clock) -> Metrics:
        raise NotImplementedError

    def state_dict(self, *, buffers: bool = True) -> dict[str, Any]:
        parts = self._stateful().items()
        return {n: part.state_dict() for n, part in parts if buffers or type(part) is not Replay}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        """It raises RuntimeError if the state is another algorithm's. Buffers may be left out."""
        parts = self._stateful()
        if unknown := state.keys() - parts.keys():
            raise RuntimeError(f"the algorithm has no part {min(unknown)!r}")
        for name, part in parts.items():
            if name in state or (type(part) is not Replay and part.state_dict()):
                part.load_state_dict(state.get(name, {}))

    def unstored(self) -> list[str]:
        """The attributes that have a state, which a resumed run would lose."""
        stored = list(self._stateful().values())
        stored += [
            held for part in stored if isinstance(part, nn.Module) for held in part.modules()
        ]
        return [
            name
            for name, held in vars(self).items()
            if isinstance(held, Stateful) and held not in stored and held.state_dict()
            if not _is_made_of(held, stored)
        ]

    def _stateful(self) -> dict[str, Stateful]:
        parts = {**(self.world._asdict() if self.world else {}), **self.parts}
        return {name: part for name, part in parts.items() if isinstance(part, Stateful)}


def _is_made_of(held: object, stored: list[Stateful]) -> bool:
    """Whether it is a module that only arranges stored ones."""
    if not isinstance(held, nn.Module):
        return False
    owners = {key.partition(".")[0] for key in held.state_dict()}
    return owners <= {name for name, child in held.named_children() if child in stored}
