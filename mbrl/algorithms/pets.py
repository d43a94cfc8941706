"""Probabilistic ensembles with trajectory sampling (Chua et al. 2018, arXiv 1805.12114).

Departures: the reward is learned, and the model is fitted every few steps, not once an episode.
The defaults are far smaller than the paper's, for return per second.
"""

from mbrl.algorithms.config import AlgorithmConfig
from mbrl.algorithms.task import Task
from mbrl.core.algorithm import Algorithm
from mbrl.core.batch import Metrics
from mbrl.core.clock import Clock
from mbrl.core.protocols import World
from mbrl.core.replay import Replay
from mbrl.core.settings import Count, setting
from mbrl.parts.policies.planner import Planner, PlannerConfig


class PETSConfig(PlannerConfig, AlgorithmConfig):
    uses = frozenset({"model", "log", "roam", "cost", "moves", "discrete"})

    fit_every: Count = setting(50, "real steps between fits of the model")

    def build(self, task: Task) -> Algorithm:
        return PETS(self, task)

    @property
    def steps_to_repay_compiling(self) -> float:
        return 1250


class PETS(Algorithm):
    world: World

    def __init__(self, config: PETSConfig, task: Task) -> None:
        self.config, self.runtime = config, task.runtime
        self.world = task.world()
        self.policy = Planner(config, self.world, task.sizes, task.runtime)

    def learn(self, replay: Replay, clock: Clock) -> Metrics:
        metrics: Metrics = {}
        if clock.every(self.config.fit_every):
            with self.runtime.timed(metrics, "model"):
                metrics |= self.world.fit(replay)
        return metrics
