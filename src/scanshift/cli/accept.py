"""The command line of `scanshift accept`."""

import argparse
import sys
from pathlib import Path

from scanshift.cli import options as flags

HELP = "decide whether a model may go live on a new scanner"


def declare(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Exits with 0 for pass, 3 for fail, 4 for undecided and 2 for bad input."
    parser.add_argument(
        "table",
        type=Path,
        help="CSV, Parquet or Excel: scanner, specimen and score, or specimen and a column for each scanner",
    )
    parser.add_argument("--reference", required=True, metavar="SCANNER", help="the scanner in use")
    parser.add_argument("--out", type=Path, required=True, help="folder for the tables and the report")
    parser.add_argument("--target", action="append", metavar="SCANNER", help="a new scanner (default: all others)")
    parser.add_argument("--name", help="the model's name in the report (default: the file's)")
    parser.add_argument("--other-cases", action="store_true", help="do not pair specimens that are on both scanners")
    flags.add_match(parser)
    flags.add_date_order(parser)
    flags.add_rules(parser)
    flags.add_score_table(parser)
    flags.add_slide_model(parser)


def act(args: argparse.Namespace) -> None:
    from scanshift.commands.accept import accept

    options = {"reference": args.reference, "targets": args.target, "other_cases": args.other_cases}
    options |= flags.given(args, "name", "match", "date_order") | flags.model_options(args) | flags.table_options(args)
    outcome = accept(args.table, args.out, **options, **vars(flags.rules_of(args)))
    print(outcome)
    print(f"\nThe report is {args.out.absolute() / 'report.html'}")
    if outcome.exit_status:
        sys.exit(outcome.exit_status)
