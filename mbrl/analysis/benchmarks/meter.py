"""A runtime that keeps account of time and of matrix multiplies."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, cast

import torch
from torch.utils.flop_counter import FlopCounterMode

from mbrl.core.batch import Metrics
from mbrl.core.runtime.context import Runtime

SIDE, REPEATS = {"cpu": 512, "cuda": 4096}, 10


class MeteredRuntime(Runtime):
    """Its totals are by phase. Work outside kernels has its time counted, and not its FLOPs."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.seconds: dict[str, float] = defaultdict(float)
        self.flops: dict[str, float] = defaultdict(float)
        self.compiling_seconds = 0.0
        self._kernel_flops = 0

    def kernel[FunctionT: Callable[..., Any]](self, function: FunctionT) -> FunctionT:
        """The first call is eager, which lets its FLOPs be counted. The second compiles."""
        fast, calls, flops = super().kernel(function), 0, 0

        def metered(*arguments: Any) -> Any:
            nonlocal calls, flops
            calls, began = calls + 1, time.perf_counter()
            if calls == 1:
                with FlopCounterMode(display=False) as counter:
                    result = function(*arguments)
                flops = counter.get_total_flops()
            else:
                result = fast(*arguments)
            if calls == 2:
                self.compiling_seconds += time.perf_counter() - began
            self._kernel_flops += flops
            return result

        return cast(FunctionT, metered)

    @contextmanager
    def timed(self, metrics: Metrics, phase: str) -> Iterator[None]:
        began, flops_before = time.perf_counter(), self._kernel_flops
        with super().timed(metrics, phase):
            yield
        self.seconds[phase] += time.perf_counter() - began
        self.flops[phase] += self._kernel_flops - flops_before

    def matmul_gflops(self) -> float:
        """The rate of a large square product, in this precision and on these threads."""
        side, clock = SIDE[self.device.type], cast(Metrics, {})
        matrix = torch.rand(side, side, device=self.device).to(self.matmul_dtype)
        product = matrix @ matrix
        with super().timed(clock, "products"):
            for _ in range(REPEATS):
                torch.mm(matrix, matrix, out=product)
        return REPEATS * 2 * side**3 / 1e6 / float(clock["time/products"])
