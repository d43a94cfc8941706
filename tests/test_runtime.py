import os
from types import SimpleNamespace

import pytest
import torch
import yaml
from helpers import (
    SMALL,
    assert_same_state,
    build,
    checkpoint,
    returns,
    rows,
    small_run,
    start,
    train_small,
)
from torch.utils._pytree import tree_leaves

from mbrl.cli.overrides import compose
from mbrl.core.batch import Sizes
from mbrl.core.clock import Clock
from mbrl.core.replay import Replay
from mbrl.core.runtime import Runtime, RuntimeConfig, hardware
from mbrl.training.setup.run_config import CODE_KEYS

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
DEVICES = ["cpu", pytest.param("cuda", marks=needs_gpu)]
COMPILED = {
    "mbpo": ["model.net.depth=2", "algo.rollout.final_horizon=5", "algo.rollout.ramp=[0,30]"],
    "dhmbpo": ["model.net.depth=1", "algo.horizon=2"],
    "slbo": ["model.net.depth=1", "algo.cg_iterations=3"],
}


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("algo", COMPILED)
def test_compiled_kernels_match_eager_ones_never_recompile_and_resume(tmp_path, algo, device):
    def run(name, *overrides):
        sizes = ["algo.actor.depth=1", "algo.critic.depth=1", *COMPILED[algo]]
        settings = [f"runtime.device={device}", "env.termination=never", *sizes]
        return train_small(tmp_path / name, *settings, *overrides, algo=algo)

    eager = run("eager")
    with torch._dynamo.config.patch(error_on_recompile=True):
        compiled = run("compiled", "runtime.compile=true")
        for steps in (63, 90):
            resumed = run("resumed", "runtime.compile=true", f"steps={steps}")
    for compiled_row, eager_row in zip(rows(compiled), rows(eager), strict=True):
        assert compiled_row == pytest.approx(eager_row, rel=0.01, abs=1e-3)
    assert_same_state(compiled, resumed)


def test_without_a_compiler_the_run_says_so_and_works(tmp_path):
    missing = {"CXX": str(tmp_path / "g++"), "TORCHINDUCTOR_CACHE_DIR": str(tmp_path / "cache")}
    process = start(small_run(tmp_path / "run", "runtime.compile=auto", "steps=1e6"), missing)
    lines = [process.stdout.readline() for _ in range(3)]
    process.kill()
    assert "compile=false (" in lines[1]
    assert "C++ compiler" in lines[1]
    assert lines[2].startswith("step 60/")


@pytest.mark.parametrize(
    ("overrides", "is_short"),
    [
        (["env=pendulum", "steps=2000"], True),
        (["env=pendulum"], False),
        (["env=pendulum", "algo.updates_per_step=1"], True),
        (["steps=6000", "warmup=5000"], True),
        (["steps=6000", "warmup=1000"], False),
        *(([f"algo={algo}", "steps=200000"], algo == "pilco") for algo in SMALL),
        *(([f"algo={algo}", "steps=2100", "warmup=2000"], True) for algo in SMALL),
    ],
)
def test_a_run_is_short_when_it_makes_few_updates(overrides, is_short):
    assert compose(overrides).is_short == is_short


def test_a_short_run_is_not_compiled(tmp_path):
    record = train_small(tmp_path, "runtime.compile=auto") / "config.yaml"
    assert yaml.safe_load(record.read_text())["resolved_runtime"]["compile"] is False


def test_a_direct_call_follows_its_arguments_their_layout_and_its_state():
    runtime = Runtime(RuntimeConfig(device="cpu", compile=True, threads=1), 0, has_user_code=False)
    total = torch.zeros(2)

    def add(first, others):
        total.add_(first - 2 * others[0])
        return {"sum": total.sum(), "state": total, "argument": first}

    kernel, ones, grid = runtime.kernel(add), torch.ones(2), torch.arange(4.0).view(2, 2)
    assert kernel(ones, [ones])["sum"] == -2
    second = kernel(grid[1], [ones])
    assert (second["sum"], second["argument"].tolist()) == (-1, [2, 3])
    assert second["state"] is total
    assert kernel(grid[:, 1], [ones])["state"].tolist() == [-2, 1]
    assert kernel(grid[1], [ones])["state"].tolist() == [-2, 2]
    assert second["sum"] == -1


@pytest.mark.parametrize(
    ("overrides", "has_code"),
    [
        ([], False),
        (["env=gym", "env.id=toy_envs:Point-v0"], False),
        *(([f"{key}=mine:part"], True) for key in CODE_KEYS[1:]),
        (["algo=own_algorithm:Config"], True),
        (["model.custom=mine.part"], True),
    ],
)
def test_a_run_knows_whether_the_users_code_is_in_its_kernels(overrides, has_code):
    assert compose(overrides).has_code == has_code


