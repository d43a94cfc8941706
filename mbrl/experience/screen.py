"""Keeps fault codes, such as a sensor's -9999, from whatever learns.

One such number would set every scale, and no loss could ignore it. A reading is suspect if a wide
gap parts it from all the accepted ones. Its transitions are held back until others like it show
that it is real, and then they count in full. The replay buffer itself keeps them as they came.
The steps of a plant that has run away are held back in the same way, and for good.
"""

import logging
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor

from mbrl.core.replay import Replay
from mbrl.experience.envs.spaces import Array, Spaces
from mbrl.experience.runaway import Runaway

log = logging.getLogger(__name__)
GAP = 10  # widths of the accepted range
WIDTH_OF_A_CONSTANT = 90  # It has no scale, so only a jump the size of a fault code is suspect.
USUAL_SHARE = 0.1  # What comes this often is how the system behaves.
SEVERAL = 5
STEADY_SHARE = 0.98  # of the steps, which leave a set-point or a mode as it is
LARGEST_PLAIN_REWARD = 2000  # widths
UNLIKELY = 0.005
STRIDE = 1_000_003  # a prime
MOST_NAMED, MOST_SURVEYED = 10, 20_000
IsReal = Callable[[int, Array, float], bool]
"""Judges like outliers, from their column, their rows and their distance in widths."""


class Range:
    """The accepted values of each column."""

    def __init__(self, bounds: Array) -> None:
        self.low, self.high = bounds  # Views, so `bounds` widens with them.

    def excess(self, values: Array) -> Array:
        """How far values [..., C] lie outside, in widths."""
        width = np.where(self.high > self.low, self.high - self.low, WIDTH_OF_A_CONSTANT)
        return np.asarray((values - values.clip(self.low, self.high)) / width)

    def admit(self, values: Array, is_real: IsReal) -> Array:
        """Widen to what is near or real among values [B, C], and say which rows stay out."""
        while (excess := self.excess(values)).any():
            accepted = np.abs(excess) <= GAP
            if not excess[accepted].any():
                for column in np.flatnonzero(~accepted.all(0)).tolist():
                    far = excess[rows := np.flatnonzero(~accepted[:, column]), column]
                    decade = np.sign(far) * np.log10(np.abs(far)).round()
                    for like in (decade == each for each in np.unique(decade)):
                        distance = np.abs(far[like]).max()
                        accepted[rows[like], column] = is_real(column, rows[like], distance)
            if not excess[accepted].any():
                break
            self.low[:] = values.min(0, where=accepted, initial=np.inf).clip(max=self.low)
            self.high[:] = values.max(0, where=accepted, initial=-np.inf).clip(min=self.high)
        return np.asarray(excess.any(1))


