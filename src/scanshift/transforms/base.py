"""What every correction has in common, and every way of making the source's patches look like the target's."""

from enum import StrEnum
from typing import ClassVar, Protocol, Self

import numpy as np

from scanshift.slides.arrays import PixelStore

State = dict[str, np.ndarray]
Site = tuple[PixelStore, np.ndarray]  # a scanner's patches, and the rows that fitting may see


class Level(StrEnum):
    """What a correction acts on."""

    SCORES = "scores"
    FEATURES = "features"
    PIXELS = "pixels"


class Correction:
    """A map from the new scanner to the reference. `state` holds all that was fitted, and is what is stored."""

    name: ClassVar[str]
    level: ClassVar[Level]
    description: ClassVar[str]  # for the report, to follow "corrected by"
    needs_pairs: ClassVar[bool] = False
    learns: ClassVar[bool] = True  # False for one that comes ready made, and that `fit` leaves as it is

    def __init__(self, state: State | None = None) -> None:
        self.state: State = state or {}

    @classmethod
    def suited_to(cls, new: np.ndarray, reference: np.ndarray) -> Self:
        """An unfitted correction that suits all these rows, whichever of them it is then fitted on."""
        return cls()

    def fit(
        self, new: np.ndarray, reference: np.ndarray, *, paired: bool = True, groups: np.ndarray | None = None
    ) -> Self:
        """Learn the map, and return this correction.

        Parameters
        ----------
        new, reference
            A row for each case or patch: scores (N, or N x classes), features (N x D), or uint8 pixels
            (N x H x W x 3), as the correction's `level` says.
        paired
            Whether row i of both shows the same tissue. If not, only the distributions are matched, which takes a
            real difference between the cases for the scanner's.
        groups
            The patient of each row of `new`, for corrections that tune themselves on held-out patients.

        Examples
        --------
        >>> from scanshift.correction.features import MeanShift
        >>> MeanShift().fit(np.array([[3.0], [5.0]]), np.array([[1.0], [3.0]])).transform(np.array([[4.0]]))
        array([[2.]])
        """
        if self.needs_pairs and not paired:
            raise ValueError(f"The correction '{self.name}' needs the same tissue from both scanners.")
        if paired and len(new) != len(reference):
            raise ValueError(f"Paired rows must be as many; found {len(new)} and {len(reference)}.")
        self.state = self.learn(np.asarray(new), np.asarray(reference), paired, groups)
        return self

    def learn(self, new: np.ndarray, reference: np.ndarray, paired: bool, groups: np.ndarray | None) -> State:
        """The state that `fit` stores."""
        if self.learns:
            raise NotImplementedError
        return self.state

    def transform(self, new: np.ndarray) -> np.ndarray:
        """The new scanner's rows as the reference would have given them, in the same shape."""
        raise NotImplementedError


class NoCorrection(Correction):
    name = "none"
    level = Level.SCORES
    description = "nothing"
    learns = False

    def transform(self, new: np.ndarray) -> np.ndarray:
        return new


class Translation(Protocol):
    """`stains.Normaliser` and `translator.Translator` are the two kinds."""

    def fit(self, source: Site, template: Site) -> Self:
        """Learn the map from the source's patches to the template's. No patch needs a partner."""

    def transform(self, patches: np.ndarray) -> np.ndarray:
        """uint8 patches of the source, N x H x W x 3, as the target would have seen them."""
