"""Sorts runs into tasks, and a task's runs into groups that differ only in their seed."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mbrl.analysis.reports import statistics
from mbrl.analysis.reports.reference import Reference, plain_name
from mbrl.analysis.reports.runs import Run
from mbrl.analysis.reports.statistics import Array, Estimate
from mbrl.core.dotted import digest
from mbrl.errors import InputError

MOST_TASKS = 40
MOST_KEYS_IN_LABEL = 3
MOST_CURVE_POINTS = 200
# The names that different code shares: a script's, a lambda's, a local function's or a partial's.
UNNAMED_CODE = re.compile(r"(__main__|functools):.*|.*:.*<(lambda|locals)>.*")


@dataclass(frozen=True)
class Seed:
    """One run's evaluations, as columns."""

    is_finished: bool
    steps: Array
    minutes: Array
    scores: Array


@dataclass(frozen=True)
class MeanCurve:
    seeds: int
    is_finished: bool
    steps: Array
    minutes: Array
    score: Estimate


@dataclass(frozen=True)
class Group:
    label: str
    differences: dict[str, str]
    runs: list[Run]

    @cached_property
    def seeds(self) -> list[Seed]:
        columns = (np.array(run.evaluations).T for run in self.runs)
        return [
            Seed(run.is_finished, steps, wall_s / 60, scores)
            for run, (steps, wall_s, scores) in zip(self.runs, columns, strict=True)
        ]

    @cached_property
    def curve(self) -> MeanCurve:
        """Over the finished seeds if there are any, and over the steps that they all cover."""
        seeds = [seed for seed in self.seeds if seed.is_finished] or self.seeds
        first, last = max(seed.steps[0] for seed in seeds), min(seed.steps[-1] for seed in seeds)
        steps = np.unique(np.concatenate([seed.steps for seed in seeds]))
        steps = steps[(first <= steps) & (steps <= last)]
        if len(steps) > MOST_CURVE_POINTS:
            steps = steps[np.linspace(0, len(steps) - 1, MOST_CURVE_POINTS, dtype=int)]
        minutes = np.mean([np.interp(steps, seed.steps, seed.minutes) for seed in seeds], 0)
        scores = np.stack([np.interp(steps, seed.steps, seed.scores) for seed in seeds], 1)
        return MeanCurve(len(seeds), seeds[0].is_finished, steps, minutes, statistics.mean(scores))

    def scores_at(self, step: ArrayLike) -> Array:
        """Of the seeds that have come that far."""
        scores: Array = np.array(
            [statistics.values_at(step, s.steps, s.scores) for s in self.seeds]
        )
        return scores[~np.isnan(scores)]


@dataclass(frozen=True)
class Task:
    label: str
    env: str
    groups: list[Group]
    references: list[Reference]

    @cached_property
    def score_range(self) -> tuple[float, float]:
        """The lowest and the highest evaluation of any run."""
        scores = np.concatenate([seed.scores for group in self.groups for seed in group.seeds])
        return float(scores.min()), float(scores.max())


def one_for_each_seed(runs: Iterable[Run]) -> list[Run]:
    """A repeat of a seed is no further evidence, so only the longest counts, or the last."""
    by_length = sorted(map(_told_apart, runs), key=lambda run: run.reached)
    longest = {(run.settings_id, run.seed): run for run in by_length}
    return sorted(longest.values(), key=lambda run: (run.env, run.algo, run.settings_id, run.seed))


def sort_into_tasks(runs: Sequence[Run], references: Sequence[Reference]) -> list[Task]:
    """Every run must have an evaluation."""
    by_task = group_by(runs, lambda run: digest(_task_settings(run)))
    if len(by_task) > MOST_TASKS:
        raise InputError(
            f"the runs cover {len(by_task)} tasks, and a report holds {MOST_TASKS}; "
            "name fewer folders"
        )
    task_keys, algo_keys = defaultdict[str, set[str]](set), defaultdict[str, set[str]](set)
    for env, alike in group_by((task[0] for task in by_task.values()), lambda run: run.env).items():
        task_keys[env] = _varying_keys([_task_settings(run) for run in alike])
    # A setting that is tuned by task does not count, so that a label holds across tasks.
    for task in by_task.values():
        for algo, alike in group_by(task, lambda run: run.algo).items():
            variants = {run.settings_id: run.settings for run in alike}
            algo_keys[algo] |= _varying_keys(list(variants.values()))

    tasks = []
    for task in by_task.values():
        run = task[0]
        groups = [
            _group(seeds, algo_keys[seeds[0].algo])
            for seeds in group_by(task, lambda run: run.settings_id).values()
        ]
        labels = Counter(group.label for group in groups)  # Some differ only in a hidden secret.
        groups = [
            replace(group, label=f"{group.label} ({group.runs[0].settings_id})")
            if labels[group.label] > 1
            else group
            for group in groups
        ]
        names = {plain_name(run.env), plain_name(str(run.settings["env.id"]))}
        tasks.append(
            Task(
                _label(run.env, _values(run, task_keys[run.env])),
                run.env,
                sorted(groups, key=lambda group: group.label),
                [reference for reference in references if plain_name(reference.env) in names],
            )
        )
    return sorted(tasks, key=lambda task: task.label)


def group_by[ItemT, KeyT: Hashable](
    items: Iterable[ItemT], key: Callable[[ItemT], KeyT]
) -> dict[KeyT, list[ItemT]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return dict(groups)


def _told_apart(run: Run) -> Run:
    """A second run of a seed is no repeat if its code may be another of the same name."""
    unnamed = [key for key, value in run.settings.items() if UNNAMED_CODE.fullmatch(str(value))]
    if run.number == 1 or not unnamed:
        return run
    settings = run.settings | {key: f"{run.settings[key]}#{run.number}" for key in unnamed}
    settings_id = f"{run.settings_id}#{run.number}"
    return run.model_copy(update={"settings": settings, "settings_id": settings_id})


def _task_settings(run: Run) -> dict[str, Any]:
    # env.termination is how imagined episodes end, which is the algorithm's affair.
    return {
        key: value
        for key, value in run.settings.items()
        if key.startswith("env.") and key != "env.termination"
    }


def _varying_keys(settings: list[dict[str, Any]]) -> set[str]:
    first = settings[0]
    return {key for other in settings for key in first | other if first.get(key) != other.get(key)}


def _group(runs: list[Run], keys: set[str]) -> Group:
    differences = _values(runs[0], keys)
    return Group(_label(runs[0].algo, differences), differences, runs)


def _values(run: Run, keys: set[str]) -> dict[str, str]:
    """As they would be typed on the command line."""
    values = {key: run.settings[key] for key in sorted(keys) if key in run.settings}
    return {
        key: value if isinstance(value, str) else json.dumps(value, separators=(",", ":"))
        for key, value in values.items()
    }


def _label(name: str, differences: dict[str, str]) -> str:
    parts = [f"{key}={value}" for key, value in differences.items()]
    if (hidden := len(parts) - MOST_KEYS_IN_LABEL) > 0:
        parts[MOST_KEYS_IN_LABEL:] = [f"and {hidden} more ({digest(differences)[:4]})"]
    return " ".join([name, *parts])
