"""The learner's process. It keeps the run's folder, apart from the journal."""

import logging
import os
import pickle
import socket
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass
from functools import partial

import torch

from mbrl.core.files.run_folder import RunFolder
from mbrl.core.out_of_memory import memory_explained
from mbrl.errors import InputError, RunError, Stopped
from mbrl.training import experiment
from mbrl.training.live.link import Closing, Link, Published, Ready, Said, Step, Weights
from mbrl.training.loop.trainer import Trainer
from mbrl.training.setup.run_config import RunConfig

SECONDS_BETWEEN_POLICIES = 10.0  # Taking one slows several of the loop's ticks.
IDLE_SECONDS = 1.0
NICENESS = 15
LEAST_ON_TIME = 0.1  # of the warm-up


@dataclass
class LiveTrainer(Trainer):
    """Steps arrive on their own clock. Learning follows as fast as it can, and never gets ahead."""

    schedule: RunConfig
    _: KW_ONLY
    link: Link
    is_in_step: bool

    def _loop(self) -> None:
        self.weights, self.is_closing = Weights(self.learning), False
        self._learn(self._next_learning_step)
        self._save()
        self._say_ready()
        while not (self.is_closing or self.stop):
            is_behind = self.learning.learned_at < self.step
            self._take(self.link.receive(0 if is_behind else IDLE_SECONDS))
            has_learned = self.learning.learned_at < self.step and not self.is_closing
            if has_learned:
                self._learn(self._next_learning_step)
            if time.monotonic() >= self.checkpoints.due_at:
                self._save()
            is_due = time.monotonic() >= self.publish_at or self._who_acts != self.published_for
            if has_learned if self.is_in_step else is_due and not self.link.unsent:
                self._publish()
        self._save()

    def _learn(self, step: int) -> None:
        kept, warmup = len(self.acting.replay), self.learning.warmup
        if step >= warmup and kept < max(2, LEAST_ON_TIME * warmup) and not self.learning.has_begun:
            raise RunError(
                f"only {kept} of the first {self.step} steps were on time and whole; check the "
                "period, and start again in another run_dir"
            )
        super()._learn(step)

    @property
    def _next_learning_step(self) -> int:
        following = max(self.learning.learned_at + 1, self.learning.warmup)
        return min(following, self.step)

    @property
    def _who_acts(self) -> tuple[bool, float]:
        """A change, such as a retreat to the baseline, is published at once."""
        handover = self.learning.handover
        return self.learning.has_begun, float(handover.share) if handover else 1.0

    def _say_ready(self) -> None:
        config = self.schedule
        spaces = self.collector.env.spaces.export()
        self.link.send(Ready(spaces, config.logged_steps, config.head_start, self.step))
        self._publish()

    def _take(self, messages: list[Step | Closing]) -> None:
        for message in messages:
            if isinstance(message, Closing):
                self.is_closing = True
                continue
            row = message.row and torch.frombuffer(bytearray(message.row), dtype=torch.float32)
            if isinstance(row, torch.Tensor):
                reward = self.acting.replay.whole_sizes.unpack(row).reward
                metrics = self.acting.recover([row[None]]) | {"train/reward": reward}
            else:
                metrics = self.acting.recover([None])
            self.averages.add(metrics | {"time/env": 0, "train/dropped": float(row is None)})
            self.step += 1
            self._report()

    def _publish(self) -> None:
        if not self.weights.are_finite():
            raise RunError("the weights are not finite")
        learning, ranges = self.learning, self.learning.replay.ranges
        steps = learning.learned_at, self.checkpoints.saved_step
        arrays = None if ranges is None else ranges.numpy(), self.weights.to_bytes()
        self.link.send(Published(*steps, *arrays))
        self.published_for: tuple[bool, float] = self._who_acts
        self.publish_at = time.monotonic() + SECONDS_BETWEEN_POLICIES


class _Claimed(RunFolder):
    @contextmanager
    def claimed(self) -> Iterator[None]:
        """The controller holds the lock, as it may outlive this process."""
        yield


class _Forwarding(logging.Handler):
    def __init__(self, link: Link) -> None:
        super().__init__()
        self.link = link

    def emit(self, record: logging.LogRecord) -> None:
        self.link.send(Said(record.levelno, record.getMessage()))


def main(descriptor: int) -> None:
    link = Link(socket.socket(fileno=descriptor))
    log = logging.getLogger("mbrl")
    log.handlers, log.propagate = [_Forwarding(link)], False
    log.setLevel(logging.INFO)
    try:
        config, is_in_step = pickle.load(sys.stdin.buffer)
        threading.Thread(target=_end_with_the_controller, daemon=True).start()
        if not is_in_step:
            os.nice(NICENESS)
        new_trainer = partial(LiveTrainer, link=link, is_in_step=is_in_step)
        folder = _Claimed(config.folder())
        with memory_explained(), experiment.prepared(config, folder, new_trainer) as trainer:
            trainer.run()
    except (InputError, RunError, Stopped) as error:
        link.send(InputError(str(error)) if isinstance(error, InputError) else RunError(str(error)))
    link.flush(wait=True)


def _end_with_the_controller() -> None:
    """At once, so that a new one can take the folder. The journal has every step."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)
