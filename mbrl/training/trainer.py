"""The loop that every algorithm runs in: learn, collect, evaluate, log, checkpoint."""

import logging
import time
from collections.abc import Callable
from contextlib import closing
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import Field, PrivateAttr
from torch.utils._pytree import tree_leaves

from mbrl.data import Metrics
from mbrl.errors import InputError, RunError, Stopped
from mbrl.policies.uniform import UniformPolicy
from mbrl.protocols import Algorithm
from mbrl.replay import Replay
from mbrl.run_format import Row
from mbrl.runtime import Runtime
from mbrl.settings import Count, NonNegative, Settings
from mbrl.training import storage
from mbrl.training.collector import Collector
from mbrl.training.evaluation import Evaluator
from mbrl.training.metrics import Averages, MetricsLog
from mbrl.training.progress import Progress
from mbrl.training.run_folder import RunFolder
from mbrl.training.stopping import StopRequest

log = logging.getLogger(__name__)
QUICK_SAVE_SECONDS = 1.5
Callback = Callable[[Row], object]
"""It sees each row of metrics, and stops the run by returning True."""


class Schedule(Settings):
    steps: Count = 50_000
    warmup: Annotated[int, Field(ge=2, le=10**9)] = 2000
    eval_every: Count = 1000
    eval_episodes: Annotated[int, Field(ge=1, le=10_000)] = 5
    log_every: Count = 250
    checkpoint_seconds: NonNegative = 60.0
    _logged_steps: int = PrivateAttr(0)

    @property
    def random_steps(self) -> int:
        """The real steps before learning. Logged ones count towards the warm-up."""
        return max(0, self.warmup - self._logged_steps)


