"""Takes the library and the example tables from the checkout, or from the copy that a source archive has of them."""

import runpy
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

HERE = Path(__file__).resolve().parent
SOURCE = HERE if (HERE / "src").is_dir() else HERE.parent

__version__ = runpy.run_path(str(SOURCE / "src/scanshift/base/release.py"))["__version__"]


class SameSource(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        in_wheel = self.target_name == "wheel"
        files = {SOURCE / "src/scanshift": "scanshift" if in_wheel else "src/scanshift"}
        for file in (*SOURCE.glob("examples/*.csv"), *SOURCE.glob("examples/*.yaml")):
            files[file] = f"scanshift/bundle/examples/{file.name}" if in_wheel else f"examples/{file.name}"
        build_data["force_include"].update({str(file): place for file, place in files.items()})
