"""Results of slow look-ups at start-up, kept until one of their files changes."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

from scanshift.base.bookkeeping import read_book, write_book
from scanshift.base.digests import digest
from scanshift.base.release import __version__

FOLDER = Path(".snakemake/scanshift")


def _state(path: str | Path) -> tuple[object, ...]:
    if not os.path.exists(path):
        return (str(path),)
    status = os.stat(path)
    return str(path), status.st_size, status.st_mtime_ns, status.st_ctime_ns


def cached(
    name: str, files: Iterable[str | Path], compute: Callable[[], Any], *, key: object = None, folder: Path = FOLDER
) -> Any:
    """`compute()`, which must give JSON. By default, nothing is stored outside a workflow's working directory."""
    if not folder.parent.is_dir():
        return compute()
    fingerprint = digest(__version__, key, [_state(file) for file in files])
    path = folder / f"{name}.json"
    if (stored := read_book(path, "fingerprint", "value")) and stored["fingerprint"] == fingerprint:
        return stored["value"]
    value = compute()
    with suppress(OSError):  # a folder that is read-only
        write_book(path, {"fingerprint": fingerprint, "value": value})
    return value
