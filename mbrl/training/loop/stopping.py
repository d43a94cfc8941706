"""Turns Ctrl-C, a hang-up, SIGTERM and pre-emption into a request that is answered in time."""

import _thread
import logging
import os
import signal
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any, NamedTuple, Self

from torch import Tensor

from mbrl.core.batch import Carry
from mbrl.core.protocols import Policy, remembers_actions

log = logging.getLogger(__name__)
# submitit's handler for this signal puts the job back in the queue, and ends the process.
# Windows has neither of the two.
PREEMPTION: signal.Signals | None = getattr(
    signal, f"SIG{os.environ.get('SUBMITIT_PREEMPT_SIGNAL', 'USR2')}", None
)
HANG_UP: signal.Signals | None = getattr(signal, "SIGHUP", None)
# Slurm kills a job 30 s after SIGTERM, by default.
GRACE_SECONDS = 20.0


class Abandoned(BaseException):
    """Work was left half done, because the run has to stop."""


class StopRequest:
    def __init__(self) -> None:
        self.signal_number = 0
        self._received: set[int] = set()
        self._previous: dict[signal.Signals, Any] = {}
        self._may_abandon = self._is_overdue = False
        self._answered = threading.Event()
        self._reminder: threading.Thread | None = None

    def __bool__(self) -> bool:
        return self.signal_number != 0

    def __enter__(self) -> Self:
        # Only the main thread may handle signals.
        if threading.current_thread() is threading.main_thread():
            numbers = [signal.SIGINT, signal.SIGTERM]
            if HANG_UP and signal.getsignal(HANG_UP) == signal.SIG_DFL:  # nohup ignores it
                numbers.append(HANG_UP)
            if PREEMPTION and callable(signal.getsignal(PREEMPTION)):
                numbers.append(PREEMPTION)
            for number in dict.fromkeys(numbers):
                self._previous[number] = signal.signal(number, self._on_signal)
        return self

    def __exit__(self, *exception: object) -> None:
        self._answered.set()
        if self._reminder:
            self._reminder.join()
        for number, handler in self._previous.items():
            signal.signal(number, handler)
        if PREEMPTION and PREEMPTION in self._received:
            signal.raise_signal(PREEMPTION)  # The run is saved, so the launcher may have it now.

    def unless_overdue[ResultT](self, work: Callable[..., ResultT], *arguments: Any) -> ResultT:
        """Do `work`, but raise `Abandoned` in it once a request has waited for too long."""
        self._may_abandon = True
        try:
            return work(*arguments)
        finally:
            self._may_abandon = False

    def _on_signal(self, number: int, frame: FrameType | None) -> None:
        # Schedulers and `timeout` may send SIGTERM twice, so only Ctrl-C escalates.
        if number == signal.SIGINT and number in self._received:
            raise KeyboardInterrupt
        self._received.add(number)
        if self._is_overdue and self._may_abandon:
            raise Abandoned
        is_first, self.signal_number = not self, number
        # Whoever pressed Ctrl-C can decide how long to wait.
        if number != signal.SIGINT and not self._reminder and not self._answered.is_set():
            self._reminder = threading.Thread(target=self._remind, args=[number], daemon=True)
            self._reminder.start()
        if is_first:
            log.info("\nSaving after this step. Ctrl-C again stops at once.")

    def _remind(self, number: signal.Signals) -> None:
        while not self._answered.wait(1 if self._is_overdue else GRACE_SECONDS):
            self._is_overdue = True
            _thread.interrupt_main(number)


class Heeding(NamedTuple):
    """A policy that ends its evaluation when the run has to stop."""

    policy: Policy
    stop: StopRequest

    @property
    def remembers_actions(self) -> bool:
        return remembers_actions(self.policy)

    def act(self, state: Tensor, carry: Carry, *, explore: bool) -> tuple[Tensor, Carry]:
        if self.stop:
            raise Abandoned
        return self.policy.act(state, carry, explore=explore)
