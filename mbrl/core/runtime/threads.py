"""Keeps threads from slowing a run, without changing its results.

GNU OpenMP's threads spin while they wait. That is the fastest on free cores, and crawls on busy
ones. With any other OpenMP library, all of this does nothing.
"""

import ctypes
import os
import sys
import threading
import time
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import psutil
import torch
from torch import Tensor

Graph = Callable[..., Sequence[Tensor]]
# It is among the libraries that torch's own depends on.
_openmp: Any = ctypes.CDLL(torch._C.__file__) if sys.platform == "linux" else None
IS_GNU = hasattr(_openmp, "GOMP_parallel")

LOOK_EVERY, STALE_AFTER = 0.25, 0.75  # seconds
CHECKS = 16  # calls whose results must not depend on the count of threads
TRIAL_CALLS, TRIAL_EVERY = 7, 500  # calls on each count, and calls between trials


class Neighbours:
    """Watches what other processes leave of the cores, and stops the spinning while they crowd."""

    def __init__(self, threads: int) -> None:
        self.threads = threads if IS_GNU else 1
        self.are_crowding = False
        if self.threads > 1:
            self._cores = os.sched_getaffinity(0)
            self._last = time.monotonic(), self._others_seconds()
            self._gone = threading.Semaphore(0)
            weakref.finalize(self, self._gone.release)

    def look(self) -> None:
        if self.threads == 1 or (now := time.monotonic()) < self._last[0] + LOOK_EVERY:
            return
        (then, before), self._last = self._last, (now, self._others_seconds())
        if now - then > STALE_AFTER:
            return
        free = len(self._cores) - (self._last[1] - before) / (now - then)
        were_crowding, self.are_crowding = self.are_crowding, free < self.threads - 0.35
        if self.are_crowding and not were_crowding:
            team = len(self._cores), self._gone
            threading.Thread(target=_keep_idle_team, args=team, daemon=True).start()
        elif were_crowding and not self.are_crowding:
            self._gone.release()

    def _others_seconds(self) -> float:
        times = [t for core, t in enumerate(psutil.cpu_times(percpu=True)) if core in self._cores]
        return sum(t.user + t.nice + t.system for t in times) - time.process_time()


def _keep_idle_team(size: int, until: threading.Semaphore) -> None:
    """With more threads than cores it spins 100 times, not 300,000 (its manual, GOMP_SPINCOUNT)."""
    _openmp.GOMP_parallel(_openmp.omp_get_thread_num, None, size, 0)
    until.acquire()


class FastestThreads:
    """Runs a graph on whichever count of threads is the fastest just now.

    That follows the graph's size, the other work on the machine, and even where a virtual
    machine's cores lie. A count is used only if it gave the same bits in the first calls: matrix
    libraries may split a sum among their threads.
    """

    def __init__(self, graph: Graph, neighbours: Neighbours) -> None:
        self.graph, self.neighbours = graph, neighbours
        self.best = most = neighbours.threads
        self.counts = sorted({most, max(1, most // 2), 1}, reverse=True)
        self.checks_left, self.calls_to_trial, self.were_crowding = CHECKS, 0, False
        self.trials: list[int] = []
        self.seconds: dict[int, list[float]] = {}

    def __call__(self, *inputs: Tensor) -> Sequence[Tensor]:
        if len(self.counts) == 1:  # One thread, or results that follow the count.
            return self.graph(*inputs)
        if self.checks_left:
            return self._check(inputs)
        self.calls_to_trial -= 1
        if self.calls_to_trial < 0 or self.neighbours.are_crowding != self.were_crowding:
            self.calls_to_trial, self.were_crowding = TRIAL_EVERY, self.neighbours.are_crowding
            self.trials = [count for count in self.counts for _ in range(TRIAL_CALLS)]
            self.seconds = {count: [] for count in self.counts}
        return self._try(self.trials.pop(), inputs) if self.trials else self._run(self.best, inputs)

    def _try(self, count: int, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        began = time.perf_counter()
        outputs = self._run(count, inputs)
        self.seconds[count].append(time.perf_counter() - began)
        if not self.trials:
            # The first calls on a count wake its threads, and fill their caches.
            self.best = min(self.counts, key=lambda n: sum(self.seconds[n][2:]))
        return outputs

    def _check(self, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        self.checks_left -= 1
        copies = {count: list(map(_copy, inputs)) for count in self.counts[1:]}
        outputs = self._run(self.counts[0], inputs)
        for count, copied in copies.items():
            theirs = [*self._run(count, copied), *copied]
            if not all(map(torch.equal, [*outputs, *inputs], theirs, strict=True)):
                self.counts.remove(count)
        return outputs

    def _run(self, count: int, inputs: Sequence[Tensor]) -> Sequence[Tensor]:
        # `torch.set_num_threads` would also empty oneDNN's cache.
        before = _openmp.omp_get_max_threads()
        _openmp.omp_set_num_threads(count)
        try:
            return self.graph(*inputs)
        finally:
            _openmp.omp_set_num_threads(before)


def _copy(tensor: Tensor) -> Tensor:
    """With the same strides, which a graph has built in."""
    layout = tensor.storage_offset(), tensor.shape, tensor.stride()
    return tensor.new_empty(0).set_(tensor.untyped_storage().clone(), *layout)
