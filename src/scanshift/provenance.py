"""The record of a run: config, versions, weights, inputs and devices."""

import platform
from collections.abc import Iterable, Mapping
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from scanshift import __version__
from scanshift.versions import STAGES

PACKAGES = (
    *("snakemake", "torch", "timm", "transformers", "numpy", "scipy", "scikit-learn", "pandas", "pyarrow"),
    *("openslide-python", "openslide-bin", "tifffile", "pillow", "opencv-python-headless", "shapely"),
)


def _version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:  # Snakemake itself, in a job's conda environment
        return "not in the jobs' environment"


def record(config: Mapping[str, Any], **parts: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    versions = {"scanshift": __version__, "python": platform.python_version()} | {name: _version(name) for name in PACKAGES}
    lists = {name: list(parts.get(name, [])) for name in ("weights", "inputs", "jobs")}
    return {"config": config, "versions": versions, "stages": STAGES, **lists}
