"""What a component needs from the machine: kernels, random numbers, memory and a clock."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Literal, Self, cast

import numpy as np
import torch
from torch import Tensor

from mbrl.core.batch import Metrics
from mbrl.core.runtime import hardware
from mbrl.core.runtime.compiler import compiled, for_cpu, on_fastest_threads
from mbrl.core.runtime.cuda_graph import CudaGraph
from mbrl.core.runtime.direct_call import DirectCall
from mbrl.core.runtime.hardware import RuntimeConfig
from mbrl.core.runtime.threads import Neighbours
from mbrl.errors import InputError


class Runtime:
    def __init__(
        self,
        config: RuntimeConfig,
        seed: int | None,
        *,
        is_short: bool = False,
        has_user_code: bool = True,
    ) -> None:
        """`is_short` says that the work would not repay compiling."""
        self.has_user_code = has_user_code
        self.device = hardware.choose_device(config.device)
        self.threads = hardware.choose_threads(config.threads, self.device)
        torch.set_num_threads(self.threads)
        self.neighbours = Neighbours(self.threads)

        self._reasons = {}
        if config.device == "auto" and self.device.type == "cpu" and torch.cuda.is_available():
            self._reasons["device"] = hardware.gpu_problem(0)
        bf16 = config.precision == "bf16"
        if config.precision == "auto" and not (bf16 := hardware.has_bf16_hardware(self.device)):
            self._reasons["precision"] = "no bf16 hardware"
        self.precision: Literal["bf16", "fp32"] = "bf16" if bf16 else "fp32"
        self.matmul_dtype = torch.bfloat16 if bf16 else torch.float32

        self.means_to_compile = config.compile is not False
        self._must_compile = config.compile is True
        if config.compile == "auto" and is_short:
            self.means_to_compile, self._reasons["compile"] = False, "a short run"

        self._free_bytes = hardware.free_memory(self.device)
        self._first_seed = int(np.random.SeedSequence(seed).generate_state(1)[0])
        self.generator = torch.Generator(self.device).manual_seed(self._first_seed)

    @classmethod
    def plain(cls, seed: int | None) -> Self:
        """Eager fp32 on the CPU, which leaves the caller's torch settings as they are."""
        threads = torch.get_num_threads()
        config = RuntimeConfig(device="cpu", precision="fp32", compile=False, threads=threads)
        runtime = cls(config, seed)
        runtime.neighbours = Neighbours(threads=1)
        return runtime

    @cached_property
    def compile(self) -> bool:
        """Finding out whether the compiler works takes seconds, so it is left until needed."""
        if self.means_to_compile and (problem := hardware.compiler_problem(self.device)):
            if self._must_compile:
                raise InputError(f"runtime.compile=true, but compiling fails: {problem}")
            self._reasons["compile"] = problem
            return False
        return self.means_to_compile

    def resolved(self) -> RuntimeConfig:
        return RuntimeConfig(
            device=str(self.device),
            precision=self.precision,
            compile=self.compile,
            threads=self.threads,
        )

    def __str__(self) -> str:
        return " ".join(
            f"{key}={str(value).lower()}"
            + (f" ({self._reasons[key]})" if key in self._reasons else "")
            for key, value in self.resolved()
        )

    def kernel[FunctionT: Callable[..., Any]](self, function: FunctionT) -> FunctionT:
        """The fastest form of `function`.

        It must take and return fixed-shape tensors, draw no random numbers, and change its
        state only in place.
        """
        fast: Callable[..., Any] = function
        # A user's code may read Python values that change, which a direct call or a replay misses.
        if self.compile and self.device.type == "cpu" and not self.has_user_code:
            fast = DirectCall(fast, self.neighbours)
        elif self.compile:
            is_cpu = self.device.type == "cpu"
            fast = compiled(fast, on_fastest_threads(self.neighbours) if is_cpu else "inductor")
        fast = self.replayed(fast)

        def kernel(*arguments: Any) -> Any:
            self.neighbours.look()
            return fast(*arguments)

        return cast(FunctionT, kernel if self.neighbours.threads > 1 else fast)

    def piece[FunctionT: Callable[..., Any]](self, function: FunctionT) -> FunctionT:
        """A compiled, differentiable part of a function that is too long to compile whole."""
        if not self.compile:
            return function
        backend = for_cpu if self.device.type == "cpu" else "inductor"
        return cast(FunctionT, compiled(function, backend))

    def replayed[FunctionT: Callable[..., Any]](self, function: FunctionT) -> FunctionT:
        """A kernel that is not compiled, though its pieces may be."""
        is_graph = self.device.type == "cuda" and not self.has_user_code
        return cast(FunctionT, CudaGraph(function)) if is_graph else function

    def begin_step(self, step: int, *, learning: bool = False) -> None:
        """Give each real step a random stream for acting, and another for learning.

        A checkpoint then needs no generator state, which would not load on another device.
        """
        self.generator.manual_seed(self._first_seed + 1 + step + learning * 2**31)

    @contextmanager
    def seeding_torch(self) -> Iterator[None]:
        """torch's own layers draw their first weights from its global generator."""
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(self._first_seed)
            yield

    def normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self.generator, device=self.device)

    def uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, generator=self.generator, device=self.device)

    def integers(self, below: int, *shape: int) -> Tensor:
        return torch.randint(below, shape, generator=self.generator, device=self.device)

    def permutation(self, length: int) -> Tensor:
        return torch.randperm(length, generator=self.generator, device=self.device)

    def reserve(self, size: int, purpose: str) -> None:
        """Refuse now what the system would kill the process for, hours into a run."""
        if size > self._free_bytes:
            raise InputError(
                f"{size / 1e9:.1f} GB is needed for {purpose}, "
                f"and {self._free_bytes / 1e9:.1f} GB is free on {self.device}"
            )
        self._free_bytes -= size

    @contextmanager
    def timed(self, metrics: Metrics, phase: str) -> Iterator[None]:
        """Add the block's milliseconds to `time/<phase>`."""
        start = time.perf_counter()
        yield
        if self.device.type == "cuda":
            torch.cuda.synchronize(self.device)
        key = f"time/{phase}"
        metrics[key] = metrics.get(key, 0.0) + 1000 * (time.perf_counter() - start)
