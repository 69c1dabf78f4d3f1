"""Each model of two scanners on their matched test patches, with one difference after another undone."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from functools import cache, partial

import numpy as np
import pandas as pd

from scanshift.base.rows import Findings
from scanshift.base.rows.causes import ModelCause
from scanshift.base.rows.matched import RegistrationRow
from scanshift.base.sampling import subset
from scanshift.models.backbones import Backbone
from scanshift.models.classifier import Classifier
from scanshift.models.device import Device
from scanshift.models.inference import run
from scanshift.scores.calls import scores_of
from scanshift.shift.model_causes import Rescans, Undone, View, find_cause
from scanshift.slides.pixels import PixelStore
from scanshift.slides.recutting import recut, stored_pairs
from scanshift.stats.calls import calls_of
from scanshift.study.cohort import Cohort
from scanshift.study.settings import Patches
from scanshift.transforms.pixels import patches_to_fit

MAX_BYTES = 256_000_000  # of one scanner's patches; they are held in up to four frames


@dataclass(frozen=True)
class ExplainedModel:
    """A model whose changed calls are to be explained."""

    name: str
    source: str
    classifier: Classifier
    encoder: str | None = None
    cutoff: float | None = None


def _changed(calls: Callable[[View], np.ndarray], rescans: Rescans, source: int, undone: Undone) -> np.ndarray:
    return calls(rescans.undone(1 - source, undone)) != calls(rescans.as_scanned(source))


def model_causes(
    index: pd.DataFrame,
    pairs: PixelStore,
    registrations: Iterable[RegistrationRow],
    models: Iterable[ExplainedModel],
    encoders: Mapping[str, Backbone],
    device: Device,
    *,
    cohorts: tuple[Cohort, Cohort],
    patches: Patches,
    max_patches: int,
) -> Findings:
    """A row of `model_causes` for each model, from its own scanner to the other.

    Parameters
    ----------
    index, pairs, registrations
        What `slides.matching.match` gave for the two `cohorts`.
    encoders
        Those that the models read.
    max_patches
        Most test patches to try. Colour maps and filters are fitted on the other splits, where there are any.
    """
    models, is_test = list(models), (index["split"] == "test").to_numpy()
    if not models or not is_test.any():
        return {}
    sample = subset(np.flatnonzero(is_test), min(max_patches, MAX_BYTES // (3 * patches.size**2)))
    tried, frames = recut(index.iloc[sample], pairs, cohorts, registrations, patches)
    if tried.empty:
        return {}
    fitting = np.arange(len(index)) if is_test.all() else np.flatnonzero(~is_test)
    rescans = Rescans(frames, stored_pairs(pairs, subset(fitting, patches_to_fit(patches.size))))

    @cache
    def features(encoder: str, view: View) -> np.ndarray:
        return run(encoders[encoder], rescans.pixels(view), device)

    def calls(model: ExplainedModel, view: View) -> np.ndarray:
        inputs = features(model.encoder, view) if model.encoder else rescans.pixels(view)
        return calls_of(scores_of(run(model.classifier, inputs, device), model.cutoff), model.cutoff)

    scanners = [cohort.scanner for cohort in cohorts]
    rows: list[ModelCause] = []
    for model in models:
        side = scanners.index(model.source)
        found = find_cause(rescans.differences, partial(_changed, cache(partial(calls, model)), rescans, side))
        cell: ModelCause = {"model": model.name, "source": model.source, "target": scanners[1 - side]}
        rows.append(cell | found | {"n_units": tried["unit"].nunique()})
    return {"model_causes": rows}
