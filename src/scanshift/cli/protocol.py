"""The command line of `scanshift protocol`."""

import argparse
from pathlib import Path

from scanshift.cli.protocol_flags import add_correction, add_keys, protocol_of

HELP = "draft the file that says what is validated, and what counts as harm"


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "table", type=Path, help="rescans, or an archive of the reference's scores, as they are exported"
    )
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="such as protocol.yaml")
    add_keys(parser)
    add_correction(parser)


def act(args: argparse.Namespace) -> None:
    from scanshift.commands.protocol import draft_protocol

    print(draft_protocol(args.table, args.out, protocol=protocol_of(args)))
    print(f"\nReview {args.out.absolute()} before any rescan. Then give it to the other commands with --protocol.")
