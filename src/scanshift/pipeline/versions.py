"""What a job's fingerprint knows of the code: the versions of its stages if it is costly, and else the code itself."""

import ast
import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from scanshift.base.digests import digest, slug
from scanshift.base.keys import stage_key, study_keys
from scanshift.base.lookups import FOLDER, cached

PACKAGE = Path(__file__).parents[1]

# These declare things, or decide what runs and what is said meanwhile. What they settle for a job stands in its spec.
SHAPE_NO_RESULT = (
    *(f"scanshift.base.{name}" for name in ("columns", "errors", "logs", "lookups", "release", "rows")),
    *(f"scanshift.base.{name}" for name in ("bookkeeping", "file_identity", "records", "watch")),
    *(f"scanshift.pipeline.{name}" for name in ("freshness", "job", "migration", "planning")),
    "scanshift.moved",
    "scanshift.study.config",
)

# The scripts of costly jobs, and of all jobs before those.
STAGES_OF = {
    "generate_cohort": "synthetic",
    "download_weights": "weights",
    "import_model": "import",
    "import_slide_model": "import",
    "tile": "tile",
    "pixels": "pixels",
    "match": "matching",
    "match_pixels": "matched_pixels",
    "encode": "features",
    "features": "encoding",
    "encode_sample": "encoding",
    "encode_pooled": "encoding",
    "read_features": "feature_files",
    "train": "train",
    "train_slide_model": "slide_train",
    "fit_translator": "translator",
    "translate": "translator",
    "normalise": "normaliser",
    "train_arm": "classifier",
}


def _imports(tree: ast.AST) -> Iterator[str]:
    """Every name that may be a module, wherever in the file it is imported."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def _summary(file: Path) -> dict[str, Any]:
    """Comments, docstrings and layout do not count. The templates beside a file that names one do."""
    tree = ast.parse(file.read_bytes())
    for node in ast.walk(tree):
        if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
            node.value.value = None
    code = ast.unparse(tree)
    templates = [path.read_bytes() for path in sorted(file.parent.glob("*.j2")) if ".j2" in code]
    return {"digest": digest(code, templates), "imports": sorted(set(_imports(tree)))}


@cache
def _summaries(folder: Path) -> dict[str, dict[str, Any]]:
    """Of each Python file in a folder, by its name as a module."""
    files = sorted(file for file in folder.rglob("*.py") if "bundle" not in file.relative_to(folder).parts)

    def compute() -> dict[str, dict[str, Any]]:
        names = [".".join(file.relative_to(folder.parent).with_suffix("").parts) for file in files]
        return {name.removesuffix(".__init__"): _summary(file) for name, file in zip(names, files, strict=True)}

    # Parsing takes seconds. Kept beside the bytecode, it is done once for all studies.
    bytecode = PACKAGE / "__pycache__"
    kept_in = bytecode if os.access(bytecode, os.W_OK) else FOLDER
    sources = [*files, *sorted(folder.rglob("*.j2"))]
    return cached(f"code-{slug(folder.name)}", sources, compute, key=sys.version, folder=kept_in)


def _reachable(names: list[str]) -> dict[str, str]:
    """The digests of the library's modules that `names` import, directly or not. The top `__init__` is none."""
    library = _summaries(PACKAGE)
    found: dict[str, str] = {}
    pending = list(names)
    while pending:
        name = pending.pop()
        if "." in name and name in library and name not in found and not name.startswith(SHAPE_NO_RESULT):
            found[name] = library[name]["digest"]
            pending += library[name]["imports"]
    return dict(sorted(found.items()))


@cache
def module_fingerprint(name: str) -> str:
    """Changes with the code of a library module, and of all that it imports."""
    return digest(_reachable([name]))


@cache
def code_fingerprint(script: Path) -> str:
    """Changes with the code of a job's script, and of all library modules that it imports."""
    own = _summaries(script.parent)[f"{script.parent.name}.{script.stem}"]
    return digest(own["digest"], _reachable(own["imports"]))


def script_key(script: Path) -> object:
    """A quick job runs again with any other library, and so treats all scanners alike."""
    if script.stem in STAGES_OF:
        return [stage_key(STAGES_OF[script.stem])]
    return code_fingerprint(script), study_keys().libraries
