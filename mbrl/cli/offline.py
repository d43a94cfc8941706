"""`mbrl offline`: trains a policy on a log alone. The same command continues the run."""

import argparse

from mbrl.api.training import offline_config
from mbrl.cli.log_options import add_log_options, named_log
from mbrl.cli.overrides import parse
from mbrl.training import experiment


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="mbrl offline", description=__doc__)
    add_log_options(parser)
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="such as run_dir=offline")
    options = parser.parse_intermixed_args(argv)
    settings = parse(options.overrides)
    experiment.train(offline_config(named_log(options), settings))
