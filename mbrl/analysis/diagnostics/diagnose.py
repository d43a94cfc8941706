"""From a run folder to its page."""

from collections.abc import Callable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

from mbrl.analysis.diagnostics import page
from mbrl.analysis.diagnostics.diagnosis import Diagnosis
from mbrl.analysis.diagnostics.evidence import Evidence
from mbrl.analysis.diagnostics.findings import Finding, findings
from mbrl.api.fitted_model import FittedModel, load_model
from mbrl.api.snapshot import Snapshot
from mbrl.api.stored_settings import stored_config, stored_env
from mbrl.core.files import storage
from mbrl.core.files.run_folder import RunFolder
from mbrl.core.runtime import Runtime
from mbrl.errors import InputError
from mbrl.experience.envs.adapter import Env
from mbrl.experience.logs.log import Log
from mbrl.experience.logs.sources import read_log

STEPS = 4000
FEWEST_STEPS, MOST_STEPS = 20, 100_000


class Summary(NamedTuple):
    page: Path
    introduction: str
    findings: list[Finding]
    numbers: dict[str, str | float | None]

    def __str__(self) -> str:
        return "\n".join([self.introduction, *map(str, self.findings), f"Wrote {self.page}."])


def diagnose(
    run_dir: str | Path | FittedModel,
    env: str | Callable[..., Any] | None = None,
    *,
    log: Log | str | Path | None = None,
    code: Mapping[str, Callable[..., Any]] | None = None,
    trust_code: bool = False,
    play: bool | None = None,
    steps: int = STEPS,
    seed: int = 0,
    out: str | Path | None = None,
) -> Summary:
    """Write one page on how far the model and the critic of a run can be trusted.

    It plays `steps` new real steps, unless `play` is False. For a run with `env.single`, `play`
    must be True. `env` and `code`, as in `{"env.reward": function}`, supply what the run was
    given from Python. With a `log` that the model has not seen, nothing is played, and `run_dir`
    may be a fitted model or its file.
    """
    source = Path() if isinstance(run_dir, FittedModel) else Path(run_dir).expanduser()
    path = source.with_suffix(".html") if source.is_file() else source / "diagnosis.html"
    path = path if out is None else Path(out).expanduser()
    if path.suffix != ".html":
        raise InputError(f"the page's name should end in .html, and it is {path}")
    if not FEWEST_STEPS <= steps <= MOST_STEPS or seed < 0:
        raise InputError(
            f"steps should be from {FEWEST_STEPS} to {MOST_STEPS}, and seed at least 0"
        )
    if log is not None and (play or env):
        raise InputError("a diagnosis takes a log or plays in an env, and not both")
    runtime, env_config, has_reward = Runtime.plain(seed), None, True
    model = load_model(source, code=code, trust_code=trust_code) if source.is_file() else run_dir
    if isinstance(model, FittedModel):
        snapshot, has_reward, needs_log = Snapshot.of(model, runtime), model.has_reward, True
    else:
        config = stored_config(folder := RunFolder(model), code, trust_code=trust_code)
        needs_log = config.is_offline and (env is None or play is False)
        if log is None and not needs_log and (not config.env.single if play is None else play):
            env_config = stored_env(folder, env, trust_code=trust_code)
        snapshot = Snapshot.read(folder, config, runtime)
    if needs_log and log is None:
        raise InputError("a model of a log is judged on another; give one as `log`, or with --log")
    log = log if log is None or isinstance(log, Log) else read_log(log)
    # Opened first, so that no real step is spent on a page that cannot be written.
    with storage.output(path) as file:
        if env_config:
            with closing(Env(env_config)) as real:
                evidence = Evidence.played(snapshot, real, steps, seed)
        elif log is not None:
            evidence = Evidence.logged(snapshot, log, steps, has_reward=has_reward)
        else:
            evidence = Evidence.stored(snapshot)
        diagnosis = Diagnosis.measure(snapshot, evidence)
        file.write(page.render(diagnosis).encode())
    introduction = page.introduction(diagnosis)
    return Summary(path, introduction, list(findings(diagnosis)), diagnosis.numbers())
