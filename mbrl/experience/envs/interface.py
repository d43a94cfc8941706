"""One system's readings as states, and actions as its commands, whoever steps it."""

import math
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import torch

from mbrl.core.batch import Metrics
from mbrl.core.user_code import blamed, resolve
from mbrl.errors import InputError, RunError
from mbrl.experience.envs.config import EnvConfig
from mbrl.experience.envs.spaces import Array, Spaces


class BadReading(RunError):
    """The env returned a non-finite observation or reward."""


class Outcome(NamedTuple):
    state: Array
    reward: float
    terminated: bool
    truncated: bool
    action: Array | None = None
    """The one that was applied."""
    cost: float = 0.0


class Interface:
    """Call `begin`, and then `command` and `outcome` in turns."""

    subject = "the env returned"
    observation: Any
    """The latest, as it came."""
    flat: Array
    state: Array
    applied: Array | None = None
    """The episode's latest action."""
    mask: Any = None
    is_success: Any = None
    """What the last step's `info` said, if anything."""
    reports_actions = False

    def __init__(self, config: EnvConfig, spaces: Spaces) -> None:
        self.config, self.spaces = config, spaces

    def begin(self, observation: Any, *, goes_on: bool = False) -> Array:
        """The first state of an episode, or of a stretch that `goes_on` after unrecorded steps."""
        state = self._read(observation)
        if not goes_on:
            self.applied = None
            self._baseline_is_new = True
        if self.spaces.history:
            window, newest = self.spaces.window, torch.from_numpy(state)
            windowed = window.first(newest)
            if self.applied is not None:
                for _ in range(window.history):
                    windowed = window.shifted(windowed, torch.from_numpy(self.applied), newest)
            state = windowed.numpy()
        self.state = state
        return state

    def started(self, observation: Any, info: Any) -> Array:
        """From what Gymnasium's `reset` returned."""
        self.is_success = None
        self.mask = info.get("action_mask") if isinstance(info, Mapping) else None
        return self.begin(observation)

    def stepped(
        self, observation: Any, reward: Any, terminated: Any, truncated: Any, info: Any
    ) -> Outcome:
        """From what Gymnasium's `step` returned."""
        info = info if isinstance(info, Mapping) else {}
        self.is_success, self.mask = info.get("is_success"), info.get("action_mask")
        self.reports_actions |= (applied := info.get("applied_action")) is not None
        ends = bool(terminated), bool(truncated)
        return self.outcome(observation, reward, ends, applied, info.get("cost"))

    def success(self, outcome: Outcome) -> Metrics:
        if self.is_success is None or not (outcome.terminated or outcome.truncated):
            return {}
        return {"train/success": float(np.all(self.is_success))}

    def reread(self, observation: Any) -> Array:
        """The state, with another reading of the same moment."""
        newest = self._read(observation)
        self.state = np.concatenate([newest, self.state[len(newest) :]])
        return self.state

    def command(self, action: Array, mask: Any = None) -> Any:
        """In the env's form, among the choices in `mask`, and within any rate limit."""
        return self.spaces.actions.to_env(applied_to([self], np.asarray(action)[None], [mask])[0])

    def outcome(
        self, observation: Any, reward: Any, ends: tuple[bool, bool], applied: Any, cost: Any
    ) -> Outcome:
        """`applied` is None if the command was followed."""
        if applied is not None:
            self.applied = self._checked_applied(applied)
        assert self.applied is not None
        before, reward = self.flat, self._number("reward", reward)
        state = self._read(observation)
        if self.spaces.history:
            step = map(torch.from_numpy, (self.state, self.applied, state))
            state = self.spaces.window.shifted(*step).numpy()
        self.state = state
        cost = self._checked_cost(before, cost) if self.spaces.has_cost else 0.0
        return Outcome(state, reward, *ends, self.applied, cost)

    def advice(self) -> Array:
        """The baseline's action at the latest observation. Ask once a step: it may keep state."""
        with blamed(culprit := f"env.baseline={self.config.baseline}", RunError):
            if self._baseline_is_new and hasattr(self.baseline, "reset"):
                self.baseline.reset()
            self._baseline_is_new = False
            advised = self.baseline(self.observation)
        actions, flat = self.spaces.actions, self._flat_action(advised, f"{culprit} gave an action")
        if (actions.are_outside(flat) & actions.is_discrete).any():
            raise RunError(f"{culprit} gave the action {advised}, which is none of the choices")
        return actions.from_flat(flat).clip(-1, 1)

    @cached_property
    def baseline(self) -> Any:
        name = self.config.baseline
        assert name is not None
        found = resolve("env.baseline", name)
        with blamed(f"env.baseline={name}", InputError):
            return found() if isinstance(found, type) else found

    @cached_property
    def cost_function(self) -> Callable[..., Any] | None:
        return resolve("env.cost", self.config.cost) if self.config.cost else None

    def flatten(self, observation: Any) -> Array:
        try:
            flat = self.spaces.flatten(observation)
        except (TypeError, ValueError) as error:
            raise RunError(f"{self.subject} {error}") from error
        if flat.ndim > 1:
            raise RunError(f"{self.subject} a batch of observations, of shape {flat.shape}")
        return flat

    def _read(self, observation: Any) -> Array:
        state = self.spaces.to_state(flat := self.flatten(observation))
        if not (finite := np.isfinite(state)).all():
            index = finite.argmin()
            raise BadReading(
                f"{self.subject} a non-finite observation: "
                f"element {self.spaces.observation_names[index]} is {state[index]}"
            )
        self.observation, self.flat = observation, flat
        return state

    def _number(self, name: str, given: Any) -> float:
        try:
            number = float(np.asarray(given, dtype=np.float64).item())
        except (TypeError, ValueError) as error:
            raise RunError(f"{self.subject} a {name} that is not one number: {given!r}") from error
        if not math.isfinite(number):
            raise BadReading(f"{self.subject} a non-finite {name}: {number}")
        return number

    def _flat_action(self, given: Any, lead: str) -> Array:
        try:
            flat = self.spaces.actions.flatten(given)
        except (TypeError, ValueError) as error:
            shape = self.spaces.actions.layout
            raise RunError(f"{lead} that is not of shape {shape}: {given!r}") from error
        if not np.isfinite(flat).all():
            raise BadReading(f"{lead} that is not finite: {flat}")
        return flat

    def _checked_applied(self, given: Any) -> Array:
        flat, spaces = self._flat_action(given, f"{self.subject} an applied_action"), self.spaces
        is_outside = spaces.actions.are_outside(flat)
        # A log may have used only a part of the range.
        if (is_outside & (spaces.actions.is_discrete | (not spaces.is_from_log))).any():
            raise BadReading(
                f"{self.subject} the applied_action {given}, outside the bounds "
                f"{spaces.action_low} to {spaces.action_high}"
            )
        return spaces.actions.from_flat(flat)

    def _checked_cost(self, before: Array, given: Any) -> float:
        if self.cost_function:
            assert self.applied is not None
            step = before, self.spaces.actions.to_flat(self.applied), self.flat
            with blamed(f"env.cost={self.config.cost}", RunError):
                given = self.cost_function(*(torch.tensor(part[None]).double() for part in step))
        elif given is None:
            raise RunError("env.cost_limit needs a `cost` in each step's info, or env.cost")
        if (cost := self._number("cost", given)) < 0:
            raise RunError(f"a cost may not be negative, and one is {cost:g}")
        return cost


def applied_to(systems: Sequence[Interface], chosen: Array, masks: Sequence[Any]) -> Array:
    """What like systems make of the actions [B, A] that a policy chose. Each remembers its own."""
    if not np.isfinite(chosen).all():
        raise RunError("the policy chose a non-finite action")
    applied, spaces = np.array(chosen, np.float32), systems[0].spaces
    if moves := spaces.sizes.moves:
        for system, action in zip(systems, applied, strict=True):
            if system.applied is not None:
                action[:] = moves.limited(*map(torch.from_numpy, (system.applied, action))).numpy()
    if (spec := spaces.actions.spec).discrete:
        allowed = np.ones((len(applied), sum(spec.discrete)), bool)
        for row, mask in enumerate(masks):
            try:
                allowed[row] = True if mask is None else spaces.actions.allowed(mask)
            except ValueError as error:
                raise RunError(f"{systems[row].subject} {error}") from error
        applied = spec.chosen(*map(torch.from_numpy, (applied, allowed))).numpy()
    for system, action in zip(systems, applied, strict=True):
        system.applied = action
    return applied
