"""Runs every command and every Python block of the guides, at a tiny size."""

import re
import shlex

import pytest
from helpers import ROOT
from python_runs import small_settings

from mbrl.algorithms.task import TaskConfig
from mbrl.cli.main import main
from mbrl.core.dotted import merge, nest
from mbrl.training.setup.run_config import RunConfig

GUIDES = {"your-own-env": 7, "your-own-model": 2, "logs-to-policy": 3, "troubleshooting": 3}
GUIDES |= {"your-own-algorithm": 3, "live-system": 1}


@pytest.fixture
def tiny_runs(monkeypatch):
    parse, parse_task = RunConfig.parse, TaskConfig.parse

    def parse_tiny(given, **options):
        steps = 2 if given["env"].get("log") else 52
        steps = given["steps"] if given["env"]["id"] == "controller" else steps
        kind = given["algo"]["kind"]
        tiny = small_settings("mbpo" if ":" in kind else kind) | {
            "steps": steps,
            "eval_episodes": 1,
            "pretrain": 2 * bool(given["env"].get("log") or given["env"].get("baseline")),
        }
        if ":" in kind:
            tiny = {key: value for key, value in tiny.items() if not key.startswith("algo.")}
        if kind not in ("sac", "trpo"):
            tiny["model.fit.first_batches"] = 5
        given = merge(given, nest(tiny))
        return parse(given, **options)

    def parse_brief(given, **options):
        brief = {"model": {"fit": {"first_batches": 20, "stage_batches": 2}}}
        return parse_task(merge(given, brief), **options)

    monkeypatch.setattr(RunConfig, "parse", parse_tiny)
    monkeypatch.setattr(TaskConfig, "parse", parse_brief)
    monkeypatch.setattr("mbrl.cli.diagnose.STEPS", 40)
    # A video sets these, and they must not reach other tests' processes.
    monkeypatch.setenv("MUJOCO_GL", "egl")
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")


@pytest.mark.parametrize(("guide", "runs"), GUIDES.items())
def test_a_guide_runs_as_written(cwd, tiny_runs, guide, runs):
    text, names = (ROOT / "docs" / f"{guide}.md").read_text(), {"__name__": "__main__"}
    for language, block in re.findall(r"^```(\w*)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if language == "python":
            exec(block.replace("15_000", "60"), names)
        else:
            for line in block.splitlines():
                program, *arguments = shlex.split(line)
                assert program == "mbrl"
                main(arguments)
    assert len(list(cwd.rglob("policy.pt"))) == runs
