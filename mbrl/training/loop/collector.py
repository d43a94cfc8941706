"""Where a run's steps come from: an env that we step, or nowhere."""

import logging
from collections import deque
from contextlib import suppress

import numpy as np

from mbrl.core.batch import Metrics
from mbrl.core.dotted import Tree
from mbrl.core.protocols import Policy
from mbrl.errors import RunError
from mbrl.experience.envs.adapter import BadReading, Env
from mbrl.experience.envs.interface import Interface
from mbrl.experience.envs.spaces import Array
from mbrl.training.loop.acting import Acting
from mbrl.training.loop.metrics import BAD_READINGS
from mbrl.training.loop.seeds import Purpose, episode_seed

log = logging.getLogger(__name__)
# So many bad steps among the latest are no rare glitch.
TOO_MANY_BAD, LATEST_STEPS = 10, 100


class Source:
    """It gathers nothing, as for a run on a log alone."""

    keeps_journal = False

    def __init__(self, env: Interface, acting: Acting) -> None:
        self.env = env
        self.acting = acting
        self.replay = acting.replay

    def step_past_bad_readings(self, policy: Policy) -> Metrics:
        return {}

    def rejoin_episode(self) -> None:
        """After a checkpoint is loaded."""
        if self.acting.episode_length:
            self.acting.abandon_episode()

    def state_dict(self) -> Tree:
        return self.acting.state_dict()

    def load_state_dict(self, state: Tree) -> None:
        self.acting.load_state_dict(state)


class Collector(Source):
    env: Env
    state: Array

    def __init__(self, env: Env, acting: Acting, seed: int) -> None:
        super().__init__(env, acting)
        self.seed, self.keeps_journal = seed, env.config.single
        self._were_bad: deque[bool] = deque(maxlen=LATEST_STEPS)

    def step(self, policy: Policy) -> Metrics:
        if self.acting.episode_length == 0:
            self._reset_env()
        outcome = self.env.step(self.acting.act(policy, self.state))
        self.state = outcome.state
        # A system that never resets has no returns to show.
        metrics: Metrics = {"train/reward": outcome.reward} if self.env.config.single else {}
        return metrics | self.env.success(outcome) | self.acting.observe(outcome)

    def abandon_episode(self) -> int:
        """The one whose step has just failed. It returns its number."""
        self.acting.abandon_episode()
        return self.acting.episode - 1

    def step_past_bad_readings(self, policy: Policy) -> Metrics:
        """A simulator's rare bad step ends its episode, and leaves no row."""
        self._were_bad.append(False)
        try:
            return self.step(policy)
        except BadReading as error:
            if self.env.config.single:
                raise  # A real system with a failed sensor gets no further action.
            self._were_bad[-1] = True
            if (count := sum(self._were_bad)) >= TOO_MANY_BAD:
                latest = len(self._were_bad)
                raise RunError(f"{error}; {count} of the last {latest} steps were bad") from error
            log.warning("Episode %d ends early, as %s.", self.abandon_episode(), error)
            return {BAD_READINGS: 1.0}

    def rejoin_episode(self) -> None:
        with suppress(BadReading):
            if not self.acting.episode_length or self._repeat_episode():
                return
        log.info("The unfinished episode cannot be repeated, so a new one starts.")
        self.acting.abandon_episode()

    @property
    def may_repeat(self) -> bool:
        spec = self.env.gym_env.spec
        return not (self.env.config.single or (spec and spec.nondeterministic))

    def _reset_env(self) -> None:
        self.state = self.env.reset(episode_seed(self.seed, Purpose.TRAINING, self.acting.episode))

    def _repeat_episode(self) -> bool:
        """Bring the env back to where it was by repeating the episode's actions.

        Copying a MuJoCo env, or setting its state, does not restore it exactly. No action is
        sent unless the env is in the very state in which that action was chosen.
        """
        if not self.may_repeat or (length := self.acting.episode_length) > len(self.replay):
            return False
        episode = self.replay.whole(self.replay.newest(length).cpu())
        self._reset_env()
        for state, action in zip(episode.state.numpy(), episode.action.numpy(), strict=True):
            if not np.array_equal(self.state, state):
                return False
            if self.env.config.baseline:
                self.env.advice()  # It may keep state.
            self.state, _, terminated, truncated, *_ = self.env.step(action)
            if terminated or truncated:
                return False
        return np.array_equal(self.state, episode.next_state[-1].numpy())
