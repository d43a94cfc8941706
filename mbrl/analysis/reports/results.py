"""The results file: the evaluations of many runs in one CSV, small enough to commit."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from filelock import FileLock

from mbrl.analysis.reports.runs import Evaluation, Run, distinct
from mbrl.core.files.migrations import VERSIONS, check_version
from mbrl.core.files.tables import decimal_mark, read_table, write_table
from mbrl.errors import InputError

COLUMNS = (
    *("format_version", "env", "algo", "settings_id", "seed", "steps"),
    *("step", "wall_s", "return", "commit", "hardware", "settings"),
)
NUMBERED = "#"


def read_results(path: Path) -> list[Run]:
    versions = read_table(path, ["format_version"])
    for row, version in enumerate(versions.counts("format_version")):
        check_version(f"{path}, line {versions.lines[row]}", "results", version)
    table = read_table(path, COLUMNS)
    ids, steps = table.texts("settings_id"), table.counts("steps")
    described = zip(ids, table.texts("settings"), strict=True)
    settings = {id_.partition(NUMBERED)[0]: text for id_, text in described if text}
    keys = zip(ids, table.counts("seed"), *map(table.texts, ["commit", "hardware"]), strict=True)
    mark = decimal_mark([table], ["wall_s", "return"])
    times, scores = table.numbers("wall_s", mark), table.numbers("return", mark)
    evaluations = list(map(Evaluation, table.counts("step"), times, scores, strict=True))
    own = {table.header[name]: table.texts(name) for name in table.header if name not in COLUMNS}
    rows_by_run = defaultdict(list)
    for row, key in enumerate(keys):
        rows_by_run[key].append(row)

    runs = []
    for (numbered_id, seed, commit, hardware), rows in rows_by_run.items():
        settings_id, _, number = numbered_id.partition(NUMBERED)
        notes = {evaluations[row].step: {name: own[name][row] for name in own} for row in rows}
        try:
            run = Run(
                settings_id=settings_id,
                settings=json.loads(settings[settings_id]),
                seed=seed,
                steps=steps[rows[0]],
                commit=commit,
                hardware=hardware,
                evaluations=sorted({evaluations[row] for row in rows}),
                number=int(number or 1),
                notes=notes if own else {},
            )
        except (KeyError, ValueError) as error:
            raise table.problem(
                rows[0], f"the settings cell of {settings_id} is missing or damaged"
            ) from error
        runs.append(run)
    return sorted(runs, key=lambda run: run.number)


def add_results(path: Path, runs: Iterable[Run]) -> None:
    """Add the runs, or extend their rows. Many processes may do so at once."""
    try:
        with FileLock(path.with_name(f".{path.name}.lock")):
            stored = read_results(path) if path.exists() else []
            kept = distinct([*stored, *runs])
            kept.sort(key=lambda run: (run.env, run.algo, run.identity, run.number))
            own = (name for run in [*stored, *kept] for row in run.notes.values() for name in row)
            write_table(path, [*COLUMNS, *dict.fromkeys(own)], _rows(kept))
    except OSError as error:
        raise InputError(f"results={path} cannot be written: {error.strerror}") from error


def _rows(runs: Iterable[Run]) -> Iterator[dict[str, object]]:
    described = set()
    for run in runs:
        numbered_id = run.settings_id + f"{NUMBERED}{run.number}" * (run.number > 1)
        for evaluation in run.evaluations:
            # Settings are most of the bytes, so only their first row spells them out.
            is_first = run.settings_id not in described
            described.add(run.settings_id)
            settings = json.dumps(run.settings, separators=(",", ":")) if is_first else ""
            cells = (
                *(VERSIONS["results"], run.env, run.algo, numbered_id, run.seed, run.steps),
                *(*evaluation.rounded(), run.commit, run.hardware, settings),
            )
            yield dict(zip(COLUMNS, cells, strict=True)) | run.notes.get(evaluation.step, {})
