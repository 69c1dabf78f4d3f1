"""Checks of slide-level models, and of a study that starts from feature files."""

import os
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field

from scanshift.base.errors import InputError, listing
from scanshift.base.lookups import cached
from scanshift.models.slide_level.bags import by_specimen, specimen_label
from scanshift.scores.feature_files import agreement, read_features
from scanshift.scores.feature_kinds import SAMPLED, FeatureSummary, require_one_kind
from scanshift.study.plan import Study
from scanshift.study.sheet import FILE_COLUMNS
from scanshift.study.stored_features import is_feature_file, reads_features


@dataclass
class FeatureFacts:
    """What the feature files of a study say."""

    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    n_patches: dict[str, int] = field(default_factory=dict)  # by file
    n_features: int | None = None
    encoder: str | None = None


def _read_headers(study: Study) -> FeatureFacts:
    facts, headers, summaries = FeatureFacts(), [], []
    for slide in sorted(study.slides, key=lambda slide: slide.row):
        try:
            if is_feature_file(slide.file) and os.path.exists(slide.file):  # an absent one is reported as a slide is
                file = read_features(slide.file, cap=SAMPLED)
                summaries += [FeatureSummary.of(slide.scanner, slide.specimen, file)] if file.n_patches else []
                headers.append(summaries[-1].file if file.n_patches else file)
        except InputError as error:
            facts.errors.append(f"{os.path.basename(study.config.slides)}, row {slide.row}: {error}")
    try:
        facts.warnings = agreement(headers) + require_one_kind(summaries)
    except InputError as error:
        facts.errors += error.problems
    filled = [header for header in headers if header.n_patches]
    facts.n_patches = {str(header.path): header.n_patches for header in headers}
    facts.n_features = filled[0].features.shape[1] if filled else None
    facts.encoder = next((header.encoder for header in filled if header.encoder), None)
    return facts


def probe_feature_files(study: Study) -> FeatureFacts:
    files = [slide.file for slide in study.slides]
    rows = [(slide.row, slide.scanner, slide.specimen) for slide in study.slides]
    return FeatureFacts(**cached("feature_files", files, lambda: asdict(_read_headers(study)), key=rows))


def feature_errors(study: Study, files: FeatureFacts) -> Iterator[str]:
    config = study.config
    yield from files.errors
    if slides := [slide.path for slide in study.slides if not is_feature_file(slide.file)]:
        yield (
            f"The sheet names feature files, and also slides: {listing(slides)}. Another tool's tiling and encoding "
            "would pass for a scanner's effect, so use one kind for all rows."
        )
    for scanner, own in study.by_scanner.items():
        if all(files.n_patches.get(slide.file) == 0 for slide in own):
            yield f"The feature files of scanner '{scanner}' hold no patches."
    if len(config.encoders) > 1:
        yield f"encoders: feature files come from one encoder, and {listing(config.encoders)} are named. Keep one."
    for name, model in config.models.items():
        if not reads_features(model):
            yield (
                f"models.{name} reads pixels, and the sheet names feature files. Such a study takes `network: abmil`, "
                "`network: mlp`, or your own `checkpoint` with `level: slide`."
            )
    unusable = [key for key in ("annotations", "calibration", "synthetic", "download") if getattr(config, key)]
    unusable += [column for column in FILE_COLUMNS if any(getattr(slide, column) for slide in study.slides)]
    if unusable:
        yield f"{listing(unusable)} cannot be used with feature files. Take that out, or start from the slides."


def model_errors(study: Study) -> Iterator[str]:
    for name, model in study.config.models.items():
        if model.level == "slide" and not model.encoder:
            known = listing(study.config.encoders)
            yield f"models.{name}.encoder: name the encoder whose features it reads, one of {known}."
    for scanner in study.slide_sources:
        if all(model.imported for model in study.slide_models_of(scanner).values()):
            continue
        training = [slide for slide in study.by_scanner[scanner] if slide.split == "train"]
        found = {specimen_label(rows, study.classes) or "" for rows in by_specimen(training)} - {""}
        if len(found) < 2:
            yield (
                f"The training specimens of scanner '{scanner}' have the classes {listing(sorted(found))} in the "
                "sheet's `label` column, and `abmil` needs two."
            )


def model_warnings(study: Study) -> Iterator[str]:
    built_in = [name for name, model in study.config.models.items() if model.level == "slide" and not model.imported]
    if built_in and not study.slide_trainable:
        yield (
            f"The models {listing(built_in)} are not trained. They learn from the sheet's `label` column, and no "
            "training slide has a label there that a class lists."
        )
