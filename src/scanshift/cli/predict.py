"""The command line of `scanshift predict`."""

import argparse
from pathlib import Path

from scanshift.cli.options import given

HELP = "apply a trained model to new slides"


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", type=Path, help="such as results/calibration/models/cross_organ/SCANNER")
    parser.add_argument(
        "slides", type=Path, nargs="+", metavar="slide", help="for a slide-level model, also feature files"
    )
    parser.add_argument("--out", type=Path, default=Path("predictions"), help="default: %(default)s")
    parser.add_argument("--patient", metavar="ID", help="all slides are this patient's (default: each is its own)")
    parser.add_argument("--mpp", type=float, help="µm per pixel, in place of the files' own")
    parser.add_argument(
        "--mask", type=Path, action="append", help="usable tissue, from HistoQC say; once for each slide"
    )
    parser.add_argument("--keep-artefacts", action="store_true", help="keep blurred and pen-marked patches")
    parser.add_argument(
        "--cutoff",
        type=float,
        metavar="X",
        help="for a slide-level model: the score from which its second class is called",
    )
    parser.add_argument("--correction", type=Path, metavar="DIR", help="put this stored correction in front of it")
    parser.add_argument("--scanner", help="which of the correction's scanners the slides are from, if it has several")


def act(args: argparse.Namespace) -> None:
    from scanshift.commands.predict import predict

    options = given(args, "patient", "mpp", "mask", "keep_artefacts", "cutoff", "correction", "scanner")
    for line in predict(args.model, args.slides, args.out, **options):
        print(line)
