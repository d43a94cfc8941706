"""The settings of the ensemble."""

from typing import Literal, Self

from pydantic import Field, model_validator

from mbrl.core.nets import MLPConfig
from mbrl.core.settings import BatchSize, NonNegative, Positive, Rate, Settings, setting
from mbrl.core.user_code import Name
from mbrl.parts.models.fits import ContinualFit, EarlyStoppingFit, MultiStepFit
from mbrl.parts.models.free_run import FreeRunFit

Variance = Literal["residual", "local", "predicted", "mixture", "none"]
AnyFit = ContinualFit | EarlyStoppingFit | MultiStepFit | FreeRunFit


class EnsembleConfig(Settings):
    members: int = setting(4, "networks in the ensemble", ge=1, le=64)
    net: MLPConfig = MLPConfig(width=256, depth=3, skip=True)
    variance: Variance = setting("local", "local, residual, predicted, mixture or none")
    components: int = setting(4, "Gaussians in a mixture", ge=2, le=64)
    noise_gain: NonNegative = setting(1.0, "multiplies the noise of imagined steps")
    loss: Literal["norm", "squared"] = setting("norm", "of the error: norm or squared")
    standardise_targets: bool = setting(True, "standardise the change of state and the reward")
    batch_size: BatchSize = setting(256, "transitions for each member in a gradient step")
    lr: Rate = setting(2e-3, "learning rate")
    weight_decay: NonNegative = setting(0.05, "AdamW's weight decay")
    l2_by_layer: tuple[NonNegative, ...] = setting((), "an L2 penalty for each layer")
    max_gradient_norm: Positive | None = setting(None, "clips the gradient")
    fit: AnyFit = Field(ContinualFit(), discriminator="kind")
    head: Name | None = setting(None, "module:name of your own loss and distribution")
    custom: Name | None = setting(None, "module:name of your own model")

    @property
    def predicting_members(self) -> int:
        return self.fit.elites if isinstance(self.fit, EarlyStoppingFit) else self.members

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if self.predicting_members > self.members:
            raise ValueError(f"fit.elites={self.predicting_members} exceeds members={self.members}")
        if self.variance in ("predicted", "mixture") and self.loss != "norm":
            raise ValueError(
                f"variance={self.variance} has its own loss, so it cannot be {self.loss}"
            )
        if len(self.l2_by_layer) not in (0, self.net.depth + 1):
            raise ValueError(f"l2_by_layer should be [] or have {self.net.depth + 1} entries")
        return self

    @model_validator(mode="after")
    def _mixture_is_left_whole(self) -> Self:
        if self.variance != "mixture":
            return self
        if self.head:
            raise ValueError(f"head={self.head} would replace the mixture; choose one of them")
        if self.noise_gain != 1:
            raise ValueError("noise_gain would distort the odds of a mixture's components")
        if isinstance(self.fit, MultiStepFit):
            raise ValueError(
                "fit.kind=multi_step chains mean predictions, which lie between a mixture's "
                "outcomes; use model.fit.kind=continual"
            )
        return self
