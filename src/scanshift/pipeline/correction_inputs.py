"""What a study's job has to try corrections with. Each part is read when it is first needed."""

from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

import numpy as np
from PIL.ImageCms import PyCMSError
from torch import nn

from scanshift.base.digests import digest
from scanshift.base.errors import InputError
from scanshift.base.keys import study_keys
from scanshift.base.sampling import cap_per_specimen
from scanshift.base.slide_cache import STUDY_CACHE
from scanshift.base.storage import read_frame
from scanshift.calibration.translator import REVERSE
from scanshift.correction.candidates import Candidate
from scanshift.correction.feature_bags import bag_candidates
from scanshift.correction.generator import ReverseGenerator
from scanshift.correction.network import PixelNetwork
from scanshift.correction.network_training import passes_gradients
from scanshift.correction.patch_samples import PatchSide, ScannerPatches, matched_sides
from scanshift.correction.registry import CORRECTIONS
from scanshift.correction.rescoring import BagOutputs, Encodings, reencoder
from scanshift.correction.slide_files import device_of
from scanshift.models.backbones import Backbone
from scanshift.models.classifier import load_classifier
from scanshift.models.device import Device
from scanshift.models.runner import Runner, network_key
from scanshift.models.separation import Separated, separate
from scanshift.models.slide_level.bags import open_bags
from scanshift.models.slide_level.models import is_slide_model, load_slide_model
from scanshift.models.weights import load_backbone
from scanshift.pipeline.planning.correction import UNAVAILABLE, Correct
from scanshift.pipeline.versions import module_fingerprint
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


def inner_name(model: str) -> str:
    """Of the encoder inside a model on pixels."""
    return f"the encoder of {model}"


class CorrectionInputs:
    """`scratch` is a folder for patches that have no store."""

    def __init__(self, job: Correct, device: Device, scratch: Path) -> None:
        self.job, self.device, self.scratch = job, device, scratch
        matched = job.matched
        self.paired = bool(matched and (read_frame(matched.store.index, ["split"])["split"] == "test").any())
        self.encoder = cache(lambda name: load_backbone(job.encoders[name], job.scaling))
        self.classifier = cache(lambda model: load_classifier(job.models[model].folder))
        self.separated, self.encodings = cache(self._separated), cache(self._encodings)
        self.methods = [name for name, kind in CORRECTIONS.items() if job.settings.tries(name, kind.level)]
        self.warnings: list[str] = []
        self.bags = cache(lambda scanner, encoder: open_bags(job.bags[scanner][encoder]))
        self.bag_outputs = cache(self._bag_outputs)

    def _tries(self, level: Level) -> bool:
        return any(CORRECTIONS[method].level == level for method in self.methods)

    def _separated(self, model: str) -> Separated | None:
        """Of a model on pixels, if corrections of features are wanted and its last layer can be told apart."""
        if self.job.models[model].encoder or not self.job.patches or not self._tries(Level.FEATURES):
            return None
        return separate(self.classifier(model), self.job.patches.size)

    def _encodings(self, name: str, encoder: nn.Module) -> Encodings:
        return Encodings(name, encoder, self.tested, self.device)

    def _guides(self) -> dict[Backbone, str]:
        """What `network` is tuned on, each with its key. One fit serves all models, so all their encoders take part."""
        job, device = self.job, self.device
        assert job.patches
        if not job.settings.encoder:
            own = {}
            for name, model in job.models.items():
                body = None if model.encoder else self.classifier(name).body
                if isinstance(body, Backbone) and body.stages():
                    own[body] = network_key(model.folder, None, device)
            own |= {
                self.encoder(name): network_key(folder, job.scaling, device) for name, folder in job.encoders.items()
            }
            if own := {guide: key for guide, key in own.items() if passes_gradients(guide, job.patches.size, device)}:
                return own
        if job.guide and not Path(job.guide, UNAVAILABLE).exists():
            guide = load_backbone(job.guide, "normalised")
            if passes_gradients(guide, job.patches.size, device):
                return {guide: network_key(job.guide, "normalised", device)}
        self.warnings.append(
            "The correction `network` was not tried: it needs an encoder that gradients pass through, and none was "
            "at hand or could be fetched. Name one, such as `correction: {encoder: {weights: resnet18.a1_in1k}}`."
        )
        return {}

    def _ready(self) -> list[Correction]:
        job, ready = self.job, list[Correction]()
        if job.patches and job.patches.icc == "ignore":  # else the profiles were applied as the patches were read
            ready += by_profiles(job.cohorts[job.target], job.cohorts[job.source])
        if job.patches and self.paired and PixelNetwork.name in self.methods and (guides := self._guides()):
            code = module_fingerprint(PixelNetwork.__module__), study_keys().libraries
            key = digest(list(guides.values()), job.patches.size, code)
            network = PixelNetwork.tuned_on(list(guides), self.device, patch_size=job.patches.size)
            ready.append(network.kept_in(STUDY_CACHE, key))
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
        levels = [level for level in Level if self._tries(level)]
        new, reference = sides[job.target], sides[job.source]
        return ScannerPatches(
            new, reference, paired=self.paired, levels=levels, ready=self._ready(), methods=self.methods
        )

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
        assert self.scans
        return PatchSide(index.iloc[rows], pairs, 2 * rows + side, known=self.scans.new.known)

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

    def candidates(self, encoder: str | None, slides: Cases | None = None, *, model: str = "") -> list[Candidate]:
        """Of features and pixels, for a model on `encoder`, or a `model` on pixels. `slides` are slide-level cases."""
        job, scans = self.job, self.scans
        found = list(scans.of_pixels) if scans else []
        if scans and model and (parts := self.separated(model)):
            return found + scans.of_features(inner_name(model), parts.encoder, self.device)
        if not encoder or not self._tries(Level.FEATURES):
            return found
        if slides is not None and not self.paired:
            return found + bag_candidates(slides, self.bags(job.target, encoder), self.bags(job.source, encoder))
        assert scans
        if self.paired and encoder not in scans.new.features:
            features = self._matched_features(encoder)
            for side in (scans.new, scans.reference):
                side.features[encoder] = features[side.rows]
            scans.new.known[encoder] = dict(zip(scans.new.rows.tolist(), scans.new.features[encoder], strict=True))
        return found + scans.of_features(encoder, self.encoder(encoder), self.device)
