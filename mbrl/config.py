"""All the settings of one run."""

import re
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, ValidationError, model_validator

from mbrl.algorithms.dhmbpo import DHMBPOConfig
from mbrl.algorithms.mbpo import BranchingConfig, MBPOConfig
from mbrl.algorithms.pets import PETSConfig
from mbrl.algorithms.sac import ModelFreeSACConfig
from mbrl.algorithms.slbo import SLBOConfig
from mbrl.algorithms.trpo import ModelFreeTRPOConfig
from mbrl.envs.config import EnvConfig
from mbrl.envs.spaces import Spaces
from mbrl.errors import InputError
from mbrl.learners.actor_critic import ActorCriticConfig
from mbrl.models.bonus import BonusConfig
from mbrl.models.config import EnsembleConfig
from mbrl.models.uncertainty_limit import UncertaintyLimitConfig
from mbrl.policies.pink import PinkNoiseConfig
from mbrl.run_format import LEARNING_KEYS, digest, flatten
from mbrl.runtime import RuntimeConfig
from mbrl.search.config import GuidedSearchConfig
from mbrl.search.hill_climb import HillClimbSearchConfig
from mbrl.search.initial import InitialSearchConfig
from mbrl.search.predecessor import PredecessorSearchConfig
from mbrl.search.recent import RecentSearchConfig
from mbrl.search.td_error import TDErrorSearchConfig
from mbrl.search.uniform import UniformSearchConfig
from mbrl.settings import ADDED, NAMING, Count, explain
from mbrl.training.trainer import Schedule
from mbrl.user_code import UNTRUSTED

ModelBasedConfig = MBPOConfig | DHMBPOConfig | SLBOConfig | PETSConfig
ModelFreeConfig = ModelFreeSACConfig | ModelFreeTRPOConfig
AnySearchConfig = (
    UniformSearchConfig
    | RecentSearchConfig
    | InitialSearchConfig
    | TDErrorSearchConfig
    | PredecessorSearchConfig
    | HillClimbSearchConfig
)
CODE_KEYS = ("env.reward", "env.termination", "model.custom", "model.head", "search.custom")


class RunConfig(Schedule):
    seed: Annotated[int, Field(ge=0, lt=2**63)] = 0
    run_dir: Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)] | None = None
    replay_capacity: Annotated[Count, Field(ge=2)] = 1_000_000
    runtime: RuntimeConfig = RuntimeConfig()
    env: EnvConfig
    algo: Annotated[ModelBasedConfig | ModelFreeConfig, Field(discriminator="kind")]
    model: EnsembleConfig | None = None
    search: Annotated[AnySearchConfig, Field(discriminator="kind")] | None = None
    horizon: Annotated[UncertaintyLimitConfig | None, ADDED] = None
    bonus: Annotated[BonusConfig | None, ADDED] = None
    noise: Annotated[PinkNoiseConfig | None, ADDED] = None

    @classmethod
    def parse(cls, given: dict[str, Any], *, trust_code: bool = True) -> Self:
        try:
            return cls.model_validate(given, context=None if trust_code else UNTRUSTED)
        except ValidationError as error:
            raise InputError(explain(error, given)) from None

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        is_model_based = isinstance(self.algo, ModelBasedConfig)
        # A planner imagines from the state that it is in.
        has_search = is_model_based and not isinstance(self.algo, PETSConfig)
        for key, is_needed in [("model", is_model_based), ("search", has_search)]:
            if (getattr(self, key) is not None) != is_needed:
                verb = "needs a" if is_needed else "has no"
                raise ValueError(f"algo={self.algo.name} {verb} {key}")
        if isinstance(algo := self.algo, ModelFreeTRPOConfig):
            if algo.batch_size > self.replay_capacity:
                raise ValueError(f"replay_capacity should hold algo.batch_size={algo.batch_size}")
            if self.env.log:
                raise ValueError(f"algo={algo.name} is on-policy, so it has no use for env.log")
        return self

    @model_validator(mode="after")
    def _switches_apply(self) -> Self:
        algo, model = self.algo, self.model
        if self.noise and not isinstance(algo, ActorCriticConfig):
            raise ValueError(f"noise={self.noise.kind} needs sac, mbpo or dhmbpo, not {algo.name}")
        guided = self.search if isinstance(self.search, GuidedSearchConfig) else None
        for key, switch in ("search", guided), ("horizon", self.horizon), ("bonus", self.bonus):
            if switch is None:
                continue
            if not isinstance(algo, BranchingConfig):
                raise ValueError(f"{key}={switch.kind} needs mbpo or dhmbpo, not {algo.name}")
            if switch is not guided and model and model.predicting_members < 2:
                raise ValueError(f"{key}={switch.kind} needs a model of two or more members")
            if switch is self.horizon and algo.rollout.longest_horizon == 1:
                raise ValueError(
                    f"{key}={switch.kind} cuts rollouts short, and these have one step; "
                    "raise algo.rollout.horizon"
                )
        return self

    def begun(self, spaces: Spaces | None, logged_steps: int) -> Self:
        """With what a run learns as it begins, which is no setting."""
        copy = self.model_copy(update={"env": self.env.with_spaces(spaces)})
        copy._logged_steps = logged_steps
        return copy

    def learning_settings(self, context: str | None = None) -> dict[str, Any]:
        """By dotted key, all that decides what a seed has learned after a number of steps."""
        return flatten(self.model_dump(mode="json", include=LEARNING_KEYS, context=context))

    def differences(self, stored: Self) -> list[str]:
        """Why this run cannot continue `stored`."""
        ours, theirs = (run.learning_settings() | {"seed": run.seed} for run in (self, stored))
        return [
            f"{key}: {theirs.get(key, 'unset')} there, {ours.get(key, 'unset')} now"
            for key in ours | theirs
            if ours.get(key, ...) != theirs.get(key, ...)
        ]

    @property
    def has_code(self) -> bool:
        """Whether any part of the algorithm is the user's own."""
        # A termination always has a name, and only the user's has a colon in it.
        settings = self.learning_settings() | {"env.termination": ":" in self.env.termination}
        return any(settings.get(key) for key in CODE_KEYS)

    @property
    def is_short(self) -> bool:
        """Whether a cold compile would cost more than it saves; docs/performance.md has figures."""
        return self.steps - self.random_steps < self.algo.steps_to_repay_compiling

    @property
    def settings_id(self) -> str:
        """The hash in the name of the run's default folder."""
        return digest(self.learning_settings(NAMING))

    def folder(self) -> Path:
        if self.run_dir is not None:
            return Path(self.run_dir)
        env, algo = _path_part(self.env.name or self.env.id), _path_part(self.algo.name)
        return Path("runs", env, f"{algo}-{self.settings_id}", f"seed{self.seed}")


def _path_part(name: str) -> str:
    return re.sub(r"[^\w-]", "_", name)[:100]
