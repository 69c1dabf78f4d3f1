"""The command line of `scanshift monitor`."""

import argparse
import sys
from pathlib import Path

from scanshift.cli.options import add_date_order, add_score_table, given, numbers, table_options
from scanshift.cli.protocol_flags import add_protocol

HELP = "watch scanners over time for a change"


def declare(parser: argparse.ArgumentParser) -> None:
    parser.epilog = (
        "Exits with 0 without an open alarm, 3 with one, 4 if a scanner's new scans could not be watched, "
        "and 2 for bad input. status.json in --out says the same for each scanner and model."
    )
    parser.add_argument(
        "table", type=Path, help="scanner, specimen and date, with a score, embeddings or the path of a feature file"
    )
    parser.add_argument("--baseline-until", required=True, metavar="DATE", help="its last day, such as 2026-03-31")
    parser.add_argument("--baseline-from", metavar="DATE", help="its first day; earlier scans are left out")
    parser.add_argument("--out", type=Path, required=True, help="folder for the tables and the report")
    parser.add_argument("--scanner", action="append", help="watch only this one (default: all)")
    parser.add_argument("--as-of", metavar="DATE", help="the day to judge, or `today` (default: the table's last)")
    parser.add_argument("--closed", type=Path, metavar="FILE", help="closed alarms: scanner, date, reason and action")
    add_protocol(parser)
    parser.add_argument(
        "--cutoff", type=numbers, nargs="+", action="extend", metavar="X", help="the model's own; several give grades"
    )
    parser.add_argument(
        "--max-silence", type=int, metavar="DAYS", help="without a score (default: two weeks, or the scanner's rhythm)"
    )
    parser.add_argument(
        "--false-alarm", type=float, metavar="CHANCE", help="of any on a scanner, within the horizon (default: 0.05)"
    )
    parser.add_argument("--horizon", type=int, metavar="CASES", help="default: 1000")
    parser.add_argument("--horizon-days", type=int, metavar="DAYS", help="the longer of the two holds (default: 90)")
    add_score_table(parser)
    parser.add_argument("--columns", metavar="PATTERN", help="the embeddings' columns, such as 'feature_*'")
    add_date_order(parser)


def act(args: argparse.Namespace) -> None:
    from scanshift.commands.monitor import monitor

    options = given(args, "baseline_until", "baseline_from", "false_alarm", "horizon", "columns", "date_order")
    options |= given(args, "as_of", "closed", "protocol", "max_silence", "horizon_days")
    options["cutoff"] = [cutoff for word in args.cutoff or () for cutoff in word]
    found = monitor(args.table, args.out, scanners=args.scanner, **options, **table_options(args))
    print(found)
    print(f"\nThe report is {args.out.absolute() / 'report.html'}")
    if found.exit_status:
        sys.exit(found.exit_status)
