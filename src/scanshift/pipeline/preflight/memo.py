"""What was learnt of each slide, kept until that slide's files change. A new slide then costs only its own reading."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from scanshift.base.bookkeeping import read_book, write_book
from scanshift.base.digests import digest
from scanshift.base.lookups import FOLDER
from scanshift.pipeline.versions import module_fingerprint


class Memo:
    """JSON values by key. They are stored only under a `name`, and only in a workflow's working directory.

    `module` is the one that computes them: a change to its code, or to what it imports, forgets them all.
    """

    def __init__(self, name: str | None = None, module: str = "") -> None:
        self._path = FOLDER / f"{name}.json" if name and FOLDER.parent.is_dir() else None
        self._code = module_fingerprint(module) if self._path else None
        stored = read_book(self._path, "code", "values") if self._path else {}
        self._stored: dict[str, Any] = stored["values"] if stored and stored["code"] == self._code else {}
        self._used: dict[str, Any] = {}
        self._states: dict[str, str] = {}

    def _state(self, path: str) -> str:
        if path not in self._states:  # many DICOM slides may share a folder
            files = sorted(Path(path).iterdir()) if os.path.isdir(path) else [Path(path)]
            stats = [file.stat() for file in files if file.is_file()]
            self._states[path] = digest(path, [(one.st_size, one.st_mtime_ns, one.st_ctime_ns) for one in stats])
        return self._states[path]

    def key(self, files: Iterable[str], *settings: object) -> str:
        return digest([self._state(file) for file in files], settings)

    def get(self, key: str) -> Any:
        """None if it is not known."""
        if key in self._stored:
            self._used.setdefault(key, self._stored[key])
        return self._used.get(key)

    def put(self, key: str, value: Any) -> None:
        self._used[key] = value

    def save(self) -> None:
        """Values that were not asked for are dropped."""
        if self._path and self._used != self._stored:
            with suppress(OSError):  # a folder that is read-only
                write_book(self._path, {"code": self._code, "values": self._used})
            self._stored = dict(self._used)
