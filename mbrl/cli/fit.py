"""`mbrl fit`: fits a model on a log, prints its errors, and saves it."""

import argparse
from pathlib import Path

from mbrl.api.fitted_model import refuse_to_replace
from mbrl.api.training import fit_model
from mbrl.cli.log_options import add_log_options, named_log
from mbrl.cli.overrides import parse


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="mbrl fit", description=__doc__)
    add_log_options(parser)
    parser.add_argument("out", type=Path, help="the model's file, such as model.pt")
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="such as env.history=4")
    options = parser.parse_intermixed_args(argv)
    settings = parse(options.overrides)
    refuse_to_replace(options.out)
    fit_model(named_log(options), seed=settings.pop("seed", 0), settings=settings).save(options.out)
    print(f"Wrote {options.out}.")
