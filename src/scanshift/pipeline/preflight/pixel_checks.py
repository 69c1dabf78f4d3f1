"""Warnings that the way in which files are stored and read could pass for a difference between the scanners."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from statistics import fmean

import numpy as np

from scanshift.base.digests import digest
from scanshift.base.errors import InputError, listing
from scanshift.pipeline.preflight.facts import StudyFacts
from scanshift.pipeline.preflight.memo import Memo
from scanshift.slides.fidelity import Fidelity, fidelity
from scanshift.slides.grid import extent_of
from scanshift.slides.reader import level_for
from scanshift.study.cohort import pixel_files
from scanshift.study.sheet import Slide

SAMPLED = 3  # slides of a scanner, for each suffix and level
MAX_DETAIL_GAP, MAX_COLOUR_DETAIL_GAP = 0.04, 0.12  # between two scanners; one converter's files stay within these
MAX_OFFSET = 1.0  # grey levels
MIN_LIKENESS = 0.85
MAX_SHARE_GAP = 0.2  # between two scanners' shares of interpolated slides
ENLARGED = 1.05
DARK = 60
REMEDY = "`patches: {pyramid: false}` reads level 0 of every slide, which is slower but treats all alike."


def _downsample(facts: StudyFacts, slide: Slide) -> float:
    return extent_of(facts[slide], facts.patches) / facts.patches.size


def _level(facts: StudyFacts, slide: Slide) -> int:
    return level_for(facts[slide].downsamples, _downsample(facts, slide)) if facts.patches.pyramid else 0


def _usable(facts: StudyFacts) -> dict[str, list[Slide]]:
    by_scanner = facts.study.by_scanner.items()
    usable = {name: [slide for slide in own if facts.most_patches(slide, facts.patches)] for name, own in by_scanner}
    return {name: slides for name, slides in usable.items() if slides}


def _measured(facts: StudyFacts, slide: Slide, memo: Memo) -> Fidelity | None:
    if not _level(facts, slide):
        return Fidelity()
    key = memo.key(pixel_files(slide), _downsample(facts, slide))
    if (known := memo.get(key)) is None:
        try:
            found = fidelity(slide.file, _downsample(facts, slide))
        except InputError:  # a damaged tile, which the job that needs it reports
            return None
        memo.put(key, known := asdict(found) if found else {})
    return Fidelity(**known) if known else None


def _samples(facts: StudyFacts, slides: Sequence[Slide], memo: Memo) -> list[tuple[Slide, Fidelity, float]]:
    """A few slides of each kind that a scanner has, each with the number of slides that it stands for."""
    kinds: dict[object, list[Slide]] = {}
    for slide in sorted(slides, key=lambda slide: digest(slide.specimen)):  # the same specimens on every scanner
        kinds.setdefault((os.path.splitext(slide.file)[1], _level(facts, slide)), []).append(slide)
    samples = []
    for kind in kinds.values():
        found = [(slide, one) for slide in kind[:SAMPLED] if (one := _measured(facts, slide, memo))]
        samples += [(slide, one, len(kind) / len(found)) for slide, one in found]
    return samples


def _gaps(means: dict[str, np.ndarray]) -> Iterator[str]:
    """`means` hold each scanner's detail, colour detail and three offsets."""
    names, values = list(means), np.array(list(means.values()))
    for column, what, limit in ((0, "brightness", MAX_DETAIL_GAP), (1, "colour", MAX_COLOUR_DETAIL_GAP)):
        own = values[:, column]
        if np.ptp(own) > limit:
            yield (
                f"fine detail in {what} is {own.max():.0%} on {names[own.argmax()]} and {own.min():.0%} on "
                f"{names[own.argmin()]}"
            )
    offsets = values[:, 2 + np.ptp(values[:, 2:], axis=0).argmax()]
    if np.ptp(offsets) > MAX_OFFSET:
        yield (
            f"a colour channel is off by {offsets.max():+z.1f} grey levels on {names[offsets.argmax()]} and "
            f"{offsets.min():+z.1f} on {names[offsets.argmin()]}"
        )


