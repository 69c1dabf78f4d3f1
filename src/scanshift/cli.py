"""The `scanshift` command. Each subcommand imports what it needs, so that the others start quickly."""

import argparse
import os
import sys
from collections.abc import Sequence
from pathlib import Path

from scanshift import __version__
from scanshift.errors import InputError
from scanshift.logs import logged


def workflow_root() -> Path:
    """A wheel carries the workflow inside the package; a checkout has it beside `src`."""
    package = Path(__file__).parent
    return package / "bundle" if (package / "bundle").is_dir() else package.parents[1]


def snakemake_arguments(study: Path, given: Sequence[str]) -> list[str]:
    root = workflow_root()
    words = [part for word in given for part in (word.split("=", 1) if word.startswith("--profile=") else [word])]
    for i, word in enumerate(words[1:], 1):
        if (words[i - 1], word) == ("--profile", "slurm") and not Path("slurm/config.yaml").exists():
            words[i] = str(root / "profiles" / "slurm")
    own = {"--snakefile": root / "workflow" / "Snakefile", "--workflow-profile": root / "profiles" / "default"}
    # The study goes before the user's further files, or else last: `--configfile` would swallow a target.
    at = next((i for i, word in enumerate(words) if word in ("--configfile", "--configfiles")), len(words))
    words[at : at + 1] = ["--configfile", str(study.absolute())]
    return [*(str(part) for pair in own.items() for part in pair), *words]


def _run(args: argparse.Namespace) -> None:
    if not args.study.is_file():
        raise InputError(f"There is no study at {args.study}. `scanshift init FOLDER` writes one.")
    os.execv(sys.executable, [sys.executable, "-m", "snakemake", *snakemake_arguments(args.study, args.arguments)])


def _init(args: argparse.Namespace) -> None:
    from scanshift.preflight.init import init

    for line in init(args.folder, args.out, args.pattern):
        print(line)


def _check(args: argparse.Namespace) -> None:
    from scanshift.preflight.check import check, describe
    from scanshift.study.plan import load_study

    print(*describe(check(load_study(args.study))), "\nThe study can run.", sep="\n")


def _compare(args: argparse.Namespace) -> None:
    from scanshift.commands.compare import compare, gate_status

    options = {key: getattr(args, key) for key in ("kind", "source", "columns", "alpha", "n_resamples", "seed")}
    tests = compare(args.table, args.out, **options)
    print(tests[["source", "target", "distance", "p_adjusted", "verdict"]].to_string(index=False))
    print(f"The report is {args.out.absolute() / 'report.html'}")
    if args.gate:
        sys.exit(gate_status(tests))


def _predict(args: argparse.Namespace) -> None:
    from scanshift.commands.predict import predict

    options = {key: getattr(args, key) for key in ("patient", "mpp", "mask", "keep_artefacts")}
    for line in predict(args.model, args.slides, args.out, **options):
        print(line)


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="scanshift", description="Measure, explain and correct scanner shift.")
    top.add_argument("--version", action="version", version=f"scanshift {__version__}")
    commands = top.add_subparsers(required=True, metavar="COMMAND")

    init = commands.add_parser("init", help="write a study and a slide sheet for a folder of slides")
    init.add_argument("folder", type=Path, help="holds a folder for each scanner, or files that fit --pattern")
    init.add_argument("--pattern", help="such as '{specimen}_{scanner}.tif'; also {patient}, {label}, {organ} and *")
    init.add_argument("--out", type=Path, default=Path(), help="where to write them (default: here)")
    init.set_defaults(act=_init)

    check = commands.add_parser("check", help="list a study's problems and show its design")
    check.add_argument("study", type=Path, nargs="+", help="the study's YAML file; later files override earlier ones")
    check.set_defaults(act=_check)

    run = commands.add_parser("run", help="run a study, with its results under the current directory")
    run.add_argument("study", type=Path, help="the study's YAML file")
    run.add_argument("arguments", nargs=argparse.REMAINDER, help="for Snakemake, such as -n or --profile slurm")
    run.set_defaults(act=_run)

    compare = commands.add_parser("compare", help="test embeddings or class probabilities that you already have")
    compare.add_argument(
        "table", type=Path, help="Parquet or CSV with scanner, specimen and numbers, or a sheet of HDF5 files"
    )
    compare.add_argument("--out", type=Path, required=True, help="folder for the tables and the report")
    kinds = ["auto", "embeddings", "probabilities"]
    compare.add_argument(
        "--kind", choices=kinds, default="auto", help="auto takes rows that sum to 1 for probabilities"
    )
    compare.add_argument("--source", help="the scanner that the model was trained on (default: the table's first)")
    compare.add_argument("--columns", metavar="GLOB", help="use only these columns, such as 'feature_*'")
    compare.add_argument("--alpha", type=float, default=0.05, help="level of the verdicts (default: %(default)s)")
    compare.add_argument("--n-resamples", type=int, default=9999, help="permutations (default: %(default)s)")
    compare.add_argument("--seed", type=int, default=0, help="of the permutations (default: %(default)s)")
    compare.add_argument("--gate", action="store_true", help="exit with 3 for a shift, and 4 for too few specimens")
    compare.set_defaults(act=_compare)

    predict = commands.add_parser("predict", help="apply a trained model to new slides")
    predict.add_argument("model", type=Path, help="such as results/calibration/models/cross_organ/SCANNER")
    predict.add_argument("slides", type=Path, nargs="+", metavar="slide")
    predict.add_argument("--out", type=Path, default=Path("predictions"), help="default: %(default)s")
    predict.add_argument("--patient", metavar="ID", help="all slides are this patient's (default: each is its own)")
    predict.add_argument("--mpp", type=float, help="µm per pixel, in place of the files' own")
    predict.add_argument(
        "--mask", type=Path, action="append", help="usable tissue, from HistoQC say; once for each slide"
    )
    predict.add_argument("--keep-artefacts", action="store_true", help="keep blurred and pen-marked patches")
    predict.set_defaults(act=_predict)
    return top


def main(arguments: Sequence[str] | None = None) -> None:
    args = parser().parse_args(arguments)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    with logged():
        args.act(args)
