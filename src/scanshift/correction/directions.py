"""The directions in which scanners move an encoder's features, for a head that is trained to ignore them."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
import torch

from scanshift.correction.feature_bags import features_and_places, paired_rows
from scanshift.models.attention import GatedAttention
from scanshift.models.classifier import Classifier
from scanshift.models.runner import Runner
from scanshift.models.slide_level.bags import Bag, Bags

MAX_DIRECTIONS = 64
PATCHES_A_SLIDE = 200
NEGLIGIBLE = 1e-10  # of the largest variance


def main_directions(differences: Iterable[np.ndarray]) -> np.ndarray:
    """Orthonormal rows, the strongest first, from each patient's differences between two scanners (patches x features).

    Differences are not centred, so that a plain shift is a direction too. Each patient weighs the same.

    >>> abs(main_directions([np.array([[0.0, 2.0], [0.0, 3.0]])])).tolist()
    [[0.0, 1.0]]
    """
    moments = sum(own.T.astype(float) @ own / len(own) for own in differences)
    if not isinstance(moments, np.ndarray):
        return np.zeros((0, 0), np.float32)
    variances, axes = np.linalg.eigh(moments)
    return axes.T[variances > NEGLIGIBLE * variances[-1]][::-1][:MAX_DIRECTIONS].astype(np.float32)


def matched_differences(index: pd.DataFrame, runner: Runner, encoder: torch.nn.Module) -> Iterator[np.ndarray]:
    """Of each training patient in a matched index, whose patches `runner` is over."""
    trained = np.flatnonzero(index["split"] == "train")
    if len(trained):
        features = runner.outputs(encoder, (2 * trained[:, None] + [0, 1]).ravel())
        differences = features[1::2] - features[::2]
        yield from (differences[rows] for rows in index.iloc[trained].groupby("unit").indices.values())


def bag_differences(own: Bags, other: Bags) -> Iterator[np.ndarray]:
    """Of each training patient whom two scanners' feature files share."""
    shared = own.index[(own.index["split"] == "train") & own.index["specimen"].isin(other.index["specimen"])]
    for _, specimens in shared.groupby("unit")["specimen"]:
        bags = ([features_and_places(side, specimen) for side in (own, other)] for specimen in specimens)
        pairs = [paired_rows(a, b, PATCHES_A_SLIDE) for a, b in bags if len(a[0]) and len(b[0])]
        if pairs:
            yield np.concatenate([second - first for first, second in pairs])


def without(features: np.ndarray, directions: np.ndarray) -> np.ndarray:
    if not len(directions) or not len(features):
        return features
    return (features - features @ directions.T @ directions).astype(features.dtype)


class BagsWithout(Bags):
    def __init__(self, bags: Bags, directions: np.ndarray) -> None:
        self.slides, self.index, self._bags, self._directions = bags.slides, bags.index, bags, directions

    def __getitem__(self, row: int) -> Bag:
        bag = self._bags[row]
        return replace(bag, features=without(bag.features, self._directions))


@torch.no_grad()
def blind_to(classifier: Classifier, directions: np.ndarray) -> None:
    """Fold the removal into the first layer of a head that was trained `without` them. It then takes plain features."""
    weights: torch.Tensor
    if isinstance(classifier.body, GatedAttention):
        weights = classifier.body.embed[0].get_parameter("weight")
    else:
        weights = classifier.head[0].get_parameter("weight").mT
    weights.copy_(torch.from_numpy(without(weights.cpu().numpy(), directions)))
