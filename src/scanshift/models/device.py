"""The device of a job, held by it alone, and the one precision in which a study computes.

The same patches in fp32 and in bf16 differ enough to pass for two scanners.
"""

import os
import re
import tempfile
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Final, Literal
from uuid import uuid4

import torch
from filelock import FileLock, Timeout

from scanshift.base.bookkeeping import read_book
from scanshift.base.errors import InputError
from scanshift.base.keys import FIRST_VERSION, study_keys
from scanshift.base.logs import log
from scanshift.base.rows.attachments import OWN_PRECISION, DeviceRow
from scanshift.base.storage import Findings, read_json, write_json
from scanshift.study.hardware import ONNX_REMEDY, Request, count_gpus

REMEDY = (
    "Install a build of torch for this card and driver, such as the one for CUDA 12.6 (docs/cluster.md has the "
    "command), or set `compute: {gpu: never}` to run on the CPU."
)
BF16: Final = "bf16"
FP32: Final = "fp32"
MAX_DEPTH = 7  # of a model's folder below the results that hold it


def settled(record: Path, best: str) -> str:
    """What `auto` means for the study of `record`. Its first job settles that, by the `best` that its device has."""
    if not record.exists():
        own = record.with_suffix(f".{uuid4().hex}")
        write_json(own, {"precision": best})
        try:
            with suppress(FileExistsError):  # another job was first
                os.link(own, record)
        except OSError:  # a file system without hard links
            if not record.exists():
                os.replace(own, record)
        own.unlink(missing_ok=True)
    precision = read_json(record)["precision"]
    if precision == BF16 and best != BF16:
        raise InputError(
            "This study's results so far were computed in bf16, and this job's device has no bf16. Results of two "
            "precisions would differ as two scanners do. Run it on the same kind of card, or set "
            "`compute: {precision: fp32}`, which computes them all again."
        )
    return precision


def validated_in(model: Path) -> Literal["bf16", "fp32"]:
    """The precision in which a model's study judged it, and fp32 for a model that has left its results."""
    for folder in model.absolute().parents[:MAX_DEPTH]:
        if (folder / "provenance.json").is_file() and (folder / "tables").is_dir():
            jobs = read_json(folder / "provenance.json").get("jobs", [])
            jobs = [job for job in jobs if job["precision"] != OWN_PRECISION]
            compared = [job for job in jobs if job.get("scanner")] or jobs
            return BF16 if {job["precision"] for job in compared} == {BF16} else FP32
    return FP32


def has_card() -> bool:
    """A card whose driver is too old is an error: the CPU would take days without saying why."""
    with warnings.catch_warnings(record=True) as said:
        warnings.simplefilter("always")
        if torch.cuda.is_available():
            return True
    for cause in (" ".join(str(warning.message).split()).partition(" Please ")[0] for warning in said):
        if "driver" in cause and count_gpus():
            raise InputError(
                f"This machine has a GPU, but torch {torch.__version__} for CUDA {torch.version.cuda} cannot start "
                f"it. {cause} {REMEDY}"
            )
    return False


def _runs_on(built: str, capability: tuple[int, int]) -> bool:
    """Machine code serves later cards of its own generation, and PTX all later cards."""
    kind, major, minor = re.findall(r"(sm|compute)_(\d+)(\d)", built)[0]
    return (int(major), int(minor)) <= capability and (kind == "compute" or int(major) == capability[0])


def require_kernels(card: torch.device) -> None:
    built = [name for name in torch.cuda.get_arch_list() if name.startswith(("sm_", "compute_"))]
    capability = torch.cuda.get_device_capability(card)
    if built and not any(_runs_on(name, capability) for name in built):
        raise InputError(
            f"torch {torch.__version__} has no kernels for the {torch.cuda.get_device_name(card)}, of compute "
            f"capability {capability[0]}.{capability[1]}. It was built for {', '.join(built)}. {REMEDY}"
        )


