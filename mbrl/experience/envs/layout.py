"""Nested observations and actions as flat vectors, in the order of their space."""

import math
from collections.abc import Callable, Iterator, Mapping
from enum import Enum
from typing import Any, cast

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Tuple
from numpy.typing import NDArray

from mbrl.core.batch import Images
from mbrl.errors import InputError

MOST_CLASSES = 1000
Shape = tuple[int, ...]
type Layout = Shape | list[Layout] | dict[str, Layout]
"""The shape of an array, or the parts of a Tuple or a Dict. Plain values, so that it is stored."""


def layout_of(space: gym.Space[Any]) -> Layout:
    if isinstance(space, Dict):
        parts = {_plain(key): layout_of(part) for key, part in space.spaces.items()}
        if len(parts) < len(space):
            raise InputError(f"the observation's keys {list(space)} should differ as text")
        return parts
    if isinstance(space, Tuple):
        return [layout_of(part) for part in space.spaces]
    if not isinstance(space, Box | Discrete | MultiBinary | MultiDiscrete):
        raise InputError(
            f"the observation space {space} is not supported: observations must be numbers, "
            "in a Box or in a Dict or Tuple of Boxes"
        )
    assert space.shape is not None
    return space.shape


def element_names(layout: Layout, prefix: str = "") -> list[str]:
    """Such as `0` in a vector, and `joints.2` in a Dict."""
    return [
        ".".join(filter(None, [name, *map(str, at)])) or "0"
        for name, shape in array_shapes(layout, prefix)
        for at in np.ndindex(shape)
    ]


def array_shapes(layout: Layout, prefix: str = "") -> list[tuple[str, Shape]]:
    """Each array's dotted name and shape."""
    if isinstance(layout, tuple):
        return [(prefix, layout)]
    return [
        array
        for key, part in _parts(layout)
        for array in array_shapes(part, f"{prefix}.{key}" if prefix else str(key))
    ]


def flatten(layout: Layout, observation: Any, place: str = "an observation") -> NDArray[np.float64]:
    """A new array [S], or [B, S] for a batch. The ValueError completes "the env returned"."""
    if isinstance(layout, tuple):
        values = np.array(observation, dtype=np.float64)
        if values.shape != layout and values.shape[1:] != layout:
            raise ValueError(f"{place} of shape {values.shape}, and its space has shape {layout}")
        return values.reshape(*values.shape[: values.ndim - len(layout)], math.prod(layout))
    parts = []
    if isinstance(observation, Mapping):
        observation = {_plain(key): value for key, value in observation.items()}
    for key, part in _parts(layout):
        try:
            value = observation[key]
        except LookupError, TypeError:
            raise ValueError(f"{place} that has no part {key!r}") from None
        parts.append(flatten(part, value, f"{place}[{key!r}]"))
    if len({part.shape[:-1] for part in parts}) > 1:
        raise ValueError(f"{place} whose parts are batches of different lengths")
    return np.concatenate(parts, -1)


def nested(
    layout: Layout,
    arrays: Iterator[Any],
    as_dict: Callable[..., Any] = dict,
    as_tuple: Callable[..., Any] = tuple,
) -> Any:
    """From the arrays, in the order of `array_shapes`."""
    if isinstance(layout, tuple):
        return next(arrays)
    parts = [(key, nested(part, arrays, as_dict, as_tuple)) for key, part in _parts(layout)]
    return as_dict(parts) if isinstance(layout, dict) else as_tuple([part for _, part in parts])


def arrays_in(space: gym.Space[Any]) -> Iterator[gym.Space[Any]]:
    if isinstance(space, Dict | Tuple):
        for part in space.values() if isinstance(space, Dict) else space:
            yield from arrays_in(part)
    else:
        yield space


def extremes(space: Any) -> NDArray[np.float64]:
    """The least and the greatest [2, N] of an array's elements."""
    if isinstance(space, Box):
        low, high = space.low, space.high
    elif isinstance(space, MultiBinary):
        low, high = np.zeros(space.shape), np.ones(space.shape)
    else:
        low = np.asarray(space.start, np.float64)
        high = low + (space.n if isinstance(space, Discrete) else space.nvec) - 1
    return np.array([np.ravel(low), np.ravel(high)], np.float64)


def categories_in(space: gym.Space[Any]) -> tuple[tuple[int, int, int], ...]:
    """Each discrete element's place, first value and count. Too many values stay numbers."""
    found, place, room = [], 0, MOST_CLASSES
    for array in arrays_in(space):
        for low, high in extremes(array).T:
            if not isinstance(array, Box) and (count := int(high - low) + 1) <= room:
                found.append((place, int(low), count))
                room -= count
            place += 1
    return tuple(found)


def images_in(space: gym.Space[Any]) -> Images:
    """An image is a Box of bytes with a height and a width, and its channels first or last."""
    found, place = [], 0
    for array in arrays_in(space):
        assert array.shape is not None
        if isinstance(array, Box) and array.dtype == np.uint8 and len(array.shape) > 1:
            if len(array.shape) > 3:
                raise InputError(
                    f"the observation space {array} is a stack of images; observe one at a time, "
                    "as algo=dreamer remembers the earlier ones"
                )
            found.append((place, array.shape))
        place += math.prod(array.shape)
    return tuple(found)


def without_images(layout: Layout, images: Images) -> Layout:
    starts, shapes, place = dict(images), [], 0
    for _, shape in array_shapes(layout):
        shapes.append((0,) if starts.get(place) == shape else shape)
        place += math.prod(shape)
    return cast(Layout, nested(layout, iter(shapes), as_tuple=list))


def declared_bounds(space: gym.Space[Any]) -> NDArray[np.float64]:
    """Low and high [2, S]. They are infinite where no Box says."""
    arrays = list(arrays_in(space))
    bounds = [extremes(array) for array in arrays]
    is_box = np.repeat([isinstance(array, Box) for array in arrays], [b.shape[1] for b in bounds])
    return np.where(is_box, np.hstack(bounds), [[-np.inf], [np.inf]])


def _plain(key: Any) -> Any:
    """A Dict's key in a built-in type, since a stored run may hold no other."""
    if isinstance(key, Enum):
        key = key.value if isinstance(key, str | int) else key.name
    if isinstance(key, np.generic):
        key = key.item()
    if isinstance(key, tuple):
        return tuple(map(_plain, key))
    return key if type(key) in (str, int, float, bool) else str(key)


def _parts(layout: list[Layout] | dict[str, Layout]) -> Iterator[tuple[Any, Layout]]:
    return iter(layout.items()) if isinstance(layout, dict) else enumerate(layout)
