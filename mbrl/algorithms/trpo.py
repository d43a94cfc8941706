"""Model-free TRPO: SLBO's learner on real data alone."""

from typing import Annotated, Any, Literal

from pydantic import Field
from torch import nn

from mbrl.data import Metrics, Sizes
from mbrl.learners.trpo import TRPOConfig, TRPOLearner
from mbrl.protocols import Policy
from mbrl.replay import Bookmark, Replay
from mbrl.runtime import Runtime


class ModelFreeTRPOConfig(TRPOConfig):
    kind: Literal["trpo"] = "trpo"
    name: str = "trpo"
    batch_size: Annotated[int, Field(ge=2, le=10**6)] = 1000

    @property
    def steps_to_repay_compiling(self) -> float:
        return 190_000


class TRPO(nn.Module):
    def __init__(self, config: ModelFreeTRPOConfig, sizes: Sizes, runtime: Runtime) -> None:
        super().__init__()
        self.config = config
        self.runtime = runtime
        self.learner = TRPOLearner(config, sizes, runtime)
        self.bookmark = Bookmark()

    @property
    def policy(self) -> Policy:
        return self.learner.policy

    def export_policy(self) -> dict[str, Any]:
        return self.learner.policy.export()

    def learn(self, replay: Replay, step: int) -> Metrics:
        metrics: Metrics = {}
        if step % self.config.batch_size == 0:
            with self.runtime.timed(metrics, "agent"):
                rows = self.bookmark.unread(replay)
                # The warm-up's actions are not the policy's, so they only set the scale.
                if step > 0:
                    metrics |= self.learner.update(rows[:, None], step)
                # Afterwards, since a new scale would no longer be the policy that made the rows.
                self.learner.policy.scale.update(replay.sizes.unpack(rows).state)
        return metrics
