"""What jobs ask a scheduler for. Memory and time follow the work's size, and grow with each attempt.

Snakemake fills the parameters of these functions by their names.
"""

import math
import os
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Protocol

from scanshift.base import slide_cache
from scanshift.base.digests import slug
from scanshift.base.records import Records
from scanshift.base.storage import read_json
from scanshift.pipeline.planning.cardless import is_cardless, kept_on_cpu
from scanshift.pipeline.planning.encoding import Encode, EncodeSample, Features
from scanshift.pipeline.planning.job import Job
from scanshift.pipeline.planning.models import TrainingJob
from scanshift.study.config import Cluster
from scanshift.study.plan import Study
from scanshift.study.sheet import Slide

MAX_READERS = 16  # that a job asks a scheduler for by itself: few nodes have more cores for each card
MB_A_READER = 200
GAN_STEPS_A_MINUTE = 120

# Estimates for an older card, on the slow side: a ResNet18 gets 1,500 patches of 224 px a second, and a ViT-L 190.
SECONDS_A_PATCH = 0.0005
SECONDS_A_PATCH_AND_MB = 4e-6  # of weights
TRAINING_COST = 3  # times that of inference
CPU_COST = 50  # times that of a card
PATCH_BYTES = 3 * 224**2
LEAST_COMPRESSED_PATCH = 5000  # bytes of a slide's file

# Estimates for a new card, on the fast side, which tell how many readers it needs: a ViT-L gets 3,200 patches a second.
LEAST_SECONDS_A_PATCH = 5e-5
LEAST_SECONDS_A_PATCH_AND_MB = 2.2e-7
READING_SECONDS = 0.0025  # of one core, for a patch of a 40x slide

Wildcards = Mapping[str, str]


class Files(Protocol):
    size_mb: float


def growing(base: float, per_gb: float = 0, most: float = math.inf) -> Callable[..., int]:
    """`base`, and `per_gb` for each GB of input, up to `most` on the first attempt."""

    def request(wildcards: Wildcards, input: Files, attempt: int) -> int:
        return int(attempt * min(most, base + per_gb * input.size_mb / 1000))

    return request


def reader_memory(wildcards: Wildcards, threads: int, attempt: int) -> int:
    return attempt * (2000 + 1000 * threads)


def megabytes(paths: Iterable[str | None]) -> float:
    """Of files and folders. What is yet to be made counts as nothing: a request is worked out again before its job."""
    places = [Path(path) for path in paths if path]
    files = [file for place in places for file in (place.rglob("*") if place.is_dir() else [place])]
    return sum(file.stat().st_size for file in files if file.is_file()) / 1e6


