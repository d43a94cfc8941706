"""Runs stored by released versions keep opening. Never regenerate the folders in `formats`."""

import shutil

import pytest
from helpers import ROOT, checkpoint, returns, rows

import mbrl
from mbrl.cli.main import main
from mbrl.experiment import stored_config
from mbrl.training.evaluation import Evaluator
from mbrl.training.run_folder import RunFolder
from mbrl.training.seeds import Purpose, episode_seed

STORED = sorted((ROOT / "tests" / "formats").glob("*/*"))


@pytest.mark.parametrize("stored", STORED, ids=lambda path: f"{path.parent.name}-{path.name}")
def test_a_stored_run_scores_as_it_did_and_resumes(tmp_path, runtime, stored):
    run_dir = shutil.copytree(stored, tmp_path / "run")
    config = stored_config(RunFolder(run_dir))
    evaluator = Evaluator(config.env, [episode_seed(0, Purpose.EVALUATION, 0)], runtime.device)
    score = evaluator(mbrl.load(run_dir).policy)["eval/return"]
    assert score == pytest.approx(returns(stored)[-1], rel=1e-4)

    main(["resume", str(run_dir), "steps=9e1"])
    assert rows(run_dir)[:-1] == rows(stored)
    assert checkpoint(run_dir)["collector"]["replay"]["_extra_state"]["added"] == 90
