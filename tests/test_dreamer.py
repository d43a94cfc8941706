"""A latent world model, its memory, and images."""

import cue
import gymnasium as gym
import numpy as np
import onnxruntime
import pytest
import torch
from gymnasium.spaces import Box
from helpers import assert_same_state, checkpoint, returns
from python_runs import small_settings, train
from toy_envs import Geared, Lamp

import mbrl
from mbrl.api.export import Exporter
from mbrl.core.batch import Sizes, Transitions
from mbrl.core.maths import lambda_returns
from mbrl.core.replay import Replay
from mbrl.errors import InputError
from mbrl.experience.envs.adapter import Env, EnvConfig
from mbrl.experience.envs.spaces import Spaces
from mbrl.parts.latent.rssm import divergence, sampled
from mbrl.parts.latent.sequences import Sequences
from mbrl.parts.latent.world_model import TRACE_DISCOUNT, traces

LEARNING = {"algo.net.memory": 32, "algo.net.width": 32, "algo.actor.width": 32}
LEARNING |= {"algo.batch_size": 16, "algo.starts": 48, "algo.update_every": 1, "warmup": 300}
LEARNING |= {"algo.model_lr": 0.005, "algo.actor_lr": 0.003, "algo.discount": 0.9}
LEARNING |= {"eval_every": 9999, "eval_episodes": 10, "log_every": 9999}
FILM = Sizes(6, 1, images=((1, (2, 2)),))


def filmed(before, after, stream=0, ended=0):
    """Each state is a number, an image of four such pixels, and the number's negative."""
    states = (torch.tensor([[1.0, 1, 1, 1, 1, -1]]) * x for x in (before, after))
    one = torch.ones(1)
    steps = Transitions.of(
        next(states), one[None] / 2, next(states), after * one, ended * one, 0 * one
    )
    steps.stream = stream * one
    return steps.pack()


def test_the_equations_by_hand():
    reward, discount, value = torch.tensor([[1.0, 2], [0.5, 0.25], [10, 20]])[..., None]
    # The last is 2 + 20 / 4, and the first 1 + (10 / 4 + 7 * 3 / 4) / 2.
    assert lambda_returns(reward, discount, value, 0.75)[:, 0].tolist() == [4.875, 7]
    chances = torch.tensor([[[0.5, 0.5], [0.2, 0.8]]])
    assert divergence(chances, chances.flip(2)) == pytest.approx(0.6 * np.log(4))
    numbers, is_first = torch.tensor([1.0, 2, 4, 8, 16]), torch.tensor([1, 0, 0, 1, 0]).bool()
    g = TRACE_DISCOUNT
    expected = [0, g, g**2 + 2 * g, 0, 8 * g]
    assert traces(numbers.view(5, 1, 1), is_first[:, None]).flatten() == pytest.approx(expected)


def test_a_sample_is_one_hot_and_has_the_gradient_of_its_chances():
    chances = torch.tensor([0.2, 0.5, 0.3], requires_grad=True)
    drawn = sampled(chances.expand(4, 3), torch.tensor([0.0, 0.21, 0.71, 1]))
    assert drawn.tolist() == torch.eye(3)[[0, 1, 2, 2]].tolist()
    assert torch.autograd.grad(drawn[0] @ torch.arange(3.0), chances)[0].tolist() == [0, 1, 2]


def test_a_sequence_has_each_episodes_first_and_last_observation(runtime):
    replay = Replay(FILM, 9, runtime, "rows")
    replay.add(torch.cat([filmed(1, 2), filmed(2, 3, ended=1), filmed(7, 8)]))
    along = Sequences.along(replay.whole(replay.consecutive(3)), FILM)
    assert along.numbers[:, 0].tolist() == [[n, -n] for n in (1, 2, 3, 7, 8)]
    assert along.is_first[:, 0].tolist() == [1, 0, 0, 1, 0]
    assert along.reward[:, 0].tolist() == [0, 2, 3, 0, 8]
    assert along.terminated[:, 0].tolist() == [0, 0, 1, 0, 0]
    assert along.action[:, 0, 0].tolist() == [0, 0.5, 0.5, 0, 0.5]

    drawn = Sequences.drawn(replay, 4, 30)
    assert torch.equal(drawn.pixels.float(), drawn.numbers[..., :1].expand(4, 30, 4))
    paths = {tuple(path) for path in drawn.numbers[..., 0].T.tolist()}
    assert paths == {(1, 2, 3, 7), (2, 3, 7, 8), (7, 8, 1, 2)}


def test_a_frame_is_stored_once_as_bytes_and_leaves_with_its_rows(runtime):
    replay, again = (Replay(FILM, capacity, runtime, "rows") for capacity in (6, 8))
    rows = [filmed(100 * copy + n, 100 * copy + n + 1, copy) for n in range(9) for copy in (0, 1)]
    for row in rows[:-1]:
        replay.add(row)
    again.load_state_dict(state := replay.state_dict())
    assert state["frames"]["pixels"].shape == (8, 4)
    assert state["frames"]["pixels"].dtype == torch.uint8
    assert state["rows"].shape == (6, FILM.row - 2 * 4 + 1)
    again.add(rows[-1])
    assert torch.equal(again.whole(again.newest(8)).pack(), torch.cat(rows[-7:]))
    assert len(again.state_dict()["frames"]["pixels"]) == 9


