"""The command line of `scanshift correct`."""

import argparse

from scanshift.cli import accept
from scanshift.cli.options import given, model_options, rules_of, table_options

HELP = "find a correction that keeps a model's calls on a new scanner"


def declare(parser: argparse.ArgumentParser) -> None:
    accept.declare(parser)
    parser.epilog = "Exits with 0 whatever the verdict, since only `accept` signs off, and with 2 for bad input."
    group = parser.add_argument_group("choosing")
    group.add_argument(
        "--method", action="append", metavar="NAME", help="try only this correction, beside none (default: all)"
    )
    group.add_argument("--seed", type=int, default=0, help="divides the patients into folds (default: %(default)s)")


def act(args: argparse.Namespace) -> None:
    from scanshift.commands.correct import correct

    options = {"targets": args.target, "methods": args.method} | table_options(args) | vars(rules_of(args))
    options |= given(args, "reference", "name", "other_cases", "seed", "match", "date_order") | model_options(args)
    print(correct(args.table, args.out, **options))
    print(f"\nThe report is {args.out.absolute() / 'report.html'}")
