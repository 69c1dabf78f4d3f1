"""What a study's job has to try corrections with. Each part is read when it is first needed."""

from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from PIL.ImageCms import PyCMSError

from scanshift.base.errors import InputError
from scanshift.base.sampling import cap_per_specimen
from scanshift.base.slide_cache import STUDY_CACHE
from scanshift.base.storage import read_frame
from scanshift.calibration.translator import REVERSE
from scanshift.correction.candidates import Candidate
from scanshift.correction.feature_bags import bag_candidates
from scanshift.correction.generator import ReverseGenerator
from scanshift.correction.patch_samples import PatchSide, ScannerPatches, matched_sides
from scanshift.correction.rescoring import BagOutputs, Encodings, reencoder
from scanshift.correction.slide_files import device_of
from scanshift.models.device import Device
from scanshift.models.runner import Runner
from scanshift.models.slide_level.bags import open_bags
from scanshift.models.slide_level.models import is_slide_model, load_slide_model
from scanshift.models.weights import load_backbone
from scanshift.pipeline.planning.correction import Correct
from scanshift.slides.arrays import PixelStore
from scanshift.slides.matched_pixels import open_pairs
from scanshift.slides.pixels import open_patches, write_pixels
from scanshift.slides.reader import SlideReader
from scanshift.slides.recutting import held_out_as_scanned
from scanshift.slides.stores import write_store
from scanshift.study.cohort import Cohort
from scanshift.transforms.base import Correction, Level
from scanshift.transforms.pixels import IccProfile
from scanshift.validation.cases import Cases

UNPAIRED_PER_SPECIMEN = 50


def devices_of(cohort: Cohort) -> set[str]:
    """A slide that cannot be read says nothing here. The study reports it where it is tiled."""
    found = set()
    for slide in cohort.slides:
        with suppress(InputError):
            found.add(device_of(slide.file))
    return {device for device in found if device}


def _profile(cohort: Cohort) -> bytes | None:
    """Of the first slide that opens."""
    for slide in cohort.slides:
        with suppress(InputError), SlideReader(slide.file) as reader:
            return reader.profile
    return None


def by_profiles(new: Cohort, reference: Cohort) -> list[IccProfile]:
    """The correction that the scanners' ICC profiles give, if they differ and can be read."""
    own, wanted = _profile(new), _profile(reference)
    if own != wanted:
        with suppress(PyCMSError):
            return [IccProfile.between(own, wanted)]
    return []


class CorrectionInputs:
    """`scratch` is a folder for patches that have no store."""

    def __init__(self, job: Correct, device: Device, scratch: Path) -> None:
        self.job, self.device, self.scratch = job, device, scratch
        matched = job.matched
        self.paired = bool(matched and (read_frame(matched.store.index, ["split"])["split"] == "test").any())
        self.encoder = cache(lambda name: load_backbone(job.encoders[name], job.scaling))
        self.encodings = cache(lambda name: Encodings(name, self.encoder(name), self.tested, device))
        self.bags = cache(lambda scanner, encoder: open_bags(job.bags[scanner][encoder]))
        self.bag_outputs = cache(self._bag_outputs)

    def _ready(self) -> list[Correction]:
        job, ready = self.job, list[Correction]()
        if job.patches and job.patches.icc == "ignore":  # else the profiles were applied as the patches were read
            ready += by_profiles(job.cohorts[job.target], job.cohorts[job.source])
        if job.translator:
            folder, size = Path(job.translator.folder, REVERSE), job.translator.patches.size
            ready.append(ReverseGenerator.from_folder(folder, size))
        return ready

    def _sampled(self, scanner: str) -> PatchSide:
        source = self.job.unmatched[scanner]
        index = read_frame(source.index)
        index = index.iloc[cap_per_specimen(index, UNPAIRED_PER_SPECIMEN)].reset_index(drop=True)
        path = self.scratch / f"{list(self.job.unmatched).index(scanner)}.npy"
        write_pixels(path, index, source.cohort, source.patches)
        return PatchSide(index, PixelStore(path), np.arange(len(index)))

    @cached_property
    def scans(self) -> ScannerPatches | None:
        """What corrections are fitted on: matched patches, or else a sample of each scanner's own."""
        job = self.job
        if self.paired:
            assert job.matched and job.pairs
            sides = dict(zip(job.matched.scanners, matched_sides(*open_pairs(job.pairs)), strict=True))
        elif job.unmatched:
            sides = {scanner: self._sampled(scanner) for scanner in job.unmatched}
        else:
            return None
        new, reference = sides[job.target], sides[job.source]
        return ScannerPatches(new, reference, paired=self.paired, levels=job.settings.levels, ready=self._ready())

    @cached_property
    def tested(self) -> PatchSide:
        """What corrections are scored on: the new scanner's test patches as a model meets them, one for each case."""
        job = self.job
        if not self.paired:
            index, pixels = open_patches(job.unmatched[job.target])
            rows = np.flatnonzero(index["split"] == "test")
            return PatchSide(index.iloc[rows], pixels, rows)
        assert job.matched and job.pairs
        index, pairs = open_pairs(job.pairs)
        side = job.matched.scanners.index(job.target)
        if as_scanned := held_out_as_scanned(pairs, index):
            path = self.scratch / "as_scanned.npy"
            write_store(path, as_scanned[1])
            return PatchSide(as_scanned[0], PixelStore(path), 2 * np.arange(len(as_scanned[0])) + side)
        rows = np.flatnonzero(index["split"] == "test")
        return PatchSide(index.iloc[rows], pairs, 2 * rows + side)

    def _matched_features(self, encoder: str) -> np.ndarray:
        """Of both scanners. The encoders' retrieval has left them in the cache."""
        assert self.job.pairs
        runner = Runner(open_pairs(self.job.pairs)[1], self.device, STUDY_CACHE)
        return runner.outputs(runner.register(self.encoder(encoder), self.job.encoders[encoder], self.job.scaling))

    def _bag_outputs(self, encoder: str) -> BagOutputs:
        job = self.job
        folders = {name: model.folder for name, model in job.models.items() if model.encoder == encoder}
        models = {name: load_slide_model(folder) for name, folder in folders.items() if is_slide_model(folder)}
        reencode = reencoder(lambda: self.encoder(encoder), job.patches, self.device) if job.patches else None
        return BagOutputs(models, self.bags(job.target, encoder), reencode, self.device)

    def candidates(self, encoder: str | None, slides: Cases | None = None) -> list[Candidate]:
        """Of features and pixels, for a model that reads `encoder`. `slides` are a slide-level model's cases."""
        job, scans = self.job, self.scans
        found = list(scans.of_pixels) if scans else []
        if not encoder or Level.FEATURES not in job.settings.levels:
            return found
        if slides is not None and not self.paired:
            return found + bag_candidates(slides, self.bags(job.target, encoder), self.bags(job.source, encoder))
        assert scans
        if self.paired and encoder not in scans.new.features:
            features = self._matched_features(encoder)
            for side in (scans.new, scans.reference):
                side.features[encoder] = features[side.rows]
        return found + scans.of_features(encoder, self.encoder(encoder), self.device)
