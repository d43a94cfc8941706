"""Probabilistic ensembles with trajectory sampling (Chua et al. 2018, arXiv 1805.12114).

Departures: the reward is learned, and the model is fitted every few steps, not once an episode.
The defaults are far smaller than the paper's, for return per second.
"""

from typing import Any, Literal

from torch import nn

from mbrl.data import Metrics, Sizes
from mbrl.policies.planner import Planner, PlannerConfig
from mbrl.protocols import Model, Termination
from mbrl.replay import Replay
from mbrl.runtime import Runtime
from mbrl.settings import Count


class PETSConfig(PlannerConfig):
    kind: Literal["pets"] = "pets"
    name: str = "pets"
    fit_every: Count = 50

    @property
    def steps_to_repay_compiling(self) -> float:
        return 1250


class PETS(nn.Module):
    def __init__(
        self,
        config: PETSConfig,
        model: Model,
        termination: Termination,
        sizes: Sizes,
        runtime: Runtime,
    ) -> None:
        super().__init__()
        self.config = config
        self.model = model
        self.termination = termination
        self.runtime = runtime
        self.policy = Planner(config, model, termination, sizes, runtime)

    def export_policy(self) -> dict[str, Any]:
        return {"kind": "planner", "weights": self.state_dict()}

    def learn(self, replay: Replay, step: int) -> Metrics:
        metrics: Metrics = {}
        if step % self.config.fit_every == 0:
            with self.runtime.timed(metrics, "model"):
                metrics |= self.termination.fit(replay) | self.model.fit(replay)
        return metrics
