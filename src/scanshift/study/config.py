"""The keys of a study. These models are the one source of defaults, schema and reference."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from scanshift.base.errors import listing
from scanshift.study.acceptance import Acceptance
from scanshift.study.calibration import Calibration
from scanshift.study.settings import (
    Classes,
    Count,
    Encoder,
    Model,
    Name,
    Names,
    OneOrMore,
    Patches,
    Positive,
    Settings,
    Training,
)

POOLED = "pooled"
Seed = Annotated[int, Field(ge=0)]


class Bbsd(Settings):
    draws: Count = 100
    """Draws down to the smaller sample behind `distance` and `p_patch`."""


class Mmd(Settings):
    components: Count | None = 32
    """Principal components kept of the pooled pair."""
    kernel_width: Literal["median_squared", "median"] = "median_squared"
    """`median` is the thesis's width, which changes with the scale of the features."""
    specimens: Literal["all", "test"] = "all"
    """Which specimens are compared. Nothing was trained on any of them."""
    max_per_specimen: Annotated[int, Field(ge=2)] | None = 200
    """Most patches of one specimen on one scanner, drawn at random."""
    patch_resamples: Count = 1000
    """Permutations behind `p_patch`."""


class Pad(Training):
    extractors: Names | None = None
    """Encoders, and `pooled` for the first fine-tuned model trained on all scanners. By default all of these."""
    learning_rate: Positive = 1e-3
    """Adam's learning rate."""
    hidden: Count = 256
    """Width of the discriminator's hidden layer."""
    standardise: bool = True
    """Scale each feature to unit variance first."""


class Matching(Settings):
    enabled: bool = True
    """Register the scans of specimens that two scanners share, and compare the same tissue."""
    max_per_specimen: Count = 32
    """Most matched patches of one specimen."""
    max_residual: Positive = 4.0
    """A registration with a larger residual, in patch pixels, has failed."""


class CauseSettings(Settings):
    max_per_specimen: Annotated[int, Field(ge=2)] = 16
    """Patches of one specimen that are encoded again after matching colour moments."""
    max_patches: Annotated[int, Field(ge=20)] = 400
    """Most matched test patches of a pair of scanners on which each difference is undone, for a model's cause."""


IMAGENET_RESNET = Encoder(weights="resnet18.a1_in1k")
CorrectionName = Literal[
    "none",
    "line",
    "quantile",
    "mean_shift",
    "ridge",
    "icc",
    "affine_colour",
    "reinhard",
    "macenko",
    "spectrum",
    "curved_colour",
    "colour_and_spectrum",
    "network",
    "cyclegan",
]


class CorrectionSettings(Settings):
    enabled: bool = True
    """Try corrections for each new scanner that shares test specimens with `reference`, or with a checkpoint's
    `source`."""
    unpaired: bool = False
    """Also for scanners that share none. Such a correction erases a real difference in prevalence, and cannot pass."""
    levels: Annotated[list[Literal["scores", "features", "pixels"]], OneOrMore] = ["scores", "features", "pixels"]
    """What a correction may act on. Leave out what cannot be changed where the model runs."""
    methods: Annotated[list[CorrectionName], OneOrMore] | None = None
    """The corrections to try, beside `none`. By default all that `levels` allows. `network` costs most."""
    encoder: Encoder | None = None
    """What `network` is tuned on. By default the models' own encoders, or ImageNet's ResNet18 if all are exported."""

    def tries(self, method: str, level: str) -> bool:
        return level in self.levels and (self.methods is None or method in self.methods)


class Ranking(Settings):
    neighbours: Count = 11
    """The k of the robustness index."""
    max_per_cell: Count = 1000
    """Most patches of one class on one scanner."""


