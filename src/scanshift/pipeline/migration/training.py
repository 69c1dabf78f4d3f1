"""Keeping the first release's results before Snakemake deletes them, and taking back the networks that it trained."""

import filecmp
import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from scanshift.base.bookkeeping import read_book
from scanshift.base.keys import FIRST_VERSION, study_keys
from scanshift.base.records import recorded_outputs
from scanshift.base.storage import read_frame, read_json, whole, write_json
from scanshift.pipeline.migration import ASIDE, FINGERPRINTS, earlier
from scanshift.pipeline.planning import paths
from scanshift.pipeline.planning.planner import Planner
from scanshift.study.config import Config
from scanshift.study.plan import Study

COSTLY = ("weights", "patches", "features", "models", "calibration", "seeds")
BOOKKEEPING = {"source", "findings"}  # in a network's description; they do not change what it computes


def set_aside(planner: Planner) -> None:
    """Second names for the files take no space. Where the file system has none, all is computed again."""
    if ASIDE.exists() or recorded_outputs() or study_keys().begun_by != FIRST_VERSION:
        return
    found = [folder for name in COSTLY if (folder := Path(paths.RESULTS, name)).is_dir()]
    if not found:
        return
    with suppress(OSError), whole(ASIDE) as scratch:
        for folder in found:
            shutil.copytree(folder, scratch / folder.name, copy_function=os.link)
        write_json(scratch / FINGERPRINTS.name, {"outputs": _fingerprints(planner)})


def _fingerprints(planner: Planner) -> dict[str, str]:
    """Those that the training jobs would have under the settings of the last run, if that ran to its end."""
    if not (os.path.exists(paths.REPORT) and os.path.exists(paths.PROVENANCE)):
        return {}
    now = planner.study.config
    places = {"slides": now.slides, "annotations": now.annotations, "folder": now.folder}
    try:
        config = Config.model_validate(read_book(paths.PROVENANCE).get("config", {}) | places)
    except ValidationError:
        return {}
    then = Planner(Study(config, planner.study.sheet), planner.scripts, planner.request)
    if config.compute.precision != now.compute.precision:
        return {}
    return {job.all_outputs()[0]: then.fingerprint(job) for job in then.jobs() if job.trains}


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
    if read_book(FINGERPRINTS).get("outputs", {}).get(outputs[0]) != fingerprint:
        return False
    if not (all(earlier(path).exists() for path in outputs) and all(_same(earlier(own), Path(own)) for own in inputs)):
        return False
    for path in outputs:
        copy = shutil.copytree if earlier(path).is_dir() else shutil.copyfile
        with whole(path) as scratch:
            copy(earlier(path), scratch)
    return True
