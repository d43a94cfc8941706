"""Finds the reader for a source of logged transitions."""

import math
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from mbrl.core.files import archives, journal
from mbrl.core.files.run_folder import RunFolder
from mbrl.core.replay import Replay
from mbrl.core.runtime import Runtime
from mbrl.core.user_code import blamed
from mbrl.errors import InputError
from mbrl.experience.envs.spaces import Spaces
from mbrl.experience.logs.columns import Columns
from mbrl.experience.logs.episodes import Rows
from mbrl.experience.logs.from_arrays import read_arrays
from mbrl.experience.logs.from_files import arrays_of, read_file
from mbrl.experience.logs.from_minari import read_minari
from mbrl.experience.logs.log import Labels, Log
from mbrl.experience.logs.timeline import in_time


def read_log(
    source: str | Path | Mapping[str, Any],
    columns: Columns | None = None,
    *,
    period: float | None = None,
) -> Log:
    """From a file, a run folder, a Minari dataset (a folder or `minari:<id>`) or named arrays.

    `columns` gives the source's own names by role, as in `{"observation": ["T", "p"]}`. With a
    `period`, rows that have times are resampled to it.
    """
    if period is not None and not (isinstance(period, Real) and 0 < period < math.inf):
        raise InputError(f"period should be a positive number, and is {period!r}")
    try:
        found = _read(source, columns or {})
    except (OSError, RuntimeError) as error:  # The latter is for a `~name` that is no user.
        raise InputError(f"cannot read {source}: {error}") from error
    if isinstance(found, Rows) and "time" in found.values and len(found.everywhere):
        return in_time(found, period).to_log()
    if period:
        raise InputError("resampling to a period needs a time column")
    return found.to_log() if isinstance(found, Rows) else found


def _read(source: Any, columns: Columns) -> Log | Rows:
    if isinstance(source, pl.DataFrame):
        return read_arrays("the log", arrays_of(source), columns)
    if not isinstance(source, str | Path):
        if not hasattr(source, "keys"):
            raise InputError(f"a log is a path, minari:<id> or named arrays, and no {type(source)}")
        return read_arrays("the log", source, columns)
    path, is_id = Path(source).expanduser(), str(source).startswith("minari:")
    if columns and (is_id or path.is_dir()):
        raise InputError(f"{source} is no table, so it takes no columns")
    if is_id:
        return read_minari(str(source).removeprefix("minari:"))
    if (path / "data" / "metadata.json").is_file():
        return read_minari(path)
    if path.is_dir():
        with blamed(f"reading the run in {path}", InputError):
            return _read_run(RunFolder(path))
    if not path.is_file():
        raise InputError(f"{path} does not exist")
    return read_file(path, columns)


def _read_run(folder: RunFolder) -> Log:
    journalled = journal.read(folder.journal)
    stored = archives.read(folder.checkpoint, lazily=True)
    spaces = Spaces.from_export(stored["spaces"] or archives.read(folder.policy)["spaces"])
    if spaces.images:
        raise InputError(f"the run in {folder.path} observes images, which a log cannot hold")
    later = journal.after(stored["step"], journalled)
    if not (count := len(stored["replay"]["rows"]) + sum(row is not None for row in later)):
        raise InputError(f"the run in {folder.path} has kept no step yet")
    replay = Replay(spaces.sizes, count, Runtime.plain(0), "stored transitions")
    replay.load_state_dict(stored["replay"])
    for row in later:
        if row is None:
            replay.truncate(0)
        else:
            replay.add(row)
    rows = spaces.sizes.unpack(replay.consecutive(count))
    state, action, next_state, reward, terminated, truncated = (part.numpy() for part in rows)
    actions = [f"action_{column}" for column in range(spaces.action_low.size)]
    return Log(
        spaces.to_observation(state),
        spaces.actions.to_flat(action).astype(np.float64),
        reward.astype(np.float64),
        spaces.to_observation(next_state),
        terminated > 0,
        truncated > 0,
        labels=Labels(f"{folder.path}, step", np.arange(count), spaces.observation_names, actions),
    )