class Compute(Settings):
    gpu: Literal["auto", "required", "never"] = "auto"
    """`auto` uses CUDA where it is present. `required` makes a network job without it an error."""
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    """`auto` is bf16 on a GPU that has it, and fp32 otherwise."""
    threads: Count = 1
    """CPU threads of a network job. On a CPU, another number changes rounding, and so trained weights."""
    readers: Count | None = None
    """Cores of a job that encodes slides on a GPU. By default, under a scheduler, as many as its encoders can use,
    up to 16; without one, the run's cores for each GPU. Results do not depend on it."""
    warm_start: bool = True
    """Local jobs start as forks of a process that has imported their libraries. `false` starts each anew."""
    slides_per_shard: Count = 100
    """A scanner's slides are encoded in jobs of up to about this many. Patches that are already cut count by specimen.
    Results do not depend on it."""


def _gpu_type(name: str) -> str:
    if not re.fullmatch(r"[\w.-]+", name, re.ASCII):
        raise ValueError("give the card's name alone, as `sinfo -o %G` shows it between `gpu:` and the number")
    return name


def _gres(request: str) -> str:
    """As far as Snakemake's SLURM plugin passes it on."""
    if "," in request:
        raise ValueError(
            "Snakemake passes on only one resource. Leave `gres` out, so that GPU jobs ask with --gpus, and put the "
            "other resources into the environment variable SBATCH_GRES, which holds for every job"
        )
    if dashed := re.fullmatch(r"gpu:([\w.]*-[\w.-]*):1", request):
        raise ValueError(f"Snakemake refuses a dash here. Write `gpu_type: {dashed[1]}` in its place")
    if not re.fullmatch(r"\w+(:[\w.]+)?:\d+", request, re.ASCII):
        raise ValueError("write it as NAME:COUNT or NAME:TYPE:COUNT, such as gpu:a100:1")
    return request


class Cluster(Settings):
    account: Name | None = None
    """The SLURM account of every job."""
    partition: Name | None = None
    """The SLURM partition of jobs without a GPU."""
    gpu_partition: Name | None = None
    """The SLURM partition of GPU jobs. By default `partition`."""
    gpu_type: Annotated[str, AfterValidator(_gpu_type)] | None = None
    """The kind of card, as in `--gpus=a100:1`. A name with a dash is asked for with `--gpus-per-node`."""
    gres: Annotated[str, AfterValidator(_gres)] | None = None
    """What GPU jobs ask for with `--gres`, such as `gpu:a100:1`, in place of `--gpus` and `gpu_type`."""
    constraint: Name | None = None
    """The features that every job's node must have, as in `--constraint`."""
    gpu_constraint: Name | None = None
    """Those of GPU jobs. By default `constraint`."""
    qos: Name | None = None
    """The quality of service of every job."""
    gpu_qos: Name | None = None
    """That of GPU jobs. By default `qos`."""
    max_runtime: Count = 1440
    """The most minutes that a job asks for. Keep it within the partitions' limit."""


class Synthetic(Settings):
    side: Annotated[int, Field(ge=64, le=16384)] = 512
    """Side of a generated slide in pixels, at 4 µm/px."""
    imitation: Literal["affine", "full", "staged"] = "affine"
    """Scanners differ in an affine colour map, scale and orientation. `full` adds tone curves, saturation by hue,
    sharpness, noise and JPEG, which are harder to correct. `staged` is the demo's: easy tissue, half dermis and half
    SCC, on scanners that differ hardly or grossly."""


