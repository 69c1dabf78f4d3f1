"""The command line of `scanshift draw`."""

import argparse
from pathlib import Path

from scanshift.cli.options import add_slide_model, given, model_options
from scanshift.cli.protocol_flags import add_correction, add_keys, add_protocol, protocol_of

HELP = "pick the slides to rescan from an archive of old scores"


def declare(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Then give each round's rescans to `scanshift accept RESCANS --drawn DIR`."
    parser.add_argument("archive", type=Path, help="the scores of consecutive cases on the scanner in use")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the folder of this validation")
    parser.add_argument("--seed", type=int, help="any whole number (default: a random one, which DIR keeps)")
    parser.add_argument("--batch", type=int, metavar="N", help="the slides of one round (default: 30)")
    parser.add_argument("--extend", action="store_true", help="add the new patients of a later export to DIR")
    add_protocol(parser)
    add_correction(parser)
    add_keys(parser)
    add_slide_model(parser)


def act(args: argparse.Namespace) -> None:
    from scanshift.commands.draw import draw

    options = given(args, "seed", "batch", "extend") | model_options(args)
    print(draw(args.archive, args.out, protocol=protocol_of(args), **options))
