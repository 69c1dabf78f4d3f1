"""The command line of `scanshift init`."""

import argparse
from pathlib import Path

from scanshift.cli.options import given

HELP = "write a study and a slide sheet for a folder of slides"


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("folder", type=Path, help="holds a folder for each scanner, or files that fit --pattern")
    parser.add_argument("--pattern", help="such as '{specimen}_{scanner}.tif'; also {patient}, {label}, {organ} and *")
    parser.add_argument("--out", type=Path, default=Path(), help="where to write them (default: here)")
    parser.add_argument(
        "--reference", metavar="SCANNER", help="the scanner in use, which the others are judged against"
    )
    parser.add_argument(
        "--features",
        nargs="?",
        const="",
        metavar="NAME",
        help="start from CLAM, TRIDENT or STAMP files even where there are slides; NAME picks one encoder's folder",
    )
    group = parser.add_argument_group("to test a model that you have trained; every slide is then a test specimen")
    group.add_argument("--checkpoint", type=Path, metavar="FILE", help="its weights, or an exported program")
    group.add_argument("--network", metavar="NAME", help="the timm name of its architecture, unless it is a program")
    group.add_argument("--classes", nargs="+", metavar="NAME", help="in the order of its outputs")
    group.add_argument(
        "--cutoff", type=float, metavar="X", help="the probability from which the second class is called"
    )
    for name in ("mean", "std"):
        group.add_argument(f"--{name}", type=float, nargs=3, metavar=tuple("RGB"), help="of its input, from 0 to 1")


def act(args: argparse.Namespace) -> None:
    from scanshift.pipeline.preflight.init import init

    model = given(args, "checkpoint", "network", "classes", "cutoff", "mean", "std")
    for line in init(
        args.folder, args.out, args.pattern, reference=args.reference, model=model, features=args.features
    ):
        print(line)
