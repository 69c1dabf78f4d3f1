"""The command line of `scanshift presets`."""

import argparse

HELP = "list the published encoders whose recipes are built in"


def declare(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "Under `encoders`, write {preset: NAME}, and add `weights: FILE_OR_FOLDER` for a local copy."


def act(args: argparse.Namespace) -> None:
    from scanshift.base.spreadsheets import aligned
    from scanshift.study.presets import PRESETS

    rows: list[list[object]] = [["preset", "hub id", "access", "parameters", "input", "µm/px", "pooling"]]
    for own in PRESETS.values():
        sizes = [f"{own.parameters:,} M", f"{own.input_size} px", own.scales]
        rows.append([own.name, own.repository, "gated" if own.gated else "open", *sizes, own.pooling])
    print(*aligned(rows), sep="\n")
