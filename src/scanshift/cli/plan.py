"""The command line of `scanshift plan`."""

import argparse
from pathlib import Path

from scanshift.cli.options import add_slide_model, given, model_options
from scanshift.cli.protocol_flags import add_keys, add_protocol, protocol_of

HELP = "say how many patients an acceptance test needs"

RESCANS = (
    "expected_changed",
    "expected_changed_positive",
    "grade_shares",
    "expected_major",
    "archive",
    "batch",
    "seed",
)
OTHER_CASES = ("sensitivity", "specificity", "expected_loss")


def declare(parser: argparse.ArgumentParser) -> None:
    def share(group: argparse._ActionsContainer, flag: str, meaning: str, nargs: str | None = None) -> None:
        group.add_argument(flag, type=float, metavar="SHARE", help=meaning, nargs=nargs)

    share(parser, "--positive-share", "of consecutive cases; leave it out for a measurement without a cut-off")
    share(parser, "--power", "the chance of a pass to plan for (default: 0.8)")
    group = parser.add_argument_group("for rescans")
    share(group, "--expected-changed", "of all calls, such as 0.01")
    share(group, "--expected-changed-positive", "of the positive calls (default: as many change in each direction)")
    share(group, "--grade-shares", "of consecutive cases, in each grade from the lowest", "+")
    share(group, "--expected-major", "of all grades, to have a major change")
    group.add_argument("--sequential", action="store_true", help="for a series that may be topped up at any time")
    group = parser.add_argument_group("for rescans, simulated on your own scores")
    text = "the scores of consecutive cases on the scanner in use. Sets drawn beside consecutive rescans"
    group.add_argument("--archive", type=Path, metavar="TABLE", help=text)
    group.add_argument("--batch", type=int, metavar="N", help="the slides of a drawn round (default: 30)")
    group.add_argument("--seed", type=int, help="of the simulation (default: 0)")
    group = parser.add_argument_group("for other, labelled cases")
    share(group, "--sensitivity", "on the reference scanner")
    share(group, "--specificity", "on the reference scanner")
    share(group, "--expected-loss", "in each of the two (default: 0)")
    add_protocol(parser)
    add_keys(parser)
    add_slide_model(parser)


def act(args: argparse.Namespace) -> None:
    from scanshift.commands.plan import plan

    options = given(args, "positive_share", "power", *RESCANS, *OTHER_CASES) | model_options(args)
    print(plan(protocol=protocol_of(args), **options))
