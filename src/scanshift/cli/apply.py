"""The command line of `scanshift apply`."""

import argparse
from pathlib import Path

from scanshift.cli.protocol_flags import add_protocol

HELP = "write corrected copies of score tables, feature files or slides"


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("correction", type=Path, help="such as DIR/correction, from `scanshift correct`")
    parser.add_argument(
        "inputs", type=Path, nargs="+", metavar="input", help="tables, slides, or feature files, folders or sheets"
    )
    parser.add_argument("--out", required=True, help="a folder, or for one input a file")
    parser.add_argument("--scanner", help="the scanner to correct, where the correction has several")
    parser.add_argument("--score", metavar="COLUMN", help="a table's scores (default: as when it was fitted)")
    add_protocol(parser)
    parser.add_argument(
        "--format",
        choices=["ome-tiff", "tiff"],
        default="ome-tiff",
        help="of slides. OpenSlide, and so CLAM, TRIDENT and STAMP, sees the pyramid of tiff alone (default: ome-tiff)",
    )
    parser.add_argument("--mpp", type=float, help="µm per pixel of slides, in place of the files' own")
    parser.add_argument(
        "--compression",
        choices=["lossless", "jpeg"],
        default="lossless",
        help="of slides. JPEG is smaller, and is itself a small shift (default: %(default)s)",
    )


def act(args: argparse.Namespace) -> None:
    from scanshift.commands.apply import apply

    options = {key: getattr(args, key) for key in ("scanner", "score", "mpp", "compression", "format", "protocol")}
    for line in apply(args.correction, args.inputs, args.out, **options):
        print(line)
