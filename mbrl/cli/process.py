"""What a process needs before it trains, be it the command itself or a launcher's worker."""

import gc
import logging
import os
import sys
from pathlib import Path


def prepare() -> None:
    # OpenMP threads that spin while they wait make runs that share cores crawl. This is read
    # when torch is imported.
    os.environ.setdefault("GOMP_SPINCOUNT", "300")
    # Importing torch and compiling make millions of objects, which the default of 700 rescans.
    gc.set_threshold(20_000)
    # So that env.id=my_env:Robot-v0 finds my_env.py. Last, so that it shadows no library.
    sys.path.append(str(Path.cwd()))
    log = logging.getLogger("mbrl")
    log.handlers, log.propagate = [logging.StreamHandler(sys.stdout)], False
    log.setLevel(logging.INFO)
