"""The driver for an env that we step: learn, collect, evaluate, log, checkpoint."""

import logging
import time
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass

import numpy as np
import torch

from mbrl.core.batch import Metrics
from mbrl.core.files.run_folder import Row, RunFolder
from mbrl.errors import RunError, Stopped
from mbrl.training.loop.checkpoints import Checkpoints
from mbrl.training.loop.collector import Source
from mbrl.training.loop.evaluation import Evaluator
from mbrl.training.loop.learning import Learning
from mbrl.training.loop.metrics import Averages, MetricsLog
from mbrl.training.loop.progress import Progress
from mbrl.training.loop.schedule import Schedule
from mbrl.training.loop.stopping import Abandoned, Heeding, StopRequest

log = logging.getLogger(__name__)
Callback = Callable[[Row], object]
"""It sees each row of metrics, and stops the run by returning True."""


@dataclass
class Trainer:
    schedule: Schedule
    learning: Learning
    collector: Source
    evaluator: Evaluator | None
    folder: RunFolder
    callback: Callback | None = None
    step: int = 0

    def __post_init__(self) -> None:
        self.acting, self.stop = self.collector.acting, StopRequest()
        self._saved: tuple[int, float] | None = None  # the step, and that of the last row
        self.runtime, self.averages = self.acting.replay.runtime, Averages()
        parts = self.collector, self.learning, self.averages
        self.checkpoints = Checkpoints(self.folder, *parts, self.schedule.checkpoint_seconds)

    def run(self) -> None:
        """Train from `step` up to `schedule.steps`."""
        # Half-done learning cannot be saved. The last checkpoint leads to the same result.
        with self.stop, suppress(Abandoned):
            try:
                with ExitStack() as stack:
                    if self._begin(stack):
                        self._loop()
            except (RunError, OSError, torch.OutOfMemoryError) as error:
                saved = self.checkpoints.saved_step
                kept = f"\nThe checkpoint from step {saved} is intact." if saved else ""
                kept += " Every real step is kept." if self.acting.journal else ""
                raise RunError(f"stopped after step {self.step}: {error}{kept}") from error
            except Exception:
                # Ctrl-C also kills a running compiler, which surfaces as a failure.
                if not self.stop:
                    raise
        if self.stop:
            raise Stopped(self.checkpoints.kept_step, self.stop.signal_number)

    def _begin(self, stack: ExitStack) -> bool:
        """Whether anything is left to do."""
        step, is_single = self.step, self.collector.keeps_journal
        self.rows = stack.enter_context(closing(MetricsLog(self.folder.metrics, step)))
        steps, is_behind = self.schedule.steps, self.learning.learned_at < step - 1
        if step > steps or (step == steps and not is_behind and not self._owes_row):
            log.info("It has already done %d steps. A larger `steps` goes on.", step)
            # The policy may be damaged, or older than the checkpoint.
            self.checkpoints.save_policy(self.checkpoints.saved_step)
            return False
        if step:
            log.info("Resuming from step %d.", step)
            self.stop.unless_overdue(self.collector.rejoin_episode)
        if self.rows.last["step"] > self.checkpoints.saved_step:
            self.averages.follow(self.rows.last)
        # Rows and journalled steps always have a checkpoint before them, with the spaces' origin.
        if is_single or not step:
            self.checkpoints.save(step)
        if is_single:
            stack.enter_context(closing(self.acting.keep_journal(self.folder.journal, step)))
        if step == steps and is_behind:
            self._learn(step - 1)  # The journal brought back the last steps.
        self._save_policy()
        return True

    def _loop(self) -> None:
        schedule, warmup = self.schedule, self.schedule.random_steps
        score = "eval/return" if self.evaluator else "train/return"
        progress = Progress(self.step, schedule.steps, warmup, self.rows.resumed_return)
        with closing(progress):
            is_called_off = self._is_called_off(self._report())
            while self.step < schedule.steps and not self.stop and not is_called_off:
                self._learn(self.step)
                self._collect()
                progress.show(self.step, (row := self._report()).get(score))
                is_called_off = self._is_called_off(row)
                if time.monotonic() >= self.checkpoints.due_at or self.step == warmup:
                    self._save()
            self._save()

    def _learn(self, step: int) -> None:
        self.averages.add(self.stop.unless_overdue(self.learning.catch_up, step))

    def _collect(self) -> None:
        self.runtime.begin_step(self.step)
        metrics: Metrics = {}
        try:
            with self.runtime.timed(metrics, "env"):
                metrics |= self.collector.step_past_bad_readings(self.learning.explorer)
        except RunError:
            # A real system's failed step is spent, with no row.
            if self.acting.journal:
                self.step = self.acting.journal.step
                self._save()
            raise
        self.averages.add(metrics)
        self.step += 1

    @property
    def _owes_row(self) -> bool:
        return self.schedule.logs_at(self.step) and self.rows.last["step"] < self.step

    def _report(self) -> Row:
        """Evaluate and write a row, if either is due. After a stop, the resumed run does so."""
        if not self._owes_row:
            return {}
        if self.evaluator and self.schedule.evaluates_at(self.step):
            metrics: Metrics = {}
            self.runtime.begin_step(self.step)
            try:
                with self.runtime.timed(metrics, "eval"):
                    metrics |= self.evaluator(Heeding(self.learning.algorithm.policy, self.stop))
            except Abandoned:
                return {}
            self.averages.add(metrics)
        return self.rows.write(self.step, self.averages.pop())

    def _is_called_off(self, row: Row) -> bool:
        if not (row and self.callback):
            return False
        # The callback may load the run, and expects the policy that the row is about.
        if self.step == self.schedule.steps:
            self._save()
        elif self.schedule.evaluates_at(self.step):
            self._save_policy()
        try:
            answer = self.callback(row)
        except Exception:
            self._save()
            raise
        # Only a boolean, since a callback may end in a call that happens to return a number.
        return isinstance(answer, bool | np.bool_) and bool(answer)

    def _save(self) -> None:
        if (state := (self.step, self.rows.last["step"])) != self._saved:
            self.rows.sync()
            self.checkpoints.save(self.step)
            self._save_policy()
            self._saved = state

    def _save_policy(self) -> None:
        # A policy of the last step tells others that the run is finished.
        is_owing = self.step == self.schedule.steps and self._owes_row
        if (self.step or self.learning.has_begun) and not is_owing:
            self.checkpoints.save_policy(self.step)
