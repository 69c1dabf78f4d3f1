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
from scanshift.base.watch import ChangedFile, refuse_if_changed, watch
from scanshift.pipeline.migration.training import take_back
from scanshift.pipeline.planning.job import Job
from scanshift.study.cohort import pixel_files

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
def _unchanged_inputs(spec: Job, records: Records) -> Iterator[None]:
    """Fails a job that may have read something else than its fingerprint stands for.

    The COCO file and factories' code serve many jobs, and so are checked only where they are read.
    """
    cohorts = list({id(cohort): cohort for cohort in spec.cohorts_read()}.values())
    others = {path: own for cohort in cohorts for path, own in cohort.others.items()}
    slides = [file for cohort in cohorts for slide in cohort.slides for file in pixel_files(slide)]
    watch({**spec.network_files, **others}, slides)
    try:
        yield
        for cohort in cohorts:
            refuse_if_changed(*cohort.others.keys() - {cohort.coco or ""})
            for slide in cohort.slides:
                cohort.refuse_if_replaced(slide.path)
        refuse_if_changed(*(spec.network_files if spec.loads() else ()))
        for path in filter(records.differs_in_sample, spec.inputs()):
            raise ChangedFile(f"{path} changed during the run. Run again.")
    finally:
        watch({})


@contextmanager
def running(params: Any) -> Iterator[Any]:
    """Yield the spec of a rule's `params`. If the block completes, its outputs are recorded as current."""
    spec, started = params.job, time.monotonic()
    with job([spec.path(spec.log())]):
        outputs, records = spec.all_outputs(), Records()
        lineage = records.lineage(params.fingerprint, spec.inputs())
        forget(outputs)
        if spec.trains and take_back(outputs, params.fingerprint, spec.inputs()):
            log.info("Kept %s, which the same settings and inputs gave before.", outputs[0])
            remember(outputs, lineage)
            sys.exit(0)
        with _unchanged_inputs(spec, records):
            yield spec
        remember(outputs, lineage, STUDY_CACHE.used)
        if spec.needs_its_entries:  # notes that they are sound, which spares the next start reading them
            STUDY_CACHE.holds_all(sorted(STUDY_CACHE.used), outputs[0])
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
