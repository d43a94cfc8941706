"""Actions in an env's own form, and in the package's.

Between the two stands the flat form, in the env's units, which logs and the user's functions have:
one number for each element, in the order of the space. A discrete element is its whole number.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypedDict

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from numpy.typing import NDArray

from mbrl.core.action_spec import ActionSpec
from mbrl.errors import InputError
from mbrl.experience.envs.layout import (
    Layout,
    array_shapes,
    arrays_in,
    extremes,
    flatten,
    layout_of,
    nested,
)

Array = NDArray[Any]
SLACK = 0.01  # of the reach of an action, for the rounding in a logger
MOST_CHOICES = 1000
# Some envs write "no bound" as the largest float32.
LARGEST_BOUND = 1e30


class Parts(TypedDict):
    """Of any space but a Box of floats. Plain values, so that it is stored."""

    layout: Layout
    types: list[str]
    """Of each array. One that holds no floats is discrete."""


def is_unbounded(space: gym.Space[Any]) -> bool:
    if not isinstance(space, Box):
        return False
    return not (np.abs([space.low, space.high], dtype=np.float64) < LARGEST_BOUND).all()


@dataclass(frozen=True, eq=False)
class Actions:
    """The bounds have the shape and the type of a Box of floats, and are otherwise flat."""

    low: Array
    high: Array
    parts: Parts | None = None

    @classmethod
    def of(cls, space: gym.Space[Any]) -> Self:
        for array in (arrays := list(arrays_in(space))):
            _refuse_unfit(array)
        if isinstance(space, Box) and space.dtype in ("float32", "float64"):
            return cls(space.low, space.high)
        low, high = np.hstack([np.zeros((2, 0)), *map(extremes, arrays)])
        types = [np.dtype(array.dtype).name for array in arrays]
        actions = cls(low, high, Parts(layout=layout_of(space), types=types))
        if (count := sum(actions.spec.discrete)) > MOST_CHOICES:
            raise InputError(
                f"the action space {space} has {count:,} choices in all, and the limit is "
                f"{MOST_CHOICES:,}; split a large Discrete into a MultiDiscrete, or use a Box"
            )
        return actions

    @property
    def layout(self) -> Layout:
        return self.parts["layout"] if self.parts else self.low.shape

    @property
    def types(self) -> list[str]:
        return self.parts["types"] if self.parts else [self.low.dtype.name]

    @cached_property
    def is_discrete(self) -> Array:
        """Of each flat element."""
        sizes = [math.prod(shape) for _, shape in array_shapes(self.layout)]
        return np.repeat(np.array([np.dtype(name).kind != "f" for name in self.types], bool), sizes)

    @cached_property
    def spec(self) -> ActionSpec:
        counts = (self.high - self.low + 1).ravel()[self.is_discrete]
        return ActionSpec(int((~self.is_discrete).sum()), tuple(map(int, counts)))

    @cached_property
    def elements(self) -> Array:
        """The flat element [A] that each number of the package's action belongs to."""
        discrete = np.repeat(np.flatnonzero(self.is_discrete), np.array(self.spec.discrete, int))
        return np.concatenate([np.flatnonzero(~self.is_discrete), discrete])

    @cached_property
    def offsets_and_gains(self) -> tuple[Array, Array]:
        """Each flat element is its offset [F], plus its numbers times their gains [A]."""
        centre, reach = (self.high + self.low).ravel() / 2, (self.high - self.low).ravel() / 2
        if not self.spec.discrete:
            return centre, reach
        gains = np.concatenate([reach[~self.is_discrete], *map(np.arange, self.spec.discrete)])
        return np.where(self.is_discrete, self.low, centre), gains

    def to_flat(self, action: Array) -> Array:
        """From [..., A] to [..., F], within the bounds. Of each part, the highest score wins."""
        (offsets, gains), spec = self.offsets_and_gains, self.spec
        if spec.discrete:
            flat, start = np.empty((*action.shape[:-1], len(offsets))), spec.continuous
            flat[..., ~self.is_discrete] = gains[:start] * action[..., :start]
            for element, count in zip(np.flatnonzero(self.is_discrete), spec.discrete, strict=True):
                flat[..., element] = action[..., start : (start := start + count)].argmax(-1)
        else:
            flat = gains * action
        bounded = np.minimum(np.maximum(offsets + flat, self.low.ravel()), self.high.ravel())
        return np.asarray(bounded, self.low.dtype)

    def from_flat(self, flat: Array) -> Array:
        """From [..., F] to [..., A]. It is not clipped, and a fixed action gives 0."""
        offsets, gains = self.offsets_and_gains
        shifted = (flat - offsets)[..., self.elements]
        scaled = shifted / np.where(gains, gains, np.inf)
        is_chosen = np.round(shifted) == gains
        return np.asarray(np.where(self.is_discrete[self.elements], is_chosen, scaled), np.float32)

    def to_env(self, action: Array) -> Any:
        """From [..., A] to the env's form, types and bounds."""
        flat = self.to_flat(action)
        if not self.parts:
            return flat.reshape((*flat.shape[:-1], *self.low.shape))
        return nested(self.layout, (array[()] for array in self.arrays(flat)))

    def arrays(self, flat: Array) -> Iterator[Array]:
        start = 0
        for (_, shape), name in zip(array_shapes(self.layout), self.types, strict=True):
            part = flat[..., start : (start := start + math.prod(shape))]
            yield part.reshape((*flat.shape[:-1], *shape)).astype(name)

    def flatten(self, given: Any) -> Array:
        """One action in the env's form, or flat. It raises TypeError or ValueError."""
        is_nested = isinstance(given, Mapping | tuple) and not isinstance(self.layout, tuple)
        flat = flatten(self.layout, given, "an action") if is_nested else given
        return np.asarray(flat, np.float64).reshape(self.low.size)

    def are_outside(self, flat: Array) -> Array:
        """Of each element [..., F]: beyond its bounds, or between two choices."""
        low, high = self.low.ravel().astype(np.float64), self.high.ravel().astype(np.float64)
        slack = np.where(self.is_discrete, SLACK, SLACK * (high - low) / 2)
        is_beyond = ((flat < low - slack) | (flat > high + slack)) & (slack > 0)
        return np.asarray(is_beyond | (self.is_discrete & (abs(flat - np.round(flat)) > SLACK)))

    def allowed(self, mask: Any, batch: tuple[int, ...] = ()) -> Array:
        """Booleans [*batch, choices], from flat ones or from parts. It raises ValueError."""
        try:
            flags = np.concatenate([*_masks_in(self.layout, mask, batch)], -1).astype(bool)
        except (LookupError, TypeError, ValueError) as error:
            raise ValueError(f"an action_mask that does not fit the actions: {mask}") from error
        if flags.shape[-1] != (count := sum(self.spec.discrete)):
            raise ValueError(f"an action_mask of {flags.shape[-1]} flags, for {count} choices")
        parts = np.split(flags, np.cumsum(self.spec.discrete)[:-1], -1)
        if not all(part.any(-1).all() for part in parts):
            raise ValueError("an action_mask that allows no choice")
        return flags

    def space(self) -> gym.Space[Any]:
        """One with the same members."""
        lows, highs = self.arrays(self.low.ravel()), self.arrays(self.high.ravel())
        space: gym.Space[Any] = nested(
            self.layout, map(_space_between, lows, highs, strict=True), Dict, Tuple
        )
        return space


