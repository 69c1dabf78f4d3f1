"""The command line of `scanshift accept`."""

import argparse
import sys
from pathlib import Path

from scanshift.cli.options import add_slide_model, model_options
from scanshift.cli.protocol_flags import add_correction, add_keys, add_protocol, protocol_of

HELP = "decide whether a model may go live on a new scanner"


def declare_table(parser: argparse.ArgumentParser) -> None:
    """The arguments that `correct` has too."""
    parser.add_argument(
        "table",
        type=Path,
        help="CSV, Parquet or Excel: scanner, specimen and score, or specimen and a column for each scanner",
    )
    parser.add_argument("--out", type=Path, required=True, help="folder for the tables and the report")
    add_protocol(parser)
    add_keys(parser)
    add_slide_model(parser)


def declare(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exits with 0 for pass, 3 for fail, 4 for undecided and 2 for bad input."
    declare_table(parser)
    add_correction(parser)
    text = "the reference's scores of other cases. Rescans that hold clearly fewer borderline cases cannot pass"
    parser.add_argument("--archive", type=Path, metavar="TABLE", help=text)


def act(args: argparse.Namespace) -> None:
    from scanshift.commands.accept import accept

    outcome = accept(args.table, args.out, protocol=protocol_of(args), archive=args.archive, **model_options(args))
    print(outcome)
    print(f"\nThe report is {args.out.absolute() / 'report.html'}")
    if outcome.exit_status:
        sys.exit(outcome.exit_status)
