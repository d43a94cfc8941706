"""A log from a CSV file, read in pieces so that only numbers and labels stay in memory."""

from functools import partial
from itertools import chain
from pathlib import Path

import numpy as np
import polars as pl

from mbrl.core.files.tables import Table, decimal_mark, read_pieces
from mbrl.experience.envs.spaces import Array
from mbrl.experience.logs.columns import Columns, assign_roles, normalised
from mbrl.experience.logs.episodes import Rows
from mbrl.experience.logs.times import is_dated, read_times

ROWS_AT_ONCE = 50_000
FLAGS = {"true": "1", "false": "0", "yes": "1", "no": "0"}
WORDS = {"terminated": FLAGS, "truncated": FLAGS}


def required_names(columns: Columns) -> list[str]:
    named = {"observation": ["obs*"], "action": ["action*"]} | normalised(columns)
    return [*chain(*named.values())]


def read_csv(path: Path, columns: Columns, source: object = None) -> Rows:
    """Messages name `source`, if the file is a copy of that."""
    source = source or path
    pieces = partial(read_pieces, path, required_names(columns), ROWS_AT_ONCE, source)
    first = next(pieces())
    dated = [name for name in first.header if is_dated(first.column(name))]
    roles = assign_roles(source, first.header, columns, dated)
    labels = [*roles.get("episode", ()), *roles.get("time", ())]
    numeric = {role: names for role, names in roles.items() if role not in ("episode", "time")}
    counted_time = [name for name in roles.get("time", ()) if name not in dated]
    mark = decimal_mark(pieces(), [*chain(*numeric.values()), *counted_time])

    lines, texts, blocks = [], [], dict[str, list[Array]]({role: [] for role in numeric})
    for piece in pieces():
        lines.append(piece.lines)
        texts.append(piece.cells.select(*dict.fromkeys(labels)))
        for role, names in numeric.items():
            read = partial(piece.floats, mark=mark, words=WORDS.get(role), lax="time" in roles)
            blocks[role].append(np.column_stack([*map(read, names)]))
    values = {role: np.concatenate(blocks.pop(role)) for role in numeric}
    table = Table(source, np.concatenate(lines), pl.concat(texts), {}, first.separator)
    if "episode" in roles:
        values["episode"] = _numbered(table.column(roles["episode"][0]))[:, None]
    if len(counted_time) == 1 == len(roles["time"]):
        values["time"] = table.floats(counted_time[0], mark, lax=True)[:, None]
    elif "time" in roles:
        values["time"] = read_times(source, [*map(table.column, roles["time"])])[:, None]
    return Rows(source, "line", table.lines, values, roles)


def _numbered(labels: pl.Series) -> Array:
    folded = labels.str.to_lowercase().str.replace_all(r"\s+", " ").replace("", None)
    return folded.rank("dense").cast(pl.Float64).to_numpy()
