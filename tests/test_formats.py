"""Runs stored by released versions keep opening. Never regenerate the folders in `formats`."""

import shutil

import numpy as np
import pytest
import torch
import yaml
from helpers import EAGER, ROOT, checkpoint, returns, rows
from python_runs import real_steps, train
from torch.utils._pytree import tree_leaves

import mbrl
from mbrl.analysis.reports.runs import read_run
from mbrl.api.stored_settings import stored_config, stored_env
from mbrl.cli.main import main
from mbrl.core.dotted import digest, flatten
from mbrl.core.files import archives
from mbrl.core.files.migrations import learning_settings
from mbrl.core.files.run_folder import RunFolder
from mbrl.training.loop.evaluation import Evaluator
from mbrl.training.loop.seeds import Purpose, episode_seed

FORMATS = ROOT / "tests" / "formats"
STORED = sorted(path.parent for path in FORMATS.glob("*/*/config.yaml"))
each_run = pytest.mark.parametrize("stored", STORED, ids=lambda p: f"{p.parent.name}-{p.name}")


@each_run
def test_a_stored_run_scores_as_it_did_and_resumes(tmp_path, runtime, stored):
    run_dir = shutil.copytree(stored, tmp_path / "run")
    seeds = [episode_seed(0, Purpose.EVALUATION, 0)]
    env = stored_env(RunFolder(run_dir), trust_code=stored.name == "limited")  # for its env.cost
    evaluator = Evaluator(env, seeds, runtime.device)
    score = evaluator(mbrl.load(run_dir, trust_code=True).policy)["eval/return"]
    assert score == pytest.approx(returns(stored)[-1], rel=1e-4)

    main(["resume", str(run_dir), "steps=9e1", "--trust-code"])
    assert rows(run_dir)[:-1] == rows(stored)
    assert checkpoint(run_dir)["replay"]["added"] == 90
    if stored.name == "images":
        before, after = (checkpoint(run)["replay"]["frames"]["pixels"] for run in (stored, run_dir))
        assert torch.equal(after[: len(before)], before)
        return
    # A log goes stream by stream.
    were_stored = real_steps(run_dir).stream.argsort(stable=True).numpy() < 65
    rewards = mbrl.read_log(run_dir).rewards[were_stored]
    assert rewards.tolist() == mbrl.read_log(stored).rewards.tolist()


@each_run
def test_a_stored_run_keeps_every_tensor_and_the_name_of_its_folder(runtime, stored):
    config = stored_config(RunFolder(stored), trust_code=True)
    algorithm, migrated = config.build(runtime), archives.read(stored / "checkpoint.pt")
    algorithm.load_state_dict(migrated["algorithm"])
    sums = {
        round(float(leaf.double().sum()), 6)
        for leaf in filter(torch.is_tensor, tree_leaves(algorithm.state_dict(buffers=False)))
    }
    for key, old in flatten(checkpoint(stored)["algorithm"]).items():
        if torch.is_tensor(old) and not key.startswith("imagined"):
            assert round(float(old.double().sum()), 6) in sums, key

    record = yaml.safe_load((stored / "config.yaml").read_text())
    named = record.get("learning_settings") or learning_settings(record["settings"])
    assert config.settings_id == read_run(RunFolder(stored)).settings_id == digest(named)


def test_the_discount_that_was_hidden_in_terminated_becomes_the_continuation():
    stored = FORMATS / "2" / "four_steps"
    hidden = checkpoint(stored)["algorithm"]["imagined._extra_state"]["rows"][:, -2]
    imagined = archives.read(stored / "checkpoint.pt")["algorithm"]["imagined"]["rows"]
    steps = mbrl.load(stored).spaces.sizes.unpack(imagined)
    assert steps.continuation.unique().tolist() == pytest.approx(0.995 ** np.r_[3:-1:-1])
    assert torch.equal(steps.terminated > 0, hidden == 1)
    assert torch.equal(steps.continuation, 1 - hidden)


def test_a_run_in_a_fitted_model_goes_on_under_its_new_name(tmp_path):
    run_dir = shutil.copytree(FORMATS / "in_a_model", tmp_path / "run")
    brief = {"runtime": EAGER, "model.fit.first_batches": 5}
    model = mbrl.fit_model(FORMATS / "2" / "scaled_sac", settings=brief)
    tiny = {"algo.actor.width": 4, "algo.critic.width": 4, "eval_episodes": 1}
    assert train(model.env, tiny, "sac", steps=70, run_dir=run_dir).step == 70


@pytest.mark.parametrize("version", [5, 6])
def test_a_stored_run_on_a_log_and_its_model_act_as_they_did(tmp_path, version):
    run_dir = shutil.copytree(FORMATS / f"offline_{version}", tmp_path / "run")
    assert mbrl.load(run_dir).predict([0.5, 300])[0] == pytest.approx([4.071923], rel=1e-5)
    main(["resume", str(run_dir), "steps=5"])
    assert mbrl.load(run_dir).step == 5
    path = mbrl.load_model(FORMATS / f"model_{version}.pt").simulate([0.5, 300], np.full(5, 3.0))
    assert path[-1] == pytest.approx([0.520963, 300], rel=1e-4)
