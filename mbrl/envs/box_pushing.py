"""The box-pushing task of TreeQN (Farquhar et al. 2018, arXiv 1710.11417)."""

from collections.abc import Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

Array = NDArray[Any]
STEPS = 75
BOXES, GOALS, OBSTACLES = 12, 5, 6  # on 36 inner cells; another size has as many for its area
MOVES = np.array([[-1, 0], [0, 1], [1, 0], [0, -1]])
MARGIN = 2  # cells around the board, so that no index needs a check


class BoxPushingVector(VectorEnv[Array, Array, Array]):
    """A board [size, size, 5] shows the agent, boxes, goals, obstacles and the time left."""

    def __init__(
        self, num_envs: int, size: int = 8, autoreset_mode: AutoresetMode = AutoresetMode.NEXT_STEP
    ) -> None:
        if not 5 <= size <= 32:
            raise ValueError(f"size should be from 5 to 32, and is {size}")
        if (mode := AutoresetMode(autoreset_mode)) == AutoresetMode.SAME_STEP:
            raise ValueError("autoreset_mode should be NEXT_STEP or DISABLED")
        self.num_envs, self.size, self.metadata = num_envs, size, {"autoreset_mode": mode}
        self.single_observation_space = gym.spaces.Box(0, 1, (size, size, 5))
        self.single_action_space = gym.spaces.Discrete(len(MOVES))
        self.observation_space = batch_space(self.single_observation_space, num_envs)
        self.action_space = batch_space(self.single_action_space, num_envs)
        side = size + 2 * MARGIN
        self.boxes, self.goals, self.obstacles = np.zeros((3, num_envs, side, side), bool)
        self.is_outside = np.pad(np.zeros((size, size), bool), MARGIN, constant_values=True)
        self.agent, self.steps = np.zeros((num_envs, 2), int), np.zeros(num_envs, int)
        self.has_ended = np.zeros(num_envs, bool)

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Array, dict[str, Any]]:
        if isinstance(seed, int):
            super().reset(seed=seed)
        seeds = seed if isinstance(seed, Sequence) else [None] * self.num_envs
        mask = (options or {}).get("reset_mask", [True] * self.num_envs)
        for copy in np.flatnonzero(mask).tolist():
            own = seeds[copy]
            self._deal(copy, self.np_random if own is None else np.random.default_rng(own))
        return self._boards(), {}

    def step(self, actions: Array) -> tuple[Array, Array, Array, Array, dict[str, Any]]:
        copies, move, had_ended = np.arange(self.num_envs), MOVES[actions], self.has_ended
        move = move * ~had_ended[:, None]
        near, far = ((copies, *(self.agent + reach * move).T) for reach in (1, 2))
        is_blocked = self.boxes[near] & self.boxes[far]
        pushes = self.boxes[near] & ~is_blocked
        scores, is_lost = pushes & self.goals[far], pushes & self.is_outside[far[1:]]
        falls = self.is_outside[near[1:]]
        bumps = 1 * (~is_blocked & self.obstacles[near]) + (pushes & self.obstacles[far])
        reward = scores - 1.0 * falls - 0.1 * (is_blocked | is_lost) - 0.2 * bumps - 0.01

        self.boxes[near] &= ~pushes
        self.boxes[far] |= pushes & ~scores & ~is_lost
        self.agent += move * ~is_blocked[:, None]
        self.steps += 1
        inner = slice(MARGIN + 1, -MARGIN - 1)
        is_over = falls | (self.steps >= STEPS) | ~self.boxes[:, inner, inner].any((1, 2))
        self.has_ended = is_over.copy()
        if self.metadata["autoreset_mode"] == AutoresetMode.NEXT_STEP:
            for copy in np.flatnonzero(had_ended).tolist():
                self._deal(copy, self.np_random)
        terminated = is_over & ~had_ended
        return self._boards(), reward * ~had_ended, terminated, np.zeros_like(terminated), {}

    def _deal(self, copy: int, random: np.random.Generator) -> None:
        inner = self.size - 2
        cells = MARGIN + 1 + np.stack(np.divmod(random.permutation(inner**2), inner))
        self.agent[copy], self.steps[copy], self.has_ended[copy], used = cells[:, 0], 0, False, 1
        for layer, usual in [(self.boxes, BOXES), (self.goals, GOALS), (self.obstacles, OBSTACLES)]:
            layer[copy] = False
            layer[copy, *cells[:, used : (used := used + round(usual * inner**2 / 36))]] = True

    def _boards(self) -> Array:
        agent = np.zeros_like(self.boxes)
        agent[np.arange(self.num_envs), *self.agent.T] = True
        time = np.broadcast_to((1 - self.steps / STEPS).clip(0)[:, None, None], agent.shape)
        layers = np.stack([agent, self.boxes, self.goals, self.obstacles, time], -1)
        return layers[:, MARGIN:-MARGIN, MARGIN:-MARGIN].astype(np.float32)


class BoxPushing(gym.Env[Array, int]):
    def __init__(self, size: int = 8) -> None:
        self.vector = vector = BoxPushingVector(1, size, AutoresetMode.DISABLED)
        self.observation_space = vector.single_observation_space
        self.action_space = vector.single_action_space

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Array, dict[str, Any]]:
        super().reset(seed=seed)
        self.vector.np_random = self.np_random
        return self.vector.reset()[0][0], {}

    def step(self, action: int) -> tuple[Array, float, bool, bool, dict[str, Any]]:
        boards, rewards, terminated, _, _ = self.vector.step(np.array([action]))
        return boards[0], float(rewards[0]), bool(terminated[0]), False, {}
