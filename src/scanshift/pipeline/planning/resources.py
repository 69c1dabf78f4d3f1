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
from scanshift.pipeline.planning.encoding import Encode, Features
from scanshift.pipeline.planning.models import TrainingJob
from scanshift.study.plan import Study

MAX_READERS = 8
MB_A_READER = 200
GAN_STEPS_A_MINUTE = 120

# Estimates for an older card, on the slow side: a ResNet18 gets 1,500 patches of 224 px a second, and a ViT-L 190.
SECONDS_A_PATCH = 0.0005
SECONDS_A_PATCH_AND_MB = 4e-6  # of weights
TRAINING_COST = 3  # times that of inference
CPU_COST = 50  # times that of a card
PATCH_BYTES = 3 * 224**2
LEAST_COMPRESSED_PATCH = 5000  # bytes of a slide's file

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
    def __init__(self, study: Study) -> None:
        self.study = study
        self._scanners = {slug(name): name for name in study.scanners}
        cluster = study.config.cluster
        self.has_gpus = study.config.compute.gpu != "never"
        self.on_cpu = _given(slurm_account=cluster.account, slurm_partition=cluster.partition)
        self.on_cpu |= _given(constraint=cluster.constraint, qos=cluster.qos)
        self.on_gpu = dict(self.on_cpu)
        if self.has_gpus:
            self.on_gpu |= _given(gres=cluster.gres) or _given(gpu=1, gpu_model=cluster.gpu_type)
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
        return min(MAX_READERS, 1 + int(self._slide_mb(wildcards) / MB_A_READER))

    def _network_minutes(self, patches: float, weights_mb: float) -> float:
        seconds = patches * (SECONDS_A_PATCH + SECONDS_A_PATCH_AND_MB * weights_mb)
        return seconds * (1 if self.has_gpus else CPU_COST) / 60

    def encoding_minutes(self, job: Encode, attempt: int) -> int:
        """A shard that runs out of time keeps its finished slides."""
        cap = job.patches.max_per_slide if type(job) is Encode else None
        sizes = [os.path.getsize(slide.file) for slide in job.cohort.slides if os.path.exists(slide.file)]
        patches = sum(min(cap or math.inf, 1 + size / LEAST_COMPRESSED_PATCH) for size in sizes)
        return self._allowed(attempt * (15 + self._network_minutes(patches, megabytes(job.encoders.values()))))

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


def _given(**values: str | int | None) -> dict[str, str | int]:
    return {key: value for key, value in values.items() if value}
