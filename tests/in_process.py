"""A study's due jobs, run in this process and in the working directory. It spares Snakemake's start for each."""

import runpy
import tarfile
from graphlib import TopologicalSorter
from pathlib import Path
from types import SimpleNamespace

from lab import ROOT

from scanshift.base import file_identity, keys
from scanshift.base.slide_cache import STUDY_CACHE
from scanshift.pipeline.freshness.libraries import review_libraries
from scanshift.pipeline.freshness.precision import mend_precision
from scanshift.pipeline.migration.keys import take_over_keys
from scanshift.pipeline.planning.planner import JobState, Planner
from scanshift.pipeline.planning.report import UP_TO_TABLES
from scanshift.pipeline.versions import STAGES_OF
from scanshift.slides import annotations
from scanshift.study.hardware import Request
from scanshift.study.plan import load_study

COSTLY = tuple(kind for kind in UP_TO_TABLES if kind.script_name() in STAGES_OF)


def unpack(release, folder):
    with tarfile.open(ROOT / f"tests/released/{release}.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


def start(file="study.yaml"):
    """As the Snakefile starts a run: its planner, and what it says."""
    file_identity._ledger_of.cache_clear()
    keys._keys_in.cache_clear()
    annotations._json.cache_clear()
    study = load_study([file])
    request = Request(study.config.compute)
    take_over_keys(Planner(study, ROOT / "scripts", request))
    messages = review_libraries(study)
    return Planner(study, ROOT / "scripts", request), messages


def due(planner, kinds=UP_TO_TABLES):
    """In an order in which they can run."""
    wanted = [job for job in planner.used_jobs() if type(job) in kinds]
    jobs = {job.all_outputs()[0]: job for job in wanted if planner.state(job) is not JobState.CURRENT}
    made_by = {path: name for name, job in jobs.items() for path in job.all_outputs()}
    graph = {
        name: [made_by[path] for path in (*job.inputs(), *job.predecessors()) if path in made_by]
        for name, job in jobs.items()
    }
    return [jobs[name] for name in TopologicalSorter(graph).static_order()]


def run(planner, kinds=UP_TO_TABLES):
    """Returns the rules that ran."""
    jobs = due(planner, kinds)
    file_identity.ledger().save()
    keys.study_keys().save()
    mend_precision()
    for job in jobs:
        STUDY_CACHE.used.clear()
        Path(job.path(job.log())).parent.mkdir(parents=True, exist_ok=True)
        snakemake = SimpleNamespace(params=SimpleNamespace(job=job, fingerprint=planner.fingerprint(job)), threads=1)
        runpy.run_path(str(ROOT / f"scripts/{job.script_name()}.py"), {"snakemake": snakemake})
    file_identity.ledger().save()
    return {job.rule for job in jobs}
