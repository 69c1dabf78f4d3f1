"""Running a model again on the new scanner's scans, behind corrections."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import islice
from typing import Any

import numpy as np
from torch import nn

from scanshift.base.logs import progress
from scanshift.correction.patch_samples import PatchSide
from scanshift.correction.pixel_module import in_front_of
from scanshift.correction.selection import Attempt, Rescorer
from scanshift.models.device import Device
from scanshift.models.inference import run
from scanshift.models.slide_level.bags import Bag, Bags
from scanshift.models.slide_level.models import SlideModel
from scanshift.slides.arrays import READ_BYTES
from scanshift.slides.pixels import read_patches
from scanshift.slides.reader import SlideReader
from scanshift.study.settings import Patches
from scanshift.study.sheet import Slide
from scanshift.transforms.base import Correction, Level

Behind = Callable[[Correction, np.ndarray], np.ndarray]  # a network's outputs for some of a side's patches
Reencode = Callable[[Sequence[Slide], Bag, Sequence[Correction]], list[np.ndarray]]


class Rescoring:
    """What a network gives for each input behind each correction. It runs once, however many models or folds ask.

    Inputs are patches or bags, and a subclass says only how those are run.
    """

    def __init__(self) -> None:
        self.known: dict[Correction, dict[Any, Any]] = defaultdict(dict)  # and then by input

    def compute(self, wanted: Mapping[Correction, list[Any]]) -> None:
        """Add these inputs' outputs to `known`."""
        raise NotImplementedError

    def outputs(self, attempts: Sequence[Attempt]) -> list[list[Any]]:
        wanted: dict[Correction, list[Any]] = defaultdict(list)
        for correction, inputs in attempts:
            if missing := [key for key in inputs.tolist() if key not in self.known[correction]]:
                wanted[correction] += missing
        self.compute(wanted)
        return [[self.known[correction][key] for key in inputs.tolist()] for correction, inputs in attempts]


def behind_pixels(network: nn.Module, side: PatchSide, device: Device) -> Behind:
    def outputs(correction: Correction, positions: np.ndarray) -> np.ndarray:
        with in_front_of(network, correction, device.where):
            return run(network, side.pixels, device, side.rows[positions], f"patches behind {correction.name}")

    return outputs


class Encodings(Rescoring):
    """An encoder's features of one scanner's patches behind any correction, by their position."""

    def __init__(self, name: str, encoder: nn.Module, side: PatchSide, device: Device) -> None:
        super().__init__()
        self._plain = partial(side.encoded, name, encoder, device)
        self._encode = behind_pixels(encoder, side, device)

    def compute(self, wanted: Mapping[Correction, list[int]]) -> None:
        for correction, positions in wanted.items():
            self.known[correction].update(zip(positions, self._encode(correction, np.array(positions)), strict=True))

    def __call__(self, correction: Correction, positions: np.ndarray) -> np.ndarray:
        if correction.level != Level.PIXELS:
            return correction.transform(self._plain(positions)).astype(np.float32)
        return np.stack(self.outputs([(correction, positions)])[0])


def patch_rescorer(behind: Behind, as_scores: Callable[[np.ndarray], np.ndarray]) -> Rescorer:
    """Case i is the side's patch i, and `as_scores` takes the network's outputs to the model's scores."""

    return lambda attempts: [as_scores(behind(correction, rows)) for correction, rows in attempts]


def reencoder(encoder: Callable[[], nn.Module], patches: Patches, device: Device) -> Reencode:
    """Gives a bag's features behind each of several corrections of pixels. Its slides are decoded once for all."""

    def reencode(slides: Sequence[Slide], bag: Bag, corrections: Sequence[Correction]) -> list[np.ndarray]:
        parts: list[list[np.ndarray]] = [[] for _ in corrections]
        by_path = {slide.path: slide for slide in slides}
        for path, cells in bag.cells.groupby("path", sort=False):
            slide = by_path[str(path)]
            with SlideReader(slide.file, patches, slide.mpp) as reader:
                decoded = read_patches(reader, cells, patches.size)
                while batch := list(islice(decoded, max(1, READ_BYTES // (3 * patches.size**2)))):
                    for correction, own in zip(corrections, parts, strict=True):
                        with in_front_of(encoder(), correction, device.where):
                            own.append(run(encoder(), np.stack(batch), device))
        return [np.concatenate(own) for own in parts]

    return reencode


class BagOutputs(Rescoring):
    """The outputs of models that share an encoder, by specimen. Each bag is read once for all corrections."""

    def __init__(self, models: Mapping[str, SlideModel], bags: Bags, reencode: Reencode | None, device: Device) -> None:
        super().__init__()
        self.models, self.bags, self.reencode, self.device = models, bags, reencode, device

    def compute(self, wanted: Mapping[Correction, list[str]]) -> None:
        by_specimen = defaultdict(list)
        for correction, specimens in wanted.items():
            for specimen in specimens:
                by_specimen[specimen].append(correction)
        for specimen, corrections in progress(list(by_specimen.items()), "corrected slides"):
            row = self.bags.row_of(specimen)
            bag, encoded = self.bags[row], {}
            if of_pixels := [own for own in corrections if own.level == Level.PIXELS]:
                assert self.reencode
                encoded = dict(zip(of_pixels, self.reencode(self.bags.slides[row], bag, of_pixels), strict=True))
            for correction in corrections:
                features = encoded.pop(correction) if correction in encoded else correction.transform(bag.features)
                self.known[correction][specimen] = {
                    name: model.read(features, self.device, specimen).values for name, model in self.models.items()
                }

    def rescorer(self, model: str, specimens: np.ndarray, as_scores: Callable[[np.ndarray], np.ndarray]) -> Rescorer:
        """Case i is `specimens[i]`, and `as_scores` takes the model's outputs to the cases' scores."""

        def rescore(attempts: Sequence[Attempt]) -> list[np.ndarray]:
            found = self.outputs([(correction, specimens[rows]) for correction, rows in attempts])
            return [as_scores(np.array([outputs[model] for outputs in own])) for own in found]

        return rescore
