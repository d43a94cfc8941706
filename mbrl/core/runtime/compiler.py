"""`torch.compile`, apart from whatever else the process compiles."""

import os
import warnings
import weakref
from collections.abc import Callable
from pathlib import Path
from tempfile import gettempdir
from typing import Any

import torch
from filelock import FileLock

from mbrl.core.dotted import digest
from mbrl.core.runtime.threads import FastestThreads, Graph, Neighbours


def compiled(function: Callable[..., Any], backend: Any = "inductor") -> Callable[..., Any]:
    def kernel(*arguments: Any) -> Any:
        return function(*arguments)

    # Torch keeps, and limits, its graphs by code object. The runs of a sweep must not share one.
    kernel.__code__ = kernel.__code__.replace()
    return torch.compile(kernel, backend=backend, fullgraph=True, dynamic=False)


def for_cpu(traced: torch.fx.GraphModule, examples: list[Any], *, wait: bool = True) -> Any:
    """A backend. Of the processes that share a cache, one compiles a graph and the rest load it.

    Unless it is to `wait`, it raises `filelock.Timeout` while another one is at work on it.
    """
    from mbrl.core.runtime.cpu_backend import compile_graph

    graph = {"code": traced.code, "shapes": [getattr(given, "shape", ()) for given in examples]}
    with FileLock(cache_in_use() / "locks" / f"graph-{digest(graph)}", timeout=-1 if wait else 0):
        return compile_graph(traced, examples)


def on_fastest_threads(neighbours: Neighbours, *, wait: bool = True) -> Callable[..., Graph]:
    """That backend, with graphs that choose their count of threads."""
    # Torch keeps every backend for good, and this must not keep a finished run's idle threads.
    weak: Any = weakref.proxy(neighbours)
    return lambda *traced: FastestThreads(for_cpu(*traced, wait=wait), weak)


def cache_in_use() -> Path:
    # Importing the compiler sets the variable to a temporary folder, which a reboot would empty.
    # A job on a cluster may inherit the folder of another CPU.
    ours = cache_folder()
    given = Path(os.environ.get("TORCHINDUCTOR_CACHE_DIR", ours))
    is_torchs = given.parent == Path(gettempdir()) and given.name.startswith("torchinductor_")
    return ours if is_torchs or given.parent == ours.parent else given


def prepare() -> None:
    os.environ["TORCHINDUCTOR_CACHE_DIR"] = str(cache_in_use())
    torch._dynamo.config.trace_autograd_ops = True
    # Torch would advise TF32 on every run, but what is left in fp32 is meant to be exact.
    warnings.filterwarnings("ignore", "TensorFloat32 tensor cores")


def cache_folder() -> Path:
    """One for each kind of CPU, since machines may share a home and code is `-march=native`."""
    features = torch.cpu.get_capabilities().items()
    kind = {key: value for key, value in features if not key.startswith("num_")}
    return Path.home() / ".cache" / "dyna-mbrl" / f"cpu-{digest(kind)}"
