"""Whether a file is the one that results were made from, without reading gigabytes.

A file is known by its size and a sample of its bytes. Where the sample is not the whole file, a new modification
time counts as a change too, unless the file now lies in another folder: copying a study renews all its times.
"""

import hashlib
import os
from functools import cache
from pathlib import Path
from typing import NamedTuple

from scanshift.base.digests import digest
from scanshift.base.storage import read_json, write_json

BLOCK = 16_384
BLOCKS = 32
WHOLE = BLOCK * BLOCKS  # a file of up to this size is read in full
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


def sample(path: str | Path) -> str:
    """A digest of a file's size, and of evenly spread blocks that include its first and last bytes."""
    with open(path, "rb", buffering=0) as stream:
        size = os.fstat(stream.fileno()).st_size
        if size <= WHOLE:
            return hashlib.sha256(stream.readall()).hexdigest()[:16]
        starts = [(size - BLOCK) * block // (BLOCKS - 1) for block in range(BLOCKS)]
        blocks = [os.pread(stream.fileno(), BLOCK, start) for start in starts]
    return digest(size, hashlib.sha256(b"".join(blocks)).hexdigest())


class Ledger:
    """The users' files that a working directory's results were made from, by their paths from there."""

    def __init__(self, home: str) -> None:
        self.home, self.path = home, Path(home, LEDGER)
        stored = read_json(self.path)["files"] if self.path.exists() else {}
        self.stored = {name: FileState(*entry) for name, entry in stored.items()}
        self.entries = dict(self.stored)

    def identity(self, path: str) -> str:
        place, status = os.path.abspath(path), os.stat(path)
        name = place.removeprefix(self.home + os.sep)
        state = (place, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        known = self.entries.get(name)
        if known is None or known[:4] != state:
            now = sample(path)
            if known is None or known.sample != now:
                own = now
            elif status.st_size <= WHOLE or known.place != place or known.modified == status.st_mtime_ns:
                own = known.identity
            else:
                own = digest(now, status.st_mtime_ns)
            self.entries[name] = FileState(*state, now, own)
        return self.entries[name].identity

    def save(self) -> None:
        if self.entries != self.stored:
            write_json(self.path, {"files": self.entries})
            self.stored = dict(self.entries)

    def save_if_moved(self) -> None:
        """Until the new places are noted, every file is sampled again at each start, and its time is not heeded."""
        if any(entry.place != self.stored[name].place for name, entry in self.entries.items() if name in self.stored):
            self.save()


@cache
def _ledger_of(home: str) -> Ledger:
    return Ledger(home)


def ledger() -> Ledger:
    return _ledger_of(os.getcwd())


def identity(path: str) -> str:
    """Of a user's file, or of the files in a folder. It changes when they do, even to older ones."""
    if os.path.isdir(path):
        files = sorted(entry for entry in Path(path).iterdir() if entry.is_file())
        return digest([(file.name, ledger().identity(str(file))) for file in files])
    return ledger().identity(path) if os.path.isfile(path) else ABSENT
