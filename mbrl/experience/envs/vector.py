"""Gymnasium's vector envs, copy by copy, whichever way they reset."""

from collections import deque
from collections.abc import Mapping
from typing import Any, NamedTuple

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import concatenate, create_empty_array, iterate
from gymnasium.wrappers.vector import DictInfoToList

from mbrl.errors import InputError
from mbrl.experience.envs.layout import arrays_in, flatten, layout_of

ALIKE_ENDINGS = 5
Start = tuple[Any, dict[str, Any]]
Step = tuple[Any, float, bool, bool, dict[str, Any]]


class Turn(NamedTuple):
    """What one copy did. A step that ends an episode may come with the next one's start."""

    step: Step | None
    start: Start | None


class Copies:
    def __init__(self, vector: VectorEnv[Any, Any, Any]) -> None:
        if (mode := vector.metadata.get("autoreset_mode")) is None:
            raise InputError("the vector env's metadata should have Gymnasium's `autoreset_mode`")
        self.mode, self.count = AutoresetMode(mode), vector.num_envs
        self.vector = DictInfoToList(vector)
        self.has_ended = np.zeros(self.count, bool)
        self.endings: deque[bool] = deque(maxlen=ALIKE_ENDINGS)
        self.layout = layout_of(space := vector.single_observation_space)
        self.has_floats = any(isinstance(array, gym.spaces.Box) for array in arrays_in(space))

    @property
    def resets_itself(self) -> bool:
        return self.mode != AutoresetMode.DISABLED

    def start(self, seed: int | list[int]) -> list[Start]:
        self.has_ended[:] = False
        return self._starts(*self.vector.reset(seed=seed))  # type: ignore[arg-type]

    def restart(self, seeds: Mapping[int, int | None]) -> dict[int, Start]:
        """Only these copies, of an env that does not reset itself."""
        if not seeds:
            return {}
        chosen: Any = [seeds.get(copy) for copy in range(self.count)]
        mask = np.isin(np.arange(self.count), list(seeds))
        self.has_ended &= ~mask
        starts = self._starts(*self.vector.reset(seed=chosen, options={"reset_mask": mask}))
        return {copy: starts[copy] for copy in seeds}

    def step(self, batch: Any) -> list[Turn]:
        observations, rewards, terminated, truncated, infos = self.vector.step(batch)
        had_ended, self.has_ended = self.has_ended, np.asarray(terminated | truncated)
        turns = []
        for copy, start in enumerate(self._starts(observations, infos)):
            outcome, (seen, info) = (rewards[copy], terminated[copy], truncated[copy]), start
            if self.mode == AutoresetMode.NEXT_STEP and had_ended[copy]:
                turns.append(Turn(None, start))
            elif self.mode == AutoresetMode.SAME_STEP and self.has_ended[copy]:
                self._refuse_reused_arrays(info["final_obs"], seen)
                turns.append(Turn((info["final_obs"], *outcome, info.get("final_info", {})), start))
            else:
                turns.append(Turn((seen, *outcome, info), None))
        return turns

    def close(self) -> None:
        self.vector.close()

    def _refuse_reused_arrays(self, final: Any, first: Any) -> None:
        """Gymnasium does not copy a final observation, so the env's reset may overwrite it."""
        is_alike = np.array_equal(flatten(self.layout, final), flatten(self.layout, first))
        self.endings.append(is_alike and self.has_floats)
        if len(self.endings) == ALIKE_ENDINGS and all(self.endings):
            raise InputError(
                "each episode's final_obs equals the next one's first observation; return a new "
                "array from the env's step, or use another autoreset_mode"
            )

    def _starts(self, observations: Any, infos: Any) -> list[Start]:
        return list(zip(iterate(self.vector.observation_space, observations), infos, strict=True))


class FirstCopy(gym.Env[Any, Any]):
    """A user's vector env, where one env is wanted. The other copies get the same actions."""

    def __init__(self, vector: VectorEnv[Any, Any, Any]) -> None:
        self.copies = Copies(vector)
        self.observation_space = vector.single_observation_space
        self.action_space = vector.single_action_space

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Start:
        return self.copies.start(seed or 0)[0]

    def step(self, action: Any) -> Step:
        copies = self.copies
        if not copies.resets_itself:
            copies.restart(dict.fromkeys(np.flatnonzero(copies.has_ended).tolist()))
        empty: Any = create_empty_array(self.action_space, copies.count)
        step = copies.step(concatenate(self.action_space, [action] * copies.count, empty))[0].step
        assert step is not None
        return step

    def close(self) -> None:
        self.copies.close()
