import math
import re
import shutil
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT
from synthetic_runs import csv_rows, write_run

from mbrl.analysis.reports import figures, groups, runs, statistics, summary
from mbrl.analysis.reports.runs import find_folders, read_run
from mbrl.api.stored_settings import stored_config
from mbrl.cli.main import main
from mbrl.core.files.run_folder import RunFolder
from mbrl.errors import InputError

OUT = Path("runs/report")


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing is most of a small report's time."""
    for name in ("learning_curves", "intervals"):
        monkeypatch.setattr(figures, name, lambda *arguments: b"")


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, text):
        self.texts.append(text.strip())


def tasks_in(folder):
    return groups.sort_into_tasks([read_run(found) for found in find_folders([folder])], [])


def test_the_interquartile_mean_drops_a_quarter_at_each_end():
    estimate = statistics.interquartile_mean([np.array([0, 1, 2, 3.0]), np.array([4, 9, 50, 99.0])])
    assert estimate.value == (2 + 3 + 4 + 9) / 4


def test_the_bootstrap_keeps_each_task_to_its_own_seeds():
    # Pooled resampling would range from 0 to 1.
    assert statistics.interquartile_mean([np.zeros(4), np.ones(4)]) == (0.5, 0.5, 0.5)
    # The middle two of four are the first task's higher draw and 10.
    assert statistics.interquartile_mean([np.array([0, 4.0]), np.full(2, 10.0)]) == (7, 5, 7)


def test_the_interval_of_a_mean():
    # The count of ones in 100 draws is binomial, with its 2.5% and 97.5% points at 40 and 60.
    assert statistics.mean(np.arange(100.0) % 2) == pytest.approx((0.5, 0.4, 0.6), abs=0.011)
    assert statistics.mean(np.array([3.0])) == pytest.approx((3, math.nan, math.nan), nan_ok=True)


def test_the_tables_hold_hand_computed_values(cwd, no_figures):
    write_run(cwd / "a", [0, 40, 100], seed=0)
    write_run(cwd / "b", [0, 60, 80], seed=1)
    write_run(cwd / "c", [0, 20, 30], seed=2)
    write_run(cwd / "d", [0, 10], seed=3, steps=3000)
    main(["report", ".", "budgets=500,2500,3e3,4000", "threshold=Walker:50"])

    middle, last = csv_rows(OUT / "returns.csv")
    assert (middle["env_steps"], middle["n_seeds"]) == ("2500", "3")
    assert float(middle["return_mean"]) == (70 + 70 + 25) / 3
    assert float(last["return_std"]) == pytest.approx(math.sqrt((30**2 + 10**2 + 40**2) / 2))
    (time,) = csv_rows(OUT / "thresholds.csv")
    assert list(time.values()) == ["walker", "mbpo", "50.0", "2", "3", "3000.0", "3.0"]
    assert float(csv_rows(OUT / "iqm.csv")[-1]["iqm"]) == pytest.approx((1 + 0.8 + 0.3) / 3)
    markdown = (OUT / "report.md").read_text(encoding="utf-8")
    assert "- Unfinished: mbpo on walker, seed 3: 2,000 of 3,000 steps." in markdown
    assert "| walker | mbpo | 4 (1 unfinished) | 55 (25 to 70, n=3) | 70 (" in markdown


def test_a_threshold_that_most_seeds_miss_has_no_time(tmp_path):
    for seed, scores in enumerate([[0, 9], [0, 1]]):
        write_run(tmp_path / str(seed), scores, seed=seed)
    (time,) = summary.times_to_threshold(tasks_in(tmp_path), [5])
    assert (time.reached, time.n_seeds, time.median_steps) == (1, 2, math.inf)


def test_the_iqm_waits_for_every_task(tmp_path):
    write_run(tmp_path / "a", [0, 10])
    write_run(tmp_path / "b", [5], env="halfcheetah", steps=2000)
    assert [row.env_steps for row in summary.aggregates(tasks_in(tmp_path), [1000, 2000])] == [1000]


def test_the_mean_curve_is_of_finished_seeds_on_a_common_grid(tmp_path):
    write_run(tmp_path / "a", [0, 10, 20, 30], seed=0)
    write_run(tmp_path / "b", [100, 200], seed=1, every=2000)
    write_run(tmp_path / "c", [-999], seed=2, steps=4000)
    curve = tasks_in(tmp_path)[0].groups[0].curve
    assert curve.steps.tolist() == [2000, 3000, 4000]
    assert curve.score.value.tolist() == [55, 85, 115]
    assert curve.minutes.tolist() == [1.5, 2.25, 3]


def test_labels_name_what_differs_within_a_task(tmp_path):
    write_run(tmp_path / "a", [1], lr=0.1)
    write_run(tmp_path / "b", [1], lr=0.2)
    write_run(tmp_path / "c", [1, 2], lr=0.2, seed=1)
    write_run(tmp_path / "d", [1], algo="sac", lr=0.3)
    write_run(tmp_path / "e", [1], algo="sac", lr=0.4, kwargs={"mass": 2})
    assert {
        task.label: [(group.label, len(group.runs)) for group in task.groups]
        for task in tasks_in(tmp_path)
    } == {
        "walker": [("mbpo algo.lr=0.1", 1), ("mbpo algo.lr=0.2", 2), ("sac", 1)],
        "walker env.kwargs.mass=2": [("sac", 1)],
    }


