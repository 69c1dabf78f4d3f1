"""The command line of `scanshift run`."""

import argparse
import os
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from scanshift.base.errors import InputError

HELP = "run a study, with its results under the current directory"


def workflow_root() -> Path:
    """A wheel carries the workflow inside the package; a checkout has it beside `src`."""
    package = Path(__file__).parents[1]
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


def _declare_own(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, metavar="DIR", help="keep this study's results there, apart from others")
    parser.add_argument(
        "--gate", action="store_true", help="exit as accept does: 0 if all verdicts pass, 3 if any fails, and else 4"
    )


def _prepare(folder: Path) -> None:
    """The tables and the report are found where every other command's `--out` puts them."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("tables", "report.html"):
        with suppress(OSError):  # the name is taken, or the file system has no links
            (folder / name).symlink_to(Path("results", name))


def _require_writable(folder: Path) -> None:
    for place in (folder / "results", folder / ".snakemake"):
        nearest = next(own for own in (place.absolute(), *place.absolute().parents) if os.path.exists(own))
        try:
            tempfile.TemporaryFile(dir=nearest).close()
        except OSError as error:
            raise InputError(
                f"A run writes to {nearest}, and cannot: {error.strerror}. Add `--out DIR`, with a folder of your own."
            ) from None


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", type=Path, help="the study's YAML file")
    _declare_own(parser)
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="for Snakemake, such as -n or --profile slurm")


def act(args: argparse.Namespace) -> None:
    if not args.study.is_file():
        raise InputError(f"There is no study at {args.study}. `scanshift init FOLDER` writes one.")
    after_the_study = argparse.ArgumentParser("scanshift run", add_help=False, allow_abbrev=False)
    _declare_own(after_the_study)
    args, given = after_the_study.parse_known_args(args.arguments, args)
    words = snakemake_arguments(args.study, given)
    elsewhere = argparse.ArgumentParser(add_help=False, allow_abbrev=False)
    elsewhere.add_argument("-d", "--directory", type=Path, default=args.out or Path())
    folder = elsewhere.parse_known_args(given)[0].directory
    _require_writable(folder)
    if args.out:
        _prepare(args.out)
        words = ["--directory", str(args.out), *words]
    snakemake = [sys.executable, "-m", "snakemake"]
    if args.gate:
        from scanshift.commands import gate

        sys.exit(gate.gated([*snakemake, "--forcerun", "render_report", *words], folder / "results"))
    os.execv(sys.executable, [*snakemake, *words])
