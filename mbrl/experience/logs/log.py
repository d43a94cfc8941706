"""Logged transitions, in the env's own units."""

import csv
import hashlib
import io
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import gymnasium as gym
import numpy as np
import torch
from torch import Tensor

from mbrl.core.batch import UNKNOWN_COST, Transitions
from mbrl.core.files import storage
from mbrl.core.files.migrations import VERSIONS
from mbrl.core.files.names import element_keys
from mbrl.errors import InputError
from mbrl.experience.envs.spaces import SMALLEST_PLAIN_SIZE, Array, Spaces

FORMAT_VERSION = VERSIONS["transitions"]
ROWS_AT_ONCE = 10_000
ELEMENT_NAMES = "element_names"  # of the observations in an NPZ file


class Labels(NamedTuple):
    """What the source calls a log's rows and columns."""

    rows: str
    """Such as "plant.csv, line"."""
    numbers: Array
    observations: list[str]
    actions: list[str]

    def problem(self, row: int, message: str) -> InputError:
        return InputError(f"{self.rows} {self.numbers[row]}: {message}")


@dataclass(frozen=True, eq=False, repr=False)
class Log:
    """A row continues in the next one, unless it is terminated or truncated."""

    observations: Array  # [N, S]
    actions: Array  # [N, A]
    rewards: Array | None  # [N]
    next_observations: Array  # [N, S]
    terminated: Array  # [N]
    truncated: Array  # [N]
    labels: Labels = field(kw_only=True)
    period: float | None = field(default=None, kw_only=True)
    """Between rows, if the source has times: in seconds for dates, or else in their own unit."""
    notes: tuple[str, ...] = field(default=(), kw_only=True)
    """What reading did to the source's rows."""

    def __len__(self) -> int:
        return len(self.actions)

    def __repr__(self) -> str:
        episodes = np.count_nonzero(self.terminated | self.truncated)
        return (
            f"{len(self):,} transitions in {episodes:,} episodes, "
            f"of which {np.count_nonzero(self.terminated):,} terminated"
        ) + (f", with a period of {self.period:.6g}" if self.period else "")

    def digest(self) -> str:
        digest = hashlib.sha256()
        for array in self._arrays().values():
            digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()[:8]

    def save(self, path: str | Path) -> None:
        """As CSV or NPZ, by the suffix. A file that exists is never replaced."""
        path = Path(path).expanduser()
        if path.suffix.lower() not in (".csv", ".npz"):
            raise InputError(f"the file's name should end in .csv or .npz, and it is {path}")
        if path.exists():
            raise InputError(f"{path} exists; remove it, or choose another name")
        with storage.output(path) as file:
            if path.suffix.lower() == ".csv":
                self._write_csv(file)
            else:
                arrays = self._arrays() | {ELEMENT_NAMES: np.array(self.labels.observations)}
                np.savez(file, allow_pickle=False, format_version=FORMAT_VERSION, **arrays)

    def usual_observation(self) -> Array:
        """An origin for the observations, which a few fault codes do not move."""
        median = np.median(self.observations, axis=0)
        # A quantity that has settled at zero must not pass for a tiny one, and get a tiny unit.
        is_plain = np.quantile(abs(self.observations), 0.9, axis=0) >= SMALLEST_PLAIN_SIZE
        return np.where(is_plain & (abs(median) < SMALLEST_PLAIN_SIZE), 0, median)

    def spaces(self, actions: gym.Space[Any] | None = None) -> Spaces:
        """Flat ones, in which actions range as they do here unless their space is given."""
        if actions is None:
            actions = gym.spaces.Box(self.actions.min(0), self.actions.max(0), dtype=np.float64)
        spaces = Spaces.between(gym.spaces.Box(-1, 1, self.observations.shape[1:]), actions)
        bounds: dict[str, Any] = {
            "action_low": spaces.action_low.ravel(),
            "action_high": spaces.action_high.ravel(),
        }
        flat = replace(spaces, **bounds, labels=tuple(self.labels.observations), is_from_log=True)
        return flat.centred_on(self.usual_observation(), self.observations)

    def is_named_for(self, spaces: Spaces) -> bool:
        """Whether our columns have the keys of the env's Dict, so that their order is certain."""
        ours, theirs = map(element_keys, (self.labels.observations, spaces.observation_names))
        is_distinct = len(set(ours)) == len(ours)
        return isinstance(spaces.layout, dict) and is_distinct and set(ours) == set(theirs)

    def ordered_for(self, spaces: Spaces) -> list[int]:
        """Our column for each element of the env's observation: by name, or else in order."""
        sizes = self.observations.shape[1], self.actions.shape[1]
        if sizes != (wanted := (spaces.window.observations, spaces.action_low.size)):
            raise InputError(
                f"the log has {sizes[0]} observations and {sizes[1]} actions, "
                f"and the env has {wanted[0]} and {wanted[1]}"
            )
        ours, theirs = map(element_keys, (self.labels.observations, spaces.observation_names))
        if self.is_named_for(spaces):
            return [ours.index(key) for key in theirs]
        for name, key, our_key in zip(spaces.observation_names, theirs, ours, strict=True):
            if key != our_key and key in ours and not key.isdecimal():
                raise InputError(
                    f"the log has observation {name} in another place than the env, and only some "
                    f"of the env's names; name its columns {', '.join(spaces.observation_names)}, "
                    "or list them in that order"
                )
        return list(range(len(ours)))

    def to_rows(
        self, spaces: Spaces, reward: Callable[..., Tensor] | None, *, within: bool = True
    ) -> Tensor:
        """Packed rows [N, W] in the package's units. `reward`, of those, fills in for ours.

        Actions must lie `within` the bounds, unless the rows are only to judge a model.
        """
        order, action = self.ordered_for(spaces), spaces.actions.from_flat(self.actions)
        is_discrete = spaces.actions.is_discrete
        if (beyond := spaces.actions.are_outside(self.actions) & (is_discrete | within)).any():
            row, column = np.argwhere(beyond)[0].tolist()
            raise self.labels.problem(
                row,
                f"{self.labels.actions[column]} is {self.actions[row, column]:g}, outside the "
                f"env's {'whole numbers ' * int(is_discrete[column])}"
                f"{spaces.action_low.flat[column]:g} to {spaces.action_high.flat[column]:g}",
            )
        before, after = (
            spaces.to_state(array[:, order])
            for array in (self.observations, self.next_observations)
        )
        action = action.clip(-1, 1) if within else action
        step = [torch.from_numpy(array) for array in (before, action, after)]
        ended = torch.from_numpy(self.terminated | self.truncated)
        step[0], step[2] = spaces.window.along(step[0], step[1], step[2], ended)
        if self.rewards is not None:
            rewards = torch.tensor(self.rewards).float()
        elif reward is not None:
            rewards = reward(*step).detach()
        else:
            raise InputError("the log has no reward column; add one, or give env.reward")
        flags = (torch.tensor(array).float() for array in (self.terminated, self.truncated))
        extras = dict.fromkeys(spaces.sizes.extras, torch.full_like(rewards, UNKNOWN_COST))
        rows = Transitions.of(*step, rewards, *flags, **extras).pack()
        if not (finite := rows.isfinite().all(1)).all():
            raise self.labels.problem(int(finite.int().argmin()), "a value is beyond float32")
        return rows

    def _arrays(self) -> dict[str, Array]:
        return {key: value for key, value in vars(self).items() if isinstance(value, np.ndarray)}

    def _write_csv(self, file: BinaryIO) -> None:
        ended = self.terminated | self.truncated
        counts = {"episode": ended.cumsum() - ended}
        columns = (
            counts
            | _spread("obs", self.labels.observations, self.observations)
            | _spread("action", range(self.actions.shape[1]), self.actions)
            | ({} if self.rewards is None else {"reward": self.rewards})
            | _spread("next_obs", self.labels.observations, self.next_observations)
            | {"terminated": self.terminated.astype(int), "truncated": self.truncated.astype(int)}
            | {"format_version": np.full(len(self), FORMAT_VERSION)}
        )
        text = io.TextIOWrapper(file, encoding="utf-8", newline="")
        writer = csv.writer(text, lineterminator="\n")
        writer.writerow(columns)
        for first in range(0, len(self), ROWS_AT_ONCE):
            parts = (values[first : first + ROWS_AT_ONCE].tolist() for values in columns.values())
            writer.writerows(zip(*parts, strict=True))
        text.detach()


def _spread(prefix: str, names: list[str] | range, array: Array) -> dict[str, Array]:
    return {f"{prefix}_{name}": values for name, values in zip(names, array.T, strict=True)}