class Needs:
    def __init__(self, study: Study, cores: int | None = None) -> None:
        """`cores` are the run's, where it has no scheduler."""
        self.study, self.most_readers = study, cores or MAX_READERS
        self._scanners = {slug(name): name for name in study.scanners}
        cluster = study.config.cluster
        self.has_gpus = study.config.compute.gpu != "never"
        self.on_cpu = _given(slurm_account=cluster.account, slurm_partition=cluster.partition)
        self.on_cpu |= _given(constraint=cluster.constraint, qos=cluster.qos)
        self.on_gpu = dict(self.on_cpu)
        if self.has_gpus:
            self.on_gpu |= _card(cluster)
            self.on_gpu |= _given(slurm_partition=cluster.gpu_partition)
            self.on_gpu |= _given(constraint=cluster.gpu_constraint, qos=cluster.gpu_qos)

    def _allowed(self, minutes: float) -> int:
        """A request beyond the partition's limit would wait for ever."""
        return int(min(minutes, self.study.config.cluster.max_runtime))

    def minutes(self, base: float, per_gb: float = 0) -> Callable[..., int]:
        """`base`, and `per_gb` for each GB of input."""

        def request(wildcards: Wildcards, input: Files, attempt: int) -> int:
            return self._allowed(attempt * (base + per_gb * input.size_mb / 1000))

        return request

    def _slide_mb(self, wildcards: Wildcards) -> float:
        named = [value for key, value in wildcards.items() if key in ("scanner", "source", "target")]
        return sum(self.study.megabytes(self._scanners[value]) for value in named)

    def growing_with_slides(self, base: float, per_gb: float) -> Callable[..., int]:
        """Minutes for jobs that read slides, which are not among their inputs."""

        def request(wildcards: Wildcards, attempt: int) -> int:
            return self._allowed(attempt * (base + per_gb * self._slide_mb(wildcards) / 1000))

        return request

    def readers(self, wildcards: Wildcards) -> int:
        """Small cohorts are read faster by several jobs side by side than by threads."""
        return min(self.most_readers, 1 + int(self._slide_mb(wildcards) / MB_A_READER))

    def placement(self, job: Job) -> dict[str, str | int]:
        """Of a job that runs networks."""
        return self.on_cpu if is_cardless(self.study, job) else self.on_gpu

    def card_readers(self, job: Encode | EncodeSample, cores: int | None = None) -> int:
        """The cores that keep a card busy. `cores` are the card's share of a machine without a scheduler."""
        compute = self.study.config.compute
        if is_cardless(self.study, job):
            return 1
        if given := compute.readers or cores:
            return given
        cohort, folders = (
            (job.cohort, job.encoders.values()) if isinstance(job, Encode) else (job.patches.cohort, [job.weights])
        )
        seconds = LEAST_SECONDS_A_PATCH + LEAST_SECONDS_A_PATCH_AND_MB * megabytes(folders)
        usable = 1 + math.ceil(READING_SECONDS / seconds)  # one core drives the card
        return min(MAX_READERS, usable, 1 + int(megabytes(slide.file for slide in cohort.slides) / MB_A_READER))

    def _network_minutes(self, patches: float, weights_mb: float, *, on_cpu: bool = False) -> float:
        seconds = patches * (SECONDS_A_PATCH + SECONDS_A_PATCH_AND_MB * weights_mb)
        return seconds * (CPU_COST if on_cpu or not self.has_gpus else 1) / 60

    def _onnx_minutes(self, job: Job, patches: float) -> float:
        folders = kept_on_cpu(self.study, job) if self.has_gpus else []
        return self._network_minutes(patches, megabytes(folders), on_cpu=True) if folders else 0

    def with_onnx_minutes(self, job: Job, minutes: int, attempt: int) -> int:
        """A card's `minutes`, and a CPU's for the networks that run there, on at most the patches of one scanner."""
        if not kept_on_cpu(self.study, job):
            return minutes
        scanner = getattr(job, "target" if "target" in job.wildcards() else "scanner")
        patches = _most_patches(self.study.by_scanner[scanner], self.study.config.patches.max_per_slide)
        return self._allowed(minutes + attempt * self._onnx_minutes(job, patches))

    def encoding_minutes(self, job: Encode, attempt: int) -> int:
        """A shard that runs out of time keeps its finished slides."""
        patches = _most_patches(job.cohort.slides, job.patches.max_per_slide if type(job) is Encode else None)
        minutes = self._network_minutes(patches, megabytes(job.encoders.values())) + self._onnx_minutes(job, patches)
        return self._allowed(attempt * (15 + minutes))

    def encoding_memory(self, job: Encode, attempt: int) -> int:
        """Weights are held twice while they load."""
        return int(attempt * (6000 + 2 * megabytes(job.encoders.values())))

    def gathering_memory(self, job: Features, attempt: int) -> int:
        """A scanner's features are held three times while they are written."""
        shards = filter(Records().is_intact, job.encoded.shards)
        parts = [part for shard in shards for part in read_json(shard)["parts"]]
        names = [part["entries"][job.encoder] for part in parts if job.encoder in part["entries"]]
        return int(attempt * (2000 + 3 * megabytes(str(slide_cache.FOLDER / name) for name in names)))

    def training_minutes(self, job: TrainingJob, attempt: int) -> int:
        patches = 1e6 * megabytes([job.features, *(store.pixels for store in job.stores)]) / PATCH_BYTES
        passes = TRAINING_COST * job.settings.epochs
        return self._allowed(attempt * (20 + passes * self._network_minutes(patches, megabytes([job.weights]))))

    def training_memory(self, job: TrainingJob, attempt: int) -> int:
        """Features are held whole, and weights with their gradients and Adam's moments. Pixels stay on disk."""
        return int(attempt * (8000 + 4 * megabytes([job.features, job.weights])))

    def translator_minutes(self, wildcards: Wildcards, attempt: int) -> int:
        """A job that runs out of time resumes from its checkpoint."""
        assert self.study.config.calibration
        return self._allowed(attempt * (15 + self.study.config.calibration.gan.max_steps // GAN_STEPS_A_MINUTE))


def _card(cluster: Cluster) -> dict[str, str | int]:
    if cluster.gpu_type and "-" in cluster.gpu_type and not cluster.gres:  # which the plugin's `gpu_model` refuses
        return {"slurm_extra": f"--gpus-per-node={cluster.gpu_type}:1"}
    return _given(gres=cluster.gres) or _given(gpu=1, gpu_model=cluster.gpu_type)


def _most_patches(slides: Iterable[Slide], cap: int | None) -> float:
    sizes = [os.path.getsize(slide.file) for slide in slides if os.path.exists(slide.file)]
    return sum(min(cap or math.inf, 1 + size / LEAST_COMPRESSED_PATCH) for size in sizes)


def _given(**values: str | int | None) -> dict[str, str | int]:
    return {key: value for key, value in values.items() if value}
