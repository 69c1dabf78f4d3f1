"""The command line of `scanshift plan`."""

import argparse

from scanshift.cli.options import add_margins, given

HELP = "say how many patients an acceptance test needs"

RESCANS = ("expected_changed", "expected_changed_positive", "max_changed", "max_changed_per_call")
OTHER_CASES = ("sensitivity", "specificity", "expected_loss", "max_loss")


def declare(parser: argparse.ArgumentParser) -> None:
    def share(group: argparse._ActionsContainer, flag: str, meaning: str) -> None:
        group.add_argument(flag, type=float, metavar="SHARE", help=meaning)

    share(parser, "--positive-share", "of consecutive cases; leave it out for a measurement without a cut-off")
    share(parser, "--power", "the chance of a pass to plan for (default: 0.8)")
    group = parser.add_argument_group("for rescans")
    share(group, "--expected-changed", "of all calls, such as 0.01")
    share(group, "--expected-changed-positive", "of the positive calls (default: the same)")
    group = parser.add_argument_group("for other, labelled cases")
    share(group, "--sensitivity", "on the reference scanner")
    share(group, "--specificity", "on the reference scanner")
    share(group, "--expected-loss", "in each of the two (default: 0)")
    add_margins(parser.add_argument_group("margins"))


def act(args: argparse.Namespace) -> None:
    from scanshift.commands.plan import plan

    print(plan(**given(args, "positive_share", "power", "looks", *RESCANS, *OTHER_CASES)))
