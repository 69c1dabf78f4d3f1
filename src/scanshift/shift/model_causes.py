"""The cause of one model's changed calls, found by undoing each difference between the scanners in turn."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import bdtr

from scanshift.base.rows import Findings
from scanshift.base.rows.matched import ModelCause, RegistrationRow
from scanshift.base.sampling import subset
from scanshift.base.terms import Cause, joined_causes
from scanshift.models.backbones import Backbone
from scanshift.models.classifier import Classifier
from scanshift.models.device import Device
from scanshift.models.inference import run
from scanshift.models.runner import Runner
from scanshift.scores.calls import scores_of
from scanshift.slides.arrays import PixelStore
from scanshift.slides.matched_pixels import pair_rows
from scanshift.slides.recutting import Frame, Recut, recut, stored_pairs
from scanshift.stats.calls import calls_of
from scanshift.study.cohort import Cohort
from scanshift.study.settings import Patches
from scanshift.transforms.pixels import ColourAndSpectrum, CubicColour, PixelCorrection, Spectrum, patches_to_fit

Undone = frozenset[Cause]

MIN_CHANGED = 5  # calls
MIN_REMOVED = 1 / 3  # of the changed calls, for a difference to be a cause
MAX_CHANCE = 0.05  # that as many calls would return, against those newly changed, by the toss of a coin

CORRECTIONS: dict[Undone, type[PixelCorrection]] = {
    frozenset([Cause.COLOUR]): CubicColour,
    frozenset([Cause.SHARPNESS]): Spectrum,
    frozenset([Cause.COLOUR, Cause.SHARPNESS]): ColourAndSpectrum,
}
MAX_BYTES = 256_000_000  # of one scanner's patches; they are held in up to four frames


class View(NamedTuple):
    """One scanner's patches: how they are laid, and what of their look is made the other scanner's."""

    side: int  # 0 for the first scanner of a matched pair, and 1 for the second
    frame: Frame
    corrected: Undone = frozenset()


class Rescans:
    """The same tissue from two scanners, with any of their differences undone.

    Parameters
    ----------
    frames
        The patches to try, from `slides.recutting.recut`.
    fitting
        2 x N x H x W x 3: matched patches on which colour maps and filters are fitted.
    """

    def __init__(self, frames: Recut, fitting: np.ndarray) -> None:
        self.frames, self.fitting = frames, fitting
        self.second_frame = max(frames)
        self.differences: list[Cause] = [Cause.COLOUR, Cause.SHARPNESS]
        if self.second_frame.scaled:
            self.differences.append(Cause.SCALE)
        if self.second_frame.turned:
            self.differences.append(Cause.ORIENTATION)
        self._fitted: dict[tuple[int, Undone], PixelCorrection] = {}

    def as_scanned(self, side: int) -> View:
        return View(side, self.second_frame if side else Frame())

    def undone(self, side: int, undone: Undone) -> View:
        scanned, wanted = self.as_scanned(side).frame, self.as_scanned(1 - side).frame
        turned = wanted.turned if Cause.ORIENTATION in undone else scanned.turned
        scaled = wanted.scaled if Cause.SCALE in undone else scanned.scaled
        return View(side, Frame(turned, scaled), undone & {Cause.COLOUR, Cause.SHARPNESS})

    def pixels(self, view: View) -> np.ndarray:
        patches = self.frames[view.frame][view.side]
        if not view.corrected:
            return patches
        key = view.side, view.corrected
        if key not in self._fitted:
            self._fitted[key] = CORRECTIONS[view.corrected]().fit(self.fitting[view.side], self.fitting[1 - view.side])
        return self._fitted[key].transform(patches)


def _beyond_chance(before: np.ndarray, after: np.ndarray) -> bool:
    """A sign test. Any small change to a patch turns some doubtful calls, as many one way as the other."""
    returned, newly_changed = int((before & ~after).sum()), int((after & ~before).sum())
    return bool(bdtr(newly_changed, returned + newly_changed, 0.5) <= MAX_CHANCE)


def find_cause(differences: Sequence[Cause], changed: Callable[[Undone], np.ndarray]) -> ModelCause:
    """Name the differences whose undoing brings a model's calls back.

    Parameters
    ----------
    differences
        What can be undone.
    changed
        For some of those undone, whether each patch's call differs from that on the model's own scanner.

    Examples
    --------
    >>> find_cause([Cause.COLOUR], lambda undone: np.arange(40) < (0 if undone else 10))["cause"]
    'colour'
    """
    changed = cache(changed)
    scanned = changed(frozenset())
    row: ModelCause = {"cause": None, "n_patches": len(scanned), "n_changed": int(scanned.sum())}
    if row["n_changed"] < MIN_CHANGED:
        return row

    def removed(*undone: Cause) -> float:
        return float(1 - changed(frozenset(undone)).sum() / scanned.sum())

    alone = {name: removed(name) for name in differences}
    row["removed_by_colour"] = alone.get(Cause.COLOUR, np.nan)
    row["removed_by_sharpness"] = alone.get(Cause.SHARPNESS, np.nan)
    row["removed_by_scale"] = alone.get(Cause.SCALE, np.nan)
    row["removed_by_orientation"] = alone.get(Cause.ORIENTATION, np.nan)
    shares = {
        name: share
        for name, share in alone.items()
        if share >= MIN_REMOVED and _beyond_chance(scanned, changed(frozenset([name])))
    }
    if not shares:
        # Where either of two differences is enough to change a call, neither helps until the other is undone too.
        together = row["removed_together"] = removed(*differences)
        if max(together, *alone.values()) < MIN_REMOVED:
            return row | {"cause": Cause.UNEXPLAINED}
        everything = frozenset(differences)
        for name in differences:
            share = together - removed(*(everything - {name}))
            if share >= MIN_REMOVED and _beyond_chance(changed(everything - {name}), changed(everything)):
                shares[name] = share
    if not shares:  # something helps, but by too few calls to rule out chance
        return row
    return row | {"cause": joined_causes(sorted(shares, key=lambda name: -shares[name]))}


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
    runner: Runner | None = None,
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
    runner
        Over `pairs`, with the encoders registered. Its cache has the features of the patches as they were matched.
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
    def as_matched(encoder: str) -> np.ndarray:
        """Patches x sides x features."""
        assert runner
        tested = np.flatnonzero(is_test)
        features = runner.outputs(encoders[encoder], pair_rows(tested))
        return features.reshape(len(tested), 2, -1)[np.searchsorted(tested, tried.index)]

    @cache
    def features(encoder: str, view: View) -> np.ndarray:
        if runner and view == View(view.side, Frame()):
            return as_matched(encoder)[:, view.side]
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
