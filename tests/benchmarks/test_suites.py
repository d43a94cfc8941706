import shutil
import signal
from pathlib import Path

import pytest
import yaml
from helpers import ROOT, RUNTIME, SHORT, SMALL, assert_same_state, rows, train_small
from synthetic_runs import csv_rows

from mbrl.analysis.benchmarks.suite import built_in_names, load_suite
from mbrl.analysis.reports import figures
from mbrl.analysis.reports.results import read_results
from mbrl.cli.main import main
from mbrl.cli.overrides import compose
from mbrl.training import experiment
from mbrl.training.loop.collector import Collector

TOY = ["env.id=toy_envs:Point-v0"]
SUITE = {
    "seeds": [100, 101],
    "settings": [*RUNTIME, *SHORT, *SMALL["sac"][1:]],
    "grids": [{"envs": ["gym"], "settings": TOY, "algos": {"sac": {"ms_per_step": 3000}}}],
}


@pytest.fixture(autouse=True)
def suite(cwd, monkeypatch):
    for name in ("learning_curves", "intervals"):
        monkeypatch.setattr(figures, name, lambda *arguments: b"")
    Path("mine.yaml").write_text(yaml.safe_dump(SUITE))


@pytest.fixture
def collected(monkeypatch):
    """One item for each real step."""
    steps, step = [], Collector.step
    monkeypatch.setattr(Collector, "step", lambda *arguments: steps.append(1) or step(*arguments))
    return steps


def test_a_stopped_suite_continues_and_repeats_no_step(cwd, collected, monkeypatch, capsys):
    step = Collector.step

    def step_until_stopped(*arguments):
        if len(collected) == 90 + 59:
            signal.raise_signal(signal.SIGTERM)
        return step(*arguments)

    monkeypatch.setattr(Collector, "step", step_until_stopped)
    command = ["benchmark", "mine.yaml", "results=docs/kept.csv"]
    with pytest.raises(SystemExit, match="143"):
        main(command)
    assert "0 of 2 runs are finished.\nExpect about 4 min of" in capsys.readouterr().out
    assert {row["seed"] for row in csv_rows(cwd / "docs/kept.csv")} == {"100"}

    main(command)
    assert "1 of 2 runs are finished.\nExpect about 1 min of" in capsys.readouterr().out
    assert len(collected) == 2 * 90
    kept = csv_rows(cwd / "docs/kept.csv")
    (folder,) = cwd.glob("runs/*/*/seed101")
    assert [row["step"] for row in kept] == ["60", "90", "60", "90"]
    assert float(kept[-1]["return"]) == pytest.approx(rows(folder)[-1]["eval/return"], rel=1e-5)
    assert folder.parent.name == f"sac-{kept[0]['settings_id']}"
    assert kept[0]["hardware"].endswith("(1 thread, fp32)")

    # The results file alone is enough to skip the runs, and to draw the report again.
    shutil.rmtree("runs")
    main(command)
    main(["report", "docs/kept.csv"])
    assert len(collected) == 2 * 90
    for out in ("report-mine", "report"):
        assert csv_rows(cwd / "runs" / out / "returns.csv")[-1]["n_seeds"] == "2"


def test_a_failed_run_is_listed_and_the_others_go_on(cwd, monkeypatch, capsys):
    train = experiment.train
    monkeypatch.setattr(experiment, "train", lambda run: 1 / (run.seed - 100) and train(run))
    with pytest.raises(SystemExit, match="1"):
        main(["benchmark", "mine.yaml"])
    failure = "sac on toy_envs:Point-v0, seed 100: ZeroDivisionError"
    assert failure in capsys.readouterr().err
    assert failure in (cwd / "runs/report-mine/report.html").read_text("utf-8")
    assert "Traceback" in next(cwd.glob("runs/report-mine/failures/*")).read_text()
    assert [folder.name for folder in cwd.glob("runs/*/*/seed*")] == ["seed101"]


