"""Settings of the ensemble and of its ways to fit."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from mbrl.nets import MLPConfig
from mbrl.settings import ADDED, BatchSize, Count, Fraction, NonNegative, Positive, Rate, Settings
from mbrl.user_code import Name


class ContinualFitConfig(Settings):
    kind: Literal["continual"] = "continual"
    first_batches: Count = 1000
    batches_per_step: Annotated[float, Field(gt=0, le=1000)] = 2.0
    average_rate: Rate = 0.02
    recent_share: Annotated[Fraction, ADDED] = 0.0
    recent_steps: Annotated[Count, ADDED] = 5000


class EarlyStoppingFitConfig(Settings):
    kind: Literal["early_stopping"] = "early_stopping"
    elites: Count = 5
    held_out_fraction: Annotated[float, Field(gt=0, lt=1)] = 0.2
    held_out_limit: Count = 5000
    patience: Count = 6
    improvement: Rate = 0.01


class MultiStepFitConfig(Settings):
    kind: Literal["multi_step"] = "multi_step"
    horizon: Annotated[int, Field(ge=1, le=32)] = 2
    first_batches: Count = 500
    batches: Count = 40
    average_rate: Rate = 0.05


class DynamicsNetConfig(MLPConfig):
    depth: Annotated[int, Field(ge=1, le=16)] = 4
    skip: bool = True


class EnsembleConfig(Settings):
    members: Annotated[int, Field(ge=1, le=64)] = 4
    net: DynamicsNetConfig = DynamicsNetConfig()
    variance: Literal["residual", "local", "predicted", "mixture", "none"] = "residual"
    components: Annotated[int, Field(ge=2, le=64), ADDED] = 4
    noise_gain: Annotated[NonNegative, ADDED] = 1.0
    loss: Annotated[Literal["norm", "squared"], ADDED] = "norm"
    standardise_targets: bool = True
    batch_size: BatchSize = 128
    lr: Rate = 2e-3
    weight_decay: NonNegative = 0.1
    l2_by_layer: tuple[NonNegative, ...] = ()
    max_gradient_norm: Annotated[Positive | None, ADDED] = None
    fit: Annotated[
        ContinualFitConfig | EarlyStoppingFitConfig | MultiStepFitConfig,
        Field(discriminator="kind"),
    ] = ContinualFitConfig()
    head: Annotated[Name | None, ADDED] = None
    custom: Annotated[Name | None, ADDED] = None

    @property
    def predicting_members(self) -> int:
        return self.fit.elites if isinstance(self.fit, EarlyStoppingFitConfig) else self.members

    @field_validator("fit", mode="before")
    @classmethod
    def _apply_preset(cls, fit: Any) -> Any:
        """A preset tunes its fit under `if_continual`, so that another kind can still be chosen."""
        if not isinstance(fit, dict) or not isinstance(tuned := fit.get("if_continual"), dict):
            return fit
        chosen = {key: value for key, value in fit.items() if key != "if_continual"}
        return tuned | chosen if chosen.get("kind") == "continual" else chosen

    @model_validator(mode="after")
    def _parts_agree(self) -> Self:
        if isinstance(self.fit, EarlyStoppingFitConfig) and self.fit.elites > self.members:
            raise ValueError(f"fit.elites={self.fit.elites} exceeds members={self.members}")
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
        if isinstance(self.fit, MultiStepFitConfig):
            raise ValueError(
                "fit.kind=multi_step chains mean predictions, which lie between a mixture's "
                "outcomes; use model.fit.kind=continual"
            )
        return self
