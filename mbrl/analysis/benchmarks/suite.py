"""A suite: algorithms by tasks by seeds, from a YAML file."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

import yaml
from pydantic import Field

from mbrl.core.redaction import redacted_text
from mbrl.core.settings import NonNegative, Settings
from mbrl.errors import InputError
from mbrl.training.setup import presets

BUILT_IN = presets.CONF / "suite"


class Entry(Settings):
    preset: str | None = None
    """The `algo=` that this varies, if the entry's name is not one itself."""
    settings: tuple[str, ...] = ()
    ms_per_step: NonNegative | None = None
    """For the estimate, until a run has been timed."""


class Grid(Settings):
    envs: Annotated[list[str], Field(min_length=1)]
    algos: Annotated[dict[str, Entry | None], Field(min_length=1)]
    settings: tuple[str, ...] = ()


class Cell(NamedTuple):
    algo: str
    env: str
    overrides: list[str]
    ms_per_step: float | None


class Suite(Settings):
    seeds: Annotated[list[int], Field(min_length=1)]
    grids: Annotated[list[Grid], Field(min_length=1)]
    settings: tuple[str, ...] = ()

    def cells(self, algos: Sequence[str] = (), envs: Sequence[str] = ()) -> list[Cell]:
        """Those of the algorithms and tasks named, or all."""
        cells = [
            self._cell(grid, env, algo, entry or Entry())
            for grid in self.grids
            for env in grid.envs
            for algo, entry in grid.algos.items()
        ]
        for key, names in {"algo": algos, "env": envs}.items():
            choices = dict.fromkeys(getattr(cell, key) for cell in cells)
            if unknown := [name for name in names if name not in choices]:
                raise InputError(
                    f"the suite has no {key} {unknown[0]!r}; valid choices: {', '.join(choices)}"
                )
            cells = [cell for cell in cells if not names or getattr(cell, key) in names]
        return cells

    def _cell(self, grid: Grid, env: str, algo: str, entry: Entry) -> Cell:
        choice = [f"algo={entry.preset}", f"algo.name={algo}"] if entry.preset else [f"algo={algo}"]
        preset, _, task = env.partition("/")
        choice += [f"env={preset}", *([f"env.task={task}"] if task else [])]
        overrides = [*choice, *self.settings, *grid.settings, *entry.settings]
        return Cell(algo, task or env, overrides, entry.ms_per_step)


def built_in_names() -> list[str]:
    return presets.choices("suite")


def load_suite(name: str) -> Suite:
    """A built-in suite, or the path of a user's."""
    file = BUILT_IN / f"{name}.yaml" if name in built_in_names() else Path(name)
    if not file.is_file():
        raise InputError(
            f"unknown suite {name!r}; valid choices: {', '.join(built_in_names())}, speed, "
            "or the path of a YAML file"
        )
    try:
        return Suite.parse(yaml.safe_load(file.read_bytes()) or {})
    except (OSError, yaml.YAMLError) as error:
        # YAML's message quotes a line, and may cut the name off a secret in it.
        reason = " ".join(re.sub(r":\n.*\n *\^", "", str(error)).split())
        raise InputError(f"cannot read {name}: {reason}") from None
    except InputError as error:
        raise InputError(f"{name}: {redacted_text(str(error))}") from None
