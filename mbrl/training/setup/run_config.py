"""All the settings of one run."""

import math
import re
from pathlib import Path
from typing import Any, Self

from pydantic import (
    PrivateAttr,
    SerializeAsAny,
    TypeAdapter,
    ValidationInfo,
    field_validator,
    model_validator,
)

from mbrl.algorithms.config import AlgorithmConfig, built_in, config_class
from mbrl.algorithms.task import Task, TaskConfig
from mbrl.core.algorithm import Algorithm
from mbrl.core.batch import Sizes
from mbrl.core.dotted import Tree, digest, merge
from mbrl.core.files.migrations import SWITCHES, identity, learning_settings
from mbrl.core.redaction import redacted
from mbrl.core.runtime import Runtime
from mbrl.core.settings import setting
from mbrl.core.user_code import Name, blamed
from mbrl.errors import InputError
from mbrl.experience.envs.config import LOG
from mbrl.experience.envs.spaces import Spaces
from mbrl.parts.search.config import GuidedSearchConfig
from mbrl.training.loop.schedule import Schedule

CODE_KEYS = (
    *("algo.kind", "env.reward", "env.termination"),
    *("model.custom", "model.head", "search.custom"),
)
DEFAULT_PARTS: Tree = {"model": {}, "search": {"kind": "recent"}}
ENV_USES = [
    *(("log", "log"), ("model", "baseline"), ("cost", "cost_limit")),
    *(("moves", "max_action_change"), ("integral", "integral_action")),
]
MOST_HEAD_START = 10_000
NAME = TypeAdapter[str](Name)


