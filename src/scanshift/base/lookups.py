"""Results of slow look-ups at start-up, kept until one of their files changes."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any
from uuid import uuid4

from scanshift.base.digests import digest
from scanshift.base.release import __version__
from scanshift.base.storage import read_json, write_json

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
    if path.exists() and (stored := read_json(path))["fingerprint"] == fingerprint:
        return stored["value"]
    value = compute()
    own = path.with_suffix(f".{uuid4().hex}")  # cluster jobs may all do this at once
    write_json(own, {"fingerprint": fingerprint, "value": value})
    os.replace(own, path)
    return value
