"""The design of a study, as `scanshift check` prints it."""

import shutil
from collections.abc import Iterator

from scanshift.base.rows.cohort import DesignRow
from scanshift.base.spreadsheets import aligned
from scanshift.base.storage import Findings
from scanshift.pipeline.preflight import acceptance_checks
from scanshift.pipeline.preflight.facts import StudyFacts
from scanshift.pipeline.preflight.warnings import find_warnings
from scanshift.slides.grid import with_scale
from scanshift.stats.design import smallest_p
from scanshift.study.arms import ARMS, Images
from scanshift.study.plan import Study
from scanshift.study.splits import SHARES

FEATURE_BYTES = 4 * 1024  # of one patch and encoder, for a typical width
NETWORK_BYTES = 100e6  # of a fine-tuned network; an encoder is taken as four of these


def design(facts: StudyFacts) -> list[DesignRow]:
    study = facts.study
    units = {scanner: study.units(scanner) for scanner in study.scanners}
    return [
        {
            "scanner": scanner,
            "slides": len(slides),
            "specimens": len({slide.specimen for slide in slides}),
            "units": len(units[scanner]),
            "shared_units": len(units[scanner] & set().union(*(units[other] for other in units if other != scanner))),
            "train": len(study.units(scanner, "train")),
            "val": len(study.units(scanner, "val")),
            "test": len(study.units(scanner, "test")),
            "mpp": facts.mpp(scanner),
            "icc": sum(facts[slide].icc for slide in slides),
        }
        for scanner, slides in study.by_scanner.items()
    ]


def disk_bytes(facts: StudyFacts) -> float:
    """An upper estimate: it takes every cell of every grid for tissue."""
    study, config, size = facts.study, facts.config, facts.patches.size
    patches = sum(facts.most_patches(slide, facts.patches) for slide in facts.slides)
    storing = set(filter(study.stores_pixels, study.scanners))
    matched = (
        sum(len(study.units(a) & study.units(b)) for a, b in study.matched_pairs) * config.matching.max_per_specimen
    )
    stored = sum(facts.most_patches(s, facts.patches) for s in facts.slides if s.scanner in storing)
    stored += 2 * min(matched, patches * len(study.matched_pairs)) if study.sources else 0
    total: float = 3 * size**2 * stored
    total += (2 * patches * FEATURE_BYTES + 4 * NETWORK_BYTES) * len(config.encoders)
    for model in (model for source in study.sources for model in study.models_of(source).values()):
        own = 0 if model.encoder else 12 * size**2 * model.hidden if model.network == "mlp" else NETWORK_BYTES
        total += own * len(config.seed)
    if calibration := config.calibration:
        own_patches = with_scale(calibration.patches, facts.slides)
        copies_of = {Images.UNTOUCHED: 0, Images.NORMALISER: 1, Images.CYCLEGAN: len(config.seed)}
        copies = 1 + len(calibration.target) * sum(copies_of[ARMS[arm].images] for arm in calibration.arms)
        for slide in study.slides:
            count = facts.most_patches(slide, own_patches) * (copies if slide.scanner == calibration.source else 1)
            total += 3 * own_patches.size**2 * count
    return total


def _floors(study: Study) -> Iterator[list[object]]:
    config = study.config
    for a, b in study.pairs:
        row: list[object] = [f"{a} / {b}"]
        tests = [
            (None if config.mmd.specimens == "all" else "test", len(study.pairs)),
            ("test", len(study.scanners) - 1),
        ]
        shared = len(study.units(a) & study.units(b))
        row.append(
            "unpaired" if not shared else "paired" if study.units(a) == study.units(b) else f"mixed, {shared} paired"
        )
        for (split, family), runs in zip(
            tests, (config.encoders, {a, b} & {*study.sources, *study.slide_sources}), strict=True
        ):
            x, y = study.units(a, split), study.units(b, split)
            floor = max(smallest_p(len(x & y), len(x - y), len(y - x)), 1 / (config.n_resamples + 1))
            row.append(
                f"{floor:.2g}" + (" (too few specimens)" if floor * family > config.alpha else "") if runs else None
            )
        yield row


def _scanners(facts: StudyFacts) -> Iterator[str]:
    yield "Scanners (train, val and test count patients where the sheet names them, else specimens)"
    header = ["scanner", "slides", "specimens", "units", "shared", *SHARES, "µm/px", "with ICC profile"]
    yield from aligned([header, *(list(row.values()) for row in design(facts))])


def _pairs(facts: StudyFacts) -> Iterator[str]:
    yield "\nPairs, and the smallest p that each design allows"
    yield from aligned([["pair", "design", "MMD", "BBSD"], *_floors(facts.study)])


def _classes(facts: StudyFacts) -> Iterator[str]:
    study = facts.study
    if not study.classes or not facts.complete:
        return
    yield "\nSlides that show each class (train / val / test)"
    rows: list[list[object]] = [["scanner", *study.classes]]
    for scanner, slides in study.by_scanner.items():
        counts = [facts.class_counts(slide for slide in slides if slide.split == split) for split in SHARES]
        rows.append([scanner, *(" / ".join(str(count[name]) for count in counts) for name in study.classes)])
    yield from aligned(rows)


def _patches(facts: StudyFacts) -> Iterator[str]:
    if files := facts.feature_files:
        sizes, made_by = sorted(files.n_patches.values()), f", from {files.encoder}" if files.encoder else ""
        yield f"\nFeatures: {files.n_features} a patch{made_by}. The files hold {sizes[0]:,} to {sizes[-1]:,} patches"
        return
    patches = facts.patches
    yield f"\nPatches: {patches.size} px, " + (f"at {patches.mpp:g} µm/px" if patches.mpp else "in native pixels")
    if facts.complete:
        needed, free = disk_bytes(facts), shutil.disk_usage(".").free
        yield f"Disk: up to about {needed / 1e9:.1f} GB are needed, and {free / 1e9:.0f} GB are free here"
    else:
        yield "Slides that are yet to be generated or downloaded were not checked"


SECTIONS = (_scanners, _pairs, acceptance_checks.reach, _classes, _patches)  # in the order in which they are printed


def describe(facts: StudyFacts) -> Iterator[str]:
    for section in SECTIONS:
        yield from section(facts)
    yield from (f"\nWarning: {text}" for text in find_warnings(facts))


def review(study: Study) -> Findings:
    facts = StudyFacts(study)
    return {"design": design(facts), "notes": [{"level": "warning", "text": text} for text in find_warnings(facts)]}
