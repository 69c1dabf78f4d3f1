"""The command line of `scanshift monitor`."""

import argparse
import sys
from pathlib import Path

from scanshift.cli.options import add_score_table, given, table_options

HELP = "watch scanners over time for a change"


def declare(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Exits with 0 without an alarm, 3 on an alarm, 4 if one scanner's new scans could not be watched, "
        "and 2 for bad input."
    )
    parser.add_argument(
        "table", type=Path, help="scanner, specimen and date, with a score, embeddings or the path of a feature file"
    )
    parser.add_argument("--baseline-until", required=True, metavar="DATE", help="its last day, such as 2026-03-31")
    parser.add_argument("--baseline-from", metavar="DATE", help="its first day; earlier scans are left out")
    parser.add_argument("--out", type=Path, required=True, help="folder for the tables and the report")
    parser.add_argument("--scanner", action="append", help="watch only this one (default: all)")
    parser.add_argument(
        "--false-alarm", type=float, metavar="CHANCE", help="of any on a scanner, within the horizon (default: 0.05)"
    )
    parser.add_argument("--horizon", type=int, metavar="CASES", help="default: 1000")
    add_score_table(parser)
    parser.add_argument("--columns", metavar="PATTERN", help="the embeddings' columns, such as 'feature_*'")
    parser.add_argument("--date-order", choices=["dmy", "mdy", "ymd"], help="for dates such as 03/04/2026")


def act(args: argparse.Namespace) -> None:
    from scanshift.commands.monitor import monitor

    options = given(args, "baseline_until", "baseline_from", "false_alarm", "horizon", "columns", "date_order")
    found = monitor(args.table, args.out, scanners=args.scanner, **options, **table_options(args))
    print(found)
    print(f"\nThe report is {args.out.absolute() / 'report.html'}")
    if found.exit_status:
        sys.exit(found.exit_status)
