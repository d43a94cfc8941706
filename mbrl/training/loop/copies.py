"""Steps several envs side by side, and hands their steps to the run one at a time.

So every schedule counts real steps as with one env. A checkpoint may fall within a round, and then
holds the actions whose steps are still to come.
"""

import logging
from collections import deque
from contextlib import suppress
from typing import Any

import numpy as np
import torch

from mbrl.core.batch import Metrics
from mbrl.core.dotted import Tree
from mbrl.core.protocols import Policy
from mbrl.core.user_code import blamed
from mbrl.errors import RunError
from mbrl.experience.envs.adapter import BadReading, Env
from mbrl.experience.envs.interface import Interface, applied_to
from mbrl.experience.envs.spaces import Array
from mbrl.experience.envs.vector import Copies, FirstCopy, Start, Turn
from mbrl.training.loop.acting import Acting
from mbrl.training.loop.collector import Collector
from mbrl.training.loop.seeds import Purpose, episode_seed

log = logging.getLogger(__name__)
EPISODES_OF_A_COPY = 2**40  # Each has seeds of its own, and the first has those of a single env.


class _Stream:
    """One copy's episodes."""

    state: Array | None = None
    """None until an episode starts."""
    start: Start | None = None
    """One that has come, and is yet to be read."""

    def __init__(self, env: Env, acting: Acting) -> None:
        self.system, self.acting = Interface(env.config, env.spaces), acting

    def begin(self) -> None:
        if start := self.start:
            self.start = None
            self.state = self.system.started(*start)