@dataclass(frozen=True)
class Device:
    where: torch.device
    bf16: bool = False
    missed_gpu: bool = False
    own_precision: bool = False  # its networks' files fix their precision, and `bf16` only names them in the cache

    @property
    def is_cuda(self) -> bool:
        return self.where.type == "cuda"

    @cached_property
    def copy_stream(self) -> torch.cuda.Stream:
        """On which patches are uploaded while the card computes."""
        return torch.cuda.Stream(self.where)

    def autocast(self) -> torch.autocast:
        return torch.autocast(self.where.type, torch.bfloat16, enabled=self.bf16 and not self.own_precision)

    def findings(self, job: str, scanner: str | None = None) -> Findings:
        """`scanner` is that of the patches, where other jobs compute what they are compared with."""
        name = torch.cuda.get_device_name(self.where) if self.is_cuda else "CPU"
        precision = BF16 if self.bf16 else FP32
        facts: DeviceRow = {
            "device": name,
            "precision": OWN_PRECISION if self.own_precision else precision,
            "missed_gpu": self.missed_gpu,
            "torch": torch.__version__,
        }
        if scanner:
            facts["scanner"] = scanner
        return {"jobs": [{"job": job, **facts}]}


CPU = Device(torch.device("cpu"))


@contextmanager
def first_free(names: Sequence[str], folder: Path) -> Iterator[int]:
    """Wait for one of `names` that no other process holds. The lock ends with the process, even a killed one."""
    folder.mkdir(exist_ok=True)
    while True:
        for number, name in enumerate(names):
            try:
                held = FileLock(folder / f"{name}.lock").acquire(blocking=False)
            except Timeout:
                continue
            with held:
                yield number
            return
        time.sleep(0.2)


def _uses_bf16(request: Request, has_bf16: bool) -> bool:
    precision: str = request.compute.precision
    if precision == "auto":
        precision = BF16 if has_bf16 else FP32
        if request.precision_record:
            precision = settled(Path(request.precision_record), precision)
    return precision == BF16


def _for_onnx(request: Request) -> Device:
    """It settles no precision for the study. Version 0.1 ran such a job on a card, and cached it by that card's."""
    log.warning("Warning: this job runs on the CPU, since the installed onnxruntime has no CUDA. %s", ONNX_REMEDY)
    precision = request.compute.precision
    if precision == "auto" and request.precision_record and study_keys().begun_by == FIRST_VERSION:
        precision = read_book(request.precision_record).get("precision", FP32)
    return Device(torch.device("cpu"), precision == BF16, own_precision=True)


@contextmanager
def claim(request: Request) -> Iterator[Device]:
    compute = request.compute
    torch.set_num_threads(compute.threads)
    if request.onnx_on_cpu:
        yield _for_onnx(request)
        return
    if compute.gpu == "never" or not has_card():
        if compute.gpu == "required":
            raise InputError("This job found no GPU, and `compute.gpu` is `required`.")
        missed = request.asked_for_gpu and compute.gpu != "never"
        if missed:
            log.warning("Warning: this job asked for a GPU and found none. It runs on the CPU.")
        yield Device(torch.device("cpu"), _uses_bf16(request, has_bf16=False), missed)
        return
    cards = [str(torch.cuda.get_device_properties(i).uuid) for i in range(torch.cuda.device_count())]
    with first_free(cards, Path(tempfile.gettempdir(), f"scanshift-gpus-{os.getuid()}")) as number:
        card = torch.device("cuda", number)
        require_kernels(card)
        torch.cuda.set_device(number)
        torch.backends.cudnn.allow_tf32 = False  # or fp32 would be another precision on newer cards than on older
        try:
            yield Device(card, _uses_bf16(request, torch.cuda.is_bf16_supported(including_emulation=False)))
        except torch.OutOfMemoryError:
            raise InputError(
                f"The memory of the {torch.cuda.get_device_name(card)} ran out. Ask for a larger card with "
                "`cluster.gpu_type`, or lower `patches.size`, `calibration.gan.batch_size` or a model's `bag_size`."
            ) from None
