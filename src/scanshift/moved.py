"""Where the modules and names of earlier releases are now. An old import gives the same object as the new one.

Names are relative to `scanshift`. Nothing is imported until its old name is asked for.
"""

import sys
from collections.abc import Sequence
from functools import cache, partial
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pkgutil import resolve_name
from types import ModuleType

# A package takes along those of its modules that have no line of their own.
MODULES = {
    "acceptance_terms": "base.acceptance_terms",
    "analysis": "shift",
    "analysis.acceptance": "validation.acceptance",
    "analysis.calls": "scores.calls",
    "analysis.cases": "validation.cases",
    "analysis.conclusions": "pipeline.conclusions",
    "analysis.devices": "shift.result_warnings",
    "analysis.notes": "shift.result_warnings",
    "analysis.pad": "shift.discriminator",
    "analysis.patch_acceptance": "pipeline.patch_acceptance",
    "analysis.published": "shift.aggregates",
    "analysis.reach": "shift.result_warnings",
    "analysis.rescans": "validation.rescans",
    "analysis.spread": "shift.aggregates",
    "analysis.summary": "pipeline.summary",
    "analysis.table_rescans": "validation.table_rescans",
    "analysis.undoing": "shift.model_causes",
    "cache": "base.lookups",
    "calibration.augmentation": "calibration.arms",
    "calibration.deployment": "models.weights",
    "calibration.networks": "models.cyclegan",
    "calibration.sets": "study.arms",
    "calibration.stains": "transforms.stains",
    "calibration.translation": "transforms.base",
    "columns": "base.columns",
    "commands.embeddings": "scores.vectors",
    "commands.new_slides": "commands.predict",
    "commands.predict_slides": "commands.predict",
    "correction.bag_pairs": "correction.feature_bags",
    "correction.bag_rescoring": "correction.rescoring",
    "correction.base": "transforms.base",
    "correction.cells": "correction.table_copies",
    "correction.colour": "transforms.colour",
    "correction.in_study": "pipeline.study_corrections",
    "correction.in_use": "correction.deployment",
    "correction.materials": "pipeline.correction_inputs",
    "correction.module": "correction.pixel_module",
    "correction.pictures": "correction.inspection",
    "correction.pixels": "transforms.pixels",
    "correction.scanners": "pipeline.correction_inputs",
    "correction.scans": "correction.patch_samples",
    "correction.sheets": "correction.feature_bags",
    "correction.spectrum": "transforms.spectrum",
    "demo.rendering": "demo.scanners",
    "demo.routine": "demo.scores",
    "digests": "base.digests",
    "download": "pipeline.download",
    "encoded": "base.encoded",
    "errors": "base.errors",
    "failures": "pipeline.failures",
    "freshness": "pipeline.freshness",
    "freshness.files": "base.file_identity",
    "freshness.records": "base.records",
    "hardware": "study.hardware",
    "inputs": "scores",
    "inputs.classes": "scores.score_columns",
    "inputs.families": "scores.column_families",
    "inputs.scores": "scores.tables",
    "job": "pipeline.job",
    "logs": "base.logs",
    "maps": "slides.maps",
    "migration": "pipeline.migration",
    "migration.setting_aside": "pipeline.migration.training",
    "models.cards": "models.device",
    "models.causes": "shift.model_causes",
    "models.discriminator": "shift.discriminator",
    "models.matched": "shift.matched_networks",
    "models.strictness": "models.strict_loading",
    "models.precision": "models.device",
    "monitoring_terms": "base.monitoring_terms",
    "network_notes": "study.network_notes",
    "palette": "base.palette",
    "planning": "pipeline.planning",
    "preflight": "pipeline.preflight",
    "preflight.attaching": "pipeline.preflight.annotation_files",
    "preflight.drafting": "pipeline.preflight.draft",
    "preflight.errors": "pipeline.preflight.check",
    "preflight.feature_folders": "scores.feature_folders",
    "preflight.labelling": "pipeline.preflight.label_checks",
    "preflight.naming": "pipeline.preflight.file_names",
    "preflight.purpose": "pipeline.preflight.acceptance_checks",
    "preflight.reading": "pipeline.preflight.pixel_checks",
    "preflight.slide_level": "pipeline.preflight.slide_model_checks",
    "preflight.trials": "pipeline.preflight.network_checks",
    "preflight.writing": "pipeline.preflight.draft",
    "provenance": "pipeline.provenance",
    "report.answer": "report.first_screen",
    "report.encoding": "report.rendering",
    "report.fonts": "report.panel_sheet",
    "report.record": "report.study_inputs",
    "report.sheet": "report.panel_sheet",
    "report.terminal": "report.outcomes",
    "rows": "base.rows",
    "rows.reference": "study.reference",
    "rows.causes": "base.rows.matched",
    "rows.seeds": "base.rows.outputs",
    "rows.slide_level": "base.rows.outputs",
    "sampling": "base.sampling",
    "slide_cache": "base.slide_cache",
    "slide_level": "models.slide_level",
    "slide_level.accepting": "validation.model_scores",
    "slide_level.findings": "pipeline.slide_findings",
    "slide_level.from_files": "pipeline.stored_features",
    "slides.artefacts": "slides.scanning",
    "slides.as_scanned": "slides.recutting",
    "slides.changes": "slides.changed_specimens",
    "slides.orientation": "slides.backends",
    "slurm_watch": "pipeline.slurm_watch",
    "spreadsheets": "base.spreadsheets",
    "stats.delong": "stats.classification",
    "stats.verdicts": "stats.permutation",
    "storage": "base.storage",
    "study.correction": "study.config",
    "subcommands": "cli",
    "tables": "base.tables",
    "terms": "base.terms",
    "versions": "pipeline.versions",
    "warm": "pipeline.warm",
}

