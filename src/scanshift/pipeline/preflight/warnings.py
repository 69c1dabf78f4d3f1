"""What lets a study run, but could be mistaken for scanner shift or hide it."""

from collections import Counter
from collections.abc import Iterator

import pandas as pd

from scanshift.base.errors import listing
from scanshift.base.keys import FIRST_VERSION, study_keys
from scanshift.pipeline.preflight import acceptance_checks, label_checks, pixel_checks, slide_model_checks
from scanshift.pipeline.preflight.facts import StudyFacts
from scanshift.pipeline.preflight.probes import NAME_SEPARATOR
from scanshift.scores.identities import doubtful_ids
from scanshift.slides.grid import is_precut, with_scale
from scanshift.study.cohort import class_of
from scanshift.study.networks import networks_of, source_of
from scanshift.study.plan import MIN_PAD_UNITS
from scanshift.study.sheet import patient_unit

CLASS_MIX = 0.15
FIELD_OF_VIEW = 1.05
OTHER_SCALE = 1.3


def _labels(facts: StudyFacts) -> Iterator[str]:
    study = facts.study
    found = {tuple(names.split(NAME_SEPARATOR)) for slide in facts.slides for names in facts[slide].areas}
    found |= {(slide.label,) for slide in facts.slides if slide.label and not facts[slide].annotated}
    shown = listing(sorted({names[0] for names in found}))
    if not study.classes:
        if found:
            yield f"Annotations are not used, because the study has no `classes`. Names found: {shown}."
        return
    if unlisted := sorted({names[0] for names in found if not class_of(study.classes, *names)}):
        yield f"No class lists {listing(unlisted)}, so that tissue is left out. Names found: {shown}."
    matched = {name.casefold() for names in found for name in names}
    for name, listed in study.classes.items():
        unmatched = [entry for entry in listed if entry.casefold() not in matched and not entry.isdigit()]
        if not any(class_of(study.classes, *names) == name for names in found):
            yield f"Nothing matches the class '{name}'. Names found: {shown}."
        elif unmatched:
            yield f"Nothing matches {listing(unmatched)} of the class '{name}'. Names found: {shown}."
    if idle := [slide.path for slide in facts.slides if facts[slide].annotated and not facts.class_shares(slide)]:
        yield f"The annotations of {listing(idle)} label nothing within the slide."
    if skipped := sum(facts[slide].skipped for slide in facts.slides):
        yield f"{skipped} points, lines or detections among the annotations were skipped."
    annotated = {slide.scanner for slide in facts.slides if facts[slide].annotated}
    plain = [
        slide for slide in facts.slides if not facts[slide].annotated and not is_precut(facts[slide], facts.patches)
    ]
    if annotated and plain:
        yield (
            f"{len(plain)} slides of {listing(sorted({slide.scanner for slide in plain}))} have no annotations "
            "and give all their tissue, while the others give annotated regions only. That difference can look "
            "like scanner shift."
        )


def _class_mix(facts: StudyFacts) -> Iterator[str]:
    mixes = {}
    for scanner, slides in facts.study.by_scanner.items():
        total = Counter[str]()
        for slide in slides:
            total.update(facts.class_shares(slide))  # type: ignore[arg-type]
        if total:
            mixes[scanner] = {name: total[name] / total.total() for name in facts.study.classes}
    gaps = [
        (abs(mixes[a][name] - mixes[b][name]), a, b, name)
        for a, b in facts.study.pairs
        if a in mixes and b in mixes
        for name in facts.study.classes
    ]
    if gaps and max(gaps)[0] > CLASS_MIX:
        _, a, b, name = max(gaps)
        yield (
            f"Class mix is confounded with the scanner: '{name}' is {mixes[a][name]:.0%} of {a} and "
            f"{mixes[b][name]:.0%} of {b}. Read the tests at equal class mix."
        )


def _optics(facts: StudyFacts) -> Iterator[str]:
    patches, slides = facts.patches, facts.slides
    native = [slide for slide in slides if not patches.mpp or is_precut(facts[slide], patches)]
    scales = {(slide.scanner, mpp) for slide in native if (mpp := facts[slide].mpp)}
    if len(native) < len(slides):
        scales.add(("the resampled slides", float(patches.mpp or 0)))
    if scales:
        (fine, low), (coarse, high) = (pick(sorted(scales), key=lambda scale: scale[1]) for pick in (min, max))
        if high > FIELD_OF_VIEW * low:
            yield (
                f"Field of view is confounded with the scanner: patches have {low:.3g} µm/px on {fine} and "
                f"{high:.3g} on {coarse}. Set `patches.mpp`; images of exactly the patch size are never resampled."
            )
    if unknown := sorted({slide.scanner for slide in native if not facts[slide].mpp}):
        yield (
            f"µm/px is unknown for slides of {listing(unknown)}, so fields of view may differ. Give it in the "
            "sheet's `mpp` column."
        )
    if small := [slide.path for slide in slides if not facts.most_patches(slide, patches)]:
        yield f"Smaller than a patch, and so left out: {listing(small)}."


