"""Experience that comes from several envs, or several steps at a time."""

import numpy as np
import pytest
from helpers import SMALL, build, returns, small_run, train_small

from mbrl.cli.overrides import compose
from mbrl.core.batch import Sizes
from mbrl.core.clock import Clock
from mbrl.core.replay import Bookmark, Replay
from mbrl.experience.envs.adapter import Outcome
from mbrl.parts.policies.uniform import UniformPolicy
from mbrl.parts.search.initial import InitialSearch
from mbrl.parts.search.recent import RecentSearch
from mbrl.training.loop.acting import Acting

SIZES = Sizes(1, 1, extras=("cost",))


def interleaved(runtime, steps=10, capacity=100):
    """Stream 0 counts from 0 in episodes of 4 steps, and stream 1 from 100 in episodes of 7."""
    replay, policy = Replay(SIZES, capacity, runtime, "rows"), UniformPolicy(SIZES, runtime)
    streams = [Acting(replay, stream) for stream in (0, 1)]
    for step in range(steps):
        for acting, offset, length in zip(streams, (0, 100), (4, 7), strict=True):
            acting.act(policy, np.float32([offset + step]))
            ends = (step + 1) % length == 0
            acting.observe(Outcome(np.float32([offset + step + 1]), 0, ends, False, cost=-step))
    return replay


def states(rows):
    return SIZES.unpack(rows).state[..., 0].tolist()


def test_named_fields_are_stored_with_each_step(runtime):
    steps = SIZES.unpack(interleaved(runtime).newest(6))
    assert steps.extras["cost"].tolist() == [-7, -7, -8, -8, -9, -9]
    assert steps.stream.tolist() == [0, 1] * 3
    assert steps.continuation.tolist() == [0, 1, 1, 1, 1, 1]


def test_consecutive_rows_go_stream_by_stream(runtime):
    rows = Bookmark().unread(interleaved(runtime, 3))
    assert states(rows) == [0, 1, 2, 100, 101, 102]
    assert SIZES.unpack(rows).ended.tolist() == [False, False, True] * 2


@pytest.mark.parametrize("capacity", [100, 13])
def test_no_window_crosses_streams(runtime, capacity):
    first, second = map(SIZES.unpack, interleaved(runtime, capacity=capacity).windows(2, 500))
    assert ((second.state == first.next_state)[:, 0] | first.ended).all()
    assert set(first.state[first.ended, 0].tolist()) <= {3, 7, 9, 106, 109}


@pytest.mark.parametrize(("capacity", "firsts"), [(100, [0, 4, 8, 100, 107]), (10, [8, 107])])
def test_each_stream_has_its_own_first_states(runtime, capacity, firsts):
    starts = InitialSearch().starts(interleaved(runtime, capacity=capacity), 200)
    assert starts.unique().tolist() == firsts


def test_first_steps_stay_within_their_episodes_and_are_equally_likely(runtime):
    search = RecentSearch(recent_share=0, opening_share=1, opening_steps=3)
    drawn, counts = search.starts(interleaved(runtime), 14_000).unique(return_counts=True)
    assert drawn.tolist() == [0, 1, 2, 4, 5, 6, 8, 9, 100, 101, 102, 107, 108, 109]
    assert counts.tolist() == pytest.approx([1000] * 14, rel=0.12)


def test_one_streams_episode_can_be_abandoned(runtime):
    (replay := interleaved(runtime, 2)).truncate(0)
    assert SIZES.unpack(replay.newest(4)).truncated.tolist() == [0, 0, 1, 0]


@pytest.mark.parametrize("pace", [1, 3, 7, 25])
def test_a_schedule_is_due_as_often_however_the_steps_come(pace):
    clocks = [Clock(step, min(pace, step + 1)) for step in range(0, 526, pace)]
    assert sum(clock.every(10) for clock in clocks) == 53
    assert [clock.is_first for clock in clocks[:2]] == [True, False]
    assert Clock(10, elapsed=0).every(10) == 0


@pytest.mark.parametrize(
    ("algo", "steps", "settings"),
    [
        ("sac", 900, []),
        ("mbpo", 450, ["algo.average_rate=0.02", "model.fit.first_batches=200"]),
        ("slbo", 700, ["model.fit.first_batches=200"]),
        ("trpo", 4000, ["algo.batch_size=100", "algo.max_kl=0.03"]),
    ],
)
def test_an_algorithm_learns_from_three_envs_at_once(tmp_path, algo, steps, settings):
    run = [f"steps={steps}", "warmup=150", "eval_every=9999", "eval_episodes=10", "env.copies=3"]
    train_small(tmp_path, *run, "algo.discount=0.9", *settings, algo=algo)
    assert returns(tmp_path)[-1] > -3.5  # Standing still earns -10.


@pytest.mark.parametrize("algo", SMALL)
def test_no_learner_minds_another_field(runtime, algo):
    replay = interleaved(runtime, 30)
    algorithm = build(compose(small_run("unused", algo=algo)), SIZES, runtime)
    metrics = algorithm.learn(replay, Clock(0))
    assert all(np.isfinite(float(value)) for value in metrics.values()) and metrics
