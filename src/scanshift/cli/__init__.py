"""The `scanshift` command. Each subcommand is a module here, with `HELP`, `declare(parser)` and `act(args)`.

Every start of `scanshift` imports all of them, so each imports its heavy parts inside `act`.
"""

import argparse
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.util import find_spec

from scanshift.base.errors import InputError
from scanshift.base.logs import logged
from scanshift.base.release import __version__

# In the order of `scanshift --help`.
COMMANDS = (
    "example",
    "protocol",
    "plan",
    "draw",
    "accept",
    "correct",
    "apply",
    "monitor",
    "presets",
    "init",
    "check",
    "run",
    "cache",
    "compare",
    "predict",
)
ON_TABLES = COMMANDS[: COMMANDS.index("monitor") + 1]  # these run in scanshift-lite
INCOMPLETE = (
    "This needs the complete package: `pip uninstall scanshift-lite`, then `pip install .` in scanshift's clone."
)


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(prog="scanshift", description="Measure, explain and correct scanner shift.")
    top.add_argument("--version", action="version", version=f"scanshift {__version__}")
    commands = top.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f"scanshift.cli.{name}")
        command = commands.add_parser(name, help=module.HELP)
        module.declare(command)
        command.set_defaults(act=module.act, on_tables=name in ON_TABLES)
    return top


def main(arguments: Sequence[str] | None = None) -> None:
    args = parser().parse_args(arguments)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    with logged():
        is_light = find_spec("torch") is None
        if is_light and not args.on_tables:
            raise InputError(INCOMPLETE)
        try:
            args.act(args)
        except ModuleNotFoundError as error:  # a model, slides or feature files, in a command that also takes tables
            if not is_light:
                raise
            raise InputError(f"{INCOMPLETE} '{error.name}' is missing.") from None
