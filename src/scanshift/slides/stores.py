"""Writing a stream of patches to an array on disk. Only the slides that its last version lacks are decoded."""

import hashlib
import os
from collections import defaultdict
from contextlib import suppress
from pathlib import Path

import numpy as np

from scanshift.base.slide_cache import NO_CACHE, Entry, SlideCache, entry_name
from scanshift.slides.arrays import PixelStore, array_file
from scanshift.slides.streaming import Stream


class _LastVersion:
    """Snakemake deletes an output before its job runs. A second name in the cache keeps the array meanwhile."""

    def __init__(self, path: str | Path, cache: SlideCache) -> None:
        self.cache, self.name = cache, entry_name("stores", str(path))
        entry = cache.get(self.name)
        self.file: Path | None = None
        self.starts: dict[str, int] = {}  # each part's first row, by its key
        if entry and cache.folder:
            self.file = cache.folder / entry.about["array"]
            if self.file.exists() and self.file.stat().st_size == entry.about["size"]:
                self.starts = entry.about["starts"]

    def open(self) -> PixelStore:
        assert self.file
        return PixelStore(self.file)

    def replace(self, path: str | Path, starts: dict[str, int]) -> None:
        if self.cache.folder is None:
            return
        if self.file:
            self.file.unlink(missing_ok=True)
        array = entry_name("stores", str(path), starts).replace(".npz", ".npy")
        with suppress(OSError):  # a file system without hard links decodes every slide again
            self.cache.link(array, path)
            self.cache.put(self.name, Entry({"array": array, "size": os.path.getsize(path), "starts": starts}))


def write_store(path: str | Path, pixels: Stream, cache: SlideCache = NO_CACHE, *, threads: int = 1) -> str:
    """Returns a SHA-256 over the slides' own digests."""
    parts, last = pixels.parts(), _LastVersion(path, cache)
    patch_bytes = int(np.prod(pixels.shape[1:]))
    digests = defaultdict[str, "hashlib._Hash"](hashlib.sha256)
    with array_file(path, pixels.shape) as stream:
        start = stream.tell()

        def write(rows: np.ndarray, batch: np.ndarray) -> None:
            stream.seek(start + int(rows[0]) * patch_bytes)
            stream.write(batch.data)
            for slide, patch in zip(pixels.paths[rows], batch, strict=True):
                digests[slide].update(patch.data)

        for part in parts:
            if part.key in last.starts:
                earlier, moved_by = last.open(), last.starts[part.key] - part.rows[0]
                for rows in pixels.chunks(part.rows):
                    write(rows, earlier[rows + moved_by])
        missing = [part for part in parts if part.key not in last.starts]
        for _ in pixels.apply(missing, write, f"decoding {path}", threads):
            pass
    last.replace(path, {part.key: int(part.rows[0]) for part in parts})
    return hashlib.sha256(b"".join(digests[slide].digest() for slide in dict.fromkeys(pixels.paths))).hexdigest()
