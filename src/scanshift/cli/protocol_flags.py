"""A protocol on the command line: its file, and its keys as flags. `docs/protocol.md` describes each."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING, Any

from scanshift.base.acceptance_terms import Check
from scanshift.base.errors import InputError
from scanshift.cli import options

if TYPE_CHECKING:
    from scanshift.study.protocol import Protocol

# Other commands have arguments of these names that mean something else, so the flags for them have their own.
RENAMED = {"targets": "target", "columns": "headers", "correction": "deployed_correction"}


def _pair(text: str) -> tuple[str, str]:
    left, _, right = text.rpartition("=")
    if not left or not right:
        raise argparse.ArgumentTypeError(f"'{text}' needs an equals sign, with a name on each side")
    return left, right


def _several(group: argparse._ActionsContainer, flag: str, metavar: str, text: str, **more: Any) -> None:
    group.add_argument(flag, nargs="+", action="extend", metavar=metavar, help=text, **more)


def add_protocol(parser: argparse._ActionsContainer) -> None:
    text = "a file from `scanshift protocol`. A flag that contradicts it is an error"
    parser.add_argument("--protocol", type=Path, metavar="FILE", help=text)


def add_correction(parser: argparse._ActionsContainer) -> None:
    text = "a correction that is part of the deployment. The patients that it was fitted on are left out"
    parser.add_argument("--correction", dest="deployed_correction", metavar="DIR", help=text)


def add_keys(parser: argparse.ArgumentParser) -> None:
    """The flags of `accept` that a protocol can hold, apart from the correction."""
    parser.add_argument("--reference", metavar="SCANNER", help="the scanner in use")
    parser.add_argument("--target", action="append", metavar="SCANNER", help="a new scanner (default: all others)")
    parser.add_argument("--name", help="the model's name (default: the file's). Of several models, it chooses one")
    parser.add_argument("--other-cases", action="store_true", help="do not pair specimens that are on both scanners")
    options.add_rules(parser)
    group = parser.add_argument_group("a call with one cut-off")
    group.add_argument("--max-to-positive", type=float, metavar="SHARE", help="of negative calls (default: 0.15)")
    group.add_argument("--max-to-negative", type=float, metavar="SHARE", help="of positive calls (default: 0.15)")
    group = parser.add_argument_group("grades")
    _several(group, "--grades", "NAME", "from the lowest. --max-changed is then 0.15 for any change")
    group.add_argument("--major-steps", type=int, metavar="K", help="a change by K grades is major (default: 2)")
    _several(
        group, "--major-boundary", "GRADE", "so is one from below this grade to it, or back", dest="major_boundaries"
    )
    group.add_argument("--max-major", type=float, metavar="SHARE", help="of all grades (default: 0.01)")
    group = parser.add_argument_group("a measurement")
    group.add_argument("--unit", help="such as mm")
    group.add_argument("--range", type=float, nargs=2, metavar=("LOW", "HIGH"), help="its possible values")
    _several(group, "--threshold", "X", "clinical thresholds", type=float, dest="thresholds")
    group.add_argument("--relative-tolerance", type=float, metavar="SHARE", help="of the reference's value")
    _several(group, "--max-bias", "X", "at all thresholds, or at each (default: half the tolerance)", type=float)
    group = parser.add_argument_group("whom the verdict covers")
    group.add_argument("--call-of", choices=["slide", "patient"], help="a patient's is their highest (default: slide)")
    _several(group, "--subgroup", "COLUMN", "show each of its values, and check it for harm", dest="subgroups")
    _several(group, "--must-pass", "COLUMN=VALUE", "these cases must pass alone", type=_pair)
    _several(group, "--require", "CHECK", f"make it a criterion: {', '.join(Check)}", choices=list(map(str, Check)))
    options.add_score_table(parser)
    group = parser.add_argument_group("a laboratory's own export")
    _several(group, "--column", "OURS=HEADER", "such as specimen=Accession", type=_pair, dest="headers")
    _several(group, "--no-result", "CELL", "what stands for a failed scan, such as -999")
    _several(group, "--value", "TEXT=NUMBER", "such as '<1%%=0.5'", type=_pair, dest="values")
    options.add_match(group)
    options.add_date_order(group)


def protocol_of(args: argparse.Namespace) -> "Protocol":
    """From `--protocol`, and whichever of its flags the command has."""
    from scanshift.study.protocol import Protocol, settle

    flags = {key: getattr(args, RENAMED.get(key, key), None) for key in Protocol.model_fields}
    flags["cutoff"] = [cutoff for word in flags["cutoff"] or () for cutoff in word]
    for key in ("columns", "values"):
        if len(dict(pairs := flags[key] or ())) < len(set(pairs)):
            raise InputError(f"--{key[:-1]} gives one name two meanings.")
        flags[key] = dict(pairs) or None
    pairs = flags["must_pass"] or ()
    flags["must_pass"] = {column: [value for own, value in pairs if own == column] for column, _ in pairs} or None
    return settle(getattr(args, "protocol", None), **flags)
