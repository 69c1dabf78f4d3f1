"""For each output of a job, a record of what it was made from."""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from scanshift.base.bookkeeping import read_book, write_book
from scanshift.base.digests import digest
from scanshift.base.file_identity import FOLDER, WHOLE, ledger, sample


def record_path(output: str) -> Path:
    return FOLDER / f"{output.removeprefix('results/')}.record"


def _entries_path(outputs: Sequence[str]) -> Path:
    return record_path(outputs[0]).with_suffix(".entries")


def entries_of(outputs: Sequence[str]) -> list[str]:
    """The cache's entries that the job of these outputs used when it last ran."""
    return read_book(_entries_path(outputs)).get("entries", [])


def knows_its_entries(outputs: Sequence[str], *, required: bool) -> bool:
    """Release 3f3063a left no list where it would have been empty."""
    path = _entries_path(outputs)
    return bool(read_book(path, "entries")) if path.exists() else not required


def recorded_outputs() -> list[str]:
    """All under `results` that a job has written, for this study or an earlier form of it."""
    return sorted(f"results/{path.relative_to(FOLDER).with_suffix('')}" for path in FOLDER.rglob("*.record"))


def _files(path: str) -> list[Path]:
    files = sorted(Path(path).rglob("*")) if os.path.isdir(path) else [Path(path)]
    return [file for file in files if file.is_file() and not file.name.startswith(".")]


def content(path: str) -> str | None:
    """A quick digest of a file or folder that a job wrote, or None if it is gone. It samples large files."""
    if os.path.isdir(path):
        return digest([(str(file.relative_to(path)), sample(file)) for file in _files(path)])
    return sample(path) if os.path.isfile(path) else None


def large_content(path: str) -> list[str]:
    """A digest of all of each file that `content` only samples."""
    return [ledger().content(str(file)) for file in _files(path) if file.stat().st_size > WHOLE]


class Records:
    """The records as they were when each was first asked for."""

    def __init__(self) -> None:
        self._read: dict[str, dict[str, Any]] = {}

    def _of(self, output: str) -> dict[str, Any]:
        if output not in self._read:
            self._read[output] = read_book(record_path(output), "lineage", "content")
        return self._read[output]

    def lineage_of(self, output: str) -> str | None:
        return self._of(output).get("lineage")

    def lineage(self, fingerprint: str, inputs: Iterable[str]) -> str:
        """A digest of a job's fingerprint, and of those and the outputs of all jobs before it."""
        return digest(fingerprint, [self._of(path) for path in inputs])

    def are_current(self, outputs: Sequence[str], fingerprint: str, inputs: Iterable[str]) -> bool:
        lineage = self.lineage(fingerprint, inputs)
        return all(self.lineage_of(path) == lineage and self.is_intact(path) for path in outputs)

    def is_intact(self, output: str) -> bool:
        """Whether it is as its job wrote it. Times do not count: copies renew them."""
        record = self._of(output)
        if not record or self.differs_in_sample(output):
            return False
        return "large" not in record or record["large"] == large_content(output)

    def differs_in_sample(self, output: str) -> bool:
        return bool(self._of(output)) and self._of(output)["content"] != content(output)


def forget(outputs: Iterable[str]) -> None:
    for path in outputs:
        record_path(path).unlink(missing_ok=True)


def remember(outputs: Sequence[str], lineage: str, entries: Iterable[str] = ()) -> None:
    write_book(_entries_path(outputs), {"entries": sorted(entries)})
    for path in outputs:
        record: dict[str, Any] = {"lineage": lineage, "content": content(path)}
        if large := large_content(path):
            record["large"] = large
        write_book(record_path(path), record)
