"""Resumable, checksummed downloads from a Zenodo record."""

import hashlib
import os
from pathlib import Path

import requests

from scanshift.base.errors import InputError, listing
from scanshift.base.logs import log

TIMEOUT = 60
CHUNK = 1 << 16
ATTEMPTS = 4


def _continue(url: str, partial: Path) -> None:
    have = partial.stat().st_size
    headers = {"Range": f"bytes={have}-", "Accept-Encoding": "identity"}
    with requests.get(url, headers=headers, stream=True, timeout=TIMEOUT) as response:
        response.raise_for_status()
        # A server that ignores the range sends everything again.
        with partial.open("ab" if response.status_code == requests.codes.partial_content else "wb") as stream:
            stream.writelines(response.iter_content(CHUNK))


def download(record_url: str, path: str | Path) -> None:
    """Fetch the record's file of `path`'s name. What arrived before a failure is kept for the next run."""
    path = Path(path)
    response = requests.get(record_url, timeout=TIMEOUT)
    response.raise_for_status()
    try:
        files = {entry["key"]: entry for entry in response.json()["files"]}
    except (ValueError, KeyError, TypeError):
        raise InputError(f"download: {record_url} is not a record such as https://zenodo.org/api/records/ID.") from None
    if path.name not in files:
        raise InputError(f"download: the record has no file '{path.name}'; it has {listing(files)}.")
    entry, partial = files[path.name], path.with_name(f"{path.name}.part")
    partial.touch()
    for attempt in range(1, ATTEMPTS + 1):
        try:
            if partial.stat().st_size < entry["size"]:
                _continue(entry["links"]["self"], partial)
            break
        except requests.RequestException as error:
            if attempt == ATTEMPTS:
                raise
            log.warning("%s: %s. Resuming.", path.name, error)
    algorithm, expected = entry["checksum"].split(":")
    with partial.open("rb") as stream:
        found = hashlib.file_digest(stream, algorithm).hexdigest()
    if found != expected:
        partial.unlink()
        raise InputError(
            f"download: {path.name} has the {algorithm} {found}, not {expected}. Run again to fetch it anew."
        )
    os.replace(partial, path)
