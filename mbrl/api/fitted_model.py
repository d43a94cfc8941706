"""A model that is fitted on a log alone, in the env's own units."""

import logging
import math
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import gymnasium as gym
import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from mbrl.algorithms.task import Task, TaskConfig
from mbrl.api.model_env import ModelEnv
from mbrl.api.model_report import ModelReport
from mbrl.api.stored_settings import Code, with_code
from mbrl.core.dotted import Tree
from mbrl.core.files import archives
from mbrl.core.protocols import World
from mbrl.core.replay import Replay
from mbrl.core.runtime import Runtime
from mbrl.errors import InputError
from mbrl.experience.envs.spaces import Array, Spaces
from mbrl.experience.logs.log import Log
from mbrl.experience.screen import Screened
from mbrl.parts.models.ensemble import Ensemble
from mbrl.parts.models.free_run import Folds, FreeRunFit
from mbrl.parts.models.known_reward import dynamics_of
from mbrl.training.setup.preflight import Preflight

logger = logging.getLogger(__name__)
SAMPLES = 32
BATCHES_TO_REPAY_COMPILING = 10_000
ROWS_AT_ONCE = 128
MOST_STARTS = 10_000


@dataclass(eq=False, repr=False)
class FittedModel:
    """Observations and actions are flat vectors, in the order of the log's columns."""

    config: TaskConfig
    runtime: Runtime
    world: World
    logged_states: Array
    has_reward: bool
    period: float | None
    report: ModelReport | None = None
    """There is none for your own model, or for a fit that holds nothing out."""

    @classmethod
    def fit(cls, log: Log, config: TaskConfig, action_space: gym.Space[Any] | None) -> Self:
        spaces = config.env.shaped(log.spaces(action_space))
        exogenous = config.env.exogenous_among(log.labels.observations)
        env = config.env.model_copy(update={"exogenous": exogenous}).with_spaces(spaces)
        config = config.model_copy(update={"env": env})
        assert config.model is not None
        batches = getattr(config.model.fit, "first_batches", math.inf)
        runtime = Runtime(
            config.runtime, config.seed, is_short=batches < BATCHES_TO_REPAY_COMPILING
        )
        preflight = Preflight(config, compiled=runtime.compile)
        raw = Replay(spaces.sizes, len(log), runtime, "logged transitions")
        raw.add(log.to_rows(spaces, preflight.reward or (lambda state, *_: 0 * state[:, 0])))
        replay = Screened(raw, spaces)
        preflight.check_parts(replay)
        world = Task(config, runtime).world()
        world.fit(replay)
        index = torch.arange(0, len(log), math.ceil(len(log) / MOST_STARTS), device=runtime.device)
        starts = spaces.sizes.unpack(replay[index]).state.cpu().numpy().copy()
        has_reward = log.rewards is not None or bool(env.reward)
        fitted = cls(config, runtime, world, starts, has_reward, log.period)
        dynamics = dynamics_of(world.model)
        if isinstance(dynamics, Ensemble) and isinstance(config.model.fit, FreeRunFit):
            folds = Folds(replay, config.model.members, spaces.window)
            fitted.report = ModelReport.of(dynamics, folds, spaces, log.labels)
            logger.info("%s", fitted.report)
        return fitted

    @property
    def spaces(self) -> Spaces:
        assert self.config.env.spaces is not None
        return self.config.env.spaces

    def predict(self, observation: ArrayLike, action: ArrayLike) -> tuple[Array, Array, Array]:
        """The expected next observation and reward, and whether the episode would likely end.

        It takes one step, or a batch of them.
        """
        if self.spaces.history:
            raise InputError("this model predicts from several steps, so use `simulate`")
        states = self.spaces.checked_states(observation)
        actions = self.checked_actions(action, states.shape[:-1])
        self.runtime.begin_step(0)
        pieces = (self.tensor(array).split(ROWS_AT_ONCE) for array in (states, actions))
        means = [
            self.mean_step(state, action, SAMPLES) for state, action in zip(*pieces, strict=True)
        ]
        next_state, reward, terminated = (
            torch.cat(part).cpu().numpy()[0 if states.ndim == 1 else ...]
            for part in zip(*means, strict=True)
        )
        reward = reward if self.has_reward else reward * np.nan
        return self.spaces.to_observation(next_state), reward, terminated

    @torch.no_grad()
    def simulate(
        self, observations: ArrayLike, actions: ArrayLike, exogenous: ArrayLike | None = None
    ) -> Array:
        """The expected path [T + 1, S], from the first k observations [k, S] and actions [T, A].

        The path begins with those k. `exogenous` [T + 1, E] gives those inputs from the first step
        on, in the order of the log's columns. Without it, they stay as last observed.
        """
        window, inputs = self.spaces.window, list(map(int, self.config.env.exogenous))
        moves = _as_rows(actions, self.spaces.action_low.size, "actions")
        measured = _as_rows(observations, window.observations, "observations")
        if not 1 <= len(measured) <= len(moves) + 1:
            raise InputError(f"{len(moves)} actions take 1 to {len(moves) + 1} observations")
        known = measured[np.arange(len(moves) + 1).clip(max=len(measured) - 1)]
        if exogenous is not None:
            if len(given := _as_rows(exogenous, len(inputs), "exogenous inputs")) != len(known):
                raise InputError(f"{len(moves)} actions take {len(known)} rows of exogenous inputs")
            known[len(measured) :, inputs] = given[len(measured) :]
        path = self.tensor(self.spaces.to_state(known))
        state = window.first(path[:1])
        self.runtime.begin_step(0)
        for step, action in enumerate(
            self.tensor(self.checked_actions(moves, moves.shape[:1]))[:, None], 1
        ):
            if step >= len(measured):
                expected = window.newest(self._expected_state(state, action))[0]
                expected[inputs] = path[step, inputs]
                path[step] = expected
            state = window.shifted(state, action, path[step : step + 1])
        return np.vstack(
            [measured, self.spaces.to_observation(path[len(measured) :].cpu().numpy())]
        )

    def save(self, path: str | Path) -> None:
        """For `mbrl.load_model`. It replaces an earlier model of that name, and no other file."""
        refuse_to_replace(path := Path(path).expanduser())
        report = self.report and asdict(self.report)
        contents = {
            "settings": self.config.model_dump(mode="json"),
            "spaces": self.spaces.export(),
            "world": self.world_state(),
            "logged_states": torch.from_numpy(self.logged_states),
            "has_reward": self.has_reward,
            "period": self.period,
            "report": report and {key: np.asarray(part).tolist() for key, part in report.items()},
        }
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            archives.write(path, contents)
        except OSError as error:
            raise InputError(f"{path} cannot be written: {error.strerror or error}") from error

    def env(self, max_episode_steps: int = 100) -> gym.Env[Array, Array]:
        """A new env that samples from the model."""
        if not self.has_reward:
            raise InputError("the log had no reward column; add one, or fit with env.reward")
        return gym.wrappers.TimeLimit(ModelEnv(self), max_episode_steps)

    def world_state(self) -> Tree:
        return {name: part.state_dict() for name, part in self.world.stateful().items()}

    def checked_actions(self, action: ArrayLike, batch: tuple[int, ...]) -> Array:
        known, flat = self.spaces.actions, np.asarray(action, dtype=np.float64)
        flat = flat[..., None] if known.layout == () and flat.shape == batch else flat
        if flat.shape != (shape := (*batch, known.low.size)) or not np.isfinite(flat).all():
            raise InputError(f"expected finite actions of shape {shape}, and got {flat}")
        if (known.are_outside(flat) & known.is_discrete).any():
            raise InputError(
                f"a discrete action is a whole number from {known.low} to {known.high}"
            )
        return known.from_flat(flat)

    def tensor(self, rows: Array) -> Tensor:
        return torch.from_numpy(np.atleast_2d(rows)).to(self.runtime.device)

    @torch.no_grad()
    def mean_step(self, state: Tensor, action: Tensor, samples: int) -> tuple[Tensor, ...]:
        noise = self.world.draw_noise(samples * len(state))
        sampled = self.world.step(state.repeat(samples, 1), action.repeat(samples, 1), noise)
        means = [part.float().unflatten(0, (samples, len(state))).mean(0) for part in sampled]
        return *means[:2], means[2] > 0.5

    def _expected_state(self, state: Tensor, action: Tensor) -> Tensor:
        if isinstance(dynamics := dynamics_of(self.world.model), Ensemble):
            return dynamics.member_means(state, action).mean(0)
        return self.mean_step(state, action, SAMPLES)[0]


