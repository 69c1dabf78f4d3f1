"""Whether a file is the one that results were made from.

A file is known by its whole content, which is read again only when its size or times have changed. A large slide is
known by a sample of its bytes and its modification time, unless it has moved in a way that renewed all times.
"""

import hashlib
import os
from collections import defaultdict
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

from scanshift.base.bookkeeping import read_book, write_book
from scanshift.base.digests import digest, sha256

BLOCK = 16_384
BLOCKS = 32
WHOLE = BLOCK * BLOCKS  # the sample of a file of up to this size is all of it
LARGE_SLIDE = 16 * 2**20
COPIED_TIMES = 2 * 10**9  # ns to which archives round the times that they keep
ABSENT = "absent"
FOLDER = Path("results/.records")  # inside the results, so that it is moved, copied and put back with them
LEDGER = FOLDER / "inputs.json"


class FileState(NamedTuple):
    place: str
    size: int
    modified: int
    changed: int  # ctime, which no tool can set back
    sample: str
    identity: str
    content: str = ""  # a digest of all of it. Large slides have none, nor have the files of release 3f3063a


def sample(path: str | Path) -> str:
    """A digest of a file's size, and of evenly spread blocks that include its first and last bytes."""
    with open(path, "rb", buffering=0) as stream:
        size = os.fstat(stream.fileno()).st_size
        if size <= WHOLE:
            return hashlib.sha256(stream.readall()).hexdigest()[:16]
        starts = [(size - BLOCK) * block // (BLOCKS - 1) for block in range(BLOCKS)]
        blocks = [os.pread(stream.fileno(), BLOCK, start) for start in starts]
    return digest(size, hashlib.sha256(b"".join(blocks)).hexdigest())


def _same_time(known: FileState, modified: int) -> bool:
    return known.modified == modified or (modified % 10**9 == 0 and abs(known.modified - modified) < COPIED_TIMES)


class Ledger:
    """The files that a working directory's results were made from, by their paths from there."""

    def __init__(self, home: str) -> None:
        self.home, self.path = home, Path(home, LEDGER)
        self.stored: dict[str, FileState] = {}
        with suppress(TypeError):
            self.stored = {name: FileState(*own) for name, own in read_book(self.path).get("files", {}).items()}
        self.entries = dict(self.stored)

    def identity(self, path: str, *, is_slide: bool = False) -> str:
        place, status = os.path.abspath(path), os.stat(path)
        name, size = os.path.relpath(place, self.home), status.st_size
        state = (place, size, status.st_mtime_ns, status.st_ctime_ns)
        is_sampled = is_slide and size > LARGE_SLIDE
        known = self.entries.get(name) or self._by_place.get(place)
        if known is None or known[:4] != state or not (known.content or is_sampled):
            sampled = sample(path)
            content = "" if is_sampled else sampled if size <= WHOLE else sha256(path)[:16]
            now = FileState(*state, sampled, content or digest(sampled, status.st_mtime_ns), content)
            known = known or self._moved_from(now)
            known = now._replace(identity=known.identity) if known and self._is_same(known, now, is_slide) else now
        self.entries[name] = known
        return known.identity

    def content(self, path: str) -> str:
        """A digest of all of a file. Unlike its identity, that never goes back to an earlier release's sample."""
        self.identity(path)
        return self.entries[os.path.relpath(path, self.home)].content

    def _is_same(self, known: FileState, now: FileState, is_slide: bool) -> bool:
        if known.sample != now.sample:
            return False
        if now.size <= WHOLE or (known.content and now.content):
            return known.content in ("", now.content)
        if known.place == now.place:
            return known.modified == now.modified and (is_slide or known.changed == now.changed)
        return _same_time(known, now.modified) or (is_slide and not self._times_were_kept)

    def _moved_from(self, now: FileState) -> FileState | None:
        """The known file of this name and sample, unless several with other identities fit."""
        alike = self._by_name.get((os.path.basename(now.place), now.sample), [])
        alike = [own for own in alike if _same_time(own, now.modified)] or alike
        return alike[0] if len({own.identity for own in alike}) == 1 else None

    @cached_property
    def _by_place(self) -> dict[str, FileState]:
        return {own.place: own for own in self.stored.values()}

    @cached_property
    def _by_name(self) -> dict[tuple[str, str], list[FileState]]:
        found = defaultdict(list)
        for own in self.stored.values():
            found[os.path.basename(own.place), own.sample].append(own)
        return found

    @cached_property
    def _times_were_kept(self) -> bool:
        """If the study's files moved with their times, a slide with another time was edited."""
        places = ((own, os.path.normpath(os.path.join(self.home, name))) for name, own in self.stored.items())
        moved = ((own, place) for own, place in places if place != own.place and os.path.isfile(place))
        return any(_same_time(own, os.stat(place).st_mtime_ns) for own, place in moved)

    def save(self) -> None:
        if self.entries != self.stored:
            write_book(self.path, {"files": self.entries})
            self.stored = dict(self.entries)

    def save_if_moved(self) -> None:
        """Or if anything else was read anew, which the next start is then spared. A dry run begins no folder."""
        if self.path.exists():
            with suppress(OSError):
                self.save()


@cache
def _ledger_of(home: str) -> Ledger:
    return Ledger(home)


def ledger() -> Ledger:
    return _ledger_of(os.getcwd())


def files_at(path: str) -> list[Path]:
    """A file, or those in a folder."""
    return [file for file in (sorted(Path(path).iterdir()) if os.path.isdir(path) else [Path(path)]) if file.is_file()]


def identity(path: str, *, is_slide: bool = False) -> str:
    """Of a file, or of the files in a folder. It changes when they do, even to older ones."""
    if os.path.isdir(path):
        return digest([(file.name, ledger().identity(str(file), is_slide=is_slide)) for file in files_at(path)])
    return ledger().identity(path, is_slide=is_slide) if os.path.isfile(path) else ABSENT
