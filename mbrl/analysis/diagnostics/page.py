"""Words a diagnosis as one HTML page, with its figures inside."""

import base64
from collections.abc import Iterable, Iterator

from torch import Tensor

from mbrl.analysis.diagnostics import figures
from mbrl.analysis.diagnostics.accuracy import PARTICLES, SAMPLES, root_mean_square
from mbrl.analysis.diagnostics.bound import LONGEST_ROLLOUT, SHIFTS, Bound
from mbrl.analysis.diagnostics.diagnosis import LEVEL, Diagnosis, ModelDiagnosis
from mbrl.analysis.diagnostics.findings import findings, number
from mbrl.analysis.diagnostics.latent import LatentDiagnosis
from mbrl.analysis.reports.report import Section, load_templates
from mbrl.analysis.reports.sections import Cell, TextTable
from mbrl.core.protocols import ActionCritic, Actor
from mbrl.experience.envs.spaces import Spaces

PANELS_IN_A_FIGURE = 36
MOST_PANELS = 360
Illustrated = tuple[Section, bytes | None]


def render(diagnosis: Diagnosis) -> str:
    snapshot, parts = diagnosis.snapshot, list(_sections(diagnosis))
    env, algo = snapshot.config.env, snapshot.config.algo
    template = load_templates().get_template("diagnosis.html.jinja")
    return template.render(
        title=f"Diagnosis of {algo.name} on {env.name or env.id}",
        introduction=introduction(diagnosis),
        findings=findings(diagnosis),
        notes=[],
        sections=[part._replace(figure=part.title if png else None) for part, png in parts],
        images={part.title: base64.b64encode(png).decode() for part, png in parts if png},
    )


def introduction(diagnosis: Diagnosis) -> str:
    step = diagnosis.snapshot.step
    subject = f"The run at step {step:,}" if step else "The model"
    return f"{subject}, judged on {diagnosis.evidence.source}."


def _sections(diagnosis: Diagnosis) -> Iterator[Illustrated]:
    if not (model := diagnosis.model):
        yield from _imagination(diagnosis, diagnosis.latent) if diagnosis.latent else []
        yield from [_values(diagnosis)] if diagnosis.values else []
        return
    spaces = diagnosis.snapshot.spaces
    first_traces, *other_traces = _traces(model, spaces)
    yield _drift(model)
    yield first_traces
    yield _uncertainty(model)
    if diagnosis.evidence.has_reward:
        yield _reward(model.held_out.mean.reward, model.held_out.real.reward)
    yield _termination(model, diagnosis.snapshot.config.env.termination)
    if diagnosis.values:
        yield _values(diagnosis)
    if diagnosis.evidence.on_policy and isinstance(diagnosis.snapshot.algorithm.policy, Actor):
        yield from _bound(model.bound)
    yield _dimensions(model, spaces)
    yield from other_traces


def _imagination(diagnosis: Diagnosis, latent: LatentDiagnosis) -> Iterator[Illustrated]:
    explanation = (
        "The model watches an episode up to some step. From there it is given the real actions, "
        "and sees no observation again."
    )
    for count, image in enumerate(diagnosis.snapshot.spaces.images, 1):
        title = "Imagined frames" + f" of image {count}" * (count > 1)
        yield Section(title, explanation), figures.films(latent, *image)
    explanation += (
        " The error is that of one sampled path, as the root mean square over the observation, in "
        "standard deviations. It includes the decoder's own, so it does not start from zero."
    )
    yield Section("Error by horizon", explanation), figures.drift(latent)
    if diagnosis.evidence.has_reward:
        yield _reward(latent.reward, latent.real_reward)


def _drift(model: ModelDiagnosis) -> Illustrated:
    explanation = (
        "The model starts from real states, is given the real actions, and sees no real state "
        f"again. The error is that of the mean of {PARTICLES} sampled paths, as the root mean "
        "square over the dimensions, each in its own standard deviations. Noise in the system "
        "counts as error."
    )
    return Section("Error by horizon", explanation), figures.drift(model)


def _traces(model: ModelDiagnosis, spaces: Spaces) -> Iterator[Illustrated]:
    dimensions = model.ruler.dimensions.tolist()
    explanation = (
        "One such prediction, for each element of the observation, in the env's units. Black is "
        f"the truth, and blue is the mean and the range of {PARTICLES} sampled paths."
    )
    if constant := spaces.window.observations - len(dimensions):
        explanation += f" The page leaves out {constant}: inputs, and those that no step changed."
    if len(dimensions) > PANELS_IN_A_FIGURE:
        explanation += f" More are at the end of the page, up to {MOST_PANELS} in all."
    for first in range(0, min(len(dimensions), MOST_PANELS), PANELS_IN_A_FIGURE):
        shown = dimensions[first : first + PANELS_IN_A_FIGURE]
        title = f"Open loop from {spaces.observation_names[shown[0]]}" if first else "Open loop"
        yield (
            Section(title, explanation, is_appendix=first > 0),
            figures.traces(model, spaces, shown),
        )


def _uncertainty(model: ModelDiagnosis) -> Illustrated:
    explanation = (
        f"Calibration, on the left: how often the real next state is in a central interval of "
        f"{SAMPLES} samples. Below the diagonal, the model is overconfident. On the right: if "
        "the error rises with the members' disagreement, the ensemble knows where it is wrong. "
        "Both of those are in standard deviations of the states."
    )
    return Section("Calibration and disagreement", explanation), figures.uncertainty(model)


