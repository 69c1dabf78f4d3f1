"""Whether each slide gets its own annotations and masks, and each annotation file is put to use."""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator

import numpy as np

from scanshift.base.errors import InputError, listing
from scanshift.pipeline.preflight.facts import StudyFacts
from scanshift.pipeline.preflight.probes import Probe, Size
from scanshift.slides.maps import Area
from scanshift.slides.masks import coverable
from scanshift.study.coco import image_digests
from scanshift.study.cohort import class_of
from scanshift.study.sheet import Slide

SAME_SIZE, SAME_SCALE = 1.02, 1.05


def are_alike(sizes: Iterable[Size]) -> bool:
    sides = np.array(list(sizes))
    return bool((sides.max(axis=0) <= SAME_SIZE * sides.min(axis=0)).all())


def fits_stated_size(probe: Probe) -> bool:
    stated = probe.stated_size
    return not stated or any(are_alike([stated, own]) for own in (probe.size, probe.scanned))


def _source(facts: StudyFacts, slide: Slide) -> str:
    file = os.path.basename(slide.annotation or facts.coco or "")
    return f"the image '{facts[slide].image}' of {file}" if facts[slide].image else file


def _sharing(facts: StudyFacts) -> list[list[Slide]]:
    """Groups of slides that get the same shapes."""
    takers = defaultdict(list)
    for slide in facts.slides:
        if facts[slide].areas and facts[slide].size[0]:
            takers[slide.annotation or facts.coco, facts[slide].image].append(slide)
    return [slides for slides in takers.values() if len(slides) > 1]


def taken_from_another(facts: StudyFacts) -> Iterator[str]:
    """An error: slides of unlike sizes cannot have the same shapes."""
    for slides in _sharing(facts) if facts.study.classes else []:
        if not are_alike(facts[slide].scanned for slide in slides):
            sized = ", ".join("{} ({} x {} px)".format(slide.path, *facts[slide].scanned) for slide in slides)
            remedy = "Name the images by their folders." if facts[slides[0]].image else "Give each its own file."
            yield f"The shapes of {_source(facts, slides[0])} would label slides of unlike sizes: {sized}. {remedy}"


def misshapen_masks(facts: StudyFacts) -> Iterator[str]:
    """An error, where a calibration would stop at the mask."""
    for slide in facts.study.slides if facts.config.calibration else []:
        probe = facts[slide]
        for path in filter(None, (slide.mask, slide.nuclei)):
            if probe.size[0] and os.path.isfile(path) and not path.lower().endswith(".json"):
                try:
                    coverable(path, probe.size, Area(probe.origin, probe.scanned))
                except InputError as error:
                    yield f"{os.path.basename(facts.config.slides)}, row {slide.row}: {error}"


def shared(facts: StudyFacts) -> Iterator[str]:
    if groups := _sharing(facts):
        yield (
            f"{sum(map(len, groups))} slides share their shapes with another: {_source(facts, groups[0][0])} labels "
            f"{listing(slide.path for slide in groups[0])}. That is right only for scans that agree pixel by pixel."
        )


def unmatched(facts: StudyFacts) -> Iterator[str]:
    if absent := [slide for slide in facts.slides if slide.annotation and not facts[slide].annotated]:
        yield (
            f"The COCO files that the sheet names for {listing(slide.path for slide in absent)} list no image of "
            f"that name, such as {os.path.basename(absent[0].annotation or '')}, so those slides have no annotations."
        )
    if not facts.coco:
        return
    name, slides = os.path.basename(facts.coco), [slide for slide in facts.study.slides if not slide.annotation]
    unused = sorted(image_digests(facts.coco).keys() - {facts[slide].image for slide in slides})
    missed = [slide.path for slide in facts.slides if not slide.annotation and not facts[slide].annotated]
    if not any(facts[slide].annotated for slide in slides):
        yield f"{name} is not used: no slide without a file of its own is among its images, {listing(unused)}."
        return
    if missed:
        yield f"{name} lists no image for {len(missed)} slides: {listing(missed)}."
    if unused:
        yield f"{len(unused)} images of {name} match no slide: {listing(unused)}."


def empty(facts: StudyFacts) -> Iterator[str]:
    """With classes, such slides are among those whose annotations label nothing."""
    shapeless = [slide.path for slide in facts.slides if facts[slide].annotated and not facts[slide].areas]
    if shapeless and not facts.study.classes:
        skipped = sum(facts[slide].skipped for slide in facts.slides)
        yield (
            f"The annotations of {listing(shapeless)} hold no area that a person drew. {skipped} points, lines or "
            "detections were skipped."
        )


def drawn_on_another_image(facts: StudyFacts) -> Iterator[str]:
    probes = [(slide, facts[slide]) for slide in facts.slides if facts[slide].areas and facts[slide].size[0]]
    if resized := [(slide, probe) for slide, probe in probes if not fits_stated_size(probe)]:
        slide, probe = resized[0]
        stated, own = ("{} x {}".format(*size) for size in (probe.stated_size or (), probe.size))
        yield (
            f"The annotations of {listing(slide.path for slide, _ in resized)} state another size than the slide has: "
            f"{stated} px for {slide.path}, which has {own}. Coordinates are taken as level-0 pixels, so labels are "
            "misplaced if they were drawn on a reduced or turned copy."
        )
    scales = [(slide, probe.stated_mpp, probe.mpp) for slide, probe in probes if probe.stated_mpp and probe.mpp]
    if rescaled := [(slide, a, b) for slide, a, b in scales if max(a, b) > SAME_SCALE * min(a, b)]:
        slide, stated_mpp, mpp = rescaled[0]
        yield (
            f"The annotations of {listing(slide.path for slide, *_ in rescaled)} state another scale than the slide "
            f"has: {stated_mpp:.3g} µm/px for {slide.path}, which has {mpp:.3g}. Were they drawn on another scan?"
        )
    unsure = [slide.path for slide, probe in probes if probe.orientation != 1]
    if unsure:
        yield (
            f"{listing(unsure)} are turned upright by their orientation tag. Their labels are misplaced if they were "
            "drawn in a program that ignores that tag: compare them under Quality in the report."
        )


def class_order(facts: StudyFacts) -> Iterator[str]:
    """Without `classes`, the order is the alphabet's, which knows nothing of what is worse."""
    study, config = facts.study, facts.config
    if config.classes or len(study.classes) < 2:
        return
    labels = defaultdict(set)
    for slide in facts.slides:
        if slide.label:
            labels[slide.unit].add(class_of(study.classes, slide.label))
    decided = []
    if mixed := sum(len(own) > 1 for own in labels.values()):
        decided.append(f"{mixed} patients or specimens have several labels, and count as the later one")
    if len(study.classes) == 2 and config.models:
        decided.append(f"'{list(study.classes)[1]}' is the positive class")
    if unnamed := [name for name, model in config.models.items() if model.checkpoint and not model.classes]:
        decided.append(f"the outputs of {listing(unnamed)} are taken in that order")
    if decided:
        yield (
            f"The study has no `classes`, so they are in alphabetical order ({listing(study.classes)}): "
            f"{'; '.join(decided)}. List them under `classes`, with the normal one first."
        )


CHECKS = (unmatched, empty, shared, drawn_on_another_image, class_order)
