"""Keeping the first release's results before Snakemake deletes them."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from scanshift.base.storage import read_json, whole, write_json
from scanshift.pipeline import freshness
from scanshift.pipeline.migration import ASIDE, FINGERPRINTS
from scanshift.pipeline.planning import paths
from scanshift.pipeline.planning.planner import Planner
from scanshift.study.config import Config
from scanshift.study.plan import Study

COSTLY = ("weights", "patches", "features", "models", "calibration", "seeds")


def set_aside(planner: Planner) -> None:
    """Second names for the files take no space. Where the file system has none, all is computed again."""
    if ASIDE.exists() or any(freshness.FOLDER.rglob("*.record")):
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
        config = Config.model_validate(read_json(paths.PROVENANCE)["config"] | places)
    except ValidationError:
        return {}
    then = Planner(Study(config, planner.study.sheet), planner.scripts, planner.request)
    if config.compute.precision != now.compute.precision:
        return {}
    return {job.all_outputs()[0]: then.fingerprint(job) for job in then.jobs() if job.trains}
