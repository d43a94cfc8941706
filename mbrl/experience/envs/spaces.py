"""The one conversion between an env's own units and the package's.

Inside, a state is a flat float32 vector: (observation - origin) / unit. With a history, the
earlier steps follow, as `core/window.py` lays them out.
"""

import math
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import gymnasium as gym
import numpy as np
import torch
from numpy.typing import NDArray

from mbrl.core.batch import Images, Sizes
from mbrl.core.files.archives import read
from mbrl.core.files.names import element_keys
from mbrl.core.moves import Moves
from mbrl.core.window import Window
from mbrl.errors import InputError
from mbrl.experience.envs.actions import Actions, Parts
from mbrl.experience.envs.layout import (
    Layout,
    array_shapes,
    categories_in,
    element_names,
    flatten,
    images_in,
    layout_of,
    without_images,
)

Array = NDArray[Any]
MOST_DIMENSIONS, MOST_PIXELS = 10_000, 200_000
# The changes in a smaller quantity would pass for rounding noise, so it gets a unit of its own.
SMALLEST_PLAIN_SIZE = 1e-8


@dataclass(frozen=True, eq=False)
class Spaces:
    layout: Layout
    action_low: Array
    action_high: Array
    origin: Array = field(default_factory=lambda: np.zeros(1), repr=False)
    unit: Array = field(default_factory=lambda: np.ones(1), repr=False)
    history: int = 0
    max_action_change: tuple[float, ...] = field(default=(), repr=False)  # in the env's units
    has_integral_action: bool = field(default=False, repr=False)
    has_cost: bool = field(default=False, repr=False)
    labels: tuple[str, ...] = field(default=(), repr=False)  # of the observations, such as "T [K]"
    is_from_log: bool = field(default=False, repr=False)
    """A log has flat observations, and may have used a part of each action's range."""
    action_parts: Parts | None = field(default=None, repr=False)
    categories: tuple[tuple[int, int, int], ...] = field(default=(), repr=False)
    """Of each discrete observation: its place, its first value and the count of its values."""
    images: Images = field(default=(), repr=False)

    @classmethod
    def of(cls, env: gym.Env[Any, Any]) -> Self:
        return cls.between(env.observation_space, env.action_space)

    @classmethod
    def between(cls, observations: gym.Space[Any], action_space: gym.Space[Any]) -> Self:
        actions, layout = Actions.of(action_space), layout_of(observations)
        images = images_in(observations)
        size, pixels = (sum(math.prod(s) for _, s in of) for of in (array_shapes(layout), images))
        if pixels > MOST_PIXELS:
            raise InputError(
                f"the env's images have {pixels:,} values, and the limit is {MOST_PIXELS:,}; "
                "shrink them with Gymnasium's ResizeObservation, to about 64 by 64"
            )
        counts = size - pixels, actions.low.size
        if max(counts) > MOST_DIMENSIONS or not (size and actions.low.size):
            raise InputError(
                f"the env has {counts[0]} observations and {counts[1]} actions; "
                f"each count must be from 1 to {MOST_DIMENSIONS}"
            )
        forms: dict[str, Any] = {
            "action_parts": actions.parts,
            "categories": categories_in(observations),
            "images": images,
        }
        return cls(layout, actions.low, actions.high, **forms)

    @cached_property
    def actions(self) -> Actions:
        return Actions(self.action_low, self.action_high, self.action_parts)

    @cached_property
    def observation_names(self) -> list[str]:
        return element_names(self.layout)

    @property
    def observation_shape(self) -> tuple[int, ...]:
        """That of a Box. A Dict or a Tuple counts as its flat vector."""
        return self.layout if isinstance(self.layout, tuple) else (len(self.observation_names),)

    @cached_property
    def window(self) -> Window:
        observations, moves = math.prod(self.observation_shape), None
        if self.max_action_change or self.has_integral_action:
            moves = Moves(observations, self.history, self._reach(), self.has_integral_action)
        actions = len(self.actions.elements)
        return Window(observations, actions, self.history, moves, self.actions.spec.discrete)

    @cached_property
    def sizes(self) -> Sizes:
        return replace(self.window.sizes, extras=("cost",) * self.has_cost, images=self.images)

    @cached_property
    def is_pixel(self) -> Array:
        """Of each flat observation."""
        flags = np.zeros(self.window.observations, bool)
        for start, shape in self.images:
            flags[start : start + math.prod(shape)] = True
        return flags

    @cached_property
    def numeric(self) -> Self:
        """Without the images, as a replay buffer's rows are."""
        if not self.images:
            return self
        kept = ~self.is_pixel
        origin, unit = (np.broadcast_to(x, kept.shape)[kept] for x in (self.origin, self.unit))
        layout = without_images(self.layout, self.images)
        return replace(self, layout=layout, origin=origin, unit=unit, categories=(), images=())

    def _reach(self) -> tuple[float, ...]:
        """Less what rounding, here and in the env's type, could add to a move."""
        largest = np.maximum(abs(self.action_low), abs(self.action_high)).ravel()
        half_range = self.actions.offsets_and_gains[1].astype(np.float64)
        limit = np.array(self.max_action_change or np.inf) - 4 * np.spacing(largest)
        reach = limit / np.maximum(half_range, 1e-300) - 4 * np.finfo(np.float32).eps
        return tuple(reach.clip(1e-9, 2).tolist())

    def as_in(self, saved: Self, name: str) -> Self:
        """These spaces, of the env `name`, as a saved policy measures them."""
        if saved.is_from_log and saved.window.observations == self.window.observations:
            saved = self._with_logged_bounds(saved, name)
            is_fit = saved.history == self.history and saved.action_parts == self.action_parts
            is_fit = is_fit and saved.actions.spec == self.actions.spec
        else:
            is_fit = self.matches(saved)
        if not is_fit:
            raise InputError(f"{name} has {self}, and the policy has {saved}")
        return saved

    def _with_logged_bounds(self, saved: Self, name: str) -> Self:
        ours, theirs = map(element_keys, (self.observation_names, saved.labels))
        if isinstance(self.layout, dict) and set(ours) == set(theirs) and ours != theirs:
            raise InputError(
                f"the policy's log had its columns in another order than {name}; read the log "
                f"with the observations as {', '.join(self.observation_names)}"
            )
        if not np.array_equal(saved.actions.is_discrete, self.actions.is_discrete):
            return saved
        low, bounds = (
            self.action_low,
            np.stack([saved.action_low.ravel(), saved.action_high.ravel()]),
        )
        if self.actions.are_outside(bounds).any():
            raise InputError(
                f"the policy acts from {bounds[0]} to {bounds[1]}, beyond the bounds of {name}"
            )
        low, high = bounds.reshape(2, *low.shape).astype(low.dtype).clip(low, self.action_high)
        forms: dict[str, Any] = {"layout": self.layout, "action_parts": self.action_parts}
        return replace(saved, action_low=low, action_high=high, **forms)

    def matches(self, other: Self) -> bool:
        return (
            self.layout == other.layout
            and self.images == other.images
            and self.history == other.history
            and self.action_parts == other.action_parts
            and self.observation_names == other.observation_names
            and np.array_equal(self.action_low, other.action_low)
            and np.array_equal(self.action_high, other.action_high)
        )

    def centred_on(self, observation: Array, extremes: Array) -> Self:
        """Measured from a flat observation, so that float32's digits go to what changes.

        `extremes` [N, S] tell how widely each element can vary.
        """
        observation = np.where(self.is_pixel, 0.0, observation)
        with np.errstate(over="ignore"):
            ranges = np.ptp(extremes, axis=0)
        size = np.fmin(np.where(observation == 0, np.inf, np.abs(observation)), ranges)
        is_tiny = (size > 0) & (size < SMALLEST_PLAIN_SIZE)
        return replace(self, origin=observation, unit=np.where(is_tiny, size, 1.0))

    def flatten(self, observation: Any) -> Array:
        """In the env's units, as float64 [S], or [B, S] for a batch."""
        return flatten(self.layout, observation)

    def to_state(self, flat_observation: Array) -> Array:
        with np.errstate(over="ignore"):
            return np.asarray((flat_observation - self.origin) / self.unit, np.float32)

    def checked_states(self, observation: Any) -> Array:
        """From the user's observation, or batch of them."""
        try:
            states = self.to_state(self.flatten(observation))
        except (TypeError, ValueError) as error:
            raise InputError(f"expected an observation or a batch, and got {error}") from error
        if not np.isfinite(states).all():
            raise InputError("the observation is not finite")
        return states

    def to_observation(self, state: Array) -> Array:
        """From [..., S] to flat float64 in the env's units."""
        return np.asarray(state[..., : self.window.observations] * self.unit + self.origin)

    def export(self) -> dict[str, Any]:
        values = {key.name: getattr(self, key.name) for key in fields(self)}
        return {k: torch.tensor(v) if isinstance(v, np.ndarray) else v for k, v in values.items()}

    @classmethod
    def from_export(cls, exported: dict[str, Any]) -> Self:
        arrays: dict[str, Any] = {k: v.numpy() for k, v in exported.items() if torch.is_tensor(v)}
        return cls(**exported | arrays)

    @classmethod
    def stored_in(cls, *archives: Path) -> Self | None:
        """Those in the first of a run's files to exist and to have any."""
        found = (read(path, lazily=True)["spaces"] for path in archives if path.exists())
        return next((cls.from_export(exported) for exported in found if exported), None)