class Config(Settings):
    slides: Name
    """The slide sheet."""
    annotations: Name | None = None
    """One COCO file for all slides."""
    folder: Name | None = None
    """Where `annotations` and the sheet's paths start, if not beside the files that name them."""
    missing_slides: Literal["error", "skip"] = "error"
    """`skip` leaves out rows whose file is absent, and says so in the report."""
    damaged_slides: Literal["error", "skip"] = "error"
    """`error` names all slides that cannot be read. `skip` goes on without them, and the report and the verdict count
    them. It decodes every patch once more, beforehand."""
    download: Name | None = None
    """Address of a Zenodo record (`https://zenodo.org/api/records/ID`) from which absent files are fetched."""
    synthetic: Synthetic | None = None
    """Generate the sheet's slides, as the demos do."""
    classes: Classes = {}
    """Each class with its annotation names or ids, or sheet labels. Later classes take precedence in a patch.
    By default, the sheet's labels in alphabetical order."""
    patches: Patches = Patches()
    """How slides are cut."""
    encoders: dict[Name, Encoder] = {}
    """Frozen networks, by a name of your choice. With no encoder and no model, the ImageNet ResNet18."""
    models: dict[Name, Model] = {}
    """Classifiers, by a name of your choice. Each is trained on every scanner with labelled training slides."""
    reference: Name | None = None
    """The scanner in use. Every other scanner is compared with it alone, and the report opens with whether each model
    may go live there."""
    acceptance: Acceptance = Acceptance()
    """The margins of that decision. They are your choice, and not a regulator's."""
    correction: CorrectionSettings = CorrectionSettings()
    """Corrections that are tried in front of each model, for each new scanner."""
    pixel_scaling: Literal["normalised", "raw"] = "normalised"
    """`normalised` uses each network's own mean and sd. `raw` feeds 0 to 255, as the thesis does."""
    seed: Annotated[list[Seed], OneOrMore, Field(min_length=1)] = [0]
    """A number, or a list that repeats training and what depends on it. The report shows the first."""
    split_seed: Seed = 0
    """Seed of the splits that the sheet leaves open."""
    alpha: Annotated[float, Field(gt=0, lt=1)] = 0.05
    """The level at which a Holm-adjusted p gives the verdict `shift`."""
    n_resamples: Annotated[int, Field(ge=19, le=1_000_000)] = 9999
    """Permutations behind `p_specimen`. Designs with no more arrangements are enumerated."""
    bbsd: Bbsd = Bbsd()
    """Black-box shift detection."""
    mmd: Mmd = Mmd()
    """Maximum mean discrepancy."""
    pad: Pad = Pad()
    """The proxy A-distance, PAD*."""
    matching: Matching = Matching()
    """Matched patches."""
    cause: CauseSettings = CauseSettings()
    """The search for a shift's cause."""
    ranking: Ranking = Ranking()
    """The ranking of encoders."""
    calibration: Calibration | None = None
    """Cross-organ calibration."""
    published: Literal["hinke2025"] | None = None
    """Set this publication's F1 and KS matrices beside the study's in the report."""
    compute: Compute = Compute()
    """Hardware."""
    cluster: Cluster = Cluster()
    """Where `--profile slurm` submits jobs."""

    @model_validator(mode="before")
    @classmethod
    def _checkpoints_belong_to_the_reference(cls, given: Any) -> Any:
        if not isinstance(given, dict) or not given.get("reference") or not isinstance(given.get("models"), dict):
            return given
        models = dict(given["models"])
        for name, model in models.items():
            imported = isinstance(model, dict) and (model.get("checkpoint") or model.get("factory"))
            if imported and not model.get("source"):
                models[name] = {**model, "source": given["reference"]}
        return {**given, "models": models}

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        for name, model in self.models.items():
            if self.reference and model.source not in (None, self.reference):
                raise ValueError(
                    f"models.{name}.source is '{model.source}', but models are judged against the reference "
                    f"'{self.reference}'; leave `source` out"
                )
        if POOLED in self.encoders or POOLED in self.models:
            raise ValueError(f"'{POOLED}' names the all-scanner model; choose another name")
        wanted = {f"models.{name}.encoder": [model.encoder] for name, model in self.models.items() if model.encoder}
        wanted["pad.extractors"] = [name for name in self.pad.extractors or [] if name != POOLED]
        for key, names in wanted.items():
            if unknown := [name for name in names if name not in self.encoders]:
                raise ValueError(f"{key}: no encoder is named {listing(unknown)}; found {listing(self.encoders)}")
        listed = [name.casefold() for names in self.classes.values() for name in set(names)]
        if twice := sorted({name for name in listed if listed.count(name) > 1}):
            raise ValueError(f"classes: {listing(twice)} stands under more than one class")
        if len(set(self.seed)) < len(self.seed):
            raise ValueError("seed: a seed is listed twice")
        return self
