"""Writing a stream of patches to an array on disk. Only the slides that its last version lacks are decoded."""

import hashlib
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from scanshift.base.slide_cache import NO_CACHE, Entry, SlideCache, entry_name
from scanshift.slides.arrays import PixelStore, array_file
from scanshift.slides.streaming import Part, Stream


class _LastVersion:
    """Snakemake deletes an output before its job runs. A second name in the cache keeps the array meanwhile."""

    def __init__(self, path: str | Path, cache: SlideCache) -> None:
        self.cache, self.name = cache, entry_name("stores", str(path))
        entry = cache.get(self.name)
        self.file: Path | None = None
        self.starts: dict[str, int] = {}  # each part's first row, by its key
        self.digests: dict[str, str] = {}  # likewise, of its pixels
        if entry and cache.folder:
            self.file = cache.folder / entry.about["array"]
            self.starts, self.digests = entry.about["starts"], entry.about.get("digests", {})

    def chunks(self, part: Part, pixels: Stream) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        assert self.file
        earlier, moved_by = PixelStore(self.file), self.starts[part.key] - part.rows[0]
        return ((rows, earlier[rows + moved_by]) for rows in pixels.chunks(part.rows))

    def holds(self, part: Part, pixels: Stream) -> bool:
        """Both names are one file, so damage to the output is damage to this."""
        if part.key not in self.digests:
            return False
        found = hashlib.sha256()
        try:
            for _, batch in self.chunks(part, pixels):
                found.update(batch.data)
        except Exception:  # NumPy has a different error for each damaged part of a header
            return False
        return found.hexdigest() == self.digests[part.key]

    def replace(self, path: str | Path, starts: dict[str, int], digests: dict[str, str]) -> None:
        if self.cache.folder is None:
            return
        if self.file:
            self.file.unlink(missing_ok=True)
        array = entry_name("stores", str(path), starts).replace(".npz", ".npy")
        with suppress(OSError):  # a file system without hard links decodes every slide again
            self.cache.link(array, path)
            self.cache.put(self.name, Entry({"array": array, "starts": starts, "digests": digests}))


def write_store(path: str | Path, pixels: Stream, cache: SlideCache = NO_CACHE, *, threads: int = 1) -> str:
    """Returns a SHA-256 over the slides' own digests."""
    parts, last = pixels.parts(), _LastVersion(path, cache)
    patch_bytes = int(np.prod(pixels.shape[1:]))
    digests = defaultdict[str, "hashlib._Hash"](hashlib.sha256)
    firsts, of_parts = [int(part.rows[0]) for part in parts], {part.key: hashlib.sha256() for part in parts}
    with array_file(path, pixels.shape) as stream:
        start = stream.tell()

        def write(rows: np.ndarray, batch: np.ndarray) -> None:
            stream.seek(start + int(rows[0]) * patch_bytes)
            stream.write(batch.data)
            of_parts[parts[bisect_right(firsts, rows[0]) - 1].key].update(batch.data)
            for slide, patch in zip(pixels.paths[rows], batch, strict=True):
                digests[slide].update(patch.data)

        missing = []
        for part in parts:
            if last.holds(part, pixels):
                for rows, batch in last.chunks(part, pixels):
                    write(rows, batch)
            else:
                missing.append(part)
        for _ in pixels.apply(missing, write, f"decoding {path}", threads):
            pass
    starts = {part.key: first for part, first in zip(parts, firsts, strict=True)}
    last.replace(path, starts, {key: own.hexdigest() for key, own in of_parts.items()})
    return hashlib.sha256(b"".join(digests[slide].digest() for slide in dict.fromkeys(pixels.paths))).hexdigest()
