"""`mbrl diagnose`: one page on how far a run's model, or a saved one, can be trusted."""

import argparse

import torch
from pydantic_core import to_json

from mbrl.analysis.diagnostics.diagnose import STEPS, diagnose
from mbrl.cli.log_options import add_log_options, named_log
from mbrl.cli.run_options import parse_and_allow, play_parser


def main(argv: list[str]) -> None:
    parser = play_parser("diagnose", __doc__)
    parser.add_argument("--out", metavar="HTML", help="default: diagnosis.html in the run folder")
    parser.add_argument("--steps", type=int, default=STEPS, help="new real steps of the policy")
    parser.add_argument(
        "--play",
        action=argparse.BooleanOptionalAction,
        help="step the env (default: unless the run has env.single)",
    )
    add_log_options(parser, "--log")
    options = parse_and_allow(parser, argv)
    torch.set_num_threads(1)
    summary = diagnose(
        options.run_dir.path,
        options.env_id,
        log=named_log(options) if options.source else None,
        trust_code=options.trust_code,
        play=options.play,
        steps=options.steps,
        seed=options.seed,
        out=options.out,
    )
    print(to_json(summary.numbers, inf_nan_mode="null").decode() if options.json else summary)
