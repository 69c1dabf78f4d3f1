"""The command line of `scanshift correct`."""

import argparse

from scanshift.cli import accept
from scanshift.cli.options import model_options
from scanshift.cli.protocol_flags import protocol_of

HELP = "find a correction that keeps a model's calls on a new scanner"


def declare(parser: argparse.ArgumentParser) -> None:
    accept.declare_table(parser)
    parser.epilog = "Exits with 0 whatever the verdict, since only `accept` signs off, and with 2 for bad input."
    group = parser.add_argument_group("choosing")
    group.add_argument(
        "--method", action="append", metavar="NAME", help="try only this correction, beside none (default: all)"
    )
    group.add_argument("--seed", type=int, default=0, help="divides the patients into folds (default: %(default)s)")


def act(args: argparse.Namespace) -> None:
    from scanshift.commands.correct import correct

    options = {"protocol": protocol_of(args), "methods": args.method, "seed": args.seed} | model_options(args)
    print(correct(args.table, args.out, **options))
    print(f"\nThe report is {args.out.absolute() / 'report.html'}")
