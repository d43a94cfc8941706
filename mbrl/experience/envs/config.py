"""The settings that describe a task."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

from pydantic import PrivateAttr, field_validator, model_validator
from pydantic_core import to_json

from mbrl.core.files.names import column_names, element_keys
from mbrl.core.settings import Fraction, NonNegative, Positive, Settings, setting
from mbrl.core.user_code import Name
from mbrl.errors import InputError
from mbrl.experience.envs.rules import RULES
from mbrl.experience.envs.spaces import Spaces

LOG, OWN_LOOP = "log", "controller"
"""The ids of runs that have no env."""


class EnvConfig(Settings):
    id: Name = setting(..., "a Gymnasium id, module:Name-v0 or module:function()")
    name: str | None = setting(None, "in the folder's name and in reports, in place of the id")
    task: str | None = setting(None, "for env=dmc, such as walker-run; it is the env's name too")
    kwargs: dict[str, Any] = setting({}, "the env's own arguments, as in env.kwargs.mass=2")
    termination: Name = setting("learned", "learned, never, a preset's rule or module:function")
    reward: Name | None = setting(None, "module:function, in place of a learned reward")
    log: Name | None = setting(None, "logged transitions to start from")
    single: bool = setting(False, "a real system: one instance, and no evaluation")
    copies: int = setting(1, "envs that step side by side", ge=1, le=1024)
    processes: bool = setting(False, "give each copy a process of its own, for a slow env")
    pixels: bool = setting(False, "observe the env's rendering, at 64 by 64")
    history: int = setting(0, "earlier steps that the agent's state holds", ge=0, le=100)
    exogenous: list[int | str] = setting([], "observations that no action moves")
    labels: list[str] = setting([], "each observation's name and unit, such as T [K]")
    baseline: Name | None = setting(None, "module:name of the controller that is in use today")
    dither: Fraction | None = setting(None, "its noise, in half ranges; by default it follows it")
    cost: Name | None = setting(None, "module:function, in place of info['cost']")
    cost_limit: NonNegative | None = setting(None, "on the sum of an episode's costs")
    max_action_change: Positive | list[Positive] | None = setting(None, "the most in one step")
    integral_action: bool = setting(False, "a constant disturbance leaves no offset")
    _spaces: Spaces | None = PrivateAttr(None)

    @field_validator("termination")
    @classmethod
    def _is_known(cls, termination: str) -> str:
        if ":" not in termination and termination not in (choices := ["learned", *RULES]):
            raise ValueError(f"valid choices: {', '.join(choices)}, or module:function")
        return termination

    @field_validator("kwargs")
    @classmethod
    def _can_be_recorded(cls, kwargs: dict[str, Any]) -> dict[str, Any]:
        to_json(kwargs, fallback=_refuse)
        return kwargs

    @model_validator(mode="before")
    @classmethod
    def _named_after_its_task(cls, given: Any) -> Any:
        has_task = isinstance(given, dict) and given.get("task") and not given.get("name")
        return given | {"name": given["task"]} if has_task else given

    @property
    def arguments(self) -> dict[str, Any]:
        return self.kwargs | ({"task": self.task} if self.task else {})

    def shaped(self, spaces: Spaces) -> Spaces:
        """An env's spaces with what these settings add. Moves need a history."""
        window, given = spaces.window, self.max_action_change or []
        if spaces.images and (self.history or self.log or self.labels):
            raise InputError("images go with neither env.history, env.log nor env.labels")
        if self.pixels and self.processes:
            raise InputError("env.pixels takes no env.processes, as OpenGL does not survive a fork")
        if window.discrete and (given or self.integral_action):
            raise InputError(
                "env.max_action_change and env.integral_action take no discrete actions"
            )
        limits = given if isinstance(given, list) else [given] * window.actions
        for key, length, count in [
            ("max_action_change", len(limits), window.actions),
            ("labels", len(self.labels), window.observations),
        ]:
            if length not in (0, count):
                raise InputError(f"env.{key} should have {count} entries, and has {length}")
        return replace(
            spaces,
            history=max(self.history, 1 if limits or self.integral_action else 0),
            max_action_change=tuple(limits),
            has_integral_action=self.integral_action,
            has_cost=self.cost is not None or self.cost_limit is not None,
            labels=tuple(self.labels) or spaces.labels,
        )

    def exogenous_among(self, names: list[str], labels: Sequence[str] = ()) -> list[int]:
        """Their places. Each is given by its place from 0, or by its name in any letter case."""
        places = {str(place): place for place in range(len(names))}
        for listed in (element_keys(labels), column_names(labels), column_names(names)):
            places |= {name: place for place, name in enumerate(listed)}
        wanted = column_names(map(str, self.exogenous))
        if unknown := [name for name in wanted if name not in places]:
            raise InputError(
                f"env.exogenous has {unknown[0]}, and the observations are {', '.join(names[:50])}"
            )
        if len(found := sorted({places[name] for name in wanted})) == len(names):
            raise InputError("env.exogenous has every observation, which leaves nothing to predict")
        return found

    @property
    def is_function(self) -> bool:
        return self.id.endswith("()")

    @property
    def spaces(self) -> Spaces | None:
        """Those of a run that has begun, which hold the origin of its observations."""
        return self._spaces

    def with_spaces(self, spaces: Spaces | None) -> Self:
        copy = self.model_copy()
        copy._spaces = spaces
        return copy


def _refuse(value: object) -> None:
    raise ValueError(f"a {type(value).__name__} is no setting; pass a function that makes the env")
