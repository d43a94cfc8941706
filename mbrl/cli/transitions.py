"""`mbrl transitions`: writes the real steps of a run, or of a log, as CSV or NPZ."""

import argparse

from mbrl.cli.log_options import add_log_options, named_log


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="mbrl transitions", description=__doc__)
    add_log_options(parser)
    parser.add_argument("out", nargs="?", help="a new .csv or .npz file (default: only count)")
    options = parser.parse_args(argv)
    log = named_log(options)
    if options.out:
        log.save(options.out)
    print(log)
