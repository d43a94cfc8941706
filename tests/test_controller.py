"""mbrl.Controller. Each one starts a process, so a test covers as much as it can."""

import json
import os
import signal
import subprocess
import sys
import time

import gymnasium as gym
import numpy as np
import pytest
import torch
from helpers import ROOT, read_rows
from python_runs import small_settings

import mbrl
from mbrl.api import controller as module
from mbrl.cli.main import main
from mbrl.core.files import journal

SPACES = gym.spaces.Box(-9, 9, (1,), np.float64), gym.spaces.Box(-2, 2, (1,), np.float64)
TINY = {key: value for key, value in small_settings("dhmbpo").items() if key != "steps"} | {
    "warmup": 30,
    "model.fit.first_batches": 5,
    "algo.horizon": 1,
    "env.termination": "never",
}


def controller_in(folder, period=None, **settings):
    return mbrl.Controller(*SPACES, run_dir=folder, period=period, settings=TINY | settings)


def drive(controller, steps, position=1.0, **outcome):
    actions = []
    for _ in range(steps):
        actions.append(controller.act([position])[0])
        position = 0.9 * position + 0.1 * actions[-1]
        controller.observe([position], -abs(position), **outcome)
    return actions


def test_in_step_it_repeats_exactly_and_leaves_an_ordinary_run(tmp_path, capsys):
    settings = {
        "env.baseline": lambda seen: -np.array(seen),
        "env.max_action_change": 0.05,
        "pretrain": 2,
    }
    settings["env.labels"] = ["x [m]"]
    played = []
    for name in "ab":
        with controller_in(tmp_path / name, **settings) as controller:
            played.append(drive(controller, 40))
            drive(controller, 1, applied_action=[1.5])
            assert abs(drive(controller, 1)[0] - 1.5) == pytest.approx(0.05, abs=1e-5)
    assert played[0] == played[1]
    assert played[0][0] == pytest.approx(-1, abs=0.05)
    assert np.abs(np.diff(played[0])).max() <= 0.05

    folder = tmp_path / "a"
    assert mbrl.read_log(folder).actions[:41, 0] == pytest.approx([*played[0], 1.5], abs=1e-6)
    assert mbrl.load(folder).step == 42
    assert "agent/q" in read_rows(folder / "metrics.jsonl")[-1]
    assert mbrl.diagnose(folder).numbers["model/held_out_steps"] > 0
    main(["export", str(folder), "--format", "torch"])
    extra = {"dyna-mbrl": ""}
    torch.export.load(folder / "policy.pt2", extra_files=extra)
    assert json.loads(extra["dyna-mbrl"])["observations"][0]["unit"] == "m"
    with pytest.raises(SystemExit):
        main(["resume", str(folder)])
    assert "mbrl.Controller" in capsys.readouterr().err


def test_bad_calls_late_ticks_and_a_dead_learner_lose_no_finished_step(
    tmp_path, monkeypatch, caplog
):
    now = [0.0]
    monkeypatch.setattr(module, "time", type("Clock", (), {"monotonic": lambda: now[0]}))

    def tick(seconds=1.0, observation=(1.0,), reward=-1.0, **outcome):
        action = controller.act([1.0])
        now[0] += seconds
        controller.observe(observation, reward, **outcome)
        return action

    controller = controller_in(tmp_path, 1.0, warmup=10)
    with pytest.raises(mbrl.InputError, match="another process"):
        controller_in(tmp_path, 1.0, warmup=10)
    refusals = {
        "non-finite observation: element 0 is nan": lambda: controller.act([np.nan]),
        r"shape \(2,\)": lambda: controller.act([1.0, 2.0]),
        "call act first": lambda: controller.observe([1.0], 0.0),
        "twice in a row": lambda: [controller.act([1.0]) for _ in range(2)],
        "non-finite reward": lambda: tick(reward=np.inf),
        "element 0 is inf": lambda: tick(observation=[np.inf]),
        "applied_action .* outside the bounds": lambda: tick(applied_action=[-9999]),
    }
    for message, call in refusals.items():
        with pytest.raises(mbrl.InputError, match=message):
            call()
    assert (controller.step, controller.dropped_steps) == (4, 4)

    tick(1.2), tick(69), tick(0.1), tick()
    now[0] += 69
    tick(), tick(0.1, terminated=True)
    assert (controller.step, controller.dropped_steps) == (10, 7)
    while not (controller._learning.has_begun or controller.learner_error):
        controller._listen()
        time.sleep(0.01)
    assert controller.learner_error is None

    controller._learner.process.kill()
    controller._learner.process.wait()
    while not controller.learner_error:
        controller._listen()
    assert tick() == tick()
    assert "Learning has stopped" in caplog.text
    controller.close()
    log = mbrl.read_log(tmp_path)
    assert log.terminated.tolist() == [False, False, True, False, False]
    assert log.truncated.tolist() == [True, True, False, False, True]
    with pytest.raises(mbrl.InputError, match="closed"):
        controller.act([1.0])


KILLED = """
import os, signal, sys
from test_controller import controller_in, drive
controller = controller_in(sys.argv[1], warmup=100)
print(controller._learner.process.pid, flush=True)
drive(controller, 12)
os.kill(os.getpid(), signal.SIGKILL)
"""


def test_a_killed_loop_takes_its_learner_along_and_is_continued(tmp_path):
    path = os.pathsep.join([str(ROOT / "tests"), *sys.path])
    # The learner shares the pipe, so this returns once it has ended too.
    killed = subprocess.run(
        [sys.executable, "-c", KILLED, tmp_path],
        env=os.environ | {"PYTHONPATH": path},
        stdout=subprocess.PIPE,
    )
    assert killed.returncode == -signal.SIGKILL
    with controller_in(tmp_path, warmup=100) as controller:
        assert controller.step == 12
        drive(controller, 3)
    assert mbrl.read_log(tmp_path).truncated.nonzero()[0].tolist() == [11, 14]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"period": 0}, "positive number of seconds"),
        ({"steps": 5}, "sets steps itself"),
        ({"algo": "trpo", "env.baseline": abs}, "env.baseline needs algo="),
    ],
)
def test_bad_settings_leave_no_folder(tmp_path, arguments, message):
    period = arguments.pop("period", None)
    with pytest.raises(mbrl.InputError, match=message):
        mbrl.Controller(*SPACES, run_dir=tmp_path / "run", period=period, settings=arguments)
    assert not (tmp_path / "run").exists()


def test_a_journal_that_others_checkpoint_keeps_every_unsaved_step_and_stays_short(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(journal, "SECONDS_BETWEEN_SYNCS", 0.002)
    kept = journal.Journal(path := tmp_path / "journal.bin", 1, 0)
    while 1 in journal.read(path) or kept.step < 20:
        kept.begin(row := torch.tensor([[kept.step + 1.0]]))
        kept.finish(row)
        kept.saved_step = kept.step - 5
        time.sleep(0.002)
    kept.close()
    unsaved = journal.after(kept.saved_step, journal.read(path))
    assert [int(row) for row in unsaved] == [*range(kept.step - 4, kept.step + 1)]
