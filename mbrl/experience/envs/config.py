"""The settings that describe a task."""

from typing import Any, Self

from pydantic import PrivateAttr, field_validator, model_validator
from pydantic_core import to_json

from mbrl.core.files.names import column_names
from mbrl.core.settings import Settings, setting
from mbrl.core.user_code import Name
from mbrl.errors import InputError
from mbrl.experience.envs.rules import RULES
from mbrl.experience.envs.spaces import Spaces


class EnvConfig(Settings):
    id: Name = setting(..., "a Gymnasium id, module:Name-v0 or module:function()")
    name: str | None = setting(None, "in the folder's name and in reports, in place of the id")
    task: str | None = setting(None, "for env=dmc, such as walker-run; it is the env's name too")
    kwargs: dict[str, Any] = setting({}, "the env's own arguments, as in env.kwargs.mass=2")
    termination: Name = setting("learned", "learned, never, a preset's rule or module:function")
    reward: Name | None = setting(None, "module:function, in place of a learned reward")
    log: Name | None = setting(None, "logged transitions to start from")
    single: bool = setting(False, "a real system: one instance, and no evaluation")
    history: int = setting(0, "earlier steps that the agent's state holds", ge=0, le=100)
    exogenous: list[int | str] = setting([], "observations that no action moves")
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

    def exogenous_among(self, names: list[str]) -> list[int]:
        """Their places. Each is given by its place from 0, or by its name in any letter case."""
        places = {str(place): place for place in range(len(names))}
        places |= {name: place for place, name in enumerate(column_names(names))}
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