def refuse_to_replace(path: Path) -> None:
    if path.expanduser().exists() and "world" not in archives.read(path.expanduser()):
        raise InputError(f"{path} is no model, so it is not replaced")


def load_model(
    path: str | Path, *, code: Code | None = None, trust_code: bool = False
) -> FittedModel:
    """On the CPU. Any code that it was fitted with comes from `code`, or under `trust_code`."""
    if not (path := Path(path).expanduser()).is_file():
        raise InputError(f"{path} is no file")
    if "world" not in (stored := archives.read(path)):
        raise InputError(f"{path} was not written by a fitted model's `save`")
    settings = {key: stored["settings"][key] for key in TaskConfig.model_fields}
    config = TaskConfig.parse(with_code(settings, code), trust_code=trust_code)
    env = config.env.with_spaces(Spaces.from_export(stored["spaces"]))
    config, runtime = config.model_copy(update={"env": env}), Runtime.plain(config.seed)
    try:
        world = restored_world(config, stored["world"], runtime)
    except RuntimeError as error:
        raise InputError(f"the weights in {path} do not fit its model's code") from error
    if report := stored["report"]:
        report = ModelReport(
            **report | {key: np.array(report[key]) for key in report if "errors" in key}
        )
    facts = stored["logged_states"].numpy(), stored["has_reward"], stored["period"], report
    return FittedModel(config, runtime, world, *facts)


def restored_world(config: TaskConfig, state: Tree, runtime: Runtime) -> World:
    world = Task(config, runtime).world()
    for name, part in world.stateful().items():
        part.load_state_dict(state[name])
    return world


def _as_rows(given: ArrayLike, width: int, name: str) -> Array:
    """A flat array is one row, or else one column."""
    try:
        rows = np.asarray(given, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"the {name} are no array of numbers: {error}") from error
    if rows.ndim < 2 and width in (1, rows.size):
        rows = rows.reshape(-1, width)
    if rows.shape[1:] != (width,) or not np.isfinite(rows).all():
        raise InputError(f"expected finite {name} of shape (steps, {width}), and got {rows}")
    return rows
