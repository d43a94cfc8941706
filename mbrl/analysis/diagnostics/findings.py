"""The sentences that open a diagnosis. Their thresholds are rules of thumb."""

from collections.abc import Iterator
from typing import NamedTuple

from torch import Tensor

from mbrl.analysis.diagnostics.accuracy import TRUSTED_SHARE, explained
from mbrl.analysis.diagnostics.diagnosis import GOOD_SHARE, LEVEL, Diagnosis, ModelDiagnosis
from mbrl.analysis.diagnostics.latent import LatentDiagnosis
from mbrl.analysis.diagnostics.values import Values

FEW_STEPS = 200
MEMORISED = 2  # times the error on the training data
LOWEST_COVERAGE = 0.7
LOWEST_REWARD_EXPLAINED = 0.8
WRONG_ENDINGS = 0.25  # of the real ones
CRITIC_BIAS = 0.25  # of the size of the real returns


class Finding(NamedTuple):
    headline: str
    detail: str
    is_warning: bool = False

    def __str__(self) -> str:
        return f"{'!' if self.is_warning else '-'} {self.headline} {self.detail}"


def findings(diagnosis: Diagnosis) -> Iterator[Finding]:
    if readings := diagnosis.snapshot.fault_readings:
        detail = f"Learning leaves out their transitions: {'; '.join(readings)}."
        yield Finding("Some readings look like fault codes.", detail, is_warning=True)
    if model := diagnosis.model:
        yield _trust(model)
        if (steps := len(model.held_out.real.state)) < FEW_STEPS:
            detail = f"It rests on {_steps(steps)}. --play and --steps give it more."
            yield Finding("That is a rough estimate.", detail, is_warning=True)
        yield _one_step(model)
        yield _calibration(model)
        if diagnosis.evidence.has_reward:
            yield _reward(model.held_out.mean.reward, model.held_out.real.reward)
        if any(model.endings):
            yield _termination(model)
    elif latent := diagnosis.latent:
        yield _imagination(latent)
        if diagnosis.evidence.has_reward:
            yield _reward(latent.reward, latent.real_reward)
    else:
        name = diagnosis.snapshot.config.algo.name
        yield Finding(f"algo={name} has no model.", "Only a critic can be checked.")
    if diagnosis.values:
        yield _critic(diagnosis.values)


def number(value: float) -> str:
    return f"{value:,.0f}" if 100 <= abs(value) < 1e9 else f"{value:.3g}"


def _steps(count: int) -> str:
    return f"{count} step{'s' * (count != 1)}"


def _trust(model: ModelDiagnosis) -> Finding:
    trusted, imagined = model.drift.trusted_steps, model.imagined_steps
    if model.verdict == "poor":
        detail = "Even one step ahead, it does not halve the error of predicting no change."
        return Finding("Do not trust this model.", detail, is_warning=True)
    reach = f"{'at least' if trusted == len(model.drift.model) else 'about'} {_steps(trusted)}"
    detail = (
        "That far, its error stays under half the peak error of predicting no change. "
        f"{'The run' if model.trained_on else 'A planner'} imagines {_steps(imagined)} ahead."
    )
    if model.verdict == "good":
        return Finding(f"The model can be trusted for {reach}.", detail)
    if trusted < min(imagined, len(model.drift.model)):
        detail += f" Improve the fit, or lower {model.horizon_key}."
    return Finding(f"The model is of limited use, for {reach}.", detail, is_warning=True)


def _one_step(model: ModelDiagnosis) -> Finding:
    new, trained = model.error_share, model.trained_error_share
    detail = f"One step ahead, its error is {new:.0%} of that of predicting no change"
    detail += (
        "." if trained is None else f", and {trained:.0%} on the last steps that it was trained on."
    )
    if new <= GOOD_SHARE:
        return Finding("It fits data that it has not seen.", detail)
    if trained is None:
        advice = "It needs more data, or the system is noisy, or hides state (see env.history)."
        return Finding("It misses much of each step.", f"{detail} {advice}", is_warning=True)
    if new > MEMORISED * trained:
        advice = "More real steps, or a longer warm-up, should help."
        return Finding("It is short of data.", f"{detail} {advice}", is_warning=True)
    advice = "It needs more fitting, or the system is noisy, or hides state (see env.history)."
    return Finding("It misses even its training data.", f"{detail} {advice}", is_warning=True)


def _calibration(model: ModelDiagnosis) -> Finding:
    detail = f"Its {LEVEL:.0%} intervals hold the truth {model.coverage():.0%} of the time."
    if (correlation := model.disagreement_correlation) is not None:
        detail += f" Its members' disagreement has rank correlation {correlation:z.2f} with error."
    if model.coverage() < LOWEST_COVERAGE:
        return Finding("It is overconfident.", detail, is_warning=True)
    return Finding("Its noise covers its errors.", detail)


def _imagination(latent: LatentDiagnosis) -> Finding:
    detail = (
        f"{_steps(latent.judged_steps)} ahead, its error is {latent.error_share:.0%} of the peak "
        f"error of predicting no change. The run imagines {_steps(latent.imagined_steps)} ahead."
    )
    if latent.error_share <= TRUSTED_SHARE:
        return Finding("What it imagines stays near the truth.", detail)
    advice = "More updates, a larger algo.net or a lower algo.horizon may help."
    return Finding("What it imagines drifts from the truth.", f"{detail} {advice}", is_warning=True)


def _reward(predictions: Tensor, rewards: Tensor) -> Finding:
    if (share := explained(predictions, rewards)) is None:
        real, predicted = rewards[0], predictions.mean()
        detail = (
            f"It was always {number(float(real))}; the model expects {number(float(predicted))}."
        )
        # Where episodes can end, a constant reward still says to live long, or to be quick.
        return Finding("The reward never changed.", detail, is_warning=not real)
    detail = f"R² is {share:.3f} on the real rewards."
    if share < LOWEST_REWARD_EXPLAINED:
        return Finding("It predicts the reward poorly.", detail, is_warning=True)
    return Finding("It predicts the reward.", detail)


def _termination(model: ModelDiagnosis) -> Finding:
    caught, missed, invented = model.endings
    detail = f"It foresaw {caught} of {caught + missed} terminations, and invented {invented}."
    if missed + invented > max(1, WRONG_ENDINGS * (caught + missed)):
        return Finding("Imagined episodes end in the wrong places.", detail, is_warning=True)
    return Finding("Imagined episodes end about where real ones do.", detail)


def _critic(values: Values) -> Finding:
    predicted, real = float(values.predicted.mean()), float(values.real.mean())
    low, high = (number(float(end)) for end in values.real.aminmax())
    detail = (
        f"It predicts {number(predicted)} on average. "
        f"The returns that followed average {number(real)}, and run from {low} to {high}."
    )
    if abs(predicted - real) <= CRITIC_BIAS * values.real.abs().mean():
        return Finding("The critic is near the real return.", detail)
    mood = "optimistic" if predicted > real else "pessimistic"
    return Finding(f"The critic is {mood}.", detail, is_warning=True)
