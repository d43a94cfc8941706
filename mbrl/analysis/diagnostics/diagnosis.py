"""All that is measured of a run."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple, Protocol, Self, runtime_checkable

import torch
from scipy.stats import spearmanr
from torch import Tensor

from mbrl.analysis.diagnostics.accuracy import (
    FEWEST_WINDOWS,
    Drift,
    Inputs,
    OneStep,
    Ruler,
    Trace,
    explained,
)
from mbrl.analysis.diagnostics.bound import Bound, model_error
from mbrl.analysis.diagnostics.evidence import Evidence
from mbrl.analysis.diagnostics.latent import LatentDiagnosis
from mbrl.analysis.diagnostics.values import Values
from mbrl.api.snapshot import Snapshot
from mbrl.core.batch import Transitions
from mbrl.errors import InputError, RunError
from mbrl.parts.models.known_reward import dynamics_of

SHORTEST_HORIZON, LONGEST_HORIZON = 50, 100
GOOD_SHARE = 1 / 3  # of the one-step error of predicting no change
LEVEL = 0.9  # of the interval whose coverage is quoted


@runtime_checkable
class HasMembers(Protocol):
    def member_means(self, state: Tensor, action: Tensor) -> Tensor: ...


class Endings(NamedTuple):
    caught: int
    missed: int
    invented: int

    @classmethod
    def of(cls, predicted: Tensor, real: Transitions) -> Self:
        ended = real.terminated > 0
        cases = predicted & ended, ~predicted & ended, predicted & ~ended
        return cls(*(int(case.sum()) for case in cases))


class ModelDiagnosis:
    def __init__(
        self, snapshot: Snapshot, real: Transitions, shifted: Sequence[Transitions]
    ) -> None:
        assert snapshot.algorithm.world
        model, ends, _ = snapshot.algorithm.world
        seen = snapshot.seen
        both = snapshot.spaces.sizes.unpack(torch.cat([real.pack(), seen.pack()]))
        spaces = snapshot.spaces
        places = snapshot.config.env.exogenous_among(spaces.observation_names, spaces.labels)
        self.ruler = ruler = Ruler.of(both, inputs := Inputs(spaces.window, places))
        if (
            len(real.state) < FEWEST_WINDOWS
            or not ruler.size(real.next_state - real.state).sum() > 0
        ):
            raise InputError(
                f"the {len(real.state)} real steps that the model has not seen are too few, or "
                "show no change, so they cannot judge it; train on a little, or pass --play"
            )
        horizons = snapshot.config.algo.horizons(snapshot.step - snapshot.config.random_steps)
        self.imagined_steps, self.horizon_key = sum(horizons.values()), next(iter(horizons))
        self.held_out = OneStep.measure(model, real)
        if not all(part.isfinite().all() for part in self.held_out.mean):
            raise RunError("the model predicts non-finite values, one step from real states")
        reward = snapshot.algorithm.world.whole_reward(self.held_out.mean.reward, real.terminated)
        self.held_out = self.held_out._replace(mean=self.held_out.mean._replace(reward=reward))
        self.trained_on = OneStep.measure(model, seen) if len(seen.state) else None
        self.error_share = self.held_out.error_share(ruler)
        self.trained_error_share = self.trained_on.error_share(ruler) if self.trained_on else None
        horizon = min(max(SHORTEST_HORIZON, self.imagined_steps), LONGEST_HORIZON)
        self.drift = Drift.measure(model, real, ruler, horizon, inputs)
        self.trace = Trace.measure(model, real, len(self.drift.model), inputs)
        self.endings_on_real_states = Endings.of(ends(real.next_state), real)
        self.endings = Endings.of(ends(self.held_out.mean.next_state), real)

        self.disagreement = None
        if isinstance(dynamics := dynamics_of(model), HasMembers):
            means = dynamics.member_means(real.state, real.action)
            self.disagreement = ruler.size(means.std(0)) if len(means) > 1 else None

        self.bound = None
        if shifted:
            measured = [self.held_out, *(OneStep.measure(model, rows) for rows in shifted)]
            self.bound = Bound.fit(
                [model_error(predictions, ruler) for predictions in measured],
                snapshot.config.algo.discount,
                max(float(rows.reward.abs().max()) for rows in (real, seen, *shifted)),
            )

    @property
    def verdict(self) -> Literal["good", "limited", "poor"]:
        trusted, needed = self.drift.trusted_steps, min(self.imagined_steps, len(self.drift.model))
        if not trusted:
            return "poor"
        return "good" if trusted >= needed and self.error_share <= GOOD_SHARE else "limited"

    def coverage(self, level: float = LEVEL) -> float:
        return float(self.held_out.coverage(level)[self.ruler.dimensions].mean())

    @cached_property
    def disagreement_correlation(self) -> float | None:
        if self.disagreement is None or len(self.disagreement.unique()) < 2:
            return None
        return float(spearmanr(self.disagreement, self.ruler.size(self.held_out.error)).statistic)

    @property
    def reward_explained(self) -> float | None:
        return explained(self.held_out.mean.reward, self.held_out.real.reward)


@dataclass(frozen=True)
class Diagnosis:
    snapshot: Snapshot
    evidence: Evidence
    values: Values | None
    model: ModelDiagnosis | None
    latent: LatentDiagnosis | None = None

    @classmethod
    @torch.no_grad()
    def measure(cls, snapshot: Snapshot, evidence: Evidence) -> Self:
        critic, discount = snapshot.algorithm.critic, snapshot.config.algo.discount
        steps = evidence.on_policy
        values = Values.measure(critic, discount, steps) if critic and steps else None
        if latent_world := snapshot.algorithm.latent_world:
            imagined_steps = sum(snapshot.config.algo.horizons(snapshot.step).values())
            parts = latent_world, steps or evidence.held_out, snapshot.spaces.sizes, imagined_steps
            return cls(snapshot, evidence, values, None, LatentDiagnosis.measure(*parts))
        if not snapshot.algorithm.world:
            return cls(snapshot, evidence, values, None)
        model = ModelDiagnosis(snapshot, evidence.held_out, evidence.shifted)
        return cls(snapshot, evidence, values, model)

    def numbers(self) -> dict[str, str | float | None]:
        numbers: dict[str, str | float | None] = {"step": self.snapshot.step}
        if values := self.values:
            numbers["value/predicted"] = float(values.predicted.mean())
            numbers["value/real"] = float(values.real.mean())
        if latent := self.latent:
            numbers["model/imagined_steps"] = latent.imagined_steps
            numbers["model/rollout_error_share"] = latent.error_share
            numbers["model/reward_explained"] = explained(latent.reward, latent.real_reward)
        if model := self.model:
            numbers |= {
                "model/verdict": model.verdict,
                "model/held_out_steps": len(self.evidence.held_out.state),
                "model/trusted_steps": model.drift.trusted_steps,
                "model/imagined_steps": model.imagined_steps,
                "model/error_share": model.error_share,
                "model/trained_error_share": model.trained_error_share,
                "model/coverage": model.coverage(),
                "model/disagreement_correlation": model.disagreement_correlation,
                "model/reward_explained": model.reward_explained
                if self.evidence.has_reward
                else None,
                "model/shift_slope": model.bound.slope if model.bound else None,
                **{f"termination/{case}": count for case, count in model.endings._asdict().items()},
            }
        return numbers
