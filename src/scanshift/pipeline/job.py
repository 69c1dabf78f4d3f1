"""The frame of a workflow job. Only the workflow's scripts import it, since it tunes the whole process."""

import gc
import resource
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

import psutil

from scanshift.base.logs import log, logged
from scanshift.base.records import Records, forget, remember
from scanshift.base.slide_cache import STUDY_CACHE
from scanshift.base.storage import whole
from scanshift.pipeline.migration.training import take_back

# Importing torch and timm makes millions of objects; collecting among them costs a third of a job's start-up.
gc.set_threshold(100_000, 50, 100)

MB = 2**20
DISK_BLOCK = 512


@contextmanager
def job(log_files: Sequence[str]) -> Iterator[None]:
    gc.freeze()
    with logged(log_files[0]):
        yield
    gc.freeze()


@contextmanager
def running(params: Any) -> Iterator[Any]:
    """Yield the spec of a rule's `params`. If the block completes, its outputs are recorded as current."""
    spec, started = params.job, time.monotonic()
    with job([spec.path(spec.log())]):
        lineage = Records().lineage(params.fingerprint, spec.inputs())
        forget(spec.all_outputs())
        if spec.trains and take_back(spec.all_outputs(), params.fingerprint, spec.inputs()):
            log.info("Kept %s, which the same settings and inputs gave before.", spec.all_outputs()[0])
            remember(spec.all_outputs(), lineage)
            sys.exit(0)
        yield spec
        remember(spec.all_outputs(), lineage, STUDY_CACHE.used)
        write_benchmark(spec.path(spec.beside("benchmarks", ".tsv")), time.monotonic() - started)


def write_benchmark(path: str, seconds: float) -> None:
    """The columns of Snakemake's `benchmark:`, without its polling. Of the sizes, only `max_rss` is a true peak."""
    usage, memory = resource.getrusage(resource.RUSAGE_SELF), psutil.Process().memory_full_info()
    cpu_time = usage.ru_utime + usage.ru_stime
    values = {
        "max_rss": usage.ru_maxrss / 1024,
        "max_vms": memory.vms / MB,
        "max_uss": memory.uss / MB,
        "max_pss": memory.pss / MB,
        "io_in": usage.ru_inblock * DISK_BLOCK / MB,
        "io_out": usage.ru_oublock * DISK_BLOCK / MB,
        "mean_load": 100 * cpu_time / seconds,
        "cpu_time": cpu_time,
    }
    row = {"s": f"{seconds:.2f}", "h:m:s": str(timedelta(seconds=int(seconds)))}
    row |= {name: f"{value:.2f}" for name, value in values.items()}
    with whole(path) as scratch:
        scratch.write_text("\t".join(row) + "\n" + "\t".join(row.values()) + "\n")