def _ids(facts: StudyFacts) -> list[str]:
    rows = [(slide.scanner, slide.specimen, slide.unit.removeprefix(patient_unit(""))) for slide in facts.slides]
    about = pd.DataFrame(rows, columns=["scanner", "specimen", "patient"], dtype=object)
    return doubtful_ids(about.assign(patient=about["patient"].where(about["patient"] != about["specimen"], "")))


def _design(facts: StudyFacts) -> Iterator[str]:
    study = facts.study
    if study.skipped:
        yield (
            f"{len(study.skipped)} of the sheet's {len(study.sheet.slides)} slides are absent and left out: "
            f"{listing(s.path for s in study.skipped)}."
        )
    if facts.damaged:
        yield f"These slides cannot be read, and count as failed scans: {listing(s.path for s in facts.damaged)}."
    if unpaired := [f"{a} and {b}" for a, b in study.pairs if not study.units(a) & study.units(b)]:
        yield (
            f"Patients are confounded with the scanner: {listing(unpaired)} share none. A shift there may also come "
            "from the cases, their staining or the laboratory."
        )
    idle = [name for name, model in facts.config.models.items() if model.level == "patch" and not model.imported]
    if idle and not study.trainable:
        yield f"The models {listing(idle)} are not trained, because no scanner has labelled training slides."
    if study.too_few_for_pad and (facts.config.encoders or study.pooled_model):
        yield (
            f"PAD* is skipped: {listing(study.too_few_for_pad)} have too few specimens to split. "
            f"It needs {MIN_PAD_UNITS} for training and {MIN_PAD_UNITS} for testing on every scanner."
        )


def _scales_of_presets(facts: StudyFacts) -> Iterator[str]:
    for key, network, patches in networks_of(facts.study):
        source = source_of(network)
        if not source or not source.recipe:
            continue
        settled, preset = with_scale(patches, facts.slides), source.recipe
        mpp = settled.mpp or max(filter(None, map(facts.mpp, facts.study.scanners)), default=0)
        seen = float(mpp) * settled.size / (source.input_size or preset.input_size)
        if seen and not preset.mpp[0] / OTHER_SCALE <= seen <= preset.mpp[1] * OTHER_SCALE:
            yield (
                f"{key} sees {seen:.3g} µm/px, and {preset.name} was trained at {preset.scales}. If your model uses it "
                f"at its own scale, set `patches: {{size: {preset.input_size}, mpp: {preset.mpp[1]:g}}}`."
            )


def _slide_models(facts: StudyFacts) -> Iterator[str]:
    yield from facts.feature_files.warnings if facts.feature_files else ()
    yield from slide_model_checks.model_warnings(facts.study)


def _imported_earlier(facts: StudyFacts) -> Iterator[str]:
    if study_keys().begun_by != FIRST_VERSION:
        return
    for name, model in facts.study.config.models.items():
        if model.imported and model.level != "slide" and model.output == "auto" and not model.entry:
            yield (
                f"The model '{name}' may be kept as version {FIRST_VERSION} imported it. That version took sigmoid "
                "outputs for logits, and passed over timm's averaged weights. To import it again, set its `output` to "
                "`logits` or `probabilities`."
            )


CHECKS = (_design, _ids, acceptance_checks.warnings, _slide_models, _imported_earlier)
# These need every slide, and are left out while some are yet to be generated or downloaded.
CHECKS_OF_FILES = (
    _labels,
    *label_checks.CHECKS,
    _class_mix,
    _optics,
    _scales_of_presets,
    *pixel_checks.CHECKS,
)


def find_warnings(facts: StudyFacts) -> list[str]:
    checks = [*CHECKS, *CHECKS_OF_FILES] if facts.complete else [*CHECKS]
    if facts.study.from_features:
        checks = [*CHECKS, _labels, _class_mix]
    return [*facts.study.sheet.warnings, *(warning for check in checks for warning in check(facts))]
