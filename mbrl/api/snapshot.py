"""A run as its last checkpoint left it, on the CPU."""

from dataclasses import dataclass
from typing import Self

from mbrl.algorithms.config import config_class
from mbrl.api.fitted_model import FittedModel, restored_world
from mbrl.core.algorithm import Algorithm
from mbrl.core.batch import Transitions
from mbrl.core.files import archives
from mbrl.core.files.run_folder import RunFolder
from mbrl.core.replay import Replay
from mbrl.core.runtime import Runtime
from mbrl.errors import InputError
from mbrl.experience.envs.spaces import Spaces
from mbrl.experience.screen import Screened
from mbrl.training.setup.run_config import RunConfig

RECENT_ROWS = 2000


@dataclass(frozen=True)
class Snapshot:
    config: RunConfig
    spaces: Spaces
    step: int
    algorithm: Algorithm
    recent: Screened
    unseen_steps: int
    """The real steps that came after the model's last fit."""
    runtime: Runtime
    fault_readings: list[str]

    @classmethod
    def read(cls, folder: RunFolder, config: RunConfig, runtime: Runtime) -> Self:
        checkpoint = archives.read(folder.checkpoint, lazily=True)
        if (step := checkpoint["step"]) <= config.random_steps:
            raise InputError(
                f"{folder.path} has learned nothing yet: its checkpoint is from step {step}, "
                f"and the warm-up lasts {config.random_steps}"
            )
        if (spaces := config.env.spaces) is None:
            raise InputError(f"{folder.policy} does not exist; the same train command restores it")
        algorithm, stored = config.build(runtime, to_learn=False), checkpoint["replay"]
        try:
            algorithm.load_state_dict(checkpoint["algorithm"])
            unseen = stored["added"] - algorithm.world.steps_seen if algorithm.world else 0
            raw = Replay(spaces.sizes, RECENT_ROWS + unseen, runtime, "real rows")
            raw.load_state_dict(stored)
            (recent := Screened(raw, spaces)).load_state_dict(checkpoint["screen"])
        except RuntimeError as error:
            raise InputError(f"{folder.checkpoint} does not fit {folder.config}") from error
        if unseen >= len(recent):
            raise InputError(
                "the run keeps no step that its model has seen: replay_capacity is too small, or "
                "the algorithm never calls `world.fit`"
            )
        earlier = recent.readings
        recent.judge()
        readings = list(dict.fromkeys([*earlier, *recent.readings]))
        return cls(config, spaces, step, algorithm, recent, unseen, runtime, readings)

    @classmethod
    def of(cls, model: FittedModel, runtime: Runtime) -> Self:
        """As the run of a planner on it, which has kept no steps."""
        algo = config_class("pets").model_validate({"kind": "pets", "name": "a fitted model"})
        config = RunConfig.model_construct(**dict(model.config), algo=algo, warmup=0)
        algorithm = Algorithm()
        algorithm.world = restored_world(model.config, model.world_state(), runtime)
        recent = Screened(Replay(model.spaces.sizes, 1, runtime, "real rows"), model.spaces)
        return cls(config, model.spaces, 0, algorithm, recent, 0, runtime, [])

    def newest(self, count: int) -> Transitions:
        return self.recent.whole(self.recent.consecutive(count))

    @property
    def seen(self) -> Transitions:
        """The last real steps that the model was fitted to."""
        rows = self.recent.newest(len(self.recent))
        return self.recent.sizes.unpack(rows[: len(rows) - self.unseen_steps])
