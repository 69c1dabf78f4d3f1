"""The command line of `scanshift cache`."""

import argparse
from contextlib import chdir
from pathlib import Path

from scanshift.base.errors import InputError
from scanshift.cli.run import workflow_root

HELP = "show, and free, what a study's results hold that it no longer uses"


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", type=Path, help="the study's YAML file")
    parser.add_argument("--out", type=Path, default=Path(), metavar="DIR", help="as given to `scanshift run`")
    parser.add_argument("--free", action="store_true", help="delete what is no longer the study's")


def act(args: argparse.Namespace) -> None:
    from scanshift.commands import cache

    if not args.out.is_dir():
        raise InputError(f"There is no folder {args.out}. Give the `--out` that the run had.")
    study_file = args.study.absolute()
    with chdir(args.out):
        holdings = cache.survey(study_file, workflow_root() / "scripts")
        print(*cache.describe(holdings), sep="\n")
        if args.free:
            cache.free(holdings)
            print("Freed.")
        elif holdings.unused or holdings.results:
            print("Add --free to delete them.")
