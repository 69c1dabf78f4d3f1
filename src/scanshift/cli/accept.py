"""The command line of `scanshift accept`."""

import argparse
import sys
from pathlib import Path

from scanshift.base.errors import InputError
from scanshift.cli.options import add_slide_model, given, model_options
from scanshift.cli.protocol_flags import add_correction, add_keys, add_protocol, protocol_of

HELP = "decide whether a model may go live on a new scanner"


def declare_table(parser: argparse.ArgumentParser, *, needs_out: bool = True) -> None:
    """The arguments that `correct` has too."""
    parser.add_argument(
        "table",
        type=Path,
        help="CSV, Parquet or Excel: scanner, specimen and score, or specimen and a column for each scanner",
    )
    parser.add_argument("--out", type=Path, required=needs_out, help="folder for the tables and the report")
    add_protocol(parser)
    add_keys(parser)
    add_slide_model(parser)


def declare(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exits with 0 for pass, 3 for fail, 4 for undecided and 2 for bad input."
    declare_table(parser, needs_out=False)
    add_correction(parser)
    text = "the reference's scores of other cases. Rescans that hold clearly fewer borderline cases cannot pass"
    parser.add_argument("--archive", type=Path, metavar="TABLE", help=text)
    text = "judge consecutive rescans by a test that may be repeated as often as cases are added"
    parser.add_argument("--sequential", action="store_true", help=text)
    group = parser.add_argument_group("drawn rescans")
    text = "the folder that `scanshift draw` wrote. The table holds all rescans so far, and --out is optional"
    group.add_argument("--drawn", type=Path, metavar="DIR", help=text)
    text = "slides that cannot be found. In a table of scores, you may write `not found` instead"
    group.add_argument("--not-found", nargs="+", action="extend", metavar="SPECIMEN", help=text)


def act(args: argparse.Namespace) -> None:
    from scanshift.commands.accept import accept

    if (out := args.out or args.drawn) is None:
        raise InputError("Give a folder for the record with --out.")
    options = given(args, "archive", "drawn", "not_found") | model_options(args)
    outcome = accept(args.table, out, protocol=protocol_of(args), **options)
    print(outcome)
    print(f"\nThe report is {out.absolute() / 'report.html'}")
    if outcome.exit_status:
        sys.exit(outcome.exit_status)
