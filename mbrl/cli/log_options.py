"""The options of the commands that read a log."""

import argparse
from typing import Any

from mbrl.experience.logs.log import Log
from mbrl.experience.logs.sources import read_log


def add_log_options(parser: argparse.ArgumentParser, flag: str | None = None) -> None:
    name: dict[str, Any] = {"dest": "source", "metavar": "LOG"} if flag else {}
    parser.add_argument(flag or "source", **name, help="a run folder, a file, or minari:<id>")
    parser.add_argument(
        "--column",
        action="append",
        default=[],
        metavar="ROLE=NAME[,NAME...]",
        help="the source's own names, as in observation=T,p or terminated=trip",
    )
    parser.add_argument("--period", type=float, help="resample to it; in seconds for dates")


def named_log(options: argparse.Namespace) -> Log:
    columns: dict[str, list[str]] = {}
    for role, _, names in (column.partition("=") for column in options.column):
        columns.setdefault(role, []).extend(names.split(","))
    return read_log(options.source, columns, period=options.period)
