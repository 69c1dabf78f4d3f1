"""What a job may run on. Free of torch, because the Snakefile asks too."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from functools import cache
from importlib import metadata

from scanshift.study.config import Compute

MAX_THREADS = 8  # of a command outside a study
ONNX_REMEDY = "To run it on the GPU: pip uninstall -y onnxruntime && pip install onnxruntime-gpu (see docs/cluster.md)."


@dataclass(frozen=True)
class Request:
    compute: Compute
    asked_for_gpu: bool = False  # the scheduler was asked for one, or this machine has one
    precision_record: str | None = None  # where a study keeps what `precision: auto` came to
    onnx_on_cpu: bool = False  # the job's networks are ONNX files that cannot run on a card, so it asked for none


@cache
def has_onnx_for_cards() -> bool:
    return bool(list(metadata.distributions(name="onnxruntime-gpu")))


def count_cores() -> int:
    """Those that this process may use, which under a scheduler are its job's."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


def command_threads() -> int:
    """For a command that runs a network or codes a slide outside a study."""
    return min(MAX_THREADS, count_cores())


@cache
def count_gpus() -> int:
    if not shutil.which("nvidia-smi"):
        return 0
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        return sum(entry.strip() not in ("", "-1") for entry in visible.split(","))
    listed = subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True, check=False).stdout
    return sum(line.startswith("GPU ") for line in listed.splitlines())
