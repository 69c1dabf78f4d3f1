"""Why do a model's calls change between two scanners?"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import ClassVar, Self

from scanshift.pipeline.planning import paths
from scanshift.pipeline.planning.explain import each_matched_pair, matched_store
from scanshift.pipeline.planning.job import Job, Names, NetworkJob, Store
from scanshift.pipeline.planning.models import Trained, trained_on
from scanshift.pipeline.planning.paths import After, Input
from scanshift.pipeline.planning.scale import settled
from scanshift.study.cohort import Cohort
from scanshift.study.plan import Study
from scanshift.study.settings import Patches


def _sources(study: Study, first: str, second: str) -> list[str]:
    """Those of a matched pair whose models are tested on the other."""
    return [source for source, target in ((first, second), (second, first)) if (source, target) in study.cells]


@dataclass(frozen=True, kw_only=True)
class FindCauses(NetworkJob):
    rule = "find_causes"
    outputs: ClassVar = {"findings": paths.MODEL_CAUSES}

    source: str
    target: str
    store: Store
    registration: Input
    cohorts: tuple[Cohort, Cohort]
    patches: Patches
    models: dict[str, dict[str, Trained]]  # by the scanner that they were trained on
    cutoffs: dict[str, float | None]  # by model
    encoders: dict[str, Input]
    scaling: str
    max_patches: int
    scored: After | None = field(default=None, repr=False)  # whose job caches the features of the matched patches

    @classmethod
    def each(cls, study: Study) -> Iterable[Names]:
        return [pair for pair in each_matched_pair(study) if _sources(study, pair["source"], pair["target"])]

    @classmethod
    def of(cls, study: Study, root: str, source: str, target: str) -> Self:
        models = {scanner: trained_on(study, root, scanner) for scanner in _sources(study, source, target)}
        read = {name: model.encoder for trained in models.values() for name, model in trained.items()}
        return cls(
            root=root,
            source=source,
            target=target,
            store=matched_store(source, target),
            registration=paths.REGISTRATION.at(source=source, target=target),
            cohorts=(study.cohort(source), study.cohort(target)),
            patches=settled(study),
            models=models,
            cutoffs={name: study.config.models[name].cutoff for name in read},
            encoders={encoder: paths.encoder_weights(encoder) for encoder in read.values() if encoder},
            scaling=study.config.pixel_scaling,
            max_patches=study.config.cause.max_patches,
            scored=After(paths.MATCHED_LOGITS.at(root, source=source, target=target)),
        )


JOBS: tuple[type[Job], ...] = (FindCauses,)
