"""The record of a run: config, versions, weights, inputs and devices."""

import hashlib
import platform
from collections.abc import Iterable, Mapping
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any

from scanshift.base.digests import sha256
from scanshift.base.keys import STAGES
from scanshift.base.release import signature
from scanshift.base.storage import read_json
from scanshift.study.network_notes import feeding

PACKAGES = (
    *("snakemake", "torch", "timm", "transformers", "numpy", "scipy", "scikit-learn", "pandas", "pyarrow"),
    *("openslide-python", "openslide-bin", "tifffile", "pillow", "opencv-python-headless", "shapely"),
    "cykooz-resizer",
)


def installed_version(package: str) -> str:
    try:
        return version(package)
    except PackageNotFoundError:  # Snakemake itself, in a job's conda environment
        return "not in the jobs' environment"


def describe_weights(folder: str) -> dict[str, Any]:
    """A pretrained network's folder, or that of a user's own model."""
    folder_path = Path(folder)
    description, program = read_json(folder_path / "model.json"), folder_path / "model.pt2"
    own = description.get("sha256") or sha256(program if program.exists() else folder_path / "model.safetensors")
    backbone = description.get("backbone")
    return {
        "folder": folder,
        "source": description.get("source", ""),
        "random": description.get("random", False),
        "sha256": own,
        **(feeding(backbone) if backbone else {}),
    }


def describe_store(digest_file: str) -> dict[str, Any]:
    """Digests of what the networks saw: the decoded pixels, and the index with its labels and splits."""
    path = Path(digest_file)
    index = sha256(path.with_suffix(".parquet"))
    return {"input": str(path.with_suffix("")), "pixels_sha256": path.read_text(), "index_sha256": index}


def describe_streamed(index: str, slides: str) -> dict[str, Any]:
    """Where no pixels are stored, `pixels_sha256` is of the identities of the slides' files."""
    pixels = hashlib.sha256(slides.encode()).hexdigest()
    name = str(Path(index).with_suffix(""))
    return {"input": name, "streamed": True, "pixels_sha256": pixels, "index_sha256": sha256(index)}


def record(config: Mapping[str, Any], **parts: Iterable[Mapping[str, Any]]) -> dict[str, Any]:
    versions = {"scanshift": signature(), "python": platform.python_version()} | {
        name: installed_version(name) for name in PACKAGES
    }
    lists = {name: list(parts.get(name, [])) for name in ("weights", "inputs", "jobs")}
    return {"config": config, "versions": versions, "stages": STAGES, **lists}
