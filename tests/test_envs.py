import numpy as np
import pytest
import torch
from helpers import ROOT, checkpoint, returns, train_small

from mbrl.cli.overrides import compose
from mbrl.core.batch import Sizes
from mbrl.core.replay import Replay
from mbrl.errors import RunError
from mbrl.experience.envs.adapter import Env, EnvConfig
from mbrl.experience.envs.rules import RULES
from mbrl.experience.envs.spaces import Spaces
from mbrl.parts.policies.uniform import UniformPolicy
from mbrl.training.loop import evaluation
from mbrl.training.loop.acting import Acting
from mbrl.training.loop.collector import Collector

TASKS = {
    "swimmer": (8, 2),
    "halfcheetah": (17, 6),
    "hopper": (11, 3),
    "walker": (17, 6),
    "ant": (27, 8),
    "humanoid": (45, 17),
    "inverted_pendulum": (4, 1),
    "pendulum": (3, 1),
}


def collect(config, runtime, steps):
    env = Env(config)
    sizes = env.spaces.sizes
    collector = Collector(env, Acting(Replay(sizes, steps, runtime, "rows")), seed=0)
    for _ in range(steps):
        collector.step(UniformPolicy(sizes, runtime))
    return env, sizes.unpack(collector.replay.newest(steps))


OURS = ["stable_plant", "unstable_plant", "reactor", "motor", "dead_time", "dmc"]  # test_plants.py


def test_every_preset_is_tested():
    assert {path.stem for path in (ROOT / "conf" / "env").iterdir()} == {
        *TASKS,
        *OURS,
        "box_pushing",  # in test_implicit
        "swing_up",  # in test_pilco
        "gym",
        "log",
    }


@pytest.mark.parametrize("task", TASKS)
def test_a_rule_on_a_batch_matches_the_real_flags(runtime, task):
    config = compose([f"env={task}"]).env
    env, batch = collect(config, runtime, 1000)
    assert tuple(env.spaces.sizes) == TASKS[task]
    assert torch.equal(RULES[config.termination](batch.next_state), batch.terminated > 0)
    assert batch.terminated.any() == (config.termination != "never")


@pytest.mark.parametrize("task", TASKS)
def test_every_task_trains_and_leaves_only_its_folder(cwd, task):
    short = ["steps=60", "eval_every=60", "eval_episodes=1", "env.kwargs.max_episode_steps=40"]
    assert np.isfinite(returns(train_small("run", *short, env=[f"env={task}"]))).tolist() == [True]
    assert [path.name for path in cwd.iterdir()] == ["run"]


@pytest.mark.parametrize(
    "change", ["env.termination=ant", "env.kwargs.healthy_z_range=[1.15,2]"], ids=["rule", "range"]
)
def test_a_wrong_rule_never_trains(tmp_path, change):
    with pytest.raises(RunError, match=r"disagrees .* use env\.termination=learned"):
        train_small(tmp_path, change, "warmup=200", "steps=210", env=["env=humanoid"])
    assert checkpoint(tmp_path)["step"] == 200


def test_halfcheetah_has_its_published_mass():
    model = Env(EnvConfig(id="HalfCheetah-v5")).gym_env.unwrapped.model
    assert model.body_mass.sum() == pytest.approx(14)


def test_actions_are_scaled_and_clipped():
    spaces = Spaces((1,), np.float32([[0, -0.4]]), np.float32([[10, 0.4]]))
    actions = spaces.actions.to_env(np.array([[-1, 1], [0.5, 0], [7, -7]]))
    assert actions.dtype == np.float32
    np.testing.assert_allclose(actions, [[[0, 0.4]], [[7.5, 0]], [[10, -0.4]]])


def test_the_replay_holds_what_happened(runtime):
    env, batch = collect(EnvConfig(id="toy_envs:Point-v0"), runtime, 45)
    # Warm-up actions are on the policy's scale, and no row spans a reset.
    np.testing.assert_allclose(env.gym_env.unwrapped.received, 4 + 2 * batch.action[:, 0])
    torch.testing.assert_close((batch.next_state - batch.state)[:, 0], 0.2 * batch.action[:, 0])
    assert batch.truncated.nonzero().flatten().tolist() == [19, 39]
    assert not batch.terminated.any()
    assert len(batch.state[::20, 0].unique()) == 3


class Rightwards:
    def act(self, state, carry, *, explore):
        assert not explore
        return torch.ones(len(state), 1), carry


def test_evaluation_counts_each_episode_up_to_its_own_end(runtime):
    config = EnvConfig(id="toy_envs:Point-v0", kwargs={"cliff": 1})
    paths = [Env(config).reset(seed)[0] + 0.2 * np.arange(1, 21) for seed in range(13)]
    expected = [-np.abs(path[: (path > 1).argmax() + 1]).sum() for path in paths]
    scores = evaluation.Evaluator(config, range(13), runtime.device)(Rightwards())
    assert scores["eval/return"] == pytest.approx(np.mean(expected))
    assert scores["eval/return_std"] == pytest.approx(np.std(expected), rel=1e-5)


def test_evaluation_ends_without_a_time_limit(runtime):
    evaluator = evaluation.Evaluator(EnvConfig(id="toy_envs:EndlessPoint-v0"), [0], runtime.device)
    assert evaluator.envs[0].spaces.sizes == Sizes(2, 1)
    assert evaluator(Rightwards())["eval/length"] == 10_000
