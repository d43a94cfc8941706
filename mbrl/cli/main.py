"""Hands the command line to a subcommand."""

import argparse
import importlib
import sys

from mbrl.cli import process
from mbrl.cli.exits import short_exit

COMMANDS = {
    "train": "train an agent, or continue a run",
    "resume": "continue a run from its folder alone",
    "check": "try an env, and your own model or functions, on a few real steps",
    "evaluate": "score the policy of a run",
    "diagnose": "write a page on how far the model of a run can be trusted",
    "export": "write the policy of a run as ONNX and as a torch.export program",
    "transitions": "write the real steps of a run, or of a log, as CSV or NPZ",
    "fit": "fit a model on a log, and save it",
    "offline": "train a policy on a log alone",
    "estimate": "estimate from a log what a run's policy would gain",
    "report": "draw learning curves and tables from runs",
    "benchmark": "run a suite of algorithms, tasks and seeds, or measure speed",
    "classic": "run a study of tabular Dyna and planning",
    "predictron": "compare the Predictron with a plain network, on mazes",
}
# The others open runs, which may have come from anyone, and with them the working directory.
WITH_OWN_MODULES = ("train", "check", "benchmark", "fit", "offline")


def main(argv: list[str] | None = None) -> None:
    argv = sys.argv[1:] if argv is None else argv
    parser = argparse.ArgumentParser(prog="mbrl", description="Model-based reinforcement learning.")
    commands = parser.add_subparsers(dest="command", required=True)
    for name, summary in COMMANDS.items():
        commands.add_parser(name, help=summary)
    command = parser.parse_args(argv[:1]).command

    with process.safe_subprocesses(), short_exit():
        process.prepare(own_modules=command in WITH_OWN_MODULES)
        importlib.import_module(f"mbrl.cli.{command}").main(argv[1:])
