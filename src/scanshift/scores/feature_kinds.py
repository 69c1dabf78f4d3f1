"""Whether two scanners' feature files are of one kind. If not, the scanner is not why they differ."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np

from scanshift.base.errors import InputError, listing
from scanshift.scores.feature_files import FeatureFile, agreement, plain_name, read_features
from scanshift.scores.feature_folders import locate

SAMPLED = 32  # patches of a file that are enough to tell its kind
SAME_AREA = 1.1
FEWEST_PAIRS, FEWEST_FEATURES = 10, 8
UNRELATED = 0.3  # a correlation
REMEDY = "That would pass for the scanner's effect. Encode all slides with one tool, encoder and settings."


@dataclass(frozen=True)
class FeatureSummary:
    """What is kept of one file with patches."""

    scanner: str
    specimen: str
    file: FeatureFile  # without its rows
    mean: np.ndarray
    length: float  # of a typical patch's vector

    @classmethod
    def of(cls, scanner: str, specimen: str, file: FeatureFile) -> "FeatureSummary":
        length = float(np.median(np.linalg.norm(file.features[:SAMPLED], axis=1)))
        header = replace(file, features=file.features[:0].copy(), coords=None)
        return cls(scanner, specimen, header, file.features.mean(axis=0), length)


def _area(own: FeatureSummary) -> tuple[str, float] | None:
    """A patch's side on the glass, in the unit that the file or TRIDENT's folder allows."""
    file = own.file
    if file.tile_um:
        return f"{file.tile_um:g} µm", file.tile_um
    stated = re.match(r"([\d.]+)x_(\d+)px", locate(file.path).run)
    magnification, size = (float(stated[1]), float(stated[2])) if stated else (file.magnification, file.patch_size)
    return (f"{size:g} px at {magnification:g}x", 10 * size / magnification) if size and magnification else None


def _encoder_folder(own: FeatureSummary) -> str | None:
    name = locate(own.file.path).run.rpartition("/")[2]
    return plain_name(name.removeprefix("features_")) if name and not own.file.encoder else None


def _scaling(own: FeatureSummary) -> str | None:
    """A correction leaves a vector of length 1 near that."""
    return "scaled to length 1" if abs(own.length - 1) < 0.01 else None if 0.5 < own.length < 2 else "not scaled"


Trait = Callable[[FeatureSummary], str | None]
DECISIVE: dict[str, Trait] = {
    "hold": lambda own: "one vector for a slide" if own.file.n_patches == 1 else "a vector for each patch",
    "were written by": lambda own: own.file.tool,
    "lie in a folder of the encoder": _encoder_folder,
    "hold vectors that are": _scaling,
}
DOUBTFUL: dict[str, Trait] = {
    "are stored as": lambda own: own.file.stored_as.replace("float64", "float32"),
    "name": lambda own: "their encoder" if own.file.encoder else "no encoder",
    "were cut with an overlap of": lambda own: None if own.file.overlap is None else f"{own.file.overlap:g} px",
}


def _differences(a: list[FeatureSummary], b: list[FeatureSummary], traits: dict[str, Trait]) -> Iterator[str]:
    for verb, trait in traits.items():
        first, second = (set(map(trait, side)) for side in (a, b))
        if None not in first | second and first.isdisjoint(second):
            yield (
                f"The files of '{a[0].scanner}' {verb} {listing(sorted(map(str, first)))}, and those of "
                f"'{b[0].scanner}' {listing(sorted(map(str, second)))}."
            )


def _other_area(a: list[FeatureSummary], b: list[FeatureSummary]) -> Iterator[str]:
    first, second = ({area for area in map(_area, side) if area} for side in (a, b))
    if first and second and all(max(x / y, y / x) > SAME_AREA for _, x in first for _, y in second):
        yield f"The patches of '{a[0].scanner}' cover {min(first)[0]}, and those of '{b[0].scanner}' {min(second)[0]}."


def _correlation(x: np.ndarray, y: np.ndarray) -> float:
    return float(np.corrcoef(x.ravel(), y.ravel())[0, 1]) if np.ptp(x) and np.ptp(y) else np.nan


def _other_space(a: list[FeatureSummary], b: list[FeatureSummary]) -> Iterator[str]:
    """Two encoders agree on which slides are alike, and their features of one number have nothing in common."""
    first, second = ({own.specimen: own.mean for own in side} for side in (a, b))
    shared = sorted(first.keys() & second.keys())[:500]
    if len(shared) < FEWEST_PAIRS or len(a[0].mean) < FEWEST_FEATURES:
        return
    x, y = (np.array([side[name] for name in shared], float) for side in (first, second))
    x, y = x - x.mean(axis=0), y - y.mean(axis=0)
    pairs = np.triu_indices(len(shared), 1)
    by_feature, by_likeness = _correlation(x, y), _correlation((x @ x.T)[pairs], (y @ y.T)[pairs])
    if abs(by_feature) < UNRELATED and by_likeness > abs(by_feature) + UNRELATED + 4 / len(shared):
        yield (
            f"The same slides' features on '{a[0].scanner}' and '{b[0].scanner}' are unrelated, number by number "
            f"(correlation {by_feature:.2f}), as those of two encoders are."
        )


def require_one_kind(summaries: Iterable[FeatureSummary]) -> list[str]:
    """Refuse files whose kind goes with the scanner, and warn of lesser differences. All have one width."""
    sides, warnings = defaultdict(list), []
    for own in summaries:
        sides[own.scanner].append(own)
    for a, b in combinations(sides.values(), 2):
        if found := [*_differences(a, b, DECISIVE), *_other_area(a, b), *_other_space(a, b)]:
            raise InputError(f"{found[0]} {REMEDY}")
        warnings += [f"{text} Were they made alike?" for text in _differences(a, b, DOUBTFUL)]
    return warnings


def read_headers(files: Iterable[Sequence[str]]) -> tuple[list[FeatureFile], list[str]]:
    """What each file says of itself, with any warnings. Each of `files` is a path, a scanner and a specimen."""
    headers, summaries = [], []
    for path, scanner, specimen in files:
        file = read_features(path, cap=SAMPLED)
        summaries += [FeatureSummary.of(scanner, specimen, file)] if file.n_patches else []
        headers.append(summaries[-1].file if file.n_patches else file)
    return headers, agreement(headers) + require_one_kind(summaries)
