"""Where the modules and names of earlier releases are now. An old import gives the same object as the new one.

Names are relative to `scanshift`. Nothing is imported until its old name is asked for.
"""

import sys
from collections.abc import Sequence
from functools import cache, partial
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType

# A package takes along those of its modules that have no line of their own.
MODULES = {
    "acceptance_terms": "base.acceptance_terms",
    "analysis": "shift",
    "analysis.acceptance": "validation.acceptance",
    "analysis.calls": "scores.calls",
    "analysis.cases": "validation.cases",
    "analysis.conclusions": "pipeline.conclusions",
    "analysis.patch_acceptance": "pipeline.patch_acceptance",
    "analysis.rescans": "validation.rescans",
    "analysis.summary": "pipeline.summary",
    "analysis.table_rescans": "validation.table_rescans",
    "analysis.undoing": "shift.model_causes",
    "cache": "base.lookups",
    "calibration.networks": "models.cyclegan",
    "calibration.stains": "transforms.stains",
    "calibration.translation": "transforms.translation",
    "columns": "base.columns",
    "correction.base": "transforms.base",
    "correction.colour": "transforms.colour",
    "correction.in_study": "pipeline.study_corrections",
    "correction.in_use": "correction.deployment",
    "correction.materials": "pipeline.correction_inputs",
    "correction.pixels": "transforms.pixels",
    "correction.spectrum": "transforms.spectrum",
    "digests": "base.digests",
    "download": "pipeline.download",
    "encoded": "base.encoded",
    "errors": "base.errors",
    "failures": "pipeline.failures",
    "freshness": "pipeline.freshness",
    "freshness.files": "base.file_identity",
    "hardware": "study.hardware",
    "inputs": "scores",
    "inputs.families": "scores.column_families",
    "inputs.scores": "scores.tables",
    "job": "pipeline.job",
    "logs": "base.logs",
    "maps": "slides.maps",
    "migration": "pipeline.migration",
    "models.causes": "shift.cause_search",
    "models.discriminator": "shift.discriminator",
    "models.matched": "shift.matched_networks",
    "monitoring_terms": "base.monitoring_terms",
    "network_notes": "study.network_notes",
    "palette": "base.palette",
    "planning": "pipeline.planning",
    "preflight": "pipeline.preflight",
    "provenance": "pipeline.provenance",
    "rows": "base.rows",
    "sampling": "base.sampling",
    "slide_cache": "base.slide_cache",
    "slide_level": "models.slide_level",
    "slide_level.accepting": "validation.model_scores",
    "slide_level.findings": "pipeline.slide_findings",
    "slide_level.from_files": "pipeline.stored_features",
    "slurm_watch": "pipeline.slurm_watch",
    "spreadsheets": "base.spreadsheets",
    "storage": "base.storage",
    "subcommands": "cli",
    "tables": "base.tables",
    "terms": "base.terms",
    "versions": "pipeline.versions",
    "warm": "pipeline.warm",
}

# A name in its module of that time, and the module and name of today.
NAMES: dict[str, str] = {}


def current(module: str) -> str:
    if module in MODULES:
        return MODULES[module]
    package, _, own = module.rpartition(".")
    return f"{current(package)}.{own}" if package else module


@cache
def _left() -> dict[str, dict[str, str]]:
    """For a module of today, the old names of what it once held."""
    found: dict[str, dict[str, str]] = {}
    for old in [*MODULES, *NAMES]:
        module, _, name = old.rpartition(".")
        found.setdefault(current(module), {})[name] = old
    return found


def _fetch(holder: str, name: str) -> object:
    old = _left()[holder].get(name)
    if old is None:
        raise AttributeError(f"module 'scanshift.{holder}' has no attribute {name!r}")
    if old in MODULES:
        return import_module(f"scanshift.{MODULES[old]}")
    module, _, own = NAMES[old].rpartition(".")
    return getattr(import_module(f"scanshift.{module}"), own)


class _Alias(SourceFileLoader):
    """Its `path` is the name of the module that takes the old one's place."""

    def exec_module(self, module: ModuleType) -> None:
        sys.modules[self.name] = import_module(self.path)


class _Forwarding(SourceFileLoader):
    """Loads a module as usual, and has it answer for the names that left it."""

    def exec_module(self, module: ModuleType) -> None:
        vars(module)["__getattr__"] = partial(_fetch, self.name.removeprefix("scanshift."))
        super().exec_module(module)


class _Finder:
    @staticmethod
    def find_spec(name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        package, _, own = name.partition(".")
        if package != "scanshift" or not own:
            return None
        if current(own) != own:
            return ModuleSpec(name, _Alias(name, f"scanshift.{current(own)}"))
        spec = PathFinder.find_spec(name, path) if own in _left() else None
        if spec and spec.origin:
            spec.loader = _Forwarding(name, spec.origin)
        return spec


def install() -> None:
    sys.meta_path.insert(0, _Finder)