def _refuse_unfit(space: gym.Space[Any]) -> None:
    if not isinstance(space, Box | Discrete | MultiBinary | MultiDiscrete):
        raise InputError(
            f"the action space {space} is not supported: actions must be a Box, Discrete, "
            "MultiDiscrete or MultiBinary, or a Dict or Tuple of those"
        )
    if is_unbounded(space):
        raise InputError(
            f"the action space {space} is unbounded: give every action a finite low and high"
        )


def _space_between(low: Array, high: Array) -> gym.Space[Any]:
    if low.dtype.kind == "f":
        return Box(low, high, dtype=low.dtype.type)
    counts = high.astype(np.int64) - low + 1
    return MultiDiscrete(counts, start=low) if low.shape else Discrete(int(counts), start=int(low))


def _masks_in(layout: Layout, mask: Any, batch: tuple[int, ...]) -> Iterator[Array]:
    """As Gymnasium's `sample` takes them: a tuple or a dict of parts, with None for a Box."""
    if isinstance(mask, Mapping) and isinstance(layout, dict):
        for key, part in layout.items():
            yield from _masks_in(part, mask.get(key), batch)
    elif isinstance(mask, tuple):
        for place, part in enumerate(mask):
            yield from _masks_in(layout[place] if isinstance(layout, list) else (), part, batch)
    elif mask is not None:
        yield np.asarray(mask, np.float64).reshape(*batch, -1)
