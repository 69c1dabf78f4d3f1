"""Arguments that several commands share. Defaults are in `scanshift.stats.calls`, which is too heavy to import here."""

import argparse
import re
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from scanshift.stats.calls import Rules

NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
TABLE_OPTIONS = ("score", "positive", "aggregate", "missing")
MODEL_OPTIONS = ("model", "factory", "output", "classes")
RULE_OPTIONS = ("cutoff", "tolerance", "max_changed", "max_changed_per_call", "max_loss", "beyond_repeats", "looks")


def numbers(text: str) -> list[float]:
    """One word may hold several, as `0.3,0.6`. A decimal comma would pass for two, so it is refused."""
    parts = text.split(",")
    if not all(NUMBER.fullmatch(part.strip()) for part in parts):
        raise argparse.ArgumentTypeError(f"'{text}' is not a number. If it is the table, put it before --cutoff")
    if len(parts) == 2 and "." not in text:
        raise argparse.ArgumentTypeError(f"write {'.'.join(parts)} for one number, or {' '.join(parts)} for two")
    return [float(part) for part in parts]


def add_score_table(parser: argparse.ArgumentParser) -> None:
    """How to read a score table. The table itself is each command's own argument."""
    group = parser.add_argument_group("reading the table")
    group.add_argument("--score", metavar="COLUMN", help="the scores' column, or class probabilities such as 'p_*'")
    group.add_argument("--positive", metavar="NAME", help="the positive label or class, where these have names")
    group.add_argument("--aggregate", choices=["mean", "max"], help="how to join several rows of one scan")
    group.add_argument("--missing", choices=["failed", "not-scanned"], help="what a blank cell of a wide table means")


def add_match(group: argparse._ActionsContainer) -> None:
    text = "where a scan has several rows: the columns that mark the same image on both scanners"
    group.add_argument("--match", nargs="+", metavar="COLUMN", help=text)


def add_date_order(group: argparse._ActionsContainer) -> None:
    group.add_argument("--date-order", choices=["dmy", "mdy", "ymd"], help="for dates such as 03/04/2026")


def add_slide_model(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("with a slide-level model, the table is a sheet or folder of feature files")
    group.add_argument("--model", metavar="FILE", help="a .pt2 or .onnx file, a study's model folder, or a checkpoint")
    group.add_argument("--factory", metavar="MODULE:FUNCTION", help="builds the network for a checkpoint")
    group.add_argument(
        "--output",
        choices=["logits", "probabilities", "score"],
        help="what it gives (default: one number is the score; several are logits, unless they sum to 1)",
    )
    group.add_argument("--classes", nargs="+", metavar="NAME", help="in the order of its outputs")


def add_margins(group: argparse._ArgumentGroup) -> None:
    group.add_argument("--max-changed", type=float, metavar="SHARE", help="of all calls (default: 0.05)")
    group.add_argument(
        "--max-changed-per-call", type=float, metavar="SHARE", help="within each reference call (default: 0.15)"
    )
    group.add_argument(
        "--max-loss",
        type=float,
        metavar="SHARE",
        help="in sensitivity and in specificity (default: 0.05 for other cases; with rescans, only if given)",
    )
    group.add_argument(
        "--looks", type=int, metavar="K", help="how often the growing data will be tested; choose it first (default: 1)"
    )


def add_rules(parser: argparse.ArgumentParser) -> None:
    """What counts as a changed call, and the margins."""
    group = parser.add_argument_group("what counts as a change")
    group.add_argument(
        "--cutoff",
        type=numbers,
        nargs="+",
        action="extend",
        metavar="X",
        help="a score at or above it is positive; several give grades (default for probabilities: the likeliest class)",
    )
    group.add_argument("--tolerance", type=float, metavar="X", help="for a measurement: a difference above X is one")
    group = parser.add_argument_group("margins")
    add_margins(group)
    group.add_argument(
        "--beyond-repeats", action="store_true", help="judge the excess over repeated scans on the reference"
    )


def given(args: argparse.Namespace, *names: str) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}


def table_options(args: argparse.Namespace) -> dict[str, Any]:
    """For `read_scores`."""
    return given(args, *TABLE_OPTIONS)


def model_options(args: argparse.Namespace) -> dict[str, Any]:
    """For `slide_level.sheets.open_sheet`."""
    return given(args, *MODEL_OPTIONS)


def rules_of(args: argparse.Namespace) -> "Rules":
    from scanshift.stats.calls import Rules

    options = given(args, *RULE_OPTIONS)
    if "cutoff" in options:
        cutoffs = [cutoff for word in options["cutoff"] for cutoff in word]
        options["cutoff"] = cutoffs[0] if len(cutoffs) == 1 else cutoffs
    return Rules(**options)
