"""The settings of any algorithm, and how its `kind` finds their class."""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules
from typing import Any, ClassVar

from mbrl import algorithms
from mbrl.algorithms.task import Task
from mbrl.core.algorithm import Algorithm
from mbrl.core.settings import Discount, Settings, setting
from mbrl.core.user_code import Name, resolve


class AlgorithmConfig(Settings):
    uses: ClassVar[frozenset[str]] = frozenset({"log"})
    """Of model, gradients, search, guided_search, horizon, bonus, noise, log, roam, discrete and
    pixels; and cost, moves and integral, for those of `env`'s settings."""

    kind: Name = setting(..., "chosen by algo=")
    name: str = setting(..., "in the folder's name and in reports")
    discount: Discount = setting(0.99, "of the reward one step later")

    def build(self, task: Task) -> Algorithm:
        raise NotImplementedError

    def horizons(self, step: int) -> dict[str, int]:
        """By setting, the imagined steps that add up to how far it follows its model."""
        return {"algo.horizon": getattr(self, "horizon", 1)}

    @property
    def is_on_policy(self) -> bool:
        """Whether it learns from the actions that it chose, and not from those applied."""
        return "log" not in self.uses

    @property
    def steps_to_repay_compiling(self) -> float:
        return 5000


@cache
def built_in() -> dict[str, type[AlgorithmConfig]]:
    """By kind, which is the name of a file here. It is the last config that the file defines."""
    names = (module.name for module in iter_modules(algorithms.__path__))
    modules = {name: import_module(f"{algorithms.__name__}.{name}") for name in names}
    return {
        name: found
        for name, module in modules.items()
        for found in vars(module).values()
        if _is_config(found) and found.__module__ == module.__name__ != __name__
    }


def config_class(kind: str) -> type[AlgorithmConfig]:
    found = resolve("algo", kind) if ":" in kind else built_in().get(kind)
    if found is None or not _is_config(found):
        choices = ", ".join(built_in())
        raise ValueError(f"{kind} should be {choices}, or a subclass of mbrl.AlgorithmConfig")
    return found


def _is_config(found: Any) -> bool:
    return isinstance(found, type) and issubclass(found, AlgorithmConfig)
