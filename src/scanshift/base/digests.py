"""Seeds, file names and fingerprints that follow from names and contents, never from a position in a list."""

import hashlib
import os
import re
from pathlib import Path

SLUG = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}"


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def derive_seed(*parts: object) -> int:
    return int(digest(*map(str, parts)), 16) >> 1


def slug(name: str) -> str:
    """A name that is safe in a path and on a command line. Plain names stay as they are."""
    if re.fullmatch(SLUG, name):
        return name
    readable = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:40] or "x"
    return f"{readable}-{digest(name)[:8]}"


def sha256(path: str | Path) -> str:
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def stamp(path: str | Path) -> list[tuple[int, int]]:
    """Size and mtime of a file, or of a folder's files. Unlike "newer than", it sees an older replacement."""
    files = sorted(Path(path).iterdir()) if os.path.isdir(path) else [path]
    return [(status.st_size, status.st_mtime_ns) for status in map(os.stat, filter(os.path.isfile, files))]
