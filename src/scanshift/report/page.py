"""A study's report: its sections, in their order."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from scanshift.base.columns import ATTACHMENTS
from scanshift.base.tables import Tables
from scanshift.report import explanation, performance, shift, study_inputs
from scanshift.report.attention import attention
from scanshift.report.blocks import Folded, Results, Section
from scanshift.report.calibration import calibration
from scanshift.report.correction import corrections
from scanshift.report.first_screen import answer, each_verdict, scores, signed_record
from scanshift.report.rendering import picture_frame, write_page

PICTURE_COLUMNS = ATTACHMENTS["pictures"]

SECTIONS: dict[str, Section] = {
    "The answer": answer,
    "Warnings": study_inputs.warnings,
    "Each verdict": each_verdict,
    "Scores and changed slides": scores,
    "Attention": attention,
    "Correction": corrections,
    "Calibration": calibration,
    "Validation record": signed_record,
    "The images": Folded(shift.looks),
    "Do the scanners differ?": Folded(shift.features),
    "What do the models lose?": Folded(performance.measured),
    "Do their outputs shift?": Folded(shift.outputs),
    "Loss without labels": Folded(performance.estimated),
    "Why?": Folded(explanation.causes),
    "The same tissue": Folded(explanation.matched),
    "Which encoder?": Folded(explanation.encoders),
    "Summaries": Folded(performance.summaries),
    "Quality": Folded(study_inputs.quality),
    "Settings and versions": Folded(study_inputs.settings),
}


def _sections(results: Results) -> Mapping[str, Section]:
    """Distances and p-values are folded behind a decision. Without one, they are what the page is for."""
    if len(results["acceptance"]):
        return SECTIONS
    return {name: build.section if isinstance(build, Folded) else build for name, build in SECTIONS.items()}


def write_report(
    tables: Tables,
    pictures: Sequence[Mapping[str, Any]],
    provenance: Mapping[str, Any],
    path: str | Path,
    figures: str | Path,
    *,
    sections: Mapping[str, Section] | None = None,
    title: str | None = None,
) -> None:
    """Write the page to `path`, and its figures into the folder `figures`.

    `sections` maps each heading to the function that yields its blocks; by default they are a study's. A section
    without blocks is left out.
    """
    results = Results(tables, picture_frame(pictures), provenance)
    title = title or f"Scanner shift: {', '.join(results['design']['scanner'])}"
    write_page(results, sections or _sections(results), title, path, figures)
