"""Chooses one stream's actions and stores its steps, whoever owns the loop. It never learns."""

from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mbrl.core.batch import Carry, Metrics
from mbrl.core.files.journal import Journal
from mbrl.core.protocols import Policy, remembers_actions, with_action
from mbrl.core.replay import Replay
from mbrl.experience.envs.interface import Outcome
from mbrl.experience.envs.spaces import Array


class Acting:
    """Call `act`, apply the action, and give its outcome to `observe`."""

    carry: Carry
    journal: Journal | None = None
    remembers_actions = False

    def __init__(self, replay: Replay, stream: int = 0, *, on_policy: bool = False) -> None:
        """An `on_policy` learner gets the actions that it chose, and any other those applied."""
        self.replay = replay
        self.stream = stream
        self.on_policy = on_policy
        # Filled through NumPy views, which costs a tenth of packing tensors.
        self.row = torch.zeros(1, replay.whole_sizes.row)
        step = replay.whole_sizes.unpack(self.row)
        step.stream.fill_(stream)
        self._state, self._action, *self._outcome = (f.numpy() for f in (*step, step.continuation))
        self._cost = step.extras.get("cost", torch.zeros(1)).numpy()
        self.episode = -1
        self._begin_episode()

    def keep_journal(self, path: Path, step: int) -> Journal:
        """Put each later step on the disk as it happens. A checkpoint must hold the others."""
        self.journal = Journal(path, self.replay.whole_sizes.row, step)
        return self.journal

    def recover(self, journalled: list[Tensor | None]) -> Metrics:
        """It returns the last step's metrics."""
        metrics: Metrics = {}
        for row in journalled:
            if row is None:
                self.abandon_episode()
            else:
                step = self.replay.whole_sizes.unpack(row)
                cost = float(step.extras.get("cost", 0))
                metrics = self._store(row, float(step.reward), cost, bool(step.ended))
        return metrics

    def act(self, policy: Policy, state: Array) -> Array:
        batch = torch.from_numpy(state.reshape(1, -1)).to(self.replay.rows.device)
        actions, self.carry = policy.act(batch, self.carry, explore=True)
        self.remembers_actions = remembers_actions(policy)
        action: Array = actions.detach().cpu().numpy()[0]
        self.begin_step(state, action)
        return action

    def begin_step(self, state: Array, action: Array) -> None:
        self._state[:], self._action[:] = state, action
        if self.journal:
            self.journal.begin(self.row)

    @property
    def action(self) -> Array:
        """That of the step under way."""
        return np.asarray(self._action[0])

    def observe(self, outcome: Outcome) -> Metrics:
        state, reward, terminated, truncated, applied, cost = outcome
        values = state, reward, terminated, truncated, not terminated
        for field, value in zip(self._outcome, values, strict=True):
            field[:] = value
        if applied is not None and not self.on_policy:
            self._action[:] = applied
        if applied is not None and self.carry is not None and self.remembers_actions:
            self.carry = with_action(self.carry, torch.from_numpy(applied)[None])
        self._cost[:] = cost
        if self.journal:
            self.journal.finish(self.row)
        return self._store(self.row, reward, cost, terminated or truncated)

    def abandon_episode(self) -> None:
        if self.episode_length:
            self.replay.truncate(self.stream)
        self._begin_episode()

    def state_dict(self) -> dict[str, Any]:
        keys = ("episode", "episode_length", "episode_return", "episode_cost", "carry")
        return {key: getattr(self, key) for key in (*keys, "remembers_actions")}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.episode, self.episode_length = state["episode"], state["episode_length"]
        self.episode_return, self.episode_cost = state["episode_return"], state["episode_cost"]
        self.remembers_actions = state["remembers_actions"]
        self.carry = None if state["carry"] is None else state["carry"].to(self.replay.rows.device)

    def _store(self, row: Tensor, reward: float, cost: float, has_ended: bool) -> Metrics:
        self.replay.add(row)
        self.episode_return += reward
        self.episode_cost += cost
        self.episode_length += 1
        has_cost = "cost" in self.replay.sizes.extras
        metrics: Metrics = {"train/violations": float(cost > 0)} if has_cost else {}
        if has_ended:
            metrics |= {"train/return": self.episode_return, "train/length": self.episode_length}
            metrics |= {"train/cost": self.episode_cost} if has_cost else {}
            self._begin_episode()
        return metrics

    def _begin_episode(self) -> None:
        self.episode += 1
        self.episode_length, self.carry = 0, None
        self.episode_return = self.episode_cost = 0.0
