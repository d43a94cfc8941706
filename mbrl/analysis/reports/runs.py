"""A run as a report sees it: its settings and its evaluations."""

import logging
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from pydantic import BaseModel, ConfigDict, Field, FiniteFloat, ValidationError, field_validator

from mbrl.core.dotted import digest
from mbrl.core.files import storage
from mbrl.core.files.migrations import identity
from mbrl.core.files.run_folder import RunFolder, parse_metrics
from mbrl.core.redaction import redacted
from mbrl.errors import InputError

log = logging.getLogger(__name__)
MOST_RUNS = 10_000
THEN = " + "


class Evaluation(NamedTuple):
    step: Annotated[int, Field(ge=0)]
    wall_s: FiniteFloat
    score: FiniteFloat

    def rounded(self) -> Evaluation:
        """As the results file keeps it."""
        return Evaluation(self.step, round(self.wall_s, 1), float(f"{self.score:.6g}"))


class Run(BaseModel):
    model_config = ConfigDict(frozen=True)

    settings_id: str
    """The hash in the default folder's name. Runs that share it differ only in their seed."""
    settings: dict[str, Any]
    """The learning settings, by dotted key, with their secrets hidden."""
    seed: int
    steps: Annotated[int, Field(ge=1)]
    """The planned length."""
    commit: str
    hardware: str
    evaluations: list[Evaluation]
    number: int = 1
    """Among the runs that share its identity, as those of two lambdas do."""
    notes: dict[int, dict[str, str]] = {}
    """By step, the cells in the user's own columns of a results file."""

    @field_validator("settings")
    @classmethod
    def _fit_to_show(cls, settings: dict[str, Any]) -> Any:
        if not {"env.id", "algo.name"} <= settings.keys():
            raise ValueError("the settings lack env.id or algo.name")
        return redacted(settings)

    @property
    def env(self) -> str:
        return str(self.settings.get("env.name") or self.settings["env.id"])

    @property
    def algo(self) -> str:
        return str(self.settings["algo.name"])

    @property
    def identity(self) -> tuple[str, int, str, str]:
        """It stays the same when the run is continued, even on other code or hardware."""
        commit, hardware = (text.partition(THEN)[0] for text in (self.commit, self.hardware))
        return self.settings_id, self.seed, commit, hardware

    @property
    def reached(self) -> int:
        return self.evaluations[-1].step if self.evaluations else 0

    @property
    def is_finished(self) -> bool:
        return self.reached >= self.steps


def distinct(runs: Iterable[Run]) -> list[Run]:
    """Each run once, at its longest. Those of one identity that went otherwise are numbered."""
    found = defaultdict[object, list[Run]](list)
    for run in runs:
        namesakes = found[run.identity]
        place = next((at for at, other in enumerate(namesakes) if _are_one(run, other)), None)
        if place is None:
            namesakes.append(run.model_copy(update={"number": len(namesakes) + 1}))
            continue
        earlier = namesakes[place]
        longer = max(run, earlier, key=lambda run: len(run.evaluations))
        kept = {"number": earlier.number, "notes": run.notes | earlier.notes}
        namesakes[place] = longer.model_copy(update=kept)
    return [run for namesakes in found.values() for run in namesakes]


def _are_one(first: Run, second: Run) -> bool:
    """Whether one goes on from the other. A step that a resumed run repeats gets another time."""
    ours, theirs = ([row.rounded() for row in run.evaluations] for run in (first, second))
    few, many = sorted(
        ({(row.step, row.score) for row in rows} for rows in (ours, theirs)), key=len
    )
    is_same_start = not few or ours[0].step != theirs[0].step or ours[0] == theirs[0]
    return few <= many and is_same_start


def find_folders(roots: Iterable[Path]) -> list[RunFolder]:
    """The run folders at any depth under the roots, each once."""
    found: dict[Path, RunFolder] = {}
    for folder in (folder for root in roots for folder in _walk(root)):
        found.setdefault(folder.path.resolve(), folder)
        if len(found) > MOST_RUNS:
            raise InputError(f"there are over {MOST_RUNS:,} runs; name fewer folders")
    return list(found.values())


def read_run(folder: RunFolder) -> Run:
    try:
        record = storage.read(folder.config)
        settings, origins = record["settings"], record["origins"]
        learning = identity(settings)
        return Run(
            settings_id=digest(learning),
            settings=learning,
            seed=settings["seed"],
            steps=settings["steps"],
            commit=_joined(origin["commit"] for origin in origins),
            hardware=_joined(origin["hardware"] for origin in origins),
            evaluations=_read_evaluations(folder.metrics),
        )
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from error
    except (ValidationError, KeyError, TypeError) as error:
        raise InputError(
            f"{folder.path} is damaged, or was not written by dyna-mbrl ({type(error).__name__})"
        ) from error


def _walk(root: Path) -> Iterator[RunFolder]:
    for directory, children, files in os.walk(root):
        children[:] = sorted(child for child in children if not child.startswith("."))
        if "config.yaml" in files or "metrics.jsonl" in files:
            yield RunFolder(directory)


def _joined(values: Iterable[str]) -> str:
    return THEN.join(dict.fromkeys(values)) or "unknown"


def _read_evaluations(path: Path) -> list[Evaluation]:
    by_step = {}
    lines = parse_metrics(path.read_bytes() if path.exists() else b"")
    for number, (line, row) in enumerate(lines, start=1):
        if row is None and line.strip():
            log.warning("Line %d of %s is damaged, and is left out.", number, path)
        elif row and "eval/return" in row:
            by_step[row["step"]] = Evaluation(int(row["step"]), row["wall_s"], row["eval/return"])
    return sorted(by_step.values())
