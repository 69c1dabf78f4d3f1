"""Everything that must stop a study. `scanshift check` and the workflow share it."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence

from scanshift.base.errors import InputError, listing
from scanshift.pipeline.preflight import acceptance_checks, label_checks, slide_model_checks
from scanshift.pipeline.preflight.facts import StudyFacts
from scanshift.slides.grid import extent_of, is_precut, with_scale
from scanshift.study.config import POOLED
from scanshift.study.plan import Study
from scanshift.study.settings import Patches
from scanshift.study.sheet import Slide


def _rows(slides: Sequence[Slide]) -> str:
    numbers = listing(sorted(slide.row for slide in slides)).replace("'", "")
    return f"row {numbers}" if len(slides) == 1 else f"rows {numbers}"


def _files(facts: StudyFacts) -> Iterator[str]:
    config = facts.config
    yield from facts.study.sheet.errors
    if config.annotations and not facts.coco and not (config.download or config.synthetic):
        yield f"annotations: {config.annotations} does not exist."
    if (config.download or config.synthetic) and config.patches.mpp == "auto" and not all(s.mpp for s in facts.slides):
        yield "patches.mpp: `auto` cannot be read from slides that are yet to be made. Give a number, or `null`."
    faulty = defaultdict(list)  # a fault in a shared file is one fault
    for slide in sorted(facts.study.slides, key=lambda slide: slide.row):
        for error in facts[slide].errors:
            faulty[error].append(slide)
    yield from (f"{os.path.basename(config.slides)}, {_rows(slides)}: {error}" for error, slides in faulty.items())
    networks = [*config.encoders.values(), *config.models.values()]
    for network in networks + ([config.calibration.classifier] if config.calibration else []):
        for key in ("weights", "network", "checkpoint"):
            path = getattr(network, key, None)
            if path and (os.path.isabs(path) or key == "checkpoint") and not os.path.exists(path):
                yield f"{key}: {path} does not exist."


def _patches(facts: StudyFacts, slides: Sequence[Slide], patches: Patches, what: str) -> Iterator[str]:
    readable = [slide for slide in slides if facts[slide].size[0]]
    unknown = [slide for slide in readable if not facts[slide].mpp and not is_precut(facts[slide], patches)]
    if patches.mpp and unknown:
        yield (
            f"{listing(slide.path for slide in unknown)} ({_rows(unknown)}): the file states no believable µm per "
            "pixel. Give it in the sheet's `mpp` column, or keep native pixels with `patches: {mpp: null}`."
        )
    elif readable and not any(facts.most_patches(slide, patches) for slide in readable):
        width, height = facts[readable[0]].scanned
        yield (
            f"Every slide of {what} is smaller than a patch ({readable[0].path} is {width} x {height} px, and a patch "
            f"{extent_of(facts[readable[0]], patches)} px). Lower `patches.size` or `patches.mpp`."
        )


def _two_classes(facts: StudyFacts, slides: Sequence[Slide], what: str) -> Iterator[str]:
    found = facts.class_counts(slide for slide in slides if slide.split == "train")
    if facts.complete and len(found) < 2:
        yield f"The training split of {what} has the classes {listing(found)}, and a model needs two."


def _models(facts: StudyFacts) -> Iterator[str]:
    study, config = facts.study, facts.config
    for name, model in config.models.items():
        if model.imported and model.source not in study.scanners:
            yield f"models.{name}.source: the sheet has no scanner '{model.source}'; found {listing(study.scanners)}."
        if model.imported and len(model.classes or study.classes) < 2:
            yield f"models.{name}.classes: name the checkpoint's classes, in the order of its outputs."
        if model.classes and study.classes and sorted(model.classes) != sorted(study.classes):
            yield f"models.{name}.classes must be the study's classes ({listing(study.classes)}), in any order."
    for scanner in study.scanners:
        if (study.sources or study.slide_sources or config.mmd.specimens == "test") and not study.units(
            scanner, "test"
        ):
            yield f"Scanner '{scanner}' has no test specimens. Set `split` to `test` for some of its rows."
        if any(not model.imported for model in study.models_of(scanner).values()):
            yield from _two_classes(facts, study.by_scanner[scanner], f"scanner '{scanner}'")
    if POOLED in (config.pad.extractors or []) and not any(model.backbone for model in config.models.values()):
        yield f"pad.extractors: '{POOLED}' needs a fine-tuned model in `models`."
    if len(study.pairs) / (config.n_resamples + 1) > config.alpha:
        yield (
            f"With {len(study.pairs)} pairs of scanners, {config.n_resamples} resamples can never reach alpha "
            f"{config.alpha}. Set `n_resamples` to at least {int(len(study.pairs) / config.alpha)}."
        )


def _calibration(facts: StudyFacts) -> Iterator[str]:
    study, calibration = facts.study, facts.config.calibration
    if not calibration:
        return
    if unknown := [name for name in (calibration.source, *calibration.target) if name not in study.scanners]:
        yield f"calibration: the sheet has no task slides of {listing(unknown)}; found {listing(study.scanners)}."
        return
    training = study.calibration_slides("training", calibration.source)
    patches = with_scale(calibration.patches, facts.slides)
    for split in ("train", "val"):
        if not any(slide.split == split for slide in training):
            yield f"calibration: '{calibration.source}' has no `{split}` slides of the task's organ."
    if study.calibrates_a_model:
        yield from _two_classes(facts, training, f"the calibration's source '{calibration.source}'")
    audited = list(training)
    for target in calibration.target:
        template, test = (study.calibration_slides(role, target) for role in ("template", "test"))
        audited += template + test
        if not template:
            organs = sorted({slide.organ for slide in study.slides if slide.organ and slide.scanner == target})
            yield (
                f"calibration: '{target}' has no slide whose `organ` is '{calibration.template_organ}'; found "
                f"{listing(organs)}."
            )
        if not test:
            yield f"calibration: '{target}' has no `test` slide of the task's organ."
        tested = {slide.unit for slide in test}
        if shared := [slide for slide in template if slide.unit in tested]:
            yield (
                f"calibration: the template and the test set of '{target}' share "
                f"{listing(sorted({s.unit for s in shared}))} ({_rows(shared)}). A template must come from other "
                "patients, or the test would leak into training."
            )
        yield from _patches(facts, template, patches, f"the template of '{target}'")
        yield from _patches(facts, test, patches, f"scanner '{target}'")
    yield from _patches(facts, training, patches, f"scanner '{calibration.source}'")
    if any(slide.nuclei for slide in audited) and (without := [slide for slide in audited if not slide.nuclei]):
        yield (
            f"calibration: {_rows(without)} lack `nuclei`. Give masks for all slides or none: two "
            "segmentations would differ by themselves."
        )


def _scanners(facts: StudyFacts) -> Iterator[str]:
    study = facts.study
    if len(study.scanners) < 2:
        absent = ""
        if study.skipped:
            absent = f" {len(study.skipped)} slides are absent, such as {study.skipped[0].file}: set `folder`."
        yield f"A study needs at least two scanners; found {listing(study.scanners)}.{absent}"
    for scanner, slides in study.by_scanner.items():
        yield from _patches(facts, slides, facts.patches, f"scanner '{scanner}'")


def _slide_level(facts: StudyFacts) -> Iterator[str]:
    if facts.feature_files:
        yield from slide_model_checks.feature_errors(facts.study, facts.feature_files)
    yield from slide_model_checks.model_errors(facts.study)


# Each runs at every start of the workflow, and so must be cheap.
CHECKS = (
    _files,
    label_checks.taken_from_another,
    label_checks.misshapen_masks,
    _scanners,
    _models,
    _slide_level,
    acceptance_checks.errors,
    _calibration,
)


def find_errors(facts: StudyFacts) -> list[str]:
    return list(dict.fromkeys(error for check in CHECKS for error in check(facts)))


def check(study: Study, *, before_a_run: bool = False) -> StudyFacts:
    """A run leaves damaged slides to its jobs, which decode every patch and so name all of them at once."""
    facts = StudyFacts(study)
    if (before_a_run and not study.from_features) or study.config.damaged_slides == "skip":
        for probe in facts.probes.values():
            probe.errors = [error for error in probe.errors if error != probe.damage]
    if errors := find_errors(facts):
        raise InputError(*errors)
    return facts
