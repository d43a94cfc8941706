"""A learning controller for a loop that the user owns."""

import logging
import math
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import gymnasium as gym
import numpy as np
import torch

from mbrl.api.ranges import TrainedRanges
from mbrl.api.training import as_a_command, configure
from mbrl.core.batch import Carry
from mbrl.core.dotted import flatten
from mbrl.core.files.run_folder import RunFolder
from mbrl.core.protocols import Policy
from mbrl.core.replay import Replay
from mbrl.core.runtime import Runtime, hardware
from mbrl.errors import InputError, RunError
from mbrl.experience.envs.config import OWN_LOOP
from mbrl.experience.envs.interface import Interface
from mbrl.experience.envs.layout import declared_bounds
from mbrl.experience.envs.spaces import Spaces
from mbrl.training.live.link import Step, Weights
from mbrl.training.live.remote import RemoteLearner
from mbrl.training.loop.acting import Acting
from mbrl.training.loop.collector import Source
from mbrl.training.setup.opening import learning_of
from mbrl.training.setup.run_config import RunConfig

log = logging.getLogger(__name__)
JITTER = 0.25  # of the period
ENDLESS = 10**9


class Controller:
    """Call `act` and `observe` in turns. The same `run_dir` and settings continue a run.

    With a `period` in seconds, neither call waits for the learner, and a step that takes another
    time is not learned from. Without one, `act` waits, and a seed repeats exactly.
    """

    step: int
    """The actions so far, over all restarts."""
    dropped_steps = 0
    """Those of this controller that were late, or had no usable outcome."""

    def __init__(
        self,
        observation_space: gym.Space[Any],
        action_space: gym.Space[Any],
        *,
        run_dir: str | Path,
        period: float | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self.period, self.run_dir = period, (folder := RunFolder(run_dir)).path
        config = _configured(observation_space, action_space, folder, period, settings or {})
        self._acted_at: float | None = None
        self._observed_at: float | None = None
        self._is_mid_episode = self._is_closed = self._has_told_of_failure = False
        with as_a_command(), ExitStack() as stack:
            stack.callback(_remove_if_unused, folder)
            stack.enter_context(folder.claimed())
            self._learner = RemoteLearner(config, is_in_step=period is None)
            stack.callback(self._learner.kill)
            self._prepare(config)
            stack.enter_context(closing(self._acting.keep_journal(folder.journal, self.step)))
            self._held = stack.pop_all()

    @property
    def learner_error(self) -> str | None:
        """Why learning has stopped, if it has. The last policy then acts, without exploring."""
        return str(self._learner.error) if self._learner.error else None

    def act(self, observation: Any, action_mask: Any = None) -> Any:
        """The action to apply now, in the form and the units of the action space."""
        now, system = time.monotonic(), self._system
        with self._in_the_loop():
            if self._acted_at is not None:
                raise InputError("act was called twice in a row; call observe after each action")
            if self._observed_at is None:
                state = system.begin(observation, goes_on=self._is_mid_episode)
            else:
                state = system.reread(observation)
            self._listen()
            self._ranges.warn(state[: system.spaces.window.observations])
            self._runtime.begin_step(self.step)
            action = system.command(self._acting.act(self._policy(), state), action_mask)
        self._pause = 0.0 if self._observed_at is None else now - self._observed_at
        self._acted_at, self._is_mid_episode = now, True
        self.step += 1
        return action

    def observe(
        self,
        next_observation: Any,
        reward: float,
        terminated: bool = False,
        truncated: bool = False,
        applied_action: Any = None,
        cost: float = 0.0,
    ) -> None:
        """What followed the last action. Give `applied_action` if something else was applied."""
        now, ends = time.monotonic(), (bool(terminated), bool(truncated))
        with self._in_the_loop():
            if self._acted_at is None:
                raise InputError("observe was called with no action to follow; call act first")
            self._is_mid_episode = not any(ends)
            outcome = self._system.outcome(next_observation, reward, ends, applied_action, cost)
            if not self._was_on_time(now - self._acted_at, may_be_early=ends[0]):
                self._drop_step()
                return
            self._acting.observe(outcome)
            self._learner.link.send(Step(self._acting.row.numpy().tobytes()))
            self._acted_at, self._observed_at = None, now if self._is_mid_episode else None

    def close(self) -> None:
        """Stop learning, and save the run."""
        if self._is_closed:
            return
        self._is_closed = True
        with as_a_command(), self._held:
            self._drop_step()
            if not self._learner.close():
                reason = self.learner_error or "the learner did not answer"
                log.warning("The last save failed: %s. The journal has every step.", reason)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _prepare(self, config: RunConfig) -> None:
        """A copy of the algorithm that only acts, with the weights that the learner sends."""
        learner = self._learner
        while not (learner.ready and learner.published):
            learner.listen(None)
            if learner.error:
                raise learner.error
        exported, logged_steps, head_start, self.step = learner.ready
        spaces = Spaces.from_export(exported)
        config = config.begun(spaces, logged_steps, head_start)
        self._runtime, self._system = Runtime.plain(config.seed), Interface(config.env, spaces)
        self._system.subject = "the controller was given"
        if config.env.baseline:
            _ = self._system.baseline
        replay = Replay(spaces.sizes, 1, self._runtime, "the latest step")
        self._acting = Acting(replay, on_policy=config.algo.is_on_policy)
        algorithm = config.build(self._runtime, to_learn=False)
        self._learning = learning_of(config, algorithm, Source(self._system, self._acting))
        self._weights, self._ranges = Weights(self._learning), TrainedRanges(spaces)
        self._take_policy()
        with torch.no_grad():  # Torch's first calls are slow.
            algorithm.policy.act(torch.zeros(1, spaces.sizes.state), None, explore=True)

    @contextmanager
    def _in_the_loop(self) -> Iterator[None]:
        """After a refusal, the step that was under way is dropped, and `act` may be called."""
        if self._is_closed:
            raise InputError("the controller is closed")
        threads = torch.get_num_threads()
        torch.set_num_threads(1)  # A second thread would wait for the learner's core.
        try:
            yield
        except (InputError, RunError) as error:
            self._drop_step()
            if str(error).startswith(self._system.subject):
                raise InputError(str(error)) from None
            raise
        finally:
            torch.set_num_threads(threads)

    def _listen(self) -> None:
        learner = self._learner
        learner.listen()
        self._take_policy()
        while self.period is None and self._learning.learned_at < self.step and not learner.error:
            learner.listen(None)
            self._take_policy()
        if learner.error and not self._has_told_of_failure:
            self._has_told_of_failure, self._acting.carry = True, None
            log.error("Learning has stopped: %s. The last policy goes on acting.", learner.error)

    def _take_policy(self) -> None:
        if published := self._learner.published:
            self._learner.published = None
            self._weights.load(published.weights)
            self._learning.learned_at = published.learned_at
            self._ranges.follow(published.ranges)
            if self._acting.journal:
                self._acting.journal.saved_step = published.saved_step

    def _policy(self) -> Policy:
        learning = self._learning
        if not self._learner.error:
            return learning.explorer
        if not (learning.handover or learning.has_begun or learning.is_carried):
            raise RunError(f"{self._learner.error}, before there was a policy to act with")
        return _Unexploring(learning.handover or learning.algorithm.policy)

    def _was_on_time(self, seconds: float, *, may_be_early: bool) -> bool:
        if (period := self.period) is None:
            return True
        least = 0 if may_be_early else (1 - JITTER) * period
        if least <= seconds <= (1 + JITTER) * period and self._pause <= JITTER * period:
            return True
        if math.log10(self.dropped_steps + 1).is_integer():
            log.warning(
                "Step %d took %.3g s with period=%g, so it is not learned from (%d so far).",
                *(self.step, self._pause + seconds, period, self.dropped_steps + 1),
            )
        return False

    def _drop_step(self) -> None:
        """The journal and the learner count it, and begin a new stretch."""
        journal = self._acting.journal
        if journal and (self._acted_at is not None or journal.step > self.step):
            self._acting.abandon_episode()
            self._learner.link.send(Step(None))
            self.step, self.dropped_steps = journal.step, self.dropped_steps + 1
            self._acted_at = self._observed_at = None


class _Unexploring(NamedTuple):
    policy: Policy

    def act(
        self, state: torch.Tensor, carry: Carry, *, explore: bool
    ) -> tuple[torch.Tensor, Carry]:
        return self.policy.act(state, carry, explore=False)


def _configured(
    observations: gym.Space[Any],
    actions: gym.Space[Any],
    folder: RunFolder,
    period: float | None,
    settings: Mapping[str, Any],
) -> RunConfig:
    if period is not None and not (isinstance(period, int | float) and 0 < period < math.inf):
        raise InputError(f"period should be a positive number of seconds, and is {period!r}")
    fixed = {"steps": ENDLESS, "run_dir": folder.path, "env.single": True}
    fixed |= {"env.kwargs.period": period}
    if taken := flatten(settings).keys() & {*fixed, "env", "env.id"}:
        raise InputError(f"a controller sets {min(taken)} itself")
    spare_cores = min(max(hardware.usable_cores() - 1, 1), hardware.MOST_AUTO_THREADS)
    usual = {"algo": "dhmbpo"} | ({"runtime.threads": spare_cores} if period else {})
    config = configure(OWN_LOOP, None, usual | flatten(settings) | fixed)
    spaces, bounds = Spaces.between(observations, actions), declared_bounds(observations)
    # The origin must be on the disk before the first step, so no reading can give it.
    spaces = spaces.centred_on(np.clip(0, *bounds), bounds)
    return config.model_copy(update={"env": config.env.with_spaces(spaces)})


def _remove_if_unused(folder: RunFolder) -> None:
    if not folder.config.exists():
        with suppress(OSError):
            (folder.path / ".lock").unlink(missing_ok=True)
            folder.path.rmdir()