# A name in its module of that time, and the module and name of today.
NAMES = {
    "analysis.causes.CLASS_MIX": "base.terms.Cause.CLASS_MIX",
    "analysis.causes.COLOUR": "base.terms.Cause.COLOUR",
    "analysis.causes.ORIENTATION": "base.terms.Cause.ORIENTATION",
    "analysis.causes.SHARPNESS": "base.terms.Cause.SHARPNESS",
    "analysis.causes.UNEXPLAINED": "base.terms.Cause.UNEXPLAINED",
    "analysis.rescans.left_out": "validation.cases.left_out",
    "analysis.summary.MIN_ESTIMATED_LOSS": "shift.harm.MIN_ESTIMATED_LOSS",
    "analysis.summary.MIN_MEASURED_LOSS": "shift.harm.MIN_MEASURED_LOSS",
    "analysis.summary.MIN_UNITS": "shift.harm.MIN_UNITS",
    "calibration.audit.Store": "calibration.audit.AuditedPatches",
    "cli.InputError": "base.errors.InputError",
    "cli.snakemake_arguments": "cli.run.snakemake_arguments",
    "cli.workflow_root": "cli.run.workflow_root",
    "commands.accept.EXIT_STATUS": "commands.recording.EXIT_STATUS",
    "commands.accept.require_calls": "commands.judging.require_calls",
    "commands.apply.OME_SUFFIX": "commands.apply_tasks.OME_SUFFIX",
    "commands.apply.TABLE_SUFFIXES": "commands.apply_tasks.TABLE_SUFFIXES",
    "commands.embeddings.BOOKKEEPING": "scores.column_families.BOOKKEEPING",
    "commands.embeddings.MAX_CSV_BYTES": "scores.table_files.MAX_CSV_BYTES",
    "commands.embeddings.REQUIRED": "scores.table_files.REQUIRED",
    "commands.predict.HEAT_MAP_SIDE": "commands.predict.MAP_SIDE",
    "correction.folder.Origin": "correction.folder.FittedFor",
    "correction.marks.ATTRIBUTE": "scores.marks.ATTRIBUTE",
    "correction.materials.Materials": "pipeline.correction_inputs.CorrectionInputs",
    "correction.module.Filter": "correction.pixel_module.FilterModule",
    "correction.module.Translate": "correction.pixel_module.TranslateModule",
    "correction.scans.Scans": "correction.patch_samples.ScannerPatches",
    "correction.scans.Side": "correction.patch_samples.PatchSide",
    "correction.slide_files.COMPRESSIONS": "correction.pyramids.COMPRESSIONS",
    "correction.slide_files.HALF": "correction.pyramids.HALF",
    "freshness.FOLDER": "base.file_identity.FOLDER",
    "freshness.files.Entry": "base.file_identity.FileState",
    "inputs.families.Choice": "scores.column_families.ColumnChoice",
    "inputs.scores.DIGITS": "scores.scans.DIGITS",
    "inputs.scores.SCAN": "scores.scans.SCAN",
    "inputs.table_files.MAX_WORKBOOK_BYTES": "scores.workbooks.MAX_WORKBOOK_BYTES",
    "models.causes.Tried": "shift.model_causes.ExplainedModel",
    "models.classifier.Kind": "models.classifier.ClassifierKind",
    "models.classifier.from_timm": "models.timm_networks.from_timm",
    "models.classifier.read_tensors": "models.checkpoints.read_tensors",
    "models.classifier.with_overrides": "models.preprocessing.with_overrides",
    "models.weights.IMAGENET": "models.backbones.IMAGENET",
    "models.weights.from_timm": "models.timm_networks.from_timm",
    "models.weights.read_tensors": "models.checkpoints.read_tensors",
    "models.weights.vision_part": "models.backbones.vision_part",
    "models.weights.with_overrides": "models.preprocessing.with_overrides",
    "monitoring.scans.Scans": "monitoring.scans.DatedScans",
    "monitoring.watching.CALM": "monitoring.charting.CALM",
    "monitoring.watching.LONGEST": "monitoring.charting.LONGEST",
    "planning.correction.Translator": "pipeline.planning.correction.TranslatorSource",
    "planning.models.Training": "pipeline.planning.models.TrainingJob",
    "planning.patches.Tile": "pipeline.planning.patches.TileJob",
    "planning.planner.State": "pipeline.planning.planner.JobState",
    "planning.shift.Bbsd": "pipeline.planning.shift.BbsdJob",
    "planning.shift.Mmd": "pipeline.planning.shift.MmdJob",
    "planning.shift.Pad": "pipeline.planning.shift.PadJob",
    "preflight.check.FEATURE_BYTES": "pipeline.preflight.description.FEATURE_BYTES",
    "preflight.check.NETWORK_BYTES": "pipeline.preflight.description.NETWORK_BYTES",
    "preflight.check.describe": "pipeline.preflight.description.describe",
    "preflight.check.design": "pipeline.preflight.description.design",
    "preflight.check.disk_bytes": "pipeline.preflight.description.disk_bytes",
    "preflight.check.review": "pipeline.preflight.description.review",
    "preflight.facts.Facts": "pipeline.preflight.facts.StudyFacts",
    "preflight.init.FIELDS": "pipeline.preflight.file_names.FIELDS",
    "preflight.init.SHEET": "pipeline.preflight.draft.SHEET",
    "preflight.init.SLIDE_SUFFIX": "pipeline.preflight.inventory.SLIDE_SUFFIX",
    "preflight.init.STUDY": "pipeline.preflight.draft.STUDY",
    "report.acceptance_words.CONSECUTIVE": "report.advice.CONSECUTIVE",
    "report.acceptance_words.CRITERIA": "report.criterion_words.CRITERIA",
    "report.acceptance_words.LATER_LOOK": "report.advice.LATER_LOOK",
    "report.acceptance_words.MANY_PATIENTS": "report.advice.MANY_PATIENTS",
    "report.acceptance_words.MAX_DIGITS": "report.criterion_words.MAX_DIGITS",
    "report.acceptance_words.SECOND_LOOK": "report.advice.SECOND_LOOK",
    "report.acceptance_words.SHARES": "report.criterion_words.SHARES",
    "report.acceptance_words.SO_MANY": "report.advice.SO_MANY",
    "report.acceptance_words.STEPS": "report.advice.STEPS",
    "report.acceptance_words.changed_share": "report.criterion_words.changed_share",
    "report.acceptance_words.limit": "report.criterion_words.limit",
    "report.acceptance_words.of_call": "report.criterion_words.of_call",
    "report.acceptance_words.rounded_percent": "report.criterion_words.rounded_percent",
    "report.acceptance_words.rows_of": "report.criterion_words.rows_of",
    "report.answer.COUNTED": "report.decision.COUNTED",
    "report.answer.MAX_NAMED": "report.scanners.MAX_NAMED",
    "report.drawing.Draw": "report.panels.Draw",
    "report.drawing.MAX_LABELLED_CELLS": "report.matrices.MAX_LABELLED_CELLS",
    "report.drawing.MAX_PANELS": "report.panels.MAX_PANELS",
    "report.drawing.heat_maps": "report.matrices.heat_maps",
    "report.encoding.Encoded": "report.rendering.EncodedFigure",
    "report.outcomes.MOVE": "base.rows.common.CELL",
    "report.outcomes.Outcome": "report.outcomes.MoveOutcome",
    "report.page.DPI": "report.panel_sheet.DPI",
    "report.score_plots.MOVE": "base.rows.common.CELL",
    "report.sheet.Sheet": "report.panel_sheet.PanelSheet",
    "report.signing.NOT_A_STANDARD": "report.margin_words.NOT_A_STANDARD",
    "rows.acceptance.Acceptance": "base.rows.acceptance.AcceptanceRow",
    "rows.acceptance.Move": "base.rows.common.Cell",
    "rows.attachments.Job": "base.rows.attachments.DeviceRow",
    "rows.calibration.Translator": "base.rows.calibration.TranslatorRow",
    "rows.causes.CauseTables": "base.rows.matched.MatchedTables",
    "rows.cohort.Design": "base.rows.cohort.DesignRow",
    "rows.common.Tested": "base.rows.common.StatisticColumns",
    "rows.correction.Outcome": "base.rows.correction.CorrectionOutcome",
    "rows.features.Mmd": "base.rows.features.MmdRow",
    "rows.features.Pad": "base.rows.features.PadRow",
    "rows.features.Ranking": "base.rows.features.RankingRow",
    "rows.matched.Registration": "base.rows.matched.RegistrationRow",
    "rows.outputs.Bbsd": "base.rows.outputs.BbsdRow",
    "rows.slide_level.SlideLevelTables": "base.rows.outputs.OutputTables",
    "slide_level.accepting.MAX_THREADS": "study.hardware.MAX_THREADS",
    "slide_level.programs.Layout": "models.slide_level.programs.BagLayout",
    "slides.annotations.MAX_COORDINATE": "slides.shapes.MAX_COORDINATE",
    "slides.annotations.MAX_VERTICES": "slides.shapes.MAX_VERTICES",
    "slides.annotations.UNNAMED": "slides.shapes.UNNAMED",
    "slides.artefacts.MAX_STRETCH": "slides.masks.MAX_STRETCH",
    "slides.pictures.overview": "slides.pictures.tiling_pictures",
    "slides.pixels.PixelStore": "slides.arrays.PixelStore",
    "slides.pixels.READ_BYTES": "slides.arrays.READ_BYTES",
    "slides.pixels.array_file": "slides.arrays.array_file",
    "slides.pixels.write_array": "slides.arrays.write_array",
    "slides.pixels.write_header": "slides.arrays.write_header",
    "slides.tiff.JPEG": "slides.tiff_tiles.JPEG",
    "stats.criteria.Cohort": "stats.criteria.ScannerCases",
    "stats.criteria.changes": "stats.questions.change_counts",
    "stats.criteria.excesses": "stats.questions.excess_counts",
    "stats.criteria.net_changes": "stats.questions.net_counts",
    "stats.design.Design": "stats.design.BlockDesign",
    "study.acceptance.Scan": "study.acceptance.HeldOutSpecimen",
    "study.calibration.Classifier": "study.calibration.ClassifierSettings",
    "study.config.Cause": "study.config.CauseSettings",
    "study.config_files.MAX_CONFIG_BYTES": "study.yaml_files.MAX_CONFIG_BYTES",
    "study.config_files.TextLoader": "study.yaml_files.TextLoader",
    "study.config_files.model_in": "study.yaml_files.model_in",
    "study.correction.Correction": "study.config.CorrectionSettings",
    "terms.NextStep": "base.acceptance_terms.Step",
    "terms.Verdict": "base.terms.ShiftVerdict",
    "versions.STAGES": "base.keys.STAGES",
}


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
    return resolve_name(f"scanshift.{NAMES[old]}")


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
