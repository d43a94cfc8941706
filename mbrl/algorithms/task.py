"""What an algorithm, or a part of the user's own, is built from."""

from collections.abc import Callable
from typing import Annotated, Any, cast

import numpy as np
from pydantic import Field
from torch import Tensor, nn

from mbrl.core.protocols import (
    Actor,
    Branching,
    Model,
    Policy,
    SearchControl,
    Termination,
    Uncertainty,
    World,
)
from mbrl.core.replay import Replay
from mbrl.core.runtime import Runtime, RuntimeConfig
from mbrl.core.scales import RewardScale
from mbrl.core.settings import Count, Settings, setting
from mbrl.core.user_code import blamed, resolve
from mbrl.errors import InputError
from mbrl.experience.envs.config import EnvConfig
from mbrl.experience.envs.rules import RULES
from mbrl.experience.envs.units import Units
from mbrl.parts.imagination.bonus import BonusConfig, DisagreementBonus
from mbrl.parts.imagination.rollout import PairedRollout, Rollout
from mbrl.parts.imagination.uncertainty_limit import UncertaintyLimit, UncertaintyLimitConfig
from mbrl.parts.models.categories import Category
from mbrl.parts.models.config import EnsembleConfig
from mbrl.parts.models.constraint import Constraint
from mbrl.parts.models.ensemble import Ensemble
from mbrl.parts.models.known_reward import KnownReward, dynamics_of
from mbrl.parts.models.termination import CheckedRule, LearnedTermination
from mbrl.parts.policies.pink import PinkNoise, PinkNoiseConfig
from mbrl.parts.search import AnySearch
from mbrl.parts.search.config import Guide, GuidedSearchConfig


class TaskConfig(Settings):
    """A run's settings, less those of its algorithm and its schedule."""

    seed: int = setting(0, "of every random number in the run", ge=0, lt=2**63)
    replay_capacity: Count = setting(1_000_000, "real transitions that are kept", ge=2)
    runtime: RuntimeConfig = RuntimeConfig()
    env: EnvConfig
    model: EnsembleConfig | None = setting(None, "the dynamics model, chosen by model=")
    search: Annotated[AnySearch, Field(discriminator="kind")] | None = setting(
        None, "the states to imagine from, chosen by search="
    )
    horizon: UncertaintyLimitConfig | None = setting(None, "fixed, unless horizon= is chosen")
    bonus: BonusConfig | None = setting(None, "no exploration bonus, unless bonus= is chosen")
    noise: PinkNoiseConfig | None = setting(None, "white action noise, unless noise= is chosen")
    init: str | None = setting(None, "a run whose policy, critic and model to start from")

    @property
    def anchored_steps(self) -> float:
        """Those of learning on others' data, before the policy gathers any of its own."""
        return 0


class Task(Units):
    """Each method builds a part as the run's settings ask. A switch wraps the part it changes."""

    def __init__(self, config: TaskConfig, runtime: Runtime, learning_steps: int = 0) -> None:
        """With no `learning_steps`, the algorithm is only to be used or looked at."""
        spaces = config.env.spaces
        assert spaces is not None
        super().__init__(spaces, runtime.device)
        self.config = config
        self.sizes = spaces.sizes
        self.exogenous = config.env.exogenous_among(spaces.observation_names, spaces.labels)
        origin = np.broadcast_to(spaces.origin, spaces.window.observations)
        self.categories = [
            Category(place, first - float(origin[place]), classes)
            for place, first, classes in spaces.categories
        ]
        self.runtime = runtime
        self.learning_steps = learning_steps
        self.rewards = RewardScale(runtime.device, config.bonus.weight if config.bonus else 0.0)

    def world(self) -> World:
        env, custom = self.config.env, self.config.model and self.config.model.custom
        model: Model = self.own_part("model.custom", custom) if custom else self.ensemble()
        if env.reward:
            reward = self.reward_on_states(resolve("env.reward", env.reward))
            model = KnownReward(model, env.reward, reward, self.runtime)
        return World(model, self.termination(), self.constraint())

    def constraint(self) -> Constraint | None:
        if (limit := (env := self.config.env).cost_limit) is None:
            return None
        function = None
        if env.cost and self.learning_steps:
            function = self.reward_on_states(resolve("env.cost", env.cost))
        return Constraint(limit, function, self.sizes, self.runtime)

    def ensemble(self, physics: Callable[[Tensor, Tensor], Tensor] | None = None) -> Model:
        """The built-in model, with the run's settings. It learns what `physics` leaves out.

        `physics` maps observations [B, S] and actions [B, A] to next observations, in the env's
        units.
        """
        if self.config.model is None:
            raise InputError('the algorithm builds a model, so its `uses` should have "model"')
        on_states = self.physics_on_states(physics) if physics else None
        parts = self.sizes, self.runtime, self.window, on_states, self.exogenous
        return Ensemble(self.config.model, *parts, self.categories)

    def termination(self) -> Termination:
        if (name := self.config.env.termination) == "learned":
            return LearnedTermination(self.sizes, self.runtime)
        rule = RULES.get(name) or resolve("env.termination", name)
        return CheckedRule(name, lambda state: rule(self.observation(state)), self.runtime)

    def with_bonus(self, world: World) -> World:
        if (bonus := self.config.bonus) is None:
            return world
        uncertainty = _uncertainty(world.model, f"bonus={bonus.kind}")
        model = DisagreementBonus(bonus, world.model, uncertainty, self.rewards.unit)
        return world._replace(model=model)

    def rollout(self, world: World, actor: Actor, pair_span: int = 0) -> Branching:
        """Imagined steps, with any bonus, and as far as `horizon` allows."""
        parts = self.with_bonus(world), actor, self.sizes, self.runtime
        rollout = PairedRollout(*parts, pair_span) if pair_span else Rollout(*parts)
        if (limit := self.config.horizon) is None:
            return rollout
        uncertainty = _uncertainty(world.model, f"horizon={limit.kind}")
        return UncertaintyLimit(limit, rollout, uncertainty, self.sizes, self.runtime)

    def search(self, guide: Guide | None = None) -> SearchControl:
        if (search := self.config.search) is None:
            raise InputError('the algorithm builds a search, so its `uses` should have "search"')
        if search.custom:
            return cast(SearchControl, self.own_part("search.custom", search.custom))
        if not isinstance(search, GuidedSearchConfig):
            return search
        if guide is None:
            raise InputError(f"search={search.kind} needs a learner with `value` and `td_errors`")
        return search.build(guide)

    def explorer(self, actor: Actor) -> Policy:
        return PinkNoise(self.config.noise, actor) if self.config.noise else actor

    def buffer(self, capacity: int, purpose: str = "imagined transitions") -> Replay:
        """It can take gigabytes, so an algorithm that will not learn gets next to none."""
        return Replay(self.sizes, capacity if self.learning_steps else 1, self.runtime, purpose)

    def own_part(self, key: str, name: str) -> Any:
        """The part that the setting `key` names, on the run's device."""
        with blamed(f"{key}={name}", InputError), self.runtime.seeding_torch():
            part = resolve(key, name)(self)
        return part.to(self.runtime.device) if isinstance(part, nn.Module) else part


def _uncertainty(model: Model, switch: str) -> Uncertainty:
    if (uncertainty := getattr(dynamics_of(model), "uncertainty", None)) is None:
        raise InputError(f"{switch} needs model.custom to have `uncertainty(state, action)`")
    return cast(Uncertainty, uncertainty)
