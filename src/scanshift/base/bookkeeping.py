"""Files that only spare work. One that is damaged counts as absent, and so costs that work and nothing else."""

import io
import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from uuid import uuid4
from zipfile import ZipFile

from scanshift.base.digests import digest
from scanshift.base.storage import read_json, write_json

MEMBER_COUNT = slice(-12, -10)  # in a zip file's closing record


def _checksum(content: Mapping[str, Any]) -> str:
    return digest(json.dumps(content, default=lambda value: value.tolist()))


def write_book(path: str | Path, content: Mapping[str, Any]) -> None:
    """Several processes may do this at once."""
    own = Path(path).with_suffix(f".{uuid4().hex}")
    write_json(own, {**content, "checksum": _checksum(content)})
    os.replace(own, path)


def read_book(path: str | Path, *keys: str) -> dict[str, Any]:
    """Empty unless the file is sound, of a known format, and has all of `keys`."""
    try:
        content = read_json(path)
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return {}
    stated = content.pop("checksum", None)  # which earlier releases did not write
    return content if content.keys() >= set(keys) and stated in (None, _checksum(content)) else {}


def sound_members(path: Path) -> dict[str, bytes] | None:
    """The files in a zip archive, each held to its checksum. An archive that is damaged is removed."""
    try:
        stored = path.read_bytes()
    except FileNotFoundError:
        return None
    try:
        with ZipFile(io.BytesIO(stored)) as archive:
            members = {name: archive.read(name) for name in archive.namelist()}
        if members and len(members) == int.from_bytes(stored[MEMBER_COUNT], "little"):
            return members
    except MemoryError:
        raise
    except Exception:  # zipfile has a different error for each damaged field
        pass
    path.unlink(missing_ok=True)
    return None
