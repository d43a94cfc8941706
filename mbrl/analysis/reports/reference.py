"""Other people's learning curves, from a CSV file."""

import math
import re
import unicodedata
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mbrl.analysis.reports.statistics import Array
from mbrl.core.files.tables import decimal_mark, read_table
from mbrl.errors import InputError

REQUIRED = ("algo", "env", "env_steps", "return_mean")
Names = tuple[str, str, str]


@dataclass(frozen=True)
class Reference:
    env: str
    algo: str
    source: str
    steps: Array
    mean: Array
    deviation: Array
    """NaN where the file gives none."""
    seeds: int
    """0 if the file does not say."""


def plain_name(name: str) -> str:
    """What HalfCheetah-v2, half_cheetah and halfcheetah have in common."""
    return re.sub(r"-v\d+$|[\W_]", "", _folded(name))


def read_references(path: Path) -> list[Reference]:
    table = read_table(path, REQUIRED)
    if not len(table.lines):
        raise InputError(f"{path} has no rows under its header")
    steps, seeds = table.counts("env_steps"), table.counts("n_seeds", blank=0)
    mark = decimal_mark([table], ["return_mean", "return_std"])
    means = table.numbers("return_mean", mark)
    deviations = table.numbers("return_std", mark, blank=math.nan)
    curves: dict[Names, dict[int, int]] = defaultdict(dict)
    spellings: dict[Names, Names] = {}
    names = zip(table.texts("env"), table.texts("algo"), table.texts("source"), strict=True)
    for row, (env, algo, source) in enumerate(names):
        if not (env and algo):
            raise table.problem(row, "every row needs its algo and its env")
        key = (_folded(env), _folded(algo), _folded(source))
        spellings.setdefault(key, (env, algo, source))
        first = curves[key].setdefault(steps[row], row)
        if means[first] != means[row]:
            raise table.problem(
                row,
                f"line {table.lines[first]} has another return for {algo} on {env} at "
                f"{steps[row]} steps; give the mean over seeds, or another source",
            )

    references = []
    for key, row_by_step in sorted(curves.items()):
        rows = [row_by_step[step] for step in sorted(row_by_step)]
        columns = (np.array([column[row] for row in rows]) for column in (steps, means, deviations))
        at, mean, deviation = columns
        references.append(Reference(*spellings[key], at, mean, deviation, seeds[rows[0]]))
    return references


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")
