"""An arm's model as it is tested, and as `scanshift predict` takes it."""

import shutil
from pathlib import Path

from scanshift.base.storage import read_json, write_json
from scanshift.models.weights import DESCRIPTION
from scanshift.study.calibration import Filter


def attach_filter(trained: str | Path, limits: Filter, folder: Path) -> None:
    """A copy of a trained arm that names the filter it is tested with, which `scanshift predict` then applies.

    It is a step of its own so that another filter trains nothing again.
    """
    shutil.copytree(trained, folder, copy_function=shutil.copyfile)
    write_json(folder / DESCRIPTION, read_json(folder / DESCRIPTION) | {"filter": limits.model_dump()})
