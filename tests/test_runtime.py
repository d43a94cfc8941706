import os
import sys

import pytest
import torch
from helpers import (
    SMALL,
    assert_same_state,
    checkpoint,
    returns,
    rows,
    small_run,
    start,
    train_small,
)

from mbrl.runtime import Runtime, RuntimeConfig, hardware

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
    process = start(small_run(tmp_path / "run", "runtime.compile=auto"), missing)
    output, _ = process.communicate()
    assert process.returncode == 0, output
    assert "compile=false (" in output.splitlines()[1]
    assert "C++ compiler" in output.splitlines()[1]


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
        returns(train_small(tmp_path / precision, f"runtime.precision={precision}"))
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


@pytest.mark.skipif(sys.platform != "linux", reason="needs GNU OpenMP")
def test_waiting_threads_soon_give_way_to_other_runs(tmp_path, monkeypatch):
    monkeypatch.delenv("GOMP_SPINCOUNT", raising=False)
    process = start(small_run(tmp_path, "steps=1"), {"OMP_DISPLAY_ENV": "verbose"})
    assert "GOMP_SPINCOUNT = '300'" in process.communicate()[0]


@needs_gpu
def test_a_cuda_graph_runs_each_call_once_and_keeps_its_outputs():
    runtime = Runtime(RuntimeConfig(compile=False), 0)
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