def test_it_remembers_a_cue(tmp_path):
    settings = LEARNING | {"env.kwargs.delay": 3, "algo.length": 8, "algo.horizon": 4}
    agent = train(cue.Cue, settings, "dreamer", steps=600, run_dir=tmp_path)
    assert returns(tmp_path)[-1] > 0.8  # It is 0 without a memory.
    with pytest.raises(InputError, match="remembers earlier steps"):
        agent.predict([1, 0])


def test_it_learns_from_images_and_is_diagnosed_and_exported(tmp_path):
    settings = LEARNING | {"algo.length": 3, "algo.horizon": 2, "algo.net.channels": 4}
    agent = train("toy_envs:Lamp-v0", settings, "dreamer", steps=560, run_dir=tmp_path)
    assert returns(tmp_path)[-1] > 9  # It is 5 by chance.
    assert checkpoint(tmp_path)["replay"]["frames"]["pixels"].shape == (616, 12 * 20 * 3 + 64)

    summary = mbrl.diagnose(tmp_path, steps=100, trust_code=True)
    assert summary.numbers["value/predicted"] == pytest.approx(1 / (1 - 0.9), rel=0.25)
    assert "Imagined frames of image 2" in summary.page.read_text()

    session = onnxruntime.InferenceSession(Exporter(agent).to_onnx().contents)
    env, memory = Lamp(), None
    observation, theirs = env.reset(seed=0)[0], np.zeros((1, agent.memory_size), np.float32)
    for _ in range(5):
        assert not agent.out_of_range(observation).any()
        action, memory = agent.predict(observation, memory)
        feed = {f"observation.{key}": np.float32([part]) for key, part in observation.items()}
        exported, theirs = session.run(None, feed | {"memory": theirs})
        assert exported == action and theirs[0] == pytest.approx(memory, abs=1e-4)
        observation = env.step(action)[0]
    with pytest.raises(InputError, match="observes images"):
        mbrl.read_log(tmp_path)


@pytest.mark.parametrize("copies", [1, 3])
def test_a_run_on_images_resumes_exactly(tmp_path, copies):
    settings = {"env.copies": copies, "replay_capacity": 70, "eval_episodes": 1}
    for name, steps in [("pieces", 64), ("pieces", 80), ("whole", 80)]:
        train("toy_envs:Lamp-v0", settings, "dreamer", steps=steps, run_dir=tmp_path / name)
    assert_same_state(tmp_path / "pieces", tmp_path / "whole")


def test_its_memory_holds_the_action_that_a_mask_allowed(tmp_path):
    agent = train(lambda: Geared(masked=True), {}, "dreamer", steps=55, run_dir=tmp_path)
    saved = checkpoint(tmp_path)
    last = agent.spaces.sizes.unpack(saved["replay"]["rows"][-1:]).action
    assert torch.equal(saved["acting"]["carry"][:, -4:], last)
    for allowed in np.eye(3):
        assert agent.predict([0.5], None, action_mask=allowed)[1][-3:].tolist() == allowed.tolist()


def test_a_controller_takes_images(tmp_path):
    env, settings = Lamp(), small_settings("dreamer") | {"algo": "dreamer", "warmup": 20}
    del settings["steps"]
    observation = env.reset(seed=0)[0]
    with mbrl.Controller(
        env.observation_space, env.action_space, run_dir=tmp_path, settings=settings
    ) as controller:
        for _ in range(26):
            observation, reward, *_ = env.step(controller.act(observation))
            controller.observe(observation, reward)
    assert mbrl.load(tmp_path).step == 26
    assert len(checkpoint(tmp_path)["replay"]["frames"]["pixels"]) == 27


@pytest.mark.parametrize("name", ["Pendulum-v1", "InvertedPendulum-v5"])
def test_each_env_draws_its_own_state(monkeypatch, name):
    monkeypatch.setenv("MUJOCO_GL", "egl")
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")
    first, second = (Env(EnvConfig(id=name, pixels=True)) for _ in range(2))
    try:
        start = first.reset(0)
    except Exception as error:
        assert "cannot draw itself" in str(error)
        pytest.skip("there is no EGL")
    assert start.shape == (64 * 64 * 3,) and start.std() > 5
    assert np.array_equal(second.reset(0), start)
    for _ in range(5):
        moved = first.step(np.ones(1, np.float32)).state
    second.close()
    assert not np.array_equal(moved, start) and np.array_equal(first.reset(0), start)
    first.close()


@pytest.mark.parametrize(
    ("shape", "message"), [((4, 8, 8, 3), "stack of images"), ((480, 640, 3), "ResizeObservation")]
)
def test_unfit_images_are_refused(shape, message):
    with pytest.raises(InputError, match=message):
        Spaces.between(Box(0, 255, shape, np.uint8), gym.spaces.Discrete(2))


@pytest.mark.parametrize("key", ["history", "processes"])
def test_images_take_no_history_and_no_processes(key):
    config = EnvConfig(id="none", pixels=True, **{key: 1})
    with pytest.raises(InputError, match=f"env.{key}"):
        config.shaped(Spaces.of(Lamp()))


def test_a_run_from_another_follows_its_own_steps(tmp_path):
    train(Geared, {}, "dreamer", run_dir=tmp_path / "old")
    settings = {"init": str(tmp_path / "old"), "pretrain": 0}
    train(Geared, settings, "dreamer", steps=52, run_dir=tmp_path / "new")
    count, *_ = checkpoint(tmp_path / "new")["algorithm"]["model"]["reward_scale.moments"]
    assert count == 85 + 50
