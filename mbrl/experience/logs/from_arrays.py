"""A log from named arrays: those of a binary file, a dict or a data frame."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import polars as pl

from mbrl.core.files.names import column_names
from mbrl.errors import InputError
from mbrl.experience.envs.spaces import Array
from mbrl.experience.logs.columns import VECTORS, Columns, assign_roles
from mbrl.experience.logs.episodes import Rows
from mbrl.experience.logs.log import ELEMENT_NAMES
from mbrl.experience.logs.times import is_dated, read_times


def read_arrays(source: object, arrays: Mapping[str, Any], columns: Columns) -> Rows:
    spelt = list(arrays.keys())
    folded = column_names(map(str, spelt))
    keys = dict(zip(folded, spelt, strict=True))
    values, names = {}, {}
    dated = [name for name, key in keys.items() if _is_dated(arrays, key)]
    for role, own in assign_roles(source, keys, columns, dated).items():
        if repeated := [name for name in own if folded.count(name) > 1]:
            raise InputError(f"{source} has two arrays named {repeated[0]}, in any letter case")
        if role == "time":
            series = [_series(source, arrays, keys[name]) for name in own]
            values[role], names[role] = read_times(source, series)[:, None], own
            continue
        blocks = {name: _block(source, arrays, keys[name], role) for name in own}
        if len({len(block) for block in blocks.values()}) > 1:
            raise InputError(f"{source}: {', '.join(own)} differ in length")
        values[role] = np.hstack(list(blocks.values()))
        names[role] = [
            f"{name}[{column}]" if block.shape[1] > 1 else name
            for name, block in blocks.items()
            for column in range(block.shape[1])
        ]
    if ELEMENT_NAMES in keys and "observation" not in columns:
        names["observation"] = _stored_names(source, arrays, len(names["observation"]))
    count = len(values["action"])
    if len(values["observation"]) == count + 1 and "next_observation" not in values:
        values = _with_final_row(values, count)
    for role, block in values.items():
        if len(block) != len(values["action"]) and role != "format_version":
            raise InputError(f"{source} has {count} actions and {len(block)} rows of {role}")
    return Rows(source, "index", np.arange(len(values["action"])), values, names)


def _is_dated(arrays: Mapping[str, Any], key: str) -> bool:
    try:
        # A file's arrays are not loaded just for this.
        return not hasattr(arrays, "zip") and is_dated(_series("", {key: arrays[key][:20]}, key))
    except Exception:
        return False


def _series(source: object, arrays: Mapping[str, Any], key: str) -> pl.Series:
    try:
        array = np.asarray(arrays[key]).reshape(len(arrays[key]))
        if array.dtype.kind in "mM":
            return pl.Series(str(key), array.astype(f"{array.dtype.kind}8[us]"))
        return pl.Series(str(key), array.astype(np.float64 if array.dtype.kind in "fiu" else str))
    except Exception as error:
        raise InputError(f"{source}: {key} should hold one time a step: {error}") from error


def _block(source: object, arrays: Mapping[str, Any], key: str, role: str) -> Array:
    """[N, columns] in float64."""
    try:
        array = np.atleast_1d(arrays[key])
        if not array.size:
            raise ValueError("it is empty")
        if role == "episode" and array.dtype.kind != "f":
            array = np.unique(array, return_inverse=True)[1]
        if array.dtype.kind in "cmM":  # NumPy would cast them, and lose a part or the unit.
            raise TypeError(f"its type is {array.dtype}")
        block = np.ma.filled(array.astype(np.float64, copy=False), np.nan)
        block = np.asarray(block).reshape(len(array), -1)
    except Exception as error:
        raise InputError(f"{source}: {key} is no array of numbers: {error}") from error
    if role not in VECTORS and block.shape[1] != 1:
        raise InputError(f"{source}: {key} has shape {array.shape}, and not one value a step")
    return block


def _stored_names(source: object, arrays: Mapping[str, Any], count: int) -> list[str]:
    try:
        return [f"obs_{name}" for name in np.reshape(arrays[ELEMENT_NAMES], count)]
    except Exception as error:
        raise InputError(f"{source}: {ELEMENT_NAMES} should hold {count} names: {error}") from error


def _with_final_row(values: dict[str, Array], count: int) -> dict[str, Array]:
    """One more observation than actions is one episode, unless the flags say otherwise."""
    values = {"episode": np.zeros((count, 1))} | values
    return {
        role: np.vstack(
            [block, block[-1] if role == "episode" else np.full_like(block[-1], np.nan)]
        )
        if len(block) == count
        else block
        for role, block in values.items()
    }