def test_a_kernel_with_the_users_code_sees_state_that_was_replaced():
    runtime = Runtime(RuntimeConfig(device="cpu", compile=True, threads=1), 0, has_user_code=True)
    part = SimpleNamespace(offset=torch.ones(8))
    kernel = runtime.kernel(lambda values: values + part.offset)
    kernel(torch.zeros(8))
    part.offset = 2 * part.offset
    assert kernel(torch.zeros(8)).tolist() == 8 * [2]


@pytest.mark.parametrize(
    ("algo", "switches"),
    [
        *((algo, []) for algo in SMALL),
        ("mbpo", ["model=mixture", "search=predecessor", "search.first_batches=2", "noise=pink"]),
        ("mbpo", ["search=hill_climb", "horizon=uncertainty", "bonus=disagreement"]),
        ("pets", ["algo.planner=mppi"]),
    ],
)
def test_learning_and_acting_make_every_tensor_on_the_runs_device(algo, switches):
    config, sizes = compose(small_run("unused", *switches, algo=algo)), Sizes(3, 2)
    runtime = Runtime.plain(0)
    replay = Replay(sizes, 100, runtime, "rows")
    replay.add(runtime.normal(60, sizes.row))
    sizes.unpack(replay.rows).terminated.gt_(1)
    sizes.unpack(replay.rows).stream.gt_(0)
    # Torch's default device is now the wrong one, as it is for a run on a GPU.
    with torch.device("cpu" if algo in ("dreamer", "pilco") else "meta"):  # These two then move.
        algorithm = build(config, sizes, runtime)
    with torch.device("meta"):
        for step in (0, 1000):
            replay.add(replay.newest(25))
            metrics = algorithm.learn(replay, Clock(step))
        action, _ = (algorithm.explorer or algorithm.policy).act(
            runtime.normal(1, sizes.state), None, explore=True
        )
    tensors = tree_leaves([action, metrics, algorithm.state_dict()])
    assert {tensor.device.type for tensor in filter(torch.is_tensor, tensors)} == {"cpu"}


@pytest.mark.parametrize(
    ("features", "choice"),
    [({"avx512_bf16": True}, "bf16 "), ({"avx512_f": True}, "fp32 (no bf16 hardware)")],
)
def test_bf16_is_chosen_only_on_hardware_for_it(monkeypatch, features, choice):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: features)
    runtime = Runtime(RuntimeConfig(device="cpu", compile=False, threads=1), 0)
    assert f"precision={choice}" in str(runtime)


def test_a_bf16_run_follows_the_fp32_one(tmp_path):
    exact, rounded = (
        returns(
            train_small(
                tmp_path / precision, f"runtime.precision={precision}", "algo.critic.width=128"
            )
        )
        for precision in ("fp32", "bf16")
    )
    assert rounded != exact
    assert rounded == pytest.approx(exact, rel=0.05)


def test_a_run_leaves_the_cores_of_a_large_machine_to_others(monkeypatch):
    monkeypatch.setattr(torch, "get_num_threads", lambda: 64)
    assert hardware.choose_threads("auto", torch.device("cpu")) == 4


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="needs Linux")
def test_threads_follow_the_affinity_mask(tmp_path):
    one_core = {min(os.sched_getaffinity(0))}
    process = start(
        small_run(tmp_path, "runtime.threads=auto", "steps=1"),
        preexec_fn=lambda: os.sched_setaffinity(0, one_core),
    )
    assert "threads=1\n" in process.communicate()[0]


@needs_gpu
def test_a_cuda_graph_runs_each_call_once_and_keeps_its_outputs():
    runtime = Runtime(RuntimeConfig(compile=False), 0, has_user_code=False)
    total = torch.zeros((), device=runtime.device)
    add = runtime.kernel(lambda amount: {"total": total.add_(amount) * 1})
    outputs = [add(amount) for amount in torch.arange(1.0, 7, device=runtime.device)]
    assert [output["total"].item() for output in outputs] == [1, 3, 6, 10, 15, 21]


@needs_gpu
@pytest.mark.parametrize("algo", SMALL)
def test_a_checkpoint_moves_between_devices(tmp_path, algo):
    for steps, device in [(70, "cuda"), (90, "cpu"), (120, "cuda")]:
        settings = [f"steps={steps}", f"runtime.device={device}", "env.kwargs.cliff=1.2"]
        assert checkpoint(train_small(tmp_path, *settings, algo=algo))["step"] == steps
