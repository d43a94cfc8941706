"""Ends the process on an expected failure, with a message in place of a traceback."""

import os
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from mbrl.core.out_of_memory import memory_explained
from mbrl.errors import InputError, RunError, Stopped


@contextmanager
def short_exit() -> Iterator[None]:
    try:
        with memory_explained():
            yield
    except (InputError, RunError) as error:
        if os.environ.get("MBRL_TRACEBACK"):
            raise
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
    except Stopped as stopped:
        print(stopped)
        sys.exit(128 + stopped.signal_number)
    except BrokenPipeError:  # as in `mbrl report | head`; Python would flush again at its exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        sys.exit(1)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
