"""Fingerprints of code. Snakemake does not see the library, so a change to it must reach a job's fingerprint."""

import ast
import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from scanshift.base.digests import digest, slug
from scanshift.base.lookups import FOLDER, cached

PACKAGE = Path(__file__).parents[1]

# These declare things, or decide what runs and what is said meanwhile. What they settle for a job stands in its spec.
SHAPE_NO_RESULT = tuple(
    f"scanshift.{name}"
    for name in (
        "base.columns",
        "base.errors",
        "base.file_identity",
        "base.logs",
        "base.lookups",
        "base.release",
        "base.rows",
        "pipeline.freshness",
        "pipeline.job",
        "pipeline.migration",
        "pipeline.planning",
        "study.config",
    )
)

# The stages' numbers in provenance.json. They trigger nothing: `code_fingerprint` does.
STAGES = {
    "synthetic": 1,
    "tile": 1,
    "pixels": 1,
    "weights": 1,
    "features": 1,
    "train": 1,
    "predict": 1,
    "bbsd": 1,
    "mmd": 1,
    "pad": 1,
    "appearance": 1,
    "matching": 1,
    "ranking": 1,
    "translator": 1,
    "classifier": 1,
    "evaluation": 1,
    "aggregate": 1,
    "report": 1,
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
    """The digests of the library's modules that `names` import, directly or not."""
    library = _summaries(PACKAGE)
    found: dict[str, str] = {}
    pending = list(names)
    while pending:
        name = pending.pop()
        if name in library and name not in found and not name.startswith(SHAPE_NO_RESULT):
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
