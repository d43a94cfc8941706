import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
import torch
from helpers import assert_same_state, linear_replay, returns, train_small
from python_runs import real_steps, train

import mbrl
from mbrl.api.stored_settings import stored_env
from mbrl.cli.main import main
from mbrl.core.batch import Transitions
from mbrl.core.files.run_folder import RunFolder
from mbrl.core.replay import Replay
from mbrl.core.window import Window
from mbrl.experience.envs.adapter import Env
from mbrl.parts.models.config import EnsembleConfig
from mbrl.parts.models.ensemble import Ensemble

HISTORY = "env.history=2"


class Puck(gym.Env):
    """Push a puck to the origin, and stop it there. Only its position is observed."""

    observation_space = gym.spaces.Box(-np.inf, np.inf, (1,), np.float64)
    action_space = gym.spaces.Box(-1, 1, (1,))

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.position, self.velocity, self.steps = self.np_random.uniform(-1, 1, 1), 0, 0
        return self.position, {}

    def step(self, action):
        self.velocity = 0.9 * self.velocity + 0.1 * action[0]
        self.position, self.steps = self.position + self.velocity, self.steps + 1
        return self.position, -abs(self.position[0]), False, self.steps == 30, {}


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return train_small(tmp_path_factory.mktemp("window"), HISTORY, "steps=70")


def test_the_window_by_hand():
    before, after = torch.tensor([[1.0, 3, 7, 20], [3, 7, 8, 25]])[..., None]
    action = torch.tensor([[0.5], [-0.5], [0.25], [1]])
    ended = torch.tensor([False, False, True, False])
    state, next_state = Window(1, 1, 2).along(before, action, after, ended)
    first, second, third = [1, 0, 0, 0, 0], [3, 2, 0.5, 0, 0], [7, 4, -0.5, 2, 0.5]
    assert state.tolist() == [first, second, third, [20, 0, 0, 0, 0]]
    assert next_state.tolist() == [second, third, [8, 1, 0.25, 4, -0.5], [25, 5, 1, 0, 0]]


@pytest.mark.parametrize("fit", ["continual", "multi_step"])
def test_the_model_predicts_the_observation_and_shifts_the_rest(runtime, fit):
    window, plain = Window(2, 1, 2), linear_replay(runtime, 50)
    step = plain.sizes.unpack(plain.newest(50))
    state, next_state = window.along(*list(step)[:3], step.ended)
    replay = Replay(window.sizes, 50, runtime, "rows")
    replay.add(Transitions.of(state, step.action, next_state, *list(step)[3:]).pack())
    config = EnsembleConfig(
        variance="residual", net={"width": 8}, fit={"kind": fit, "first_batches": 2}
    )
    model = Ensemble(config, window.sizes, runtime, window)
    model.fit(replay)
    assert model.head.outputs == 3
    sampled = model.step(state, step.action, model.draw_noise(50)).next_state
    for predicted in (sampled, *model.member_means(state, step.action)):
        assert predicted[:, 4:].equal(next_state[:, 4:])
        assert predicted[:, 2:4].equal(predicted[:, :2] - state[:, :2])


def test_a_history_makes_up_for_a_hidden_velocity(tmp_path):
    settings = {"warmup": 300, "steps": 301, "eval_every": 301, "eval_episodes": 3}
    settings |= {"algo.horizon": 5, "model.fit.first_batches": 300}
    blind, seeing = (
        train(Puck, settings | {"env.history": history}, "pets", run_dir=tmp_path / str(history))
        for history in (0, 1)
    )
    assert returns(blind.run_dir)[-1] < -5 < -4 < returns(seeing.run_dir)[-1]
    action, memory = seeing.predict([0.5], None)
    assert memory.shape == (1 + 3 + 1 + 5,)
    # At one place, it pushes a puck that moves away, and brakes one that rushes in.
    assert seeing.predict([0.1], memory)[0] > 0 > action


@pytest.mark.parametrize("algo", ["dhmbpo", "trpo"])
def test_a_run_resumes_exactly_in_mid_episode(tmp_path, algo):
    for name, steps in [("pieces", 53), ("pieces", 58), ("whole", 58)]:
        train_small(tmp_path / name, HISTORY, f"steps={steps}", "eval_episodes=1", algo=algo)
    assert_same_state(tmp_path / "pieces", tmp_path / "whole")


def test_a_log_gives_the_windows_that_the_env_gave(run, tmp_path):
    logged = real_steps(train_small(tmp_path, HISTORY, f"env.log={run}", "steps=1", algo="sac"))
    # Each run measures observations from its own origin.
    shift = mbrl.load(tmp_path).spaces.origin - mbrl.load(run).spaces.origin
    for states in (logged.state, logged.next_state):
        states[:, :2] += torch.tensor(shift).float()
    for ours, theirs in zip(list(logged)[:3], list(real_steps(run))[:3], strict=True):
        torch.testing.assert_close(ours[:70], theirs)


def test_predict_and_both_exports_keep_the_window_of_the_env(run, capsys):
    agent, env = mbrl.load(run), Env(stored_env(RunFolder(run)))
    main(["export", str(run)])
    assert "in   memory: float32 [batch, 10]" in capsys.readouterr().out
    session = onnxruntime.InferenceSession(run / "policy.onnx")
    program, memory = torch.export.load(run / "policy.pt2").module(), None
    for episode in range(2):
        state, kept = env.reset(episode), [np.zeros((1, 10), np.float32)] * 2
        for step in range(4):
            inside = agent.policy.act(torch.tensor(state[None]), None, explore=False)[0][0].numpy()
            seen = env.spaces.to_observation(state[None])
            action, memory = agent.predict(seen, memory, episode_start=[step == 0])
            seen = np.float32(seen)
            from_onnx, kept[0] = session.run(None, {"observation": seen, "memory": kept[0]})
            from_torch, kept[1] = program(torch.from_numpy(seen), torch.as_tensor(kept[1]))
            for found in (action, from_onnx, from_torch):
                np.testing.assert_allclose(found[0], env.spaces.actions.to_env(inside), atol=1e-4)
            state = env.step(inside).state


def test_functions_and_the_diagnosis_see_the_observation_alone(tmp_path):
    def physics(observation, action):
        return observation + 0.1 * (action - 4) * torch.tensor([1, 0])

    code = {
        "model.custom": lambda task: task.ensemble(physics),
        "env.reward": lambda _, __, seen: -seen[:, 0].abs() + seen[:, -1] - 300,
        "env.termination": lambda seen: seen[:, -1] != 300,
    }
    train("toy_envs:Point-v0", {"env.history": 2, **code}, steps=60, run_dir=tmp_path)
    assert mbrl.diagnose(tmp_path, code=code, steps=20).numbers["model/error_share"] < 0.01
