"""`mbrl classic`: run one study of the classic toolbox, and write its figure and numbers."""

import argparse
import tempfile
from pathlib import Path

from tqdm import tqdm

from mbrl.classic.studies import STUDIES
from mbrl.classic.studies.study import Study, summary, write_numbers
from mbrl.errors import InputError


def main(argv: list[str]) -> None:
    parser = argparse.ArgumentParser(
        prog="mbrl classic",
        description="Run one study over many seeds, and write its figure and its numbers.",
    )
    parser.add_argument("study", nargs="?", help="leave out to list the studies")
    add_study_options(parser, "runs/classic")
    arguments = parser.parse_args(argv)
    if (chosen := arguments.study) is None:
        for name, study in STUDIES.items():
            print(f"{name:<16}{study.claim}")
    elif chosen in STUDIES:
        run_study(chosen, STUDIES[chosen], arguments.seeds, arguments.out)
    else:
        raise InputError(f"there is no study {chosen!r}: choose from {', '.join(STUDIES)}")


def add_study_options(parser: argparse.ArgumentParser, folder: str) -> None:
    parser.add_argument("--seeds", type=int, help="how many, from 0 (default: the study's own)")
    parser.add_argument(
        "--out", type=Path, default=Path(folder), help="folder (default: %(default)s)"
    )


def run_study(name: str, study: Study, seed_count: int | None, folder: Path) -> None:
    seeds = range(study.seeds if seed_count is None else seed_count)
    if len(seeds) < 2:
        raise InputError(f"--seeds must be at least 2, to give a spread, not {seed_count}")
    try:  # before the work, not after it
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"--out: cannot write to the folder {folder}: {error.strerror}") from None

    # Matplotlib is slow to import, and the list of studies does not need it.
    from mbrl.classic.studies.figure import write_figure

    results = study.run(tqdm(seeds, desc=name, unit="seed", leave=False, disable=None))
    numbers, figure = folder / f"{name}.json", folder / f"{name}.png"
    write_numbers(numbers, name, seeds, results)
    write_figure(figure, f"{study.claim} ({len(seeds)} seeds)", results)
    print(f"{study.claim}. Mean +- standard error over {len(seeds)} seeds:\n")
    print(summary(results))
    print(f"\nWrote {figure} and {numbers}")
