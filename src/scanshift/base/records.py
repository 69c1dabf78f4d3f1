"""For each output of a job, a record of what it was made from."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from scanshift.base.digests import digest
from scanshift.base.file_identity import FOLDER, sample
from scanshift.base.storage import read_json, write_json


def record_path(output: str) -> Path:
    return FOLDER / f"{output.removeprefix('results/')}.record"


def _entries_path(outputs: Sequence[str]) -> Path:
    return record_path(outputs[0]).with_suffix(".entries")


def entries_of(outputs: Sequence[str]) -> list[str]:
    """The cache's entries that the job of these outputs used when it last ran."""
    path = _entries_path(outputs)
    return read_json(path)["entries"] if path.exists() else []


def recorded_outputs() -> list[str]:
    """All under `results` that a job has written, for this study or an earlier form of it."""
    return sorted(f"results/{path.relative_to(FOLDER).with_suffix('')}" for path in FOLDER.rglob("*.record"))


def content(path: str) -> str | None:
    """A digest of a file or folder that a job wrote, or None if it is gone. Times do not count: copies renew them."""
    if os.path.isdir(path):
        files = sorted(file for file in Path(path).rglob("*") if file.is_file() and not file.name.startswith("."))
        return digest([(str(file.relative_to(path)), sample(file)) for file in files])
    return sample(path) if os.path.isfile(path) else None


class Records:
    """The records as they were when each was first asked for."""

    def __init__(self) -> None:
        self._read: dict[str, dict[str, Any]] = {}

    def _of(self, output: str) -> dict[str, Any]:
        if output not in self._read:
            path = record_path(output)
            self._read[output] = read_json(path) if path.exists() else {}
        return self._read[output]

    def lineage_of(self, output: str) -> str | None:
        return self._of(output).get("lineage")

    def lineage(self, fingerprint: str, inputs: Iterable[str]) -> str:
        """A digest of a job's fingerprint, and of those and the outputs of all jobs before it."""
        return digest(fingerprint, [self._of(path) for path in inputs])

    def are_current(self, outputs: Sequence[str], fingerprint: str, inputs: Iterable[str]) -> bool:
        lineage = self.lineage(fingerprint, inputs)
        return all(self._of(path) == {"lineage": lineage, "content": content(path)} for path in outputs)


def forget(outputs: Iterable[str]) -> None:
    for path in outputs:
        record_path(path).unlink(missing_ok=True)


def remember(outputs: Sequence[str], lineage: str, entries: Iterable[str] = ()) -> None:
    if entries or _entries_path(outputs).exists():
        write_json(_entries_path(outputs), {"entries": sorted(entries)})
    for path in outputs:
        write_json(record_path(path), {"lineage": lineage, "content": content(path)})
