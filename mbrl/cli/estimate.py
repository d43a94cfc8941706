"""`mbrl estimate`: what a run's policy would gain over the controller that wrote a log."""

import json
from dataclasses import asdict

from mbrl.api.agent import load
from mbrl.api.estimate import estimate
from mbrl.cli import process
from mbrl.cli.log_options import add_log_options, named_log
from mbrl.cli.overrides import parse
from mbrl.cli.run_options import parse_and_allow, run_parser


def main(argv: list[str]) -> None:
    parser = run_parser("estimate", __doc__)
    add_log_options(parser)
    parser.add_argument("overrides", nargs="*", metavar="key=value", help="those of mbrl fit")
    parser.add_argument("--json", action="store_true", help="end with one JSON object")
    options = parse_and_allow(parser, argv)
    settings = parse(options.overrides)
    if any(":" in str(value) for value in settings.values()):
        process.find_own_modules()
    agent = load(options.run_dir.path, trust_code=options.trust_code)
    result = estimate(agent, named_log(options), seed=settings.pop("seed", 0), settings=settings)
    print(json.dumps(asdict(result) | {"verdict": result.verdict}) if options.json else result)