def _reward(predicted: Tensor, real: Tensor) -> Illustrated:
    error = predicted - real
    explanation = (
        f"For one step from each real state. The error has mean {number(float(error.mean()))} "
        f"and root mean square {number(float(root_mean_square(error, 0)))}."
    )
    return Section("Reward", explanation), figures.reward(predicted, real)


def _termination(model: ModelDiagnosis, rule: str) -> Illustrated:
    explanation = (
        f"The first row tests env.termination={rule} alone. The second adds the model's "
        "one-step error, as a rollout does. Time limits are not terminations."
    )
    if not model.held_out.real.terminated.any():
        explanation += " No real episode terminated, so none could be missed."
    rows = [
        ["the real next state", *map(str, model.endings_on_real_states)],
        ["the predicted next state", *map(str, model.endings)],
    ]
    table = _table(["Given", "Terminations foreseen", "Missed", "Invented"], rows)
    return Section("Termination", explanation, table=table), None


def _values(diagnosis: Diagnosis) -> Illustrated:
    assert diagnosis.values
    is_soft = isinstance(diagnosis.snapshot.algorithm.critic, ActionCritic)
    explanation = (
        "The critic's value of each real step, and the return that followed, discounted by "
        f"{diagnosis.snapshot.config.algo.discount}{' with the entropy bonus' * is_soft}. Each "
        "return is a single noisy sample. Where an episode was cut short, the critic supplies the "
        "rest, so the steps just before a cut are left out. In those shown, that rest has a mean "
        f"weight of {diagnosis.values.remainder:.0%}."
    )
    title = f"{'Q' if is_soft else 'V'} against the real return"
    return Section(title, explanation), figures.values(diagnosis.values)


def _bound(bound: Bound | None) -> Iterator[Illustrated]:
    title = "Policy shift"
    if bound is None:
        explanation = "MBPO's analysis plays disturbed policies, so a real system is spared it."
        yield Section(title, explanation), None
        return
    explanation = (
        "MBPO's analysis (Janner et al. 2019). The policy was played with its noise off centre, "
        "which shifts it by a known distance, or less where actions are clipped. The model error "
        "is an estimate: the total variation distance if model and system were Gaussians as wide "
        "as one real step's change. For a deterministic system the true distance is 1. The slope "
        "is a least-squares fit with its standard error, and random shifts may be kinder to the "
        "model than a policy that learns from it."
    )
    yield Section(title, explanation), figures.shift(bound)
    rows, smallest = [], float("inf")
    for size, shift, error in zip(
        SHIFTS, bound.policy_shifts[1:], bound.model_errors[1:], strict=True
    ):
        gaps = bound.gaps(shift)
        best = f"{gaps.argmin()}{' or more' * int(gaps.argmin() == LONGEST_ROLLOUT)}"
        measures = map(number, [shift, size**2 / 2, error, bound.error_at(shift), gaps[0]])
        rows.append([*measures, best, number(gaps.min())])
        smallest = min(smallest, gaps.min())
    explanation = (
        "The true return is at least that of k-step branched rollouts less the gap, "
        "2 r [p g^(k+1) / (1-g)² + p g^k / (1-g) + k m / (1-g)]. Here g is the discount, "
        f"r = {number(bound.largest_reward)} is the largest reward seen in size, p is how far "
        "the policy has moved from the one that gathered the data, and m is the model error "
        "without a shift plus p times the slope, if that is positive. Every figure is an estimate "
        "and none is a guarantee. With the worst-case slope of 2, the best k is 0. No two returns "
        f"differ by more than {number(bound.trivial_gap)}"
        + (", so these gaps rule nothing out" if smallest >= bound.trivial_gap else "")
        + ". Choose k from the error by horizon."
    )
    header = ["Shift p", "KL", "Model error", "Fitted m", "Gap at k = 0", "Best k", "Gap there"]
    yield Section("Return bound", explanation, table=_table(header, rows)), None


def _dimensions(model: ModelDiagnosis, spaces: Spaces) -> Illustrated:
    held_out, unit = model.held_out, spaces.unit
    errors = held_out.error.abs().mean(0)
    shares = errors / (held_out.real.next_state - held_out.real.state).abs().mean(0)
    in_units, coverage = spaces.window.newest(errors).numpy() * unit, held_out.coverage(LEVEL)
    rows = [
        [
            spaces.observation_names[index],
            number(in_units[index]),
            f"{shares[index]:.0%}" if shares[index].isfinite() else "-",
            f"{coverage[index]:.0%}",
        ]
        for index in sorted(model.ruler.dimensions.tolist(), key=lambda index: -shares[index])
    ]
    header = ["Element", "Mean error", "Against no change", f"In the {LEVEL:.0%} interval"]
    explanation = "One step ahead, with the worst first. The error is in the env's units."
    return Section(
        "Each dimension", explanation, table=_table(header, rows), is_appendix=True
    ), None


def _table(header: list[str], rows: Iterable[list[str]]) -> TextTable:
    return TextTable(header, [list(map(Cell, row)) for row in rows], numeric_from=1)