class CopiesCollector(Collector):
    def __init__(self, env: Env, acting: Acting, seed: int, copies: Copies) -> None:
        """`env` gives the spaces, and `acting` serves the first copy."""
        super().__init__(env, acting, seed)
        others = (
            Acting(self.replay, n, on_policy=acting.on_policy) for n in range(1, copies.count)
        )
        self.copies, self.streams = copies, [_Stream(env, each) for each in (acting, *others)]
        self.current, self.has_started = self.streams[0], False
        self.waiting: deque[tuple[_Stream, Turn]] = deque()
        self._unfinished: dict[int, Array] = {}

    def step(self, policy: Policy) -> Metrics:
        while not self.waiting:
            self._play_round(policy)
        stream, (step, start) = self.waiting.popleft()
        self.current, stream.state, stream.start = stream, None, start
        assert step is not None
        outcome = stream.system.stepped(*step)
        stream.state = None if outcome.terminated or outcome.truncated else outcome.state
        return stream.system.success(outcome) | stream.acting.observe(outcome)

    def abandon_episode(self) -> int:
        self.current.acting.abandon_episode()
        return self.current.acting.episode - 1

    @property
    def may_repeat(self) -> bool:
        return super().may_repeat and not isinstance(self.env.gym_env, FirstCopy)

    def rejoin_episode(self) -> None:
        unfinished, self._unfinished = self._unfinished, {}
        with suppress(BadReading):
            if self.may_repeat and self._repeat_episodes(unfinished):
                return
        log.info("The unfinished episodes cannot be repeated, so new ones start.")
        self.has_started = False
        self.waiting.clear()
        for stream in self.streams:
            stream.state = stream.start = None
            stream.acting.abandon_episode()

    def state_dict(self) -> Tree:
        chosen = {s.acting.stream: torch.tensor(s.acting.action) for s, _ in self.waiting}
        chosen |= {copy: torch.tensor(action) for copy, action in self._unfinished.items()}
        others = [stream.acting.state_dict() for stream in self.streams[1:]]
        return super().state_dict() | {"others": others, "unfinished": chosen}

    def load_state_dict(self, state: Tree) -> None:
        for stream, own in zip(self.streams, [state, *state["others"]], strict=True):
            stream.acting.load_state_dict(own)
        self._unfinished = {copy: action.numpy() for copy, action in state["unfinished"].items()}

    def _play_round(self, policy: Policy) -> None:
        self._start_episodes()
        running = [stream for stream in self.streams if stream.state is not None]
        states = np.array([stream.state for stream in running])
        actions = _chosen(policy, [stream.acting for stream in running], states) if running else []
        self._send(dict(zip(running, actions, strict=True)))

    def _send(self, actions: dict[_Stream, Array]) -> None:
        spaces, systems = self.env.spaces, [stream.system for stream in actions]
        batch = np.zeros((len(self.streams), spaces.sizes.action), np.float32)
        if actions:
            chosen, masks = np.array([*actions.values()]), [system.mask for system in systems]
            batch[[stream.acting.stream for stream in actions]] = applied_to(systems, chosen, masks)
        with blamed("the env", RunError):
            turns = self.copies.step(spaces.actions.to_env(batch))
        for stream, turn in zip(self.streams, turns, strict=True):
            if stream in actions:
                self.waiting.append((stream, turn))
            else:
                stream.start = turn.start

    def _start_episodes(self) -> None:
        idle = [s for s in self.streams if s.state is None and s.start is None]
        starts: dict[int, Start] = {}
        with blamed("the env", RunError):
            if not self.has_started and isinstance(self.env.gym_env, FirstCopy):
                starts = dict(enumerate(self.copies.start(self._seed(self.streams[0]))))
            elif not self.has_started:
                starts = dict(enumerate(self.copies.start([*map(self._seed, self.streams)])))
            elif not self.copies.resets_itself:
                starts = self.copies.restart({s.acting.stream: self._seed(s) for s in idle})
        self.has_started = True
        for copy, start in starts.items():
            self.streams[copy].start = start
        for stream in self.streams:
            self.current = stream
            stream.begin()

    def _seed(self, stream: _Stream) -> int:
        episode = stream.acting.stream * EPISODES_OF_A_COPY + stream.acting.episode
        return episode_seed(self.seed, Purpose.TRAINING, episode)

    def _repeat_episodes(self, unfinished: dict[int, Array]) -> bool:
        """Copies can only step together, so each starts in time to end with the longest."""
        stored = self.replay.newest(len(self.replay)).cpu()
        scripts: dict[_Stream, list[tuple[Any, Array]]] = {}
        for copy, stream in enumerate(self.streams):
            own = stored[self.replay.sizes.unpack(stored).stream == copy]
            if (length := stream.acting.episode_length) > len(own):
                return False
            steps = self.replay.whole(own[len(own) - length :])
            scripts[stream] = [*zip(steps.state.numpy(), steps.action.numpy(), strict=True)]
            scripts[stream] += [(None, unfinished[copy])] if copy in unfinished else []
        self.copies.start([*map(self._seed, self.streams)])
        self.has_started = True
        for left in range(max(map(len, scripts.values())), 0, -1):
            playing = {s: script[-left] for s, script in scripts.items() if len(script) >= left}
            due = [
                s
                for s in self.streams
                if len(scripts[s]) == left
                or (s not in playing and self.copies.has_ended[s.acting.stream])
            ]
            for copy, start in self.copies.restart(
                {s.acting.stream: self._seed(s) for s in due}
            ).items():
                if (stream := self.streams[copy]) in playing:
                    stream.state = stream.system.started(*start)
            for stream, (state, action) in playing.items():
                if stream.state is None or not (
                    state is None or np.array_equal(state, stream.state)
                ):
                    return False
                stream.acting.begin_step(stream.state, action)
            self._send({stream: action for stream, (_, action) in playing.items()})
            for stream, (step, _) in [
                entry for entry in self.waiting if playing[entry[0]][0] is not None
            ]:
                assert step is not None
                outcome = stream.system.stepped(*step)
                if outcome.terminated or outcome.truncated:
                    return False
                stream.state = outcome.state
            self.waiting = deque(entry for entry in self.waiting if playing[entry[0]][0] is None)
        return True


def _chosen(policy: Policy, actings: list[Acting], states: Array) -> list[Array]:
    """In one batch, unless the policy has a memory, which each episode keeps apart."""
    if all(acting.carry is None for acting in actings):
        batch = torch.from_numpy(states).to(actings[0].replay.rows.device)
        actions, carry = policy.act(batch, None, explore=True)
        if carry is None:
            chosen = list(actions.detach().cpu().numpy())
            for acting, state, action in zip(actings, states, chosen, strict=True):
                acting.begin_step(state, action)
            return chosen
    return [acting.act(policy, state) for acting, state in zip(actings, states, strict=True)]
