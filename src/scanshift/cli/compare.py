"""The command line of `scanshift compare`."""

import argparse
import sys
from pathlib import Path

from scanshift.cli.options import add_date_order, add_margins, add_match, given

HELP = "test embeddings or class probabilities that you already have"
GATE_IS_NOT_SAFETY = (
    "--gate tests whether the distributions differ. It does not test safety: it can let through a scanner that "
    "changes many calls, and refuse one that changes none. To decide whether a model may go live, use "
    "`scanshift accept`."
)


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "table",
        type=Path,
        help="Parquet, CSV or Excel with scanner, specimen and numbers; or a sheet or folder of feature files",
    )
    parser.add_argument("--out", type=Path, required=True, help="folder for the tables and the report")
    kinds = ["auto", "embeddings", "probabilities"]
    parser.add_argument("--kind", choices=kinds, default="auto", help="auto takes rows that sum to 1 for probabilities")
    parser.add_argument("--source", help="the scanner that the model was trained on (default: the table's first)")
    parser.add_argument("--columns", metavar="GLOB", help="use only these columns, such as 'feature_*' or 'a,b'")
    parser.add_argument("--positive", metavar="NAME", help="the class that a single score is of")
    parser.add_argument("--alpha", type=float, default=0.05, help="level of the verdicts (default: %(default)s)")
    parser.add_argument("--n-resamples", type=int, default=9999, help="permutations (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0, help="of the permutations (default: %(default)s)")
    parser.add_argument(
        "--gate",
        action="store_true",
        help="exit with 3 for a shift, and 4 for too few specimens. It does not test safety: use `scanshift accept`",
    )
    group = parser.add_argument_group("a model's calls, for probabilities")
    group.add_argument("--cutoff", type=float, metavar="X", help="the model's own: a score at or above it is positive")
    add_match(group)
    group.add_argument("--aggregate", choices=["mean", "max"], help="judge whole scans, by joining their rows")
    add_date_order(group)
    add_margins(group)


def act(args: argparse.Namespace) -> None:
    from scanshift.commands.compare import compare_scanners
    from scanshift.report.wording import wrapped

    options = given(args, "kind", "source", "columns", "alpha", "n_resamples", "seed", "positive", "match", "aggregate")
    options |= given(args, "date_order", "cutoff", "max_changed", "max_changed_per_call", "max_loss", "looks")
    found = compare_scanners(args.table, args.out, **options)
    print(f"{found}\nThe report is {args.out.absolute() / 'report.html'}")
    if args.gate:
        print(wrapped(GATE_IS_NOT_SAFETY, ""))
        sys.exit(found.exit_status)
