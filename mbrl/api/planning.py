"""A planner on the model that a run has learned, whichever algorithm learned it."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from mbrl.api.agent import Agent
from mbrl.api.fitted_model import FittedModel, load_model, restored_world
from mbrl.api.snapshot import Snapshot
from mbrl.api.stored_settings import Code, stored_config
from mbrl.core.files.run_folder import RunFolder
from mbrl.core.protocols import World
from mbrl.core.runtime import Runtime
from mbrl.errors import InputError
from mbrl.experience.envs.spaces import Spaces
from mbrl.experience.envs.units import Units
from mbrl.parts.models.known_reward import KnownReward
from mbrl.parts.policies.planner import Planner, PlannerConfig
from mbrl.training.setup.part_checks import ROWS, Contract

Reward = Callable[..., Tensor]


def load_planner(
    run_dir: str | Path | FittedModel,
    seed: int | None = None,
    *,
    reward: Reward | None = None,
    critic: bool = False,
    settings: Mapping[str, Any] | None = None,
    code: Code | None = None,
    trust_code: bool = False,
) -> Agent:
    """An agent that plans on the model in a run's checkpoint, or on a fitted model or its file.

    `reward` takes the place of the run's, in the form of `env.reward`. With `critic`, the run's
    critic values the state where a plan ends. `settings` are the planner's, as `{"horizon": 5}`.
    """
    if reward and critic:
        raise InputError("the critic values the run's own reward, so it cannot go with a new one")
    if isinstance(run_dir, FittedModel) or Path(run_dir).expanduser().is_file():
        if critic:
            raise InputError("a fitted model has no critic")
        if not isinstance(run_dir, FittedModel):
            run_dir = load_model(run_dir, code=code, trust_code=trust_code)
        return _on_fitted(run_dir, seed, reward, PlannerConfig.parse({**(settings or {})}))
    folder = RunFolder(run_dir)
    config = stored_config(folder, code, trust_code=trust_code)
    inherited = (
        PlannerConfig.model_fields if isinstance(config.algo, PlannerConfig) else ["discount"]
    )
    planning = PlannerConfig.parse(
        config.algo.model_dump(include={*inherited}) | {**(settings or {})}
    )
    run = Snapshot.read(folder, config, Runtime.plain(seed))
    if (world := run.algorithm.world) is None:
        raise InputError(f"algo={config.algo.name} has no model to plan on")
    if critic and run.algorithm.critic is None:
        raise InputError(f"algo={config.algo.name} has no critic")
    world = _with_reward(world, reward, run.spaces, run.runtime)
    value = run.algorithm.critic.value if critic and run.algorithm.critic else None
    planner = Planner(planning, world, run.spaces.sizes, run.runtime, value)
    return Agent(planner, run.spaces, run.step, folder.path, run.recent.ranges)


def _on_fitted(
    model: FittedModel, seed: int | None, reward: Reward | None, planning: PlannerConfig
) -> Agent:
    if not (reward or model.has_reward):
        raise InputError("the log had no reward column, so give the planner a `reward`")
    world = restored_world(model.config, model.world_state(), runtime := Runtime.plain(seed))
    world = _with_reward(world, reward, model.spaces, runtime)
    return Agent(Planner(planning, world, model.spaces.sizes, runtime), model.spaces, 0, Path())


def _with_reward(world: World, reward: Reward | None, spaces: Spaces, runtime: Runtime) -> World:
    if reward is None:
        return world
    units, sizes = Units(spaces, runtime.device), spaces.sizes
    observation = units.observation(torch.zeros(ROWS, sizes.state))
    arguments = [observation, units.env_action(torch.zeros(ROWS, sizes.action)), observation]
    Contract("reward", gradients=False, compiled=False).function(reward, arguments, boolean=False)
    on_states = units.reward_on_states(reward)
    return world._replace(model=KnownReward(world.model, "reward", on_states, runtime))
