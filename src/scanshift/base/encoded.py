"""A scanner's features, as its shards left them in the cache."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Protocol, TypedDict, cast

import numpy as np
import pandas as pd

from scanshift.base.digests import digest
from scanshift.base.errors import InputError
from scanshift.base.records import forget
from scanshift.base.rows.attachments import DeviceRow
from scanshift.base.slide_cache import STUDY_CACHE, Entry, SlideCache
from scanshift.base.storage import read_frame, read_json

PLACE = ["x", "y", "extent", "turn"]


class Listed(TypedDict):
    """One part of a shard. Its rows are the index's next `count` from the first of the slide `path`."""

    path: str
    count: int
    places: str
    entries: dict[str, str]  # in the cache, by encoder


class Shards(Protocol):
    """The paths of an index and of its shards' lists."""

    @property
    def index(self) -> str: ...
    @property
    def shards(self) -> Sequence[str]: ...
    @property
    def encoder(self) -> str: ...


def places_digest(cells: pd.DataFrame) -> str:
    return digest(cells["path"].unique().tolist(), cells[PLACE].to_numpy(np.int64).tobytes())


class EncodedPatches:
    """`read` gives one encoder's features for any rows of `index`, and holds no others in memory."""

    def __init__(self, files: Shards, cache: SlideCache = STUDY_CACHE) -> None:
        self.index, self.cache = read_frame(files.index), cache
        first_rows = {path: rows[0] for path, rows in self.index.groupby("path").indices.items()}
        listed: list[Listed] = [part for shard in files.shards for part in read_json(shard)["parts"]]
        parts = sorted((part for part in listed if part["path"] in first_rows), key=lambda p: first_rows[p["path"]])
        self._starts = np.cumsum([0, *(part["count"] for part in parts)])
        self._entries = [part["entries"][files.encoder] for part in parts]
        self._devices: dict[str, DeviceRow] = {}
        found = [places_digest(self.index.iloc[start:end]) for start, end in pairwise(self._starts)]
        if self._starts[-1] != len(self.index) or found != [part["places"] for part in parts]:
            forget(files.shards)
            raise InputError(f"The shards do not fit {files.index}: the sheet changed during a run. Run again.")

    def read(self, rows: np.ndarray) -> np.ndarray:
        """N x D, in float32."""
        rows = np.asarray(rows)
        features = np.empty((0, 0), np.float32)
        parts = np.searchsorted(self._starts, rows, side="right") - 1
        for part, positions in pd.Series(rows).groupby(parts).indices.items():
            entry = self._entry(self._entries[part])
            values = entry.arrays["values"]
            if not features.size:
                features = np.empty((len(rows), values.shape[1]), np.float32)
            features[positions] = values[rows[positions] - self._starts[part]]
            self._devices[repr(entry.about)] = cast(DeviceRow, entry.about)
        return features

    def rows_at(self, cells: pd.DataFrame) -> np.ndarray:
        """The rows of patches that were taken from this index."""
        place = ["path", *PLACE]
        rows = pd.MultiIndex.from_frame(self.index[place]).get_indexer(pd.MultiIndex.from_frame(cells[place]))
        if (rows < 0).any():
            raise InputError(f"{cells['path'].iloc[rows.argmin()]} was tiled anew during the run. Run again.")
        return rows

    def _entry(self, name: str) -> Entry:
        try:
            return self.cache.need(name)
        except InputError:
            for other in self._entries:  # which removes each that is damaged too, so that one more run mends all
                self.cache.has(other)
            raise

    def devices(self) -> list[DeviceRow]:
        """Where the features that were read so far had been computed."""
        return list(self._devices.values())
