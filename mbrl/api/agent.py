"""A trained policy, in the env's own units."""

from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from mbrl.api.ranges import TrainedRanges
from mbrl.api.stored_settings import Code, stored_config
from mbrl.core.files import archives
from mbrl.core.files.run_folder import RunFolder
from mbrl.core.protocols import Policy, remembers_actions, with_action
from mbrl.core.runtime import Runtime
from mbrl.errors import InputError
from mbrl.experience.envs.spaces import Array, Spaces
from mbrl.parts.policies.planner import Planner
from mbrl.parts.policies.stored import NETWORKS, restore_network


class Agent:
    def __init__(
        self, policy: Policy, spaces: Spaces, step: int, run_dir: Path, ranges: Tensor | None = None
    ) -> None:
        self.policy = policy
        self.spaces = spaces
        self.step = step
        self.run_dir = run_dir
        self.window = spaces.window
        self.ranges = TrainedRanges(spaces)
        self.ranges.follow(None if ranges is None else ranges.numpy())
        self.carry_size = getattr(policy, "carry_size", 0)
        self.memory_size = self.window.memory_size + self.carry_size
        # A planner's carry is only a head start.
        self._needs_memory = spaces.history or (self.carry_size and not isinstance(policy, Planner))

    def predict(
        self,
        observation: Any,
        state: Any = ...,
        episode_start: ArrayLike | None = None,
        deterministic: bool = True,
        action_mask: Any = None,
    ) -> tuple[Any, Any]:
        """The action for one observation or a batch of them, and the agent's memory.

        The signature is that of Stable-Baselines3. Pass the memory back as `state`. It starts
        afresh if that is None, and in the rows where `episode_start` is true. An agent that would
        be blind without it refuses a call that leaves it out. One that has none gives `state` back.
        An `action_mask` has a flag for each choice of a discrete action, which is true if allowed.
        """
        if state is ...:
            if self._needs_memory and not np.all(episode_start):
                raise InputError(
                    "this agent remembers earlier steps: call `action, memory = "
                    "agent.predict(observation, memory)`, with memory=None when an episode starts"
                )
            state = None
        observed = self.spaces.checked_states(observation)
        self.ranges.warn(observed)
        batch, rows = torch.from_numpy(np.atleast_2d(observed)), 0 if observed.ndim == 1 else ...
        act = partial(
            self.act, explore=not deterministic, allowed=self._allowed(action_mask, batch)
        )
        if self.memory_size:
            action, memory = act(batch, self._checked_memory(state, episode_start, len(batch)))
            state = memory.numpy()[rows]
        else:
            action, _ = act(batch, batch[:, :0])
        return self.spaces.actions.to_env(action.numpy()[rows]), state

    def out_of_range(self, observation: Any) -> Array:
        """For each element of an observation or a batch: is it far from all that was trained on?"""
        return self.ranges.are_far(self.spaces.checked_states(observation))

    def act(
        self, observed: Tensor, memory: Tensor, *, explore: bool, allowed: Tensor | None = None
    ) -> tuple[Tensor, Tensor]:
        """`predict` in the package's units. A memory [B, memory_size] of zeros is a fresh one."""
        window = self.window
        past, carry = memory.split([window.memory_size, self.carry_size], 1)
        state = window.recall(past, observed) if window.history else observed
        action, plan = self.policy.act(state, carry if self.carry_size else None, explore=explore)
        if plan is not None and not self.carry_size and not explore:
            raise InputError("the policy returns a carry, so it should state its `carry_size`")
        action = self.spaces.actions.spec.chosen(action, allowed)
        if window.moves:
            last = past[:, -window.actions :]
            action = window.moves.limited(last, action).where(past[:, :1] > 0, action)
        if plan is not None and remembers_actions(self.policy):
            plan = with_action(plan, action)
        past = window.remember(state, action) if window.history else past
        return action, past if plan is None or not self.carry_size else torch.cat([past, plan], 1)

    def _allowed(self, mask: Any, batch: Tensor) -> Tensor | None:
        try:
            allowed = None if mask is None else self.spaces.actions.allowed(mask, (len(batch),))
        except ValueError as error:
            raise InputError(f"predict was given {error}") from error
        return None if allowed is None else torch.from_numpy(allowed)

    def _checked_memory(self, state: Any, episode_start: ArrayLike | None, rows: int) -> Tensor:
        if state is None:
            return torch.zeros(rows, self.memory_size)
        try:
            memory = np.asarray(state, np.float32).reshape(rows, self.memory_size)
            starts = np.broadcast_to(np.asarray(episode_start, bool), rows)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"for {rows} observation(s), state should be what predict returned for as many, "
                "and episode_start should have a flag for each"
            ) from error
        if not np.isfinite(memory).all():
            raise InputError("the state is not finite")
        return torch.from_numpy(np.where(starts[:, None], 0, memory))


def load(
    run_dir: str | Path,
    seed: int | None = None,
    *,
    code: Code | None = None,
    trust_code: bool = False,
) -> Agent:
    """The latest policy of a run, on the CPU. `seed` fixes the actions of `deterministic=False`.

    It needs only the folder's `policy.pt`, unless it is a planner or a class of the user's. Those
    need `config.yaml` too, and any code of the run: from `code`, or imported under `trust_code`.
    """
    folder, runtime = RunFolder(run_dir), Runtime.plain(seed)
    stored = archives.read(folder.policy)
    spaces, exported = Spaces.from_export(stored["spaces"]), stored["policy"]
    policy: Policy
    if exported["kind"] in NETWORKS:
        policy = restore_network(exported, spaces.sizes, runtime)
    else:
        config = stored_config(folder, code, trust_code=trust_code)
        algorithm = config.build(runtime, to_learn=False)
        try:
            algorithm.load_state_dict(exported["parts"])
        except RuntimeError as error:
            raise InputError(f"{folder.policy} does not fit {folder.config}") from error
        policy = algorithm.policy
    return Agent(policy, spaces, stored["step"], folder.path, stored["ranges"])
