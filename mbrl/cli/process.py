"""What a process needs before it trains, be it the command itself or a launcher's worker."""

import gc
import logging
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

SAFE_PATH, SET_HERE = "PYTHONSAFEPATH", "mbrl"


def prepare(*, own_modules: bool = True) -> None:
    # Importing torch and compiling make millions of objects, which the default of 700 rescans.
    gc.set_threshold(20_000)
    # Torch warns of its own use of this, in the forward-mode gradients that TRPO takes.
    warnings.filterwarnings("ignore", "`torch.jit.script` is ")
    if own_modules:
        find_own_modules()
    log = logging.getLogger("mbrl")
    log.handlers, log.propagate = [logging.StreamHandler(sys.stdout)], False
    log.setLevel(logging.INFO)


def find_own_modules() -> None:
    """So that env.id=my_env:Robot-v0 finds my_env.py. Last, so that it shadows no library.

    Libraries try to import modules that are not installed, so any file there may then run.
    """
    sys.path.append(str(Path.cwd()))
    _unset_safe_path()


@contextmanager
def safe_subprocesses() -> Iterator[None]:
    """Torch and GLFW start `python -c`, which would look in the working directory first."""
    os.environ[SAFE_PATH] = os.environ.get(SAFE_PATH) or SET_HERE
    try:
        yield
    finally:
        _unset_safe_path()


def _unset_safe_path() -> None:
    if os.environ.get(SAFE_PATH) == SET_HERE:
        del os.environ[SAFE_PATH]
