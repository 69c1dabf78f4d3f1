"""Which study a results folder holds, so that another does not overwrite it without a word."""

import os
import shutil
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

from scanshift.base.bookkeeping import read_book, write_book
from scanshift.base.digests import slug
from scanshift.base.file_identity import FOLDER
from scanshift.base.storage import whole

RESULTS = FOLDER.parent
OWNER = FOLDER / "study.json"
LAST_RUN = FOLDER / "last_run.json"
EARLIER = RESULTS / "earlier"
KEPT = ("tables", "figures", "report.html", "report.outdated.html", "provenance.json", "verdicts.txt")


def name_of(study_file: str | Path) -> str:
    return os.path.relpath(study_file)


def owner() -> str | None:
    """The study file that ran here last. The first release did not record it."""
    return read_book(OWNER).get("study")


def last_run() -> set[str] | None:
    """The outputs of the study as it last ran here, with whatever further settings that run was given."""
    stored = read_book(LAST_RUN, "outputs")
    return set(stored["outputs"]) if stored else None


def note_run(outputs: Iterable[str]) -> None:
    if (own := set(outputs)) != last_run():
        write_book(LAST_RUN, {"outputs": sorted(own)})


def take_over(study_file: str | Path) -> str | None:
    """Copy another study's tables and report aside. Returns what to tell the user, if anything."""
    earlier, name = owner(), name_of(study_file)
    if earlier == name:
        return None
    found = [RESULTS / entry for entry in KEPT if (RESULTS / entry).exists()]
    message = None
    if (RESULTS / "tables").is_dir():
        folder = EARLIER / f"{slug(Path(earlier or 'study').stem)}-{datetime.now():%Y%m%d-%H%M%S}"
        with whole(folder) as scratch:
            scratch.mkdir()
            for path in found:
                copy = shutil.copytree if path.is_dir() else shutil.copy2
                copy(path, scratch / path.name)
        message = (
            f"{RESULTS}/ holds the results of {earlier or 'an earlier version'}. Its tables and report were copied to "
            f"{folder}. To keep two studies apart, give each its own `scanshift run --out DIR`."
        )
    write_book(OWNER, {"study": name})
    return message
