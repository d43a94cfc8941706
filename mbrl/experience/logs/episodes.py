"""From a source's rows to transitions, none of which spans two episodes.

Either each row holds its next observation, or the next row of the same episode does.
"""

import logging
from collections.abc import Mapping

import numpy as np

from mbrl.core.files.migrations import check_version
from mbrl.errors import InputError
from mbrl.experience.envs.spaces import Array
from mbrl.experience.logs.columns import elements
from mbrl.experience.logs.log import Labels, Log

log = logging.getLogger(__name__)


class Rows:
    """By role, `values` [N, columns] with NaN for an empty cell, and the columns' `names`."""

    def __init__(
        self,
        source: object,
        word: str,
        numbers: Array,
        values: Mapping[str, Array],
        names: Mapping[str, list[str]],
    ) -> None:
        self.source, self.word = source, word
        self.values = values
        self.names = names
        observations = elements(names["observation"])
        self.labels = Labels(f"{source}, {word}", numbers, observations, names["action"])
        self.everywhere = np.ones(len(numbers), dtype=bool)
        self.notes: list[str] = []
        self.period: float | None = None

    def check_version(self) -> None:
        versions = self.values.get("format_version", ())
        check_version(self.source, "transitions", np.fmax.reduce(versions, None, initial=1))

    def to_log(self, *, may_hold_resets: bool = True) -> Log:
        """A source that stores each episode apart holds no resets, nor do our own files."""
        self.check_version()
        may_hold_resets &= "format_version" not in self.values
        for role in ("observation", "next_observation", "episode"):
            self._require(role, self.everywhere)
        observations, is_paired = self.values["observation"], "next_observation" in self.values
        kept, terminated, truncated = (
            self._paired(may_hold_resets) if is_paired else self._in_sequence()
        )
        for note in self.notes:
            log.warning("%s: %s.", self.source, note)
        if not kept.any():
            raise InputError(f"{self.source} holds no transition")
        rows = np.flatnonzero(kept)
        before = observations[rows]
        after = self.values["next_observation"][rows] if is_paired else observations[rows + 1]
        continues = _continues(before, after)
        return Log(
            before,
            self.values["action"][rows],
            self.values["reward"][rows, 0] if "reward" in self.values else None,
            after,
            terminated[rows],
            truncated[rows] | ~(continues | terminated[rows]),
            labels=self.labels._replace(numbers=self.labels.numbers[rows]),
            notes=tuple(self.notes),
            period=self.period,
        )

    def _paired(self, may_hold_resets: bool) -> tuple[Array, Array, Array]:
        """Which rows are transitions, and which of them are terminated and truncated."""
        before, after = self.values["observation"], self.values["next_observation"]
        if before.shape != after.shape:
            raise InputError(
                f"{self.source} has {before.shape[1]} observations and {after.shape[1]} next ones"
            )
        for role in ("action", "reward", "terminated", "truncated"):
            self._require(role, self.everywhere)
        terminated = self._flag("terminated")
        truncated = self._flag("truncated") | self._is_last() & ~terminated
        # A vector env resets itself, and then a reset passes for this step or for the next one.
        is_suspect = _continues(before, after) & (terminated | truncated) & may_hold_resets
        self._refuse(
            is_suspect & terminated,
            "the episode terminates, yet the next row starts from its next observation; log the "
            "observation from before the reset, and no row for the reset itself",
        )
        kept = ~(is_suspect | _previous(is_suspect))
        if not kept.all():
            log.warning(
                "%d rows of %s may span a reset, and are left out.", (~kept).sum(), self.source
            )
        return kept, terminated, truncated

    def _in_sequence(self) -> tuple[Array, Array, Array]:
        if not {"episode", "truncated"} & self.values.keys():
            self.notes.append("with no time or episode column, the rows count as one episode")
        terminated, is_last = self._flag("terminated"), self._is_last()
        is_flagged = terminated | self._flag("truncated")
        self._refuse_interleaving(is_last)
        # A row without an action gives the observation in which its episode ended.
        is_final = np.isnan(self.values["action"]).all(1)
        is_final &= is_last | is_flagged | _previous(is_flagged)
        kept = ~is_final & ~is_last & (~is_flagged | _following(is_final))
        for role in ("action", "reward", "terminated", "truncated"):
            self._require(role, kept)
        self._refuse(
            terminated & ~kept & ~is_final,
            "the episode terminates, and the observation that it ends in is missing; give that "
            "in a last row whose action is empty, or add next observations",
        )
        terminated = terminated | _following(terminated & is_final)
        return kept, terminated, ~_following(kept) & ~terminated

    def _is_last(self) -> Array:
        episode = self.values.get("episode", self.everywhere[:, None])[:, 0]
        return np.append(episode[1:] != episode[:-1], True)[: len(episode)]

    def _refuse_interleaving(self, is_last: Array) -> None:
        if "episode" in self.values:
            _, first_rows = np.unique(self.values["episode"], return_index=True)
            is_repeat = _previous(is_last)
            is_repeat[first_rows] = False
            self._refuse(is_repeat, "an earlier episode comes back; keep each one's rows together")

    def _flag(self, role: str) -> Array:
        if role not in self.values:
            return ~self.everywhere
        flags = np.nan_to_num(self.values[role][:, 0])
        self._refuse((flags != 0) & (flags != 1), f"{self.names[role][0]} should be 0 or 1")
        return np.asarray(flags == 1)

    def _require(self, role: str, rows: Array) -> None:
        if role in self.values and (bad := ~np.isfinite(self.values[role]) & rows[:, None]).any():
            row, column = np.argwhere(bad)[0].tolist()
            raise self.labels.problem(row, f"{self.names[role][column]} is empty, or not finite")

    def _refuse(self, rows: Array, message: str) -> None:
        if rows.any():
            raise self.labels.problem(int(rows.argmax()), message)


def _continues(before: Array, after: Array) -> Array:
    """Whether the next row starts from each row's next observation."""
    return np.append((after[:-1] == before[1:]).all(1), False)[: len(before)]


def _previous(flags: Array) -> Array:
    return np.append(False, flags)[:-1]


def _following(flags: Array) -> Array:
    return np.append(flags, False)[1:]
