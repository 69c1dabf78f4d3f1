"""May each model go live on each other scanner?"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import ClassVar, Self

from scanshift.pipeline.planning import paths
from scanshift.pipeline.planning.explain import matched_store
from scanshift.pipeline.planning.job import Job, Names, Store, seed_of
from scanshift.pipeline.planning.models import each_cell
from scanshift.pipeline.planning.paths import RESULTS, Input
from scanshift.study.acceptance import Acceptance, HeldOutSpecimen, Judged
from scanshift.study.cohort import class_of
from scanshift.study.plan import Study
from scanshift.study.protocol import NOT_STATED, read_protocol, subgroup
from scanshift.study.settings import Model

# Changed specimens that are pictured for a model and a target. Without a reference, there are many more such moves.
PICTURED, PICTURED_WITHOUT_REFERENCE = 6, 3


def scans_of(study: Study, scanner: str) -> dict[str, HeldOutSpecimen]:
    """A scanner's test specimens. Any of them that later gives no output counts as a failed scan."""
    return {
        slide.specimen: HeldOutSpecimen(slide.unit, class_of(study.classes, slide.label) if slide.label else None)
        for slide in study.by_scanner[scanner]
        if slide.split == "test"
    }


@dataclass(frozen=True)
class Matched:
    """What is known of the same tissue on two scanners."""

    scanners: tuple[str, str]  # in the store's order
    store: Store
    registration: Input
    logits: Input


def _subgroups(study: Study, columns: Iterable[str]) -> dict[str, list[str]]:
    found: dict[str, list[str]] = {}
    for column in columns:
        stated: dict[str, set[str]] = {}
        for row in study.sheet.rows:
            stated.setdefault(row["specimen"], set()).add(row.get(column.lower(), ""))
        for specimen, values in sorted(stated.items()):
            for value in values - {""} or {NOT_STATED}:
                found.setdefault(subgroup(column, value), []).append(specimen)
    return dict(sorted(found.items()))


def judged(study: Study, models: Mapping[str, Model]) -> dict[str, Judged]:
    found = {}
    for name, model in models.items():
        protocol = read_protocol(model.protocol).of_model(name) if model.protocol else None
        subgroups = _subgroups(study, protocol.subgroup_columns) if protocol else {}
        found[name] = Judged(list(study.classes) or model.classes, model.cutoff, protocol, subgroups)
    return found


def matched_between(study: Study, root: str, source: str, target: str) -> Matched | None:
    for first, second in ((source, target), (target, source)):
        if (first, second) in study.matched_pairs:
            pair = {"source": first, "target": second}
            registration, logits = paths.REGISTRATION.at(**pair), paths.MATCHED_LOGITS.at(root, **pair)
            return Matched((first, second), matched_store(first, second), registration, logits)
    return None


@dataclass(frozen=True, kw_only=True)
class Accept(Job):
    rule = "accept"
    outputs: ClassVar = {"findings": paths.ACCEPTANCE}

    source: str
    target: str
    logits: dict[str, Input]  # of the source's models, by the scanner that they ran on
    matched: Matched | None
    scanned: dict[str, HeldOutSpecimen]
    models: dict[str, Judged]
    margins: Acceptance
    per_specimen: int
    pictured: int
    seed: int

    @classmethod
    def each(cls, study: Study) -> Iterable[Names]:
        return [cell for cell in each_cell(study) if cell["source"] != cell["target"]]

    @classmethod
    def of(cls, study: Study, root: str, source: str, target: str) -> Self:
        config = study.config
        pictured = PICTURED if config.reference else PICTURED_WITHOUT_REFERENCE
        return cls(
            root=root,
            source=source,
            target=target,
            logits={scanner: paths.LOGITS.at(root, source=source, target=scanner) for scanner in (source, target)},
            matched=matched_between(study, root, source, target),
            scanned=scans_of(study, target),
            models=judged(study, study.models_of(source)),
            margins=config.acceptance,
            per_specimen=config.matching.max_per_specimen,
            pictured=pictured if root == RESULTS else 0,
            seed=seed_of(study, root, "score_matched", *sorted([source, target])),
        )


JOBS: tuple[type[Job], ...] = (Accept,)
