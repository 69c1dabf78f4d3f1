"""What was computed from single slides, each under a digest of the slide, its settings and the code.

An entry never changes and appears whole, so jobs on a shared file system need no lock.
"""

import io
import json
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from scanshift.base.bookkeeping import sound_members
from scanshift.base.digests import digest
from scanshift.base.errors import InputError
from scanshift.base.lookups import cached

if TYPE_CHECKING:
    import numpy as np

FOLDER = Path("results/cache")
FORMAT = 1  # part of every name, so that another format's entries are never read


@dataclass(frozen=True)
class Entry:
    about: dict[str, Any] = field(default_factory=dict)  # anything that JSON holds
    arrays: Mapping[str, "np.ndarray"] = field(default_factory=dict)


def entry_name(kind: str, *parts: object) -> str:
    """`parts` are all that the entry depends on. Their reprs count."""
    key = digest(FORMAT, kind, parts) + digest(parts, kind)
    return f"{kind}/{key[:2]}/{key}.npz"


class SlideCache:
    """Without a folder, it keeps nothing. `used` names the entries that this process found or wrote."""

    def __init__(self, folder: Path | None = None) -> None:
        self.folder = folder
        self.used: set[str] = set()

    def get(self, name: str) -> Entry | None:
        import numpy as np  # Parsing the Snakefile imports this module and must stay cheap.

        if self.folder is None:
            return None
        members = sound_members(self.folder / name)
        if members is None:
            return None
        arrays = {key.removesuffix(".npy"): np.load(io.BytesIO(data)) for key, data in members.items()}
        self.used.add(name)
        return Entry(json.loads(arrays.pop("about").tobytes()), arrays)

    def has(self, name: str) -> bool:
        found = self.folder is not None and sound_members(self.folder / name) is not None
        if found:
            self.used.add(name)
        return found

    def holds_all(self, names: Sequence[str], listed_by: str) -> bool:
        """Whether all these entries are sound. They are read only if one was written or copied since they last were."""
        assert self.folder
        files = [self.folder / name for name in names]

        def check() -> bool:
            sound = [name in self.used or self.has(name) for name in names]  # so that all damaged ones go at once
            return all(sound)

        return all(map(os.path.exists, files)) and cached(f"sound/{digest(listed_by)}", files, check)

    def need(self, name: str) -> Entry:
        entry = self.get(name)
        if entry is None:
            raise InputError(f"The cache's entry {name} is gone or damaged. Run again, and it is made anew.")
        return entry

    def put(self, name: str, entry: Entry) -> None:
        import numpy as np

        if self.folder is None:
            return
        about = json.dumps(entry.about, default=lambda value: value.tolist()).encode()
        arrays: dict[str, Any] = {"about": np.frombuffer(about, np.uint8), **entry.arrays}
        self._place(name, lambda scratch: np.savez(scratch, **arrays))

    def keep(self, name: str, compute: Callable[[], Entry]) -> Entry:
        """The entry, which is computed only if it is absent."""
        entry = self.get(name)
        if entry is None:
            entry = compute()
            self.put(name, entry)
        return entry

    def link(self, name: str, file: str | Path) -> None:
        """Give `file` a second name here. It takes no space, and outlives the first."""
        self._place(name, lambda scratch: os.link(file, scratch))

    def _place(self, name: str, write: Callable[[Path], None]) -> None:
        assert self.folder
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        scratch = path.with_name(f".partial.{uuid4().hex}{path.suffix}")
        try:
            write(scratch)
            os.replace(scratch, path)
        finally:
            scratch.unlink(missing_ok=True)
        self.used.add(name)


NO_CACHE = SlideCache()
STUDY_CACHE = SlideCache(FOLDER)  # of the workflow job that this process is