def test_rows_copied_without_their_weights_are_not_trained_over(cwd, collected, monkeypatch):
    monkeypatch.setenv("MBRL_COMMIT", "first")
    main(["benchmark", "mine.yaml", "seed=7", "steps=60"])
    monkeypatch.setenv("MBRL_COMMIT", "second")
    main(["benchmark", "mine.yaml", "seed=7"])
    for weights in cwd.glob("runs/*/*/*/*.pt"):
        weights.unlink()
    main(["benchmark", "mine.yaml", "seed=7", "results=kept.csv"])
    assert len(collected) == 90
    assert csv_rows(cwd / "kept.csv")[0]["commit"] == "first + second"


def test_every_cell_comes_once_before_the_next_seed(cwd, capsys):
    main(["benchmark", "smoke", "env=pendulum", "seed=5,6", "--dry-run"])
    assert [line.partition(":")[0] for line in capsys.readouterr().out.splitlines()[:4]] == [
        f"{algo} on pendulum, seed {seed}" for seed in (5, 6) for algo in ("mbpo", "sac")
    ]
    assert not Path("runs").exists()


@pytest.mark.parametrize("name", built_in_names())
def test_a_built_in_suite_has_valid_settings_and_untuned_seeds(name):
    suite = load_suite(name)
    assert min(suite.seeds) >= 100
    for cell in {cell.algo: cell for cell in suite.cells()}.values():
        config = compose(cell.overrides)
        assert (config.algo.name, config.eval_episodes) == (cell.algo, 10)


@pytest.mark.parametrize("file", ["results.csv", "mbpo_paper.csv"])
def test_the_published_results_are_of_todays_defaults(file):
    runs = read_results(ROOT / "docs" / file)
    assert runs
    for algo, env, settings_id in {(run.algo, run.env, run.settings_id) for run in runs}:
        assert compose([f"algo={algo}", f"env={env}"]).settings_id == settings_id, (algo, env)


def test_the_published_results_cover_the_cpu_suite():
    runs = read_results(ROOT / "docs" / "results.csv")
    finished = {(run.algo, run.env) for run in runs if run.is_finished}
    missing = {(cell.algo, cell.env) for cell in load_suite("cpu").cells()} - finished
    # docs/results.md says that these are unmeasured.
    assert missing == {("mb_trpo", env) for env in ("swimmer", "ant", "walker", "humanoid")}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (
            ["gpu"],
            "unknown suite 'gpu'; valid choices: "
            "cpu, dmc, mbpo_paper, plants, slbo_paper, smoke, speed",
        ),
        (["typo.yaml"], "typo.yaml: unknown key 'seed'"),
        (["mine.yaml", "algo=mbpo"], "the suite has no algo 'mbpo'; valid choices: sac"),
        (["mine.yaml", "stepz=1"], "unknown key 'stepz'"),
        (["mine.yaml", "seed=x"], "seed=x: Input should be a valid integer"),
        (["mine.yaml", "run_dir=x"], "run_dir cannot be set"),
        (["mine.yaml", "threshold=ant:1"], "there is no task 'ant'"),
        (["mine.yaml", "results=mine.yaml"], "has no column format_version"),
        (["mine.yaml", "hydra/launcher=spark"], "unknown hydra/launcher 'spark'"),
    ],
)
def test_bad_input_is_refused_before_any_training(collected, capsys, arguments, message):
    Path("typo.yaml").write_text("seed: [1]")
    with pytest.raises(SystemExit, match="2"):
        main(["benchmark", *arguments])
    assert message in capsys.readouterr().err
    assert not collected


def test_a_run_resumes_past_a_damaged_line_and_keeps_it(cwd):
    metrics = train_small("broken", "steps=63", algo="sac") / "metrics.jsonl"
    first, *others = metrics.read_bytes().splitlines(keepends=True)
    before = b"".join([first, b'\0{"step": \xff\n[1]\n', *others])
    metrics.write_bytes(before)
    for name in ("broken", "whole"):
        train_small(name, algo="sac")
    assert metrics.read_bytes().startswith(before)
    assert_same_state(cwd / "broken", cwd / "whole")
