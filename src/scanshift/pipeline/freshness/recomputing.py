"""Computing a few cached patches again, on the CPU, to see whether they come out as they did."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from scanshift.base import slide_cache
from scanshift.base.errors import InputError
from scanshift.base.records import Records
from scanshift.base.sampling import subset
from scanshift.base.storage import read_frame
from scanshift.pipeline.planning import paths
from scanshift.pipeline.planning.scale import settled
from scanshift.slides.appearance import measure_all, measured_parts
from scanshift.slides.pixels import SlidePixels
from scanshift.slides.streaming import Part
from scanshift.study.plan import Study

PATCHES = 8  # of one slide
ROUNDING = {"pixels": 1e-6, "fp32": 1e-4, "own": 1e-4, "bf16": 3e-2}  # of the length of a patch's vector
CACHE = slide_cache.SlideCache(slide_cache.FOLDER)

Agreements = Iterator[tuple[str, bool]]  # what was compared, and whether it agrees to rounding


def _scanners(study: Study) -> Iterator[tuple[pd.DataFrame, SlidePixels]]:
    """The patches that the last run found, on the slides that the study still has."""
    for scanner in study.scanners:
        if Records().is_intact(file := paths.INDEX.at(scanner=scanner)):
            index, cohort = read_frame(file), study.cohort(scanner)
            index = index[index["path"].isin(list(cohort.images))].reset_index(drop=True)
            if len(index):
                yield index, SlidePixels(index, cohort, settled(study))


def _compare(what: str, parts: Mapping[str, Part], compute: Callable[[np.ndarray], np.ndarray]) -> Agreements:
    """One cached slide of each file format. `parts` go by the names of their entries."""
    formats = set()
    for name, part in parts.items():
        if (suffix := Path(part.paths[0]).suffix) not in formats and (entry := CACHE.get(name)):
            chosen = subset(np.arange(len(part.rows)), PATCHES)
            with suppress(InputError):  # a damaged slide, which its job will name
                then, now = entry.arrays["values"][chosen], compute(part.rows[chosen])
                allowed = ROUNDING[entry.about.get("precision", "pixels")] * np.linalg.norm(then, axis=1)
                agrees = then.shape == now.shape and bool((np.linalg.norm(now - then, axis=1) <= allowed).all())
                formats.add(suffix)
                yield f"{what} of {part.paths[0]}", agrees


def _measure(pixels: SlidePixels, rows: np.ndarray) -> np.ndarray:
    return measure_all([pixels[rows]]).to_numpy()


def _features(study: Study) -> Agreements:
    import torch

    from scanshift.models.classifier import load_classifier
    from scanshift.models.device import Device
    from scanshift.models.inference import run
    from scanshift.models.runner import Runner
    from scanshift.models.weights import load_backbone

    folders: dict[str, str | None] = {
        paths.encoder_weights(name): study.config.pixel_scaling for name in study.config.encoders
    }
    for name, model in study.config.models.items():
        if model.source and not model.encoder:
            folders[paths.MODEL.at(model=name, scanner=model.source)] = None
    for folder in filter(Records().is_intact, folders):
        with suppress(InputError):  # a network that is refused, as its job will say
            scaling = folders[folder]
            network = load_backbone(folder, scaling) if scaling else load_classifier(folder)
            for _, pixels in _scanners(study):
                for bf16 in (False, True):
                    runner = Runner(pixels, Device(torch.device("cpu"), bf16), CACHE)
                    runner.register(network, folder, scaling)
                    parts = {runner.name("outputs", network, part.key): part for part in pixels.parts()}
                    yield from _compare(f"{folder}'s output", parts, partial(run, network, pixels, runner.device))


def agreements(study: Study, stage: str) -> Agreements:
    """Pixels are compared by their colours and sharpness, which the cache has of every slide."""
    if stage == "features":
        yield from _features(study)
        return
    for index, pixels in _scanners(study):
        yield from _compare("the pixels", measured_parts(index, pixels), partial(_measure, pixels))