def test_the_page_stands_alone_and_names_stay_text(cwd):
    name = '=1+1 <script>x</script> $\\bad{$ | *b* "q"'
    for seed in range(2):
        write_run(cwd / f"a{seed}", [seed, 2, 3, 4], env=name, algo=name, seed=seed)
    write_run(cwd / "b", [1], env=name, algo="_short")
    quoted = '"' + name.replace('"', '""') + '"'
    (cwd / "ref.csv").write_text(f"algo,env,env_steps,return_mean\n{quoted},{quoted},2000,7\n")
    main(["report", ".", f"title={name}", "reference=ref.csv", "results=kept.csv"])

    page = Page(OUT / "report.html")
    assert "script" not in page.tags
    assert name in page.texts
    assert all(link.startswith(("data:", "#")) for link in page.links)
    for figure in ("steps", "minutes", "iqm"):
        assert (OUT / f"{figure}.png").read_bytes().startswith(b"\x89PNG")
    assert not re.search(r"(?<!\\)(<script|\*b|\$)", (OUT / "report.md").read_text("utf-8"))
    for path in [cwd / "kept.csv", *OUT.glob("*.csv")]:
        assert {row["algo"] for row in csv_rows(path)} == {f"'{name}", "_short"}


def test_references_match_by_name_or_id(cwd, no_figures, capsys):
    write_run(cwd / "a", [1, 2])
    header = "algo,env,env_steps,return_mean,return_std,n_seeds\n"
    (cwd / "ref.csv").write_text(f"{header}X,Walker2d-v2,3000,300,9,5\nX,Walker2d-v2,1000,100,3,5")
    main(["report", "a", "reference=ref.csv", "budgets=2000"])
    assert "| walker | X (reference) | 5 | 200 (± 6) |" in (OUT / "report.md").read_text("utf-8")

    (cwd / "ref.csv").write_text(f"{header}X,Ant,1000,1,,")
    main(["report", "a", "reference=ref.csv"])
    assert "for these tasks. The references have: Ant." in capsys.readouterr().out


def test_torn_lines_and_damaged_folders_cost_only_themselves(cwd, no_figures, capsys):
    metrics = write_run(cwd / "torn", [1, 2, 3]) / "metrics.jsonl"
    first, _, third = metrics.read_bytes().splitlines(keepends=True)
    metrics.write_bytes(first + b"\0\xff\n" + third + b'{"step": 4000, "wall_s"')
    (write_run(cwd / "damaged", [1], seed=1) / "config.yaml").write_text("!!python/name:os.getpid")
    (write_run(cwd / "future", [1], seed=2) / "config.yaml").write_text("format_version: 99")
    write_run(cwd / "starting", [], seed=3, steps=3000)
    main(["report", ".", "budgets=3000"])

    printed = capsys.readouterr().out
    assert "Line 2 of torn/metrics.jsonl is damaged" in printed
    assert "Left out: damaged/config.yaml is damaged" in printed
    assert "format version 99, and this release reads" in printed
    assert "seed 3: 0 of 3,000 steps" in printed
    assert [row["return_mean"] for row in csv_rows(OUT / "returns.csv")] == ["3.0"]


def test_a_copied_run_counts_once(cwd, no_figures):
    shutil.copytree(write_run(cwd / "a", [1, 2]), cwd / "copy")
    write_run(cwd / "shorter", [5], commit="other")
    main(["report", ".", "a", "budgets=1000"])
    (row,) = csv_rows(OUT / "returns.csv")
    assert (row["return_mean"], row["n_seeds"]) == ("1.0", "1")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["empty"], "found no runs in empty. A run is a folder with config.yaml"),
        (["nowhere"], "nowhere does not exist"),
        (["starting"], "no run has reached its first evaluation"),
        (["a", "budgets=9e9"], "the longest has 2000 steps"),
        (["a", "budgets=ten"], "'ten' is not a number"),
        (["a", "threshold=1,000"], "should be one number"),
        (["a", "threshold=ant:5"], "there is no task 'ant'; the runs have walker"),
        (["a", "reference=none.csv"], "cannot read none.csv"),
        (["a", "reference=returns.csv", "out=."], "would overwrite returns.csv"),
        (["a", "out=a/config.yaml"], "cannot be written"),
        (["a/metrics.jsonl"], "has no column format_version"),
    ],
)
def test_bad_input_names_its_cause(cwd, no_figures, capsys, arguments, message):
    (cwd / "empty").mkdir()
    write_run(cwd / "a", [1, 2])
    write_run(cwd / "starting", [], steps=1000)
    with pytest.raises(SystemExit, match="2"):
        main(["report", *arguments])
    assert message in capsys.readouterr().err
    assert not OUT.exists()


def test_too_many_runs_are_refused_before_they_are_read(tmp_path, monkeypatch):
    monkeypatch.setattr(runs, "MOST_RUNS", 1)
    with pytest.raises(InputError, match="over 1 runs"):
        find_folders([write_run(tmp_path / name, [1]) for name in "ab"])


def test_runs_of_different_releases_share_a_task():
    other_tasks = ("limited", "mixed_copies", "images", "treeqn", "atreec")
    paths = (ROOT / "tests" / "formats").glob("[0-9]/*")
    stored = [read_run(RunFolder(path)) for path in paths if path.name not in other_tasks]
    labels = [task.label for task in groups.sort_into_tasks(stored, [])]
    assert labels[:2] == ["toy_envs:Point-v0", "toy_envs:Point-v0 env.history=1"]
    assert len(labels) == 4


def test_stored_runs_open_under_the_hash_of_their_folder():
    folder = RunFolder(ROOT / "tests" / "formats" / "1" / "mbpo")
    run = read_run(folder)
    assert run.settings_id == stored_config(folder).settings_id
    assert (run.is_finished, run.commit, len(run.evaluations)) == (True, "unknown", 3)
