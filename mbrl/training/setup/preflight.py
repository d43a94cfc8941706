"""Checks the env, and the code that a run's settings name, before the run depends on them."""

import logging
from functools import partial

import torch

from mbrl.algorithms.task import Task, TaskConfig
from mbrl.core.replay import Replay
from mbrl.core.runtime import Runtime
from mbrl.core.user_code import blamed, resolve
from mbrl.errors import InputError
from mbrl.parts.models.fits import ContinualFit
from mbrl.parts.models.known_reward import RewardAudit
from mbrl.training.setup.part_checks import ROWS, Contract
from mbrl.training.setup.run_config import RunConfig
from mbrl.training.setup.traps import traps

log = logging.getLogger(__name__)
MOST_ROWS = 1000
BRIEF_FIT = ContinualFit(first_batches=10)


class Preflight:
    """It works on copies on the CPU, so the run's own parts and random numbers stay as they are."""

    def __init__(self, config: TaskConfig, *, compiled: bool, gradients: bool = False) -> None:
        self.config = config
        self.traps: list[str] = []
        self._contract = partial(Contract, compiled=compiled, gradients=gradients)
        brief = config.model and config.model.model_copy(update={"fit": BRIEF_FIT})
        self.task = Task(config.model_copy(update={"model": brief}), Runtime.plain(config.seed))
        name = config.env.reward
        self.reward = self.task.reward_on_states(resolve("env.reward", name)) if name else None
        self._check_functions()

    def _check_functions(self) -> None:
        """They need no real data, so they are checked at once."""
        env, model, task = self.config.env, self.config.model, self.task
        observation = task.observation(torch.zeros(ROWS, task.sizes.state))
        action = task.env_action(torch.zeros(ROWS, task.sizes.action))
        if ":" in env.termination:
            rule = resolve("env.termination", env.termination)
            contract = self._contract(f"env.termination={env.termination}")
            contract.function(rule, [observation], boolean=True)
        if env.reward:
            reward = resolve("env.reward", env.reward)
            contract = self._contract(f"env.reward={env.reward}")
            contract.function(reward, [observation, action, observation], boolean=False)
        if env.cost:
            with blamed(culprit := f"env.cost={env.cost}", InputError):
                costs = resolve("env.cost", env.cost)(observation, action, observation)
            if not torch.is_tensor(costs) or costs.shape != (ROWS,):
                raise InputError(f"{culprit} should give a tensor with one cost for each row")
        if model and model.head:
            targets = task.window.observations + 1
            with blamed(f"model.head={model.head}", InputError):
                head = resolve("model.head", model.head)(targets)
            self._contract(f"model.head={model.head}").head(head, targets)

    def check_parts(self, real: Replay) -> None:
        """With the steps that precede learning."""
        self.traps = list(traps(self.config, real)) if isinstance(self.config, RunConfig) else []
        for trap in self.traps:
            log.warning("Warning: %s", trap)
        model, search, task = self.config.model, self.config.search, self.task
        replay = Replay(real.sizes, min(len(real), MOST_ROWS), task.runtime, "rows to check with")
        replay.add(real.consecutive(MOST_ROWS).cpu())
        if model and model.custom:
            built, fresh_copy = (task.own_part("model.custom", model.custom) for _ in range(2))
            self._contract(f"model.custom={model.custom}").model(built, fresh_copy, replay)
        if search and search.custom:
            built = task.own_part("search.custom", search.custom)
            self._contract(f"search.custom={search.custom}").search(built, replay)

    def check_against(self, real: Replay) -> None:
        """Compare the rule and the reward with real data, as a run does whenever it fits."""
        env, task = self.config.env, self.task
        if env.termination != "learned":
            task.termination().fit(real)
        if env.reward and self.reward:
            RewardAudit(env.reward, self.reward, task.runtime).check(real)
