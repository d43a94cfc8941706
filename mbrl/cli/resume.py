"""`mbrl resume`: continues a run with the settings in its folder, whatever today's presets say."""

import argparse

from omegaconf import OmegaConf

from mbrl import experiment
from mbrl.cli.overrides import short_errors
from mbrl.run_format import flatten
from mbrl.stored_run import continued
from mbrl.training.run_folder import RunFolder


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="mbrl resume", description=__doc__)
    parser.add_argument("run_dir", type=RunFolder)
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="such as steps=1e5")
    parser.add_argument(
        "--trust-code", action="store_true", help="import the functions that the run names"
    )
    options = parser.parse_intermixed_args(argv)
    with short_errors():
        given = OmegaConf.to_container(OmegaConf.from_dotlist(options.overrides))
    assert isinstance(given, dict)
    settings = flatten({str(key): value for key, value in given.items()})
    experiment.train(continued(options.run_dir, settings, trust_code=options.trust_code))
