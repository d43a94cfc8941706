"""Compiles a run's kernels in other processes, side by side, while the run gathers its warm-up.

Each helper builds the algorithm and rehearses it on random rows, to see what its kernels are given.
They share nothing with the run but the compiler's cache, so they can change no result.
"""

import gc
import os
import pickle
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple, cast

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from mbrl.core.clock import Clock
from mbrl.core.dotted import digest
from mbrl.core.files.migrations import SWITCHES
from mbrl.core.replay import Replay
from mbrl.core.runtime import Runtime, RuntimeConfig, compiler, hardware, limits
from mbrl.core.runtime.direct_call import DirectCall
from mbrl.core.runtime.threads import Neighbours
from mbrl.experience.envs.config import EnvConfig
from mbrl.training.setup.run_config import RunConfig

HELPER_BYTES = 1_500_000_000  # with its C++ compiler
ROWS = 200
START = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import main; main()"


@contextmanager
def compiling_ahead(config: RunConfig, runtime: Runtime) -> Iterator[None]:
    """A run with the user's own code, which a helper may not be able to import, compiles alone."""
    helpers = []
    if runtime.means_to_compile and runtime.device.type == "cpu" and not runtime.has_user_code:
        affordable = limits.free_memory() // 2 // HELPER_BYTES
        count = min(runtime.threads, hardware.MOST_AUTO_THREADS, affordable)
        if count > 1 and not _receipt(bare := _bare(config, runtime)).exists():
            helpers = [_start(bare, rank) for rank in range(count)]
    try:
        yield
    finally:
        for helper in helpers:
            helper.kill()
            helper.communicate()


def _bare(config: RunConfig, runtime: Runtime) -> RunConfig:
    """Only what shapes the kernels."""
    shaping = config.env.model_dump(include={"termination", "history", "exogenous", "cost_limit"})
    env = EnvConfig(id="none", **shaping)
    settings = {key: getattr(config, key) for key in ("algo", "model", "search", *SWITCHES)}
    eager = RuntimeConfig(device="cpu", precision=runtime.precision, compile=False, threads=1)
    bare = RunConfig(env=env, runtime=eager, pretrain=int(config.anchored_steps > 0), **settings)
    return bare.begun(config.env.spaces, 0)


def _receipt(bare: RunConfig) -> Path:
    """It says that helpers have been at work. A stale one costs only time."""
    assert bare.env.spaces is not None
    sources = Path(__file__).parents[2].rglob("*.py")
    facts = {
        "settings": bare.model_dump(mode="json"),
        "sizes": repr(bare.env.spaces.sizes),
        "code": [version("torch"), max(source.stat().st_mtime for source in sources)],
    }
    return compiler.cache_in_use() / f"compiled-{digest(facts)}"


def _start(bare: RunConfig, rank: int) -> subprocess.Popen[bytes]:
    # If a helper fails, the run compiles the kernel itself, and reports what goes wrong.
    silent = subprocess.DEVNULL
    command = [sys.executable, "-c", START, *sys.path]
    helper = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=silent, stderr=silent)
    assert helper.stdin is not None
    pickle.dump((bare, rank), helper.stdin)
    helper.stdin.flush()
    return helper


class _Call(NamedTuple):
    operations: int
    function: Callable[..., Any]
    arguments: tuple[Any, ...]
    has_gradients: bool


class _Rehearsed(Exception):
    """Every kernel has been called."""


class _Counting(TorchDispatchMode):
    operations = 0

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        self.operations += 1
        return func(*args, **(kwargs or {}))


class _Rehearsal(Runtime):
    """Its kernels run once, and then repeat that answer."""

    def __init__(self, config: RunConfig) -> None:
        super().__init__(config.runtime, config.seed)
        self.kernels = 0
        self.calls: list[_Call] = []

    def kernel[FunctionT: Callable[..., Any]](self, function: FunctionT) -> FunctionT:
        self.kernels += 1
        answers: list[Any] = []

        def once(*arguments: Any) -> Any:
            if not answers:
                with _Counting() as counted:  # type: ignore[no-untyped-call]
                    answers.append(function(*arguments))
                call = _Call(counted.operations, function, arguments, torch.is_grad_enabled())
                self.calls.append(call)
            if len(self.calls) == self.kernels:
                raise _Rehearsed
            return answers[0]

        return cast(FunctionT, once)


def rehearse(config: RunConfig) -> list[_Call]:
    """The first call of each kernel, from the one that takes the longest to compile."""
    assert config.env.spaces is not None
    runtime, sizes = _Rehearsal(config), config.env.spaces.sizes
    algorithm, replay = config.build(runtime), Replay(sizes, ROWS, runtime, "random rows")
    replay.add(runtime.normal(ROWS, sizes.row))
    steps = replay.sizes.unpack(replay.rows)
    steps.stream.zero_(), steps.truncated.zero_(), steps.terminated.gt_(1)
    if "cost" in steps.extras:
        steps.extras["cost"].gt_(0)
    if config.env.termination != "learned" and algorithm.world:
        steps.terminated.copy_(algorithm.world.termination(steps.next_state))
    with suppress(_Rehearsed):
        explorer = algorithm.explorer or algorithm.policy
        explorer.act(runtime.normal(1, sizes.state), None, explore=True)
        algorithm.learn(replay, Clock(0))
    return sorted(runtime.calls, key=lambda call: -call.operations)


def main() -> None:
    config, rank = pickle.load(sys.stdin.buffer)
    # The first helper takes the longest graph, which must not wait for the others.
    if rank and hasattr(os, "nice"):
        os.nice(19)
    threading.Thread(target=_end_with_the_run, daemon=True).start()
    gc.disable()  # It would rescan the compiler's millions of objects.
    compiler.prepare()
    calls = rehearse(config)
    for call in calls[rank:] + calls[:rank]:
        kernel = DirectCall(call.function, Neighbours(threads=1), wait=False)
        # Torch wraps the error of a graph that another process has taken.
        with suppress(Exception), torch.set_grad_enabled(call.has_gradients):
            kernel(*call.arguments)
    _receipt(config).touch()


def _end_with_the_run() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)
