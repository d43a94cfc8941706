"""`mbrl transitions`: writes the real steps of a run, or of a log, as CSV or NPZ."""

import argparse

from mbrl.experience.logs.sources import read_log


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="mbrl transitions", description=__doc__)
    parser.add_argument("source", help="a run folder, a file, or minari:<id>")
    parser.add_argument("out", nargs="?", help="a new .csv or .npz file (default: only count)")
    parser.add_argument(
        "--column",
        action="append",
        default=[],
        metavar="ROLE=NAME[,NAME...]",
        help="the source's own names, as in observation=T,p or terminated=trip",
    )
    parser.add_argument("--period", type=float, help="resample to it; in seconds for dates")
    options = parser.parse_args(argv)
    columns: dict[str, list[str]] = {}
    for role, _, names in (column.partition("=") for column in options.column):
        columns.setdefault(role, []).extend(names.split(","))
    log = read_log(options.source, columns, period=options.period)
    if options.out:
        log.save(options.out)
    print(log)
