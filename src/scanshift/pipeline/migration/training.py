"""Taking back a network that the first release trained."""

import filecmp
import shutil
from collections.abc import Sequence
from pathlib import Path

from scanshift.base.storage import read_frame, read_json, whole
from scanshift.pipeline.migration import FINGERPRINTS, earlier

BOOKKEEPING = {"source", "findings"}  # in a network's description; they do not change what it computes


def _same(old: Path, new: Path) -> bool:
    """Later versions add columns and keys. Those that were there must hold what they held."""
    if not (old.exists() and new.exists()):
        return False
    if old.is_dir():
        return all(_same(file, new / file.name) for file in old.iterdir() if not file.name.startswith("."))
    if old.suffix == ".parquet":
        before = read_frame(old)
        return before.equals(read_frame(new).reindex(columns=before.columns))
    if old.suffix == ".json":
        now = read_json(new)
        return all(now.get(key) == value for key, value in read_json(old).items() if key not in BOOKKEEPING)
    return filecmp.cmp(old, new, shallow=False)


def take_back(outputs: Sequence[str], fingerprint: str, inputs: Sequence[str]) -> bool:
    """Put the earlier outputs in place if they were made with the same settings from the same inputs."""
    if not FINGERPRINTS.exists() or read_json(FINGERPRINTS)["outputs"].get(outputs[0]) != fingerprint:
        return False
    if not all(earlier(path).exists() for path in outputs):
        return False
    if not all(_same(earlier(path), Path(path)) for path in inputs):
        return False
    for path in outputs:
        copy = shutil.copytree if earlier(path).is_dir() else shutil.copyfile
        with whole(path) as scratch:
            copy(earlier(path), scratch)
    return True