def pyramids(facts: StudyFacts) -> Iterator[str]:
    """Compares a sample of each scanner's chosen level with the same slides' level 0."""
    memo = Memo("levels", __name__)
    samples = {scanner: _samples(facts, slides, memo) for scanner, slides in _usable(facts).items()}
    memo.save()
    if astray := [slide.path for own in samples.values() for slide, one, _ in own if one.likeness < MIN_LIKENESS]:
        yield (
            f"In {listing(astray)}, the pyramid level that is read does not show what level 0 shows there, so patches "
            f"and labels would be misplaced. Only a sample of slides was compared. {REMEDY}"
        )
    means = {
        scanner: np.average(
            [(one.detail, one.colour_detail, *one.offset) for _, one, _ in own], 0, [count for *_, count in own]
        )
        for scanner, own in samples.items()
        if own
    }
    if means and (gaps := list(_gaps(means))):
        yield (
            "The files' pyramids differ, which can pass for scanner shift. Against the same slides' level 0, "
            f"{'; '.join(gaps)}. {REMEDY}"
        )
    elif unmeasured := [scanner for scanner in samples if scanner not in means]:
        yield (
            f"No tissue was found on which to compare the pyramids of {listing(unmeasured)} with level 0. A pyramid "
            f"can pass for scanner shift. {REMEDY}"
        )


def interpolation(facts: StudyFacts) -> Iterator[str]:
    def is_blurred(slide: Slide) -> bool:
        return bool(facts[slide].interpolated) and facts[slide].interpolated[_level(facts, slide)]

    shares = {scanner: fmean(map(is_blurred, slides)) for scanner, slides in _usable(facts).items()}
    if shares and max(shares.values()) - min(shares.values()) > MAX_SHARE_GAP:
        most, least = (pick(shares, key=shares.__getitem__) for pick in (max, min))
        yield (
            f"OpenSlide interpolates the level that is read for {shares[most]:.0%} of the slides of {most} and "
            f"{shares[least]:.0%} of {least}, since their tiles cannot be decoded directly. That blur can pass for "
            f"scanner shift. {REMEDY}"
        )


def enlargement(facts: StudyFacts) -> Iterator[str]:
    enlarged = [slide for slide in facts.slides if facts[slide].size[0] and _downsample(facts, slide) * ENLARGED < 1]
    if enlarged:
        coarsest = max(facts[slide].mpp or 0 for slide in enlarged)
        yield (
            f"{len(enlarged)} slides of {listing(sorted({slide.scanner for slide in enlarged}))} are enlarged from up "
            f"to {coarsest:.3g} to {facts.patches.mpp:.3g} µm/px: {listing(slide.path for slide in enlarged)}. Their "
            f"patches are blurred, which can pass for scanner shift. Set `patches.mpp` to {coarsest:.3g}."
        )


def stock_scales(facts: StudyFacts) -> Iterator[str]:
    scales = {facts[slide].mpp for slide in facts.slides}
    if len(scales) > 1 and (ones := [slide.path for slide in facts.slides if not slide.mpp and facts[slide].mpp == 1]):
        yield (
            f"{listing(ones)} state exactly 1 µm/px, which converters also write where the scale is unknown. Confirm "
            "or correct it in the sheet's `mpp` column."
        )


def profiles(facts: StudyFacts) -> Iterator[str]:
    carriers = sorted({slide.scanner for slide in facts.slides if facts[slide].icc})
    if carriers and facts.patches.icc == "ignore":
        yield (
            f"Slides of {listing(carriers)} carry an ICC profile, which is ignored. A viewer would apply it, so it "
            "may account for a shift in colour. If your model is given colour-managed pixels, set "
            "`patches: {icc: apply}`."
        )
    elif carriers:
        yield (
            f"Slides of {listing(carriers)} carry an ICC profile, which is applied (`patches.icc`). It is itself a "
            "source of shift."
        )


def kinds_of_image(facts: StudyFacts) -> Iterator[str]:
    usable = _usable(facts)
    slides = [slide for own in usable.values() for slide in own]
    grey = [slide.path for slide in slides if facts[slide].grey]
    if 0 < len(grey) < len(slides):
        yield (
            f"{listing(grey)} are grey or have a palette, and the other slides are in full colour. Take them out of "
            "the sheet if they are masks."
        )
    for scanner, own in usable.items():
        if dark := [slide.path for slide in own if (value := facts[slide].brightness) is not None and value < DARK]:
            yield (
                f"{listing(dark)} of {scanner} are nearly black in the middle, as fluorescence images and masks are. "
                "Tissue is only found on a bright background."
            )


CHECKS = (profiles, pyramids, interpolation, enlargement, stock_scales, kinds_of_image)
