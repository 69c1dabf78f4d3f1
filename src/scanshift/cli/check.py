"""The command line of `scanshift check`."""

import argparse
import sys
from pathlib import Path

from scanshift.base.errors import InputError

HELP = "list a study's problems and show its design"


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", type=Path, nargs="+", help="the study's YAML file; later files override earlier ones")
    parser.add_argument(
        "--features",
        type=Path,
        nargs="+",
        metavar="FILE",
        help="your own feature files of a few slides: encode the same patches, and exit with 3 unless they agree",
    )


def act(args: argparse.Namespace) -> None:
    from scanshift.pipeline.preflight.check import check
    from scanshift.pipeline.preflight.description import describe
    from scanshift.study.networks import is_local, networks_of
    from scanshift.study.plan import load_study

    facts = check(load_study(args.study))
    lines = list(describe(facts))
    if any(is_local(network) for _, network, _ in networks_of(facts.study)):
        from scanshift.pipeline.preflight.network_checks import try_networks

        trials = try_networks(facts)
        if trials.errors:
            raise InputError(*trials.errors)
        lines += trials.lines()
    print(*lines, "\nThe study can run.", sep="\n")
    if args.features:
        from scanshift.pipeline.preflight.feature_match import match_features

        found = match_features(facts, args.features)
        print(*found.lines, sep="\n")
        if not found.matched:
            sys.exit(3)