class Screened(Replay):
    """A view of `raw`. In place of a suspect transition, it shows a sound one once more."""

    def __init__(self, raw: Replay, spaces: Spaces) -> None:
        self.raw, self.spaces, self._is_pixel = raw, spaces.numeric, spaces.is_pixel
        self.bounds = np.zeros((2, 0))  # of each observation, and last of the reward
        self.judged = 0
        self.suspects = np.zeros(0, int)  # by the count of rows that were added before each
        self.runaway: Runaway | None = None
        self.runaways = np.zeros(0, int)
        self.readings: list[str] = []
        self._patches: tuple[Tensor, Tensor] | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self.raw, name)

    def __getitem__(self, index: Tensor) -> Tensor:
        self.judge()
        rows = self.raw[index]
        if not self.held_back:
            return rows
        patched, patches = self._patches = self._patches or self._stand_ins()
        number = (index + self._dropped).contiguous()
        place = torch.searchsorted(patched[:-1], number)
        return torch.where((patched[place] == number)[..., None], patches[place], rows)

    @property
    def held_back(self) -> int:
        return len(self.suspects) + len(self.runaways)

    @property
    def ranges(self) -> Tensor | None:
        """The least and the greatest [2, O] of each observation that has been learned from."""
        if not self.bounds.size:
            return None
        ranges = np.outer([0.0, 255.0], self._is_pixel)
        ranges[:, ~self._is_pixel] = self.bounds[:, :-1]
        return torch.tensor(ranges)

    def judge(self) -> None:
        """Look at the rows that have come since the last time."""
        if self.judged == self.raw.added:
            return
        new, self.judged = np.arange(max(self.judged, self._dropped), self.added), self.added
        if not self.bounds.size:
            self._look_for_runaway()
        if self.runaway:
            new = self._set_runaways_aside(new)
        values = self._values(new)
        if not self.bounds.size:
            usual = values.reshape(-1, values.shape[-1])
            self.bounds = np.quantile(usual, [USUAL_SHARE, 1 - USUAL_SHARE], 0, method="nearest")
        if (values == values.clip(*self.bounds)).all():
            return
        numbers = np.append(self.suspects[self.suspects >= self._dropped], new)
        suspects = numbers[self._stay_out(numbers, self._values(numbers))]
        if not np.array_equal(suspects, self.suspects):
            self.suspects, self._patches, known = suspects, None, self.readings
            self.readings = self._named(suspects[: 2 * MOST_NAMED]) if len(suspects) else []
            for reading in (reading for reading in self.readings if reading not in known):
                log.warning("Held back from learning, as a likely fault: %s.", reading)

    def state_dict(self) -> dict[str, Any]:
        arrays = {"bounds": torch.tensor(self.bounds), "suspects": torch.tensor(self.suspects)}
        arrays["runaways"] = torch.tensor(self.runaways)
        runaway = [torch.tensor(part) for part in self.runaway or ()]
        return arrays | {"judged": self.judged, "readings": self.readings, "runaway": runaway}

    def load_state_dict(self, state: Mapping[str, Any]) -> None:
        vars(self).update({k: v.numpy() if torch.is_tensor(v) else v for k, v in state.items()})
        parts = [part.numpy() for part in state.get("runaway", ())]
        self.runaway = Runaway(*parts) if parts else None

    @property
    def _dropped(self) -> int:
        return self.raw.added - self.raw.size

    def _look_for_runaway(self) -> None:
        index, first, length = (part.cpu().numpy() for part in self.raw.episodes(MOST_SURVEYED))
        age = np.concatenate([np.arange(steps) for steps in length])
        after = self._values(index[first.repeat(length) + age] + self._dropped)[:, 1]
        self.runaway = Runaway.shown_by(after[:, :-1], after[:, -1], age)
        if self.runaway:
            log.info(
                "The plant runs away, so far steps with a reward under %.3g are not learned from.",
                self.runaway.least_reward,
            )

    def _set_runaways_aside(self, numbers: Array) -> Array:
        """Return the others. A termination is never set aside, since it ends the cost."""
        assert self.runaway is not None
        _, _, after, reward, terminated, _ = self._steps(numbers)
        out = self.runaway.holds_for(after[:, : self.spaces.window.observations], reward)
        if (out := out & (terminated == 0)).any():
            self.runaways, self._patches = np.append(self.runaways, numbers[out]), None
        return np.asarray(numbers[~out])

    def _stay_out(self, numbers: Array, values: Array) -> Array:
        seen = values[..., :-1].reshape(2 * len(values), -1)

        def is_real_observation(column: int, rows: Array, distance: float) -> bool:
            # Each reading ends one transition, and begins the next.
            if self._is_usual(readings := seen[rows[rows % 2 == 1], column]):
                return True
            before, after = self._values(self._surveyed())[..., column].T
            return len(readings) >= SEVERAL and (before == after).mean() >= STEADY_SHARE

        before, after = Range(self.bounds[:, :-1]).admit(seen, is_real_observation).reshape(-1, 2).T
        out = before | after
        # A reward that was worked out from a fault code says nothing.
        numbers, rewards = numbers[~out], values[~out, 0, -1:]

        def is_real_reward(column: int, rows: Array, distance: float) -> bool:
            if self._is_usual(rewards[rows]):
                return True
            # A real reward has its place, and a fault strikes anywhere. A stuck one counts once.
            visits = numbers[rows][np.diff(numbers[rows], prepend=-2) > 1]
            others = np.setdiff1d(self._surveyed(), numbers[rows])
            chance = _chance_of_likeness(self._causes(visits), self._causes(others))
            if distance > LARGEST_PLAIN_REWARD:
                return chance < UNLIKELY * LARGEST_PLAIN_REWARD / distance
            # A penalty that is ignored comes again. A goal may not, unless the policy goes back.
            is_first_goal = len(visits) == 1 and rewards[rows[0], 0] > self.bounds[1, -1]
            return chance < UNLIKELY * (10 if is_first_goal else 1) or len(visits) >= 10

        out[~out] = Range(self.bounds[:, -1:]).admit(rewards, is_real_reward)
        return np.asarray(out)

    def _is_usual(self, readings: Array) -> bool:
        """A fault code is one value, where a real excursion has many."""
        is_common = len(readings) >= max(SEVERAL, USUAL_SHARE * self.size)
        return is_common or len(np.unique(readings)) >= SEVERAL

    def _surveyed(self) -> Array:
        return np.arange(self._dropped, self.added, 1 + self.size // MOST_SURVEYED)

    def _steps(self, numbers: Array) -> list[Array]:
        rows = self.raw[torch.from_numpy(numbers - self._dropped).to(self.rows.device)]
        return [field.numpy() for field in self.sizes.unpack(rows.cpu().double())]

    def _values(self, numbers: Array) -> Array:
        """[B, 2, O + 1]: the observations before and after, each with the reward."""
        state, _, after, reward, *_ = self._steps(numbers)
        size = self.spaces.window.observations
        return np.stack([np.column_stack([seen[:, :size], reward]) for seen in (state, after)], 1)

    def _causes(self, numbers: Array) -> Array:
        _, action, after, _, terminated, _ = self._steps(numbers)
        return np.column_stack([after[:, : self.spaces.window.observations], action, terminated])

    def _named(self, numbers: Array) -> list[str]:
        values, named = self._values(numbers), []
        names = [*(f"observation {name}" for name in self.spaces.observation_names), "the reward"]
        for row, after, column in np.argwhere(abs(Range(self.bounds).excess(values)) > GAP):
            read = np.append(
                self.spaces.to_observation(values[row, after, :-1]), values[row, 0, -1]
            )
            is_repeat = column < len(names) - 1 and not after and numbers[row] - 1 in numbers
            if not is_repeat:
                named.append(f"{names[column]} was {read[column]:.6g} at transition {numbers[row]}")
        return list(dict.fromkeys(named))[:MOST_NAMED]

    def _stand_ins(self) -> tuple[Tensor, Tensor]:
        """The numbers of the rows that are shown otherwise, in order, and those rows."""
        index, _ = self._by_stream(self.size)
        out, is_away = (
            torch.isin(index + self._dropped, torch.from_numpy(numbers).to(index.device))
            for numbers in (self.suspects, self.runaways)
        )
        for _ in range(self.spaces.history):  # A reading stays in the state that long.
            out[1:] = out[1:] | out[:-1]
        out, places = out | is_away, torch.arange(len(index), device=index.device)
        sound = places.where(~out, out.int().argmin()).cummax(0).values
        if is_away.any() and not out.all():
            # They come in long stretches, so all the earlier sound rows take turns.
            sound[is_away] = places[~out][
                (STRIDE * places % (~out).cumsum(0).clamp(min=1))[is_away]
            ]
        # What stands in, and the row before it, must not pass for consecutive steps.
        changed = (out | out.roll(-1)).nonzero()[:, 0]
        changed = changed[index[changed].argsort()] if len(changed) else places[:1]
        steps = self.sizes.unpack(rows := self.raw[index[sound[changed]]])
        steps.truncated.copy_(1 - steps.terminated)
        return index[changed] + self._dropped, rows


def _chance_of_likeness(rows: Array, population: Array) -> float:
    """How likely rows [m, D] drawn at random are as extreme, or as close, in some column."""
    count, population = len(rows), np.vstack([population, rows])
    above, below = population >= rows.min(0), population <= rows.max(0)
    extreme = np.minimum(above.mean(0), below.mean(0)) ** count
    close = count * (above & below).mean(0) ** (count - 1)
    return float(3 * rows.shape[1] * np.minimum(extreme, close).min())
