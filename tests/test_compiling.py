import copy
import time

import pytest
import torch
from helpers import SMALL, assert_same_state, small_run, start
from torch.fx.experimental.proxy_tensor import make_fx
from torch.utils._pytree import tree_leaves

from mbrl.cli.overrides import compose
from mbrl.core.nets import BatchedMLP, MLPConfig
from mbrl.core.runtime import Runtime, RuntimeConfig, threads
from mbrl.core.runtime.shared_weights import MergeGradients
from mbrl.training import experiment
from mbrl.training.setup import precompile
from mbrl.training.setup.opening import opened


def test_a_bf16_graph_follows_the_fp32_gradient_and_ignores_the_count_of_threads():
    config = RuntimeConfig(device="cpu", precision="bf16", compile=True, threads=1)
    runtime = Runtime(config, 0, has_user_code=False)
    net = BatchedMLP(MLPConfig(skip=True), 2, 8, 8, runtime.generator, torch.bfloat16)
    exact, inputs = copy.deepcopy(net), 3 * runtime.normal(2, 256, 8)
    exact.matmul_dtype = torch.float32

    def gradients(net, inputs):
        loss = (net(inputs + net(inputs)) - inputs).square().mean()
        found = torch.autograd.grad(loss, list(net.parameters()))
        return [*found, found[1].square().sum()]

    kernel = runtime.kernel(lambda inputs: gradients(net, inputs))
    alone = kernel(inputs)
    for ours, right in zip(alone, gradients(exact, inputs), strict=True):
        assert (ours - right).norm() < 0.02 * right.norm()
    if threads.IS_GNU and not torch.cpu.get_capabilities().get("amx_bf16"):
        threads._openmp.omp_set_num_threads(3)
        shared = kernel(inputs)
        threads._openmp.omp_set_num_threads(1)
        assert all(map(torch.equal, alone, shared, strict=True))


@pytest.mark.parametrize(("also_returned", "products"), [(False, 1), (True, 2)])
def test_the_uses_of_a_weight_share_one_product(also_returned, products):
    def gradient(a, b, c, d):
        first = torch.bmm(a.permute(0, 2, 1), b)
        return [first + torch.bmm(c.permute(0, 2, 1), d), *[first] * also_returned]

    inputs = [
        torch.tensor([rows]) for rows in ([[1.0, 2]], [[3.0]], [[4.0, 5], [6, 7]], [[1.0], [-2]])
    ]
    traced = make_fx(gradient, tracing_mode="fake")(*inputs)
    MergeGradients()(traced.graph)
    traced.recompile()
    assert traced.code.count("aten.bmm") == products
    assert traced(*inputs)[0].tolist() == [[[3 + 4 - 12], [6 + 5 - 14]]]


def layout(function, arguments, has_gradients):
    tensors = [(t.shape, t.stride(), t.dtype) for t in tree_leaves(arguments)]
    return function.__qualname__, has_gradients, tuple(tensors)


@pytest.mark.parametrize("task", ["env=pendulum", "env=hopper"])
@pytest.mark.parametrize("algo", sorted(SMALL.keys() - {"trpo", "dreamer", "pilco"}))
def test_a_rehearsal_meets_the_kernels_as_the_run_will(tmp_path, algo, task):
    met = set()

    class Recording(Runtime):
        def kernel(self, function):
            def recorded(*arguments):
                met.add(layout(function, arguments, torch.is_grad_enabled()))
                return function(*arguments)

            return recorded

    config = compose(small_run(tmp_path, "steps=52", "eval_episodes=1", algo=algo, env=[task]))
    experiment.train(config, new_runtime=Recording)
    with opened(config) as opening:
        calls = precompile.rehearse(precompile._bare(opening.config, opening.runtime))
    assert {layout(*call[1:]) for call in calls} >= met


def test_helpers_compile_each_graph_once_and_change_no_result(tmp_path):
    cache = tmp_path / "cache"

    def run(name, *overrides):
        small = ["algo.actor.depth=1", "algo.critic.depth=1", "runtime.compile=true"]
        settings = small_run(tmp_path / name, *small, "runtime.threads=2", *overrides, algo="sac")
        return start(settings, {"TORCHINDUCTOR_CACHE_DIR": str(cache)})

    # This run is still warming up when its helpers are done.
    waiting, deadline = (
        run("waiting", "warmup=1e7", "steps=2e7", "log_every=1e5"),
        time.time() + 300,
    )
    try:
        while len(list(cache.glob("fxgraph/*/*"))) < 4 or not any(cache.glob("compiled-*")):
            assert waiting.poll() is None and time.time() < deadline
            time.sleep(0.1)
    finally:
        waiting.kill()
        waiting.communicate()
    ahead = sorted(cache.glob("*/*.so"))
    for name, overrides in [("helped", []), ("alone", ["runtime.threads=1"])]:
        output, _ = (process := run(name, *overrides)).communicate()
        assert process.returncode == 0, output
    assert sorted(cache.glob("*/*.so")) == ahead
    assert_same_state(tmp_path / "helped", tmp_path / "alone")


@pytest.mark.skipif(not threads.IS_GNU, reason="only GNU OpenMP's threads are chosen")
def test_a_kernel_with_the_users_code_chooses_its_threads_too(monkeypatch):
    counts = []

    def graph(values):
        counts.append(threads._openmp.omp_get_max_threads())
        return (values + 1,)

    monkeypatch.setattr(torch._inductor, "compile", lambda *_, **__: graph)
    monkeypatch.setattr("mbrl.core.runtime.hardware.compiler_problem", lambda _: None)
    runtime = Runtime(RuntimeConfig(device="cpu", compile=True, threads=2), 0, has_user_code=True)
    assert runtime.kernel(lambda values: values + 1)(torch.ones(2)).tolist() == [2, 2]
    torch.set_num_threads(1)
    assert sorted(counts) == [1, 2]
