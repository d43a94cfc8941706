"""`mbrl predictron`: train the Predictron and a plain network on mazes, and compare them."""

import argparse

from mbrl.analysis.predictron import POINTS, study
from mbrl.cli.classic import add_study_options, run_study
from mbrl.errors import InputError


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="mbrl predictron", description=__doc__)
    parser.add_argument("--updates", type=int, default=800, help="(default: %(default)s)")
    add_study_options(parser, "runs/predictron")
    arguments = parser.parse_args(argv)
    if arguments.updates < POINTS:
        raise InputError(f"--updates must be at least {POINTS}, not {arguments.updates}")
    run_study("predictron", study(arguments.updates), arguments.seeds, arguments.out)
