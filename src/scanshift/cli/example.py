"""The command line of `scanshift example`."""

import argparse
import os
import shutil
from collections.abc import Callable
from pathlib import Path

from scanshift.base.errors import InputError, listing
from scanshift.cli.run import workflow_root

HELP = "write generated scores, features or slides here, to try the other commands on"


def declare(parser: argparse.ArgumentParser) -> None:
    kinds = ["scores", "features", "slides", "rescans"]
    parser.add_argument("kind", nargs="?", choices=kinds, default="scores", help="default: %(default)s")
    parser.add_argument("--out", type=Path, default=Path("examples"), help="folder for them (default: %(default)s)")
    parser.add_argument(
        "--drawn",
        type=Path,
        metavar="DIR",
        help="with `rescans`: a folder that `scanshift draw` made of the example's archive. Its listed slides get "
        "generated scores on the new scanner, in DIR/rescans.csv",
    )


def _copy_scores(out: Path) -> list[Path]:
    files = sorted(file for pattern in ("*.csv", "*.yaml") for file in (workflow_root() / "examples").glob(pattern))
    copies = {out / file.name: file for file in files}
    if taken := [copy for copy, file in copies.items() if copy.exists() and copy.read_bytes() != file.read_bytes()]:
        raise InputError(f"{listing(taken)} already exist, with other contents. Choose another folder with --out.")
    out.mkdir(parents=True, exist_ok=True)
    for copy, file in copies.items():
        if not copy.exists():
            shutil.copyfile(file, copy)
    return list(copies)


def _generate(kind: str, out: Path) -> list[Path]:
    from scanshift.demo import examples

    writers: dict[Path, Callable[[Path], None]] = {out / "slides": examples.write_slides}
    if kind == "features":
        writers = {out / "features": examples.write_features, out / "model.onnx": examples.write_model}
    if taken := [path for path in writers if os.path.lexists(path)]:
        raise InputError(f"{listing(taken)} would be overwritten. Choose another folder with --out.")
    for path, write in writers.items():
        write(path)
    return list(writers)


def _rescan(drawn: Path) -> str:
    from scanshift.demo.laboratory import rescan_listed

    listed, rescans = drawn / "to_rescan.csv", drawn / "rescans.csv"
    if not listed.is_file():
        raise InputError(f"{listed} does not exist. Give the folder that `scanshift draw` wrote.")
    return f"{rescan_listed(listed, rescans)} rescans were added to {rescans}."


def act(args: argparse.Namespace) -> None:
    if (args.kind == "rescans") != (args.drawn is not None):
        raise InputError("`rescans` and --drawn go together: scanshift example rescans --drawn DIR")
    if args.drawn:
        print(_rescan(args.drawn))
    else:
        print(*(_copy_scores(args.out) if args.kind == "scores" else _generate(args.kind, args.out)), sep="\n")
    print("All this is generated. No patient, scanner or trained model is behind it.")
