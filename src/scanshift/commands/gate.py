"""`scanshift run --gate`: a study's worst verdict as an exit status."""

import signal
import subprocess
from collections.abc import Sequence
from pathlib import Path

from scanshift.base.errors import InputError
from scanshift.base.tables import read_tables
from scanshift.commands.recording import Outcome


def _written_at(file: Path) -> int | None:
    return file.stat().st_mtime_ns if file.exists() else None


def _run(command: Sequence[str]) -> int:
    """Snakemake must be left to cancel its jobs. Ctrl-C reaches it from the terminal, and a kill is passed on."""
    with subprocess.Popen(command) as process:
        handlers = {signal.SIGINT: lambda *_: None, signal.SIGTERM: lambda *_: process.terminate()}
        before = {number: signal.signal(number, handler) for number, handler in handlers.items()}
        try:
            return process.wait()
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)


def gated(command: Sequence[str], results: Path) -> int:
    """Run a study that writes its report anew, and give `accept`'s exit status; or 1, if the run itself fails.

    Tables that this run did not bring up to date never pass the gate.
    """
    verdicts = results / "verdicts.txt"
    before = _written_at(verdicts)
    if _run(command):
        return 1
    if _written_at(verdicts) in (None, before):
        raise InputError("--gate needs a run that reaches the report. Leave out -n, and any target of your own.")
    tables = read_tables([results / "tables/acceptance.csv"])
    if tables["acceptance"].empty:
        raise InputError("--gate found no verdict: this study judges no model on another scanner.")
    return Outcome(tables).exit_status