class Trainer:
    def __init__(
        self,
        schedule: Schedule,
        algorithm: Algorithm,
        collector: Collector,
        evaluator: Evaluator | None,
        folder: RunFolder,
        runtime: Runtime,
        before_learning: Callable[[Replay], None],
        callback: Callback | None,
    ) -> None:
        self.schedule = schedule
        self.algorithm = algorithm
        self.collector = collector
        self.evaluator = evaluator
        self.folder = folder
        self.runtime = runtime
        self.before_learning = before_learning
        self.callback = callback
        self.warmup_policy = UniformPolicy(collector.replay.sizes, runtime)
        self.averages = Averages()
        self.step = self.saved_step = 0
        self._started = time.monotonic()
        self._save_due = self._started + schedule.checkpoint_seconds

    def run(self) -> None:
        """Train up to `schedule.steps`, from the folder's checkpoint if it has one."""
        with StopRequest() as stop:
            try:
                if self.folder.checkpoint.exists():
                    self._resume()
                if self.step < self.schedule.steps:
                    self._loop(stop)
            except (RunError, OSError, torch.OutOfMemoryError) as error:
                kept = f"\nThe checkpoint from step {self.saved_step} is intact."
                raise RunError(
                    f"stopped after step {self.step}: {error}{kept if self.saved_step else ''}"
                ) from error
            except Exception:
                # Ctrl-C also kills a running compiler, which surfaces as a failure.
                if not stop:
                    raise
        if stop:
            raise Stopped(self.saved_step, stop.signal_number)

    def _loop(self, stop: StopRequest) -> None:
        schedule, warmup = self.schedule, self.schedule.random_steps
        score = "eval/return" if self.evaluator else "train/return"
        with (
            closing(MetricsLog(self.folder.metrics, self.step)) as metrics_log,
            closing(
                Progress(self.step, schedule.steps, warmup, metrics_log.resumed_return)
            ) as progress,
        ):
            while self.step < schedule.steps and not stop:
                self._learn_and_collect(metrics_log)
                is_last = self.step == schedule.steps
                # The policy does not change during the warm-up, so it is not scored there.
                is_learning = self.step >= warmup
                evaluates = is_last or (is_learning and self.step % schedule.eval_every == 0)
                if evaluates:
                    self._evaluate()
                logs = evaluates or self.step % schedule.log_every == 0
                row = self._write_row(metrics_log) if logs else {}
                progress.show(self.step, row.get(score))
                if row and self._is_called_off(row, metrics_log):
                    break
                if time.monotonic() >= self._save_due or self.step == warmup:
                    self._save(metrics_log)
            if self.step > self.saved_step:
                self._save(metrics_log)

    def _learn_and_collect(self, metrics_log: MetricsLog) -> None:
        self.runtime.begin_step(self.step)
        learning_step = self.step - self.schedule.random_steps
        if learning_step == 0:
            self.before_learning(self.collector.replay)
        if learning_step >= 0:
            self.averages.add(self.algorithm.learn(self.collector.replay, learning_step))
        policy = self.algorithm.policy if learning_step >= 0 else self.warmup_policy
        metrics: Metrics = {}
        try:
            with self.runtime.timed(metrics, "env"):
                metrics |= self.collector.step(policy)
        except RunError:
            # A real system's steps cannot be had again. The failed one is spent, with no row.
            if self.collector.env.config.single and self.step > self.saved_step:
                self.step += 1
                self._save(metrics_log)
            raise
        self.averages.add(metrics)
        self.step += 1

    def _write_row(self, metrics_log: MetricsLog) -> Row:
        wall_s, means = time.monotonic() - self._started, self.averages.pop()
        metrics_log.write(self.step, wall_s, means)
        return {"step": self.step, "wall_s": wall_s, **means}

    def _is_called_off(self, row: Row, metrics_log: MetricsLog) -> bool:
        try:
            answer = self.callback and self.callback(row)
        except Exception:
            self._save(metrics_log)
            raise
        # Only a boolean, since a callback may end in a call that happens to return a number.
        return isinstance(answer, bool | np.bool_) and bool(answer)

    def _evaluate(self) -> None:
        if self.evaluator is None:
            return
        metrics: Metrics = {}
        with self.runtime.timed(metrics, "eval"):
            metrics |= self.evaluator(self.algorithm.policy)
        self.averages.add(metrics)

    def _save(self, metrics_log: MetricsLog) -> None:
        began = time.monotonic()
        state: dict[str, Any] = {
            "step": self.step,
            "spaces": self.collector.env.spaces.export(),
            "wall_s": began - self._started,
            "algorithm": self.algorithm.state_dict(),
            "collector": self.collector.state_dict(),
            "averages": self.averages.state_dict(),
        }
        # A gradient can overflow while the loss that it came from is finite.
        tensors = filter(torch.is_tensor, tree_leaves(state["algorithm"]))
        if not all(tensor.sum().isfinite() for tensor in tensors):
            raise RunError("the weights are not finite")
        metrics_log.sync()
        storage.write(self.folder.checkpoint, state)
        self.saved_step = self.step
        self._save_policy()
        # Gigabytes of imagined data are saved less often, so that saving stays a small share.
        stretch = max(1.0, (time.monotonic() - began) / QUICK_SAVE_SECONDS)
        self._save_due = time.monotonic() + stretch * self.schedule.checkpoint_seconds

    def _save_policy(self) -> None:
        spaces, policy = self.collector.env.spaces.export(), self.algorithm.export_policy()
        contents = {"step": self.step, "spaces": spaces, "policy": policy}
        storage.write(
            self.folder.policy, {"format_version": storage.VERSION_WITH_ORIGIN, **contents}
        )

    def _resume(self) -> None:
        state = storage.read(self.folder.checkpoint)
        self.step = self.saved_step = state["step"]
        self._started -= state["wall_s"]
        try:
            # The warm-up learns nothing, so a part that failed its check can still be mended.
            if self.step > self.schedule.random_steps:
                self.algorithm.load_state_dict(state["algorithm"])
        except RuntimeError as error:
            raise InputError(
                f"{self.folder.checkpoint} does not fit; have the spaces or the model changed?"
            ) from error
        # The run may have been killed between writing the checkpoint and the policy.
        self._save_policy()
        if self.step < self.schedule.steps:
            log.info("Resuming from step %d.", self.step)
            self.collector.load_state_dict(state["collector"])
            self.averages.load_state_dict(state["averages"])
        else:
            log.info("This run has already done %d steps. A larger `steps` extends it.", self.step)
