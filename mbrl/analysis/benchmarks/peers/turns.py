"""A contestant's side of a race: work for a turn, report, and wait while the others work."""

import json
import sys
import time
from functools import cache
from typing import Any

MARK = "turn: "


@cache
def orders() -> dict[str, Any]:
    given: dict[str, Any] = json.loads(sys.argv[1])
    return given


def report(**facts: Any) -> None:
    import resource  # Windows has none, and the rest of `mbrl benchmark` does not need it.

    unit = 1 if sys.platform == "darwin" else 1024
    peak = unit * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    print(f"\n{MARK}{json.dumps({'peak_gb': peak / 1e9, **facts})}", flush=True)


class Turns:
    """The first turn is the untimed one, which lasts until the contestant has settled."""

    def __init__(self) -> None:
        self.left, self.length = orders()["settling"], orders()["turn"]
        self.began = time.perf_counter()

    def count(self, steps: int = 1) -> None:
        """Call it after each step. The process ends in here, when the race is over."""
        self.left -= steps
        if self.left == 0:
            seconds = time.perf_counter() - self.began
            report(seconds=seconds, **self.details())
            if not sys.stdin.readline():
                sys.exit()
            self.left, self.began = self.length, time.perf_counter()

    def details(self) -> dict[str, Any]:
        return {}
