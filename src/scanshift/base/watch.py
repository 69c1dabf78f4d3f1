"""The users' files that this process's job was planned with. What it read from another version is never stored."""

import os
from collections.abc import Iterable, Mapping

from scanshift.base.file_identity import files_at, identity

_planned: dict[str, str] = {}  # identities
_at_the_start: dict[str, object] = {}


class ChangedFile(OSError):
    """Not an `InputError`, which would count a slide as damaged."""


def _times(path: str) -> object:
    return [(own.st_size, own.st_mtime_ns, own.st_ctime_ns) for own in map(os.stat, files_at(path))]


def watch(identities: Mapping[str, str], slides: Iterable[str] = ()) -> None:
    """At a job's start. From then on even an edit that is undone counts, since the job may have read it."""
    _planned.clear()
    _planned.update(identities)
    _at_the_start.clear()
    _at_the_start.update({path: _times(path) for path in {*identities, *slides}})


def was_written(path: str) -> bool:
    return path in _at_the_start and _times(path) != _at_the_start[path]


def refuse_if_changed(*paths: str) -> None:
    """After reading these files, and before storing what came of them. Files that are not watched pass."""
    for path in paths:
        if (path in _planned and identity(path) != _planned[path]) or was_written(path):
            raise ChangedFile(f"{path} changed during the run. Run again.")