class RunConfig(TaskConfig, Schedule):
    run_dir: str | None = setting(
        None, "default: runs/<env>/<algo>-<hash>/seed<n>", min_length=1, coerce_numbers_to_str=True
    )
    roam: bool = setting(True, "hold random actions until a sparse reward has been found")
    pretrain: int | None = setting(
        None, "steps of learning on a log, or a baseline's warm-up, before acting", ge=0, le=10**9
    )
    _head_start: int | None = PrivateAttr(None)
    algo: SerializeAsAny[AlgorithmConfig]

    @model_validator(mode="before")
    @classmethod
    def _add_the_parts_in_use(cls, given: Any, info: ValidationInfo) -> Any:
        if not isinstance(given, dict) or not isinstance(given.get("algo"), dict):
            return given
        uses = _class_of(given["algo"], info).uses
        return merge({key: part for key, part in DEFAULT_PARTS.items() if key in uses}, given)

    @field_validator("algo", mode="before")
    @classmethod
    def _in_its_own_class(cls, algo: Any, info: ValidationInfo) -> Any:
        if not isinstance(algo, dict):
            return algo
        config = _class_of(algo, info)
        name = {"name": str(algo["kind"])} if config.model_fields["name"].is_required() else {}
        return config.model_validate(name | algo, context=info.context)

    @model_validator(mode="after")
    def _parts_are_used(self) -> Self:
        algo, search = self.algo, self.search
        for key in DEFAULT_PARTS:
            if (getattr(self, key) is None) == (key in algo.uses):
                verb = "needs a" if key in algo.uses else "has no"
                raise ValueError(f"algo={algo.name} {verb} {key}")
        asked = {key: f"{key}={part.kind}" for key in SWITCHES if (part := getattr(self, key))}
        for use, key in ENV_USES:
            value = getattr(self.env, key)
            asked |= {} if value is None or value is False else {use: f"env.{key}"}
        if self.is_offline and (not self.env.log or self.env.baseline or "cost" in asked):
            raise ValueError("a run on a log needs env.log, and takes no baseline or cost_limit")
        if isinstance(search, GuidedSearchConfig):
            asked["guided_search"] = f"search={search.kind}"
        for use, words in asked.items():
            if use not in algo.uses:
                raise ValueError(f"{words} needs algo={_able_to(use)}, not {algo.name}")
            if use in ("horizon", "bonus") and self.model and self.model.predicting_members < 2:
                raise ValueError(f"{words} needs a model of two or more members")
        return self

    def begun(
        self, spaces: Spaces | None, logged_steps: int, head_start: int | None = None
    ) -> Self:
        """With what a run learns as it begins, which is no setting."""
        copy = self.model_copy(update={"env": self.env.with_spaces(spaces)})
        copy._logged_steps, copy._head_start = logged_steps, head_start
        return copy

    @property
    def is_offline(self) -> bool:
        """With no env, a step is the learning that would follow a real one."""
        return self.env.id == LOG

    @property
    def random_steps(self) -> int:
        return 0 if self.is_offline else super().random_steps

    @property
    def head_start(self) -> int:
        for given in (self._head_start, 0 if self.is_offline else None, self.pretrain):
            if given is not None:
                return given
        if not (self.env.log or self.env.baseline or self.init):
            return 0
        return min(max(self._logged_steps, self.warmup) // 2, MOST_HEAD_START)

    @property
    def anchored_steps(self) -> float:
        return math.inf if self.is_offline else self.head_start

    def refuse_unfit(self, sizes: Sizes) -> None:
        algo = self.algo
        for use, words, is_needed in [
            ("pixels", "image observations", sizes.images),
            ("discrete", "discrete actions", sizes.discrete),
        ]:
            if is_needed and use not in algo.uses:
                raise InputError(
                    f'{words} need algo={_able_to(use)}, or "{use}" in the `uses` of '
                    f"algo={algo.name}"
                )

    def build(self, runtime: Runtime, *, to_learn: bool = True) -> Algorithm:
        task = Task(self, runtime, max(1, self.steps - self.random_steps) * to_learn)
        self.refuse_unfit(task.sizes)
        with blamed(culprit := f"algo={self.algo.kind}", InputError), runtime.seeding_torch():
            algorithm = self.algo.build(task)
        if not isinstance(algorithm, Algorithm) or not hasattr(algorithm, "policy"):
            raise InputError(f"{culprit}: build should give an mbrl.Algorithm that has a policy")
        if unstored := algorithm.unstored():
            raise InputError(f"{culprit}: resuming would lose {unstored[0]}; add it to `parts`")
        return algorithm

    def learning_settings(self) -> dict[str, Any]:
        return learning_settings(self.model_dump(mode="json"))

    def differences(self, stored: Tree) -> list[str]:
        """Why this run cannot continue one with the `stored` settings."""
        ours = self.learning_settings() | {"seed": self.seed}
        theirs = learning_settings(stored) | {"seed": stored.get("seed")}
        there, now = redacted(theirs), redacted(ours)
        return [
            f"{key}: {there.get(key, 'unset')} there, {now.get(key, 'unset')} now"
            for key in ours | theirs
            if ours.get(key, ...) != theirs.get(key, ...)
        ]

    @property
    def has_code(self) -> bool:
        """Whether any part of the algorithm is the user's own."""
        return bool(code_in(self.learning_settings()))

    @property
    def may_roam(self) -> bool:
        """Never on a real system, which gets no more random actions than it was promised."""
        is_free = not (self.env.single or self.env.log or self.env.baseline or self.bonus)
        is_free = is_free and not (self.init or self.head_start or self.env.cost_limit is not None)
        return self.roam and is_free and "roam" in self.algo.uses

    @property
    def is_short(self) -> bool:
        """Whether a cold compile would cost more than it saves; docs/performance.md has figures."""
        return self.steps - self.random_steps + self.head_start < self.algo.steps_to_repay_compiling

    @property
    def settings_id(self) -> str:
        """The hash in the name of the run's default folder."""
        return digest(identity(self.model_dump(mode="json")))

    def folder(self) -> Path:
        if self.run_dir is not None:
            return Path(self.run_dir)
        env, algo = _path_part(self.env.name or self.env.id), _path_part(self.algo.name)
        return Path("runs", env, f"{algo}-{self.settings_id}", f"seed{self.seed}")


def code_in(settings: dict[str, Any]) -> set[str]:
    """The dotted keys that name the user's code."""
    # These two always have a name, and only the user's has a colon in it.
    built_in = {key for key in ("algo.kind", "env.termination") if ":" not in settings.get(key, "")}
    return {key for key in CODE_KEYS if settings.get(key)} - built_in


def _able_to(use: str) -> str:
    return "|".join(kind for kind, config in built_in().items() if use in config.uses)


def _class_of(algo: Tree, info: ValidationInfo) -> type[AlgorithmConfig]:
    return config_class(NAME.validate_python(algo.get("kind"), context=info.context))


def _path_part(name: str) -> str:
    return re.sub(r"[^\w-]", "_", name)[:100]
