"""A study's jobs, their fingerprints, and which of them are due."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from enum import Enum, auto
from functools import cached_property
from pathlib import Path

from scanshift.base.digests import digest, slug
from scanshift.base.file_identity import identity
from scanshift.base.keys import as_stored, plain
from scanshift.base.records import Records, entries_of, knows_its_entries
from scanshift.base.slide_cache import FOLDER, SlideCache
from scanshift.pipeline.planning.cardless import is_cardless
from scanshift.pipeline.planning.job import Job, Names, NetworkJob
from scanshift.pipeline.planning.report import ALL_JOBS
from scanshift.pipeline.versions import script_key
from scanshift.study.hardware import Request
from scanshift.study.networks import factory_files, local_files, networks_of
from scanshift.study.plan import Study


class JobState(Enum):
    CURRENT = auto()  # and so is every job before it
    OUTDATED = auto()  # by its own record, or because the user forces it
    FOLLOWS = auto()  # up to date by its own record, but a job before it may run


class Planner:
    """`scripts` is the folder of the jobs' scripts, whose code is part of their fingerprints."""

    def __init__(self, study: Study, scripts: Path, request: Request) -> None:
        self.study, self.scripts, self.request = study, scripts, request
        self.running = False
        self._jobs: dict[tuple[object, ...], Job] = {}
        self._states: dict[str, JobState] = {}
        self._records, self._cache = Records(), SlideCache(FOLDER)
        self.is_forced: Callable[[Job], bool] = lambda job: False
        factories = [getattr(network, "factory", None) for _, network, _ in networks_of(study)]
        code = [str(file) for factory in factories if factory for file in factory_files(factory)]
        self._code_files = {file: identity(file) for file in code}  # which any job that restores a network imports
        config = study.config
        self._names = {slug(name): name for name in (*study.scanners, *config.encoders, *config.models)}
        self._homes = sorted({os.getcwd(), os.path.dirname(config.slides)} - {os.sep}, key=len, reverse=True)

    def job(self, kind: type[Job], names: Names) -> Job:
        key = (kind, *sorted(names.items()))
        if key not in self._jobs or (self.running and self.study.makes_files):
            job = kind.of(self.study, **names)
            own = local_files(network) if (network := job.loads()) else []
            job = replace(job, network_files=self._code_files | {str(file): identity(str(file)) for file in own})
            self._jobs[key] = replace(job, request=self._request_of(job)) if isinstance(job, NetworkJob) else job
        return self._jobs[key]

    def _request_of(self, job: Job) -> Request:
        has_card = self.request.asked_for_gpu and self.request.compute.gpu != "never"
        return replace(self.request, onnx_on_cpu=True) if has_card and is_cardless(self.study, job) else self.request

    def job_at(self, kind: type[Job], wildcards: Mapping[str, str]) -> Job:
        """The job whose paths hold these values, which are the safe forms of users' names."""
        return self.job(kind, {key: self._names.get(value, value) for key, value in wildcards.items()})

    def jobs(self, kinds: Iterable[type[Job]] = ALL_JOBS) -> Iterator[Job]:
        """All that the study wants. A job on demand is wanted if another follows from its output."""
        for job in self.possible_jobs(kinds):
            if not job.on_demand or not self._read.isdisjoint(job.all_outputs()):
                yield job

    @cached_property
    def _read(self) -> set[str]:
        return {path for job in self.possible_jobs() if not job.on_demand for path in job.inputs()}

    def used_jobs(self) -> list[Job]:
        """`jobs`, and those on demand that only have to come before another, as a shard does."""
        before = {path for job in self.possible_jobs() for path in (*job.inputs(), *job.predecessors())}
        return [job for job in self.possible_jobs() if not job.on_demand or not before.isdisjoint(job.all_outputs())]

    def possible_jobs(self, kinds: Iterable[type[Job]] = ALL_JOBS) -> Iterator[Job]:
        for kind in kinds:
            for root in self.study.roots if kind.for_each_seed() else list(self.study.roots)[:1]:
                yield from (self.job(kind, names) for names in kind.wanted(self.study, root))

    def outputs(self, kinds: Iterable[type[Job]] = ALL_JOBS) -> list[str]:
        return [path for job in self.jobs(kinds) for path in job.all_outputs()]

    def portable(self, spec: str) -> str:
        """A study that is moved or copied is the same study."""
        for home in self._homes:
            spec = spec.replace(home + os.sep, "")
        return spec

    def precision(self, job: Job) -> str | None:
        return self.request.compute.precision if isinstance(job, NetworkJob) else None

    def fingerprint(self, job: Job) -> str:
        """Changes with the job's spec, with its stages or else its code, and with the precision of its networks."""
        made_by = script_key(self.scripts / f"{job.script_name()}.py")
        return as_stored(digest(job.rule, self.portable(repr(plain(job))), self.precision(job), made_by))

    @cached_property
    def _producers(self) -> dict[str, Job]:
        return {path: job for job in self.possible_jobs() for path in job.all_outputs()}

    def state(self, job: Job) -> JobState:
        """As it was before the run began."""
        key = job.all_outputs()[0]
        if key not in self._states:
            self._states[key] = self._state(job)
        return self._states[key]

    def _state(self, job: Job) -> JobState:
        outputs = job.all_outputs()
        if self.is_forced(job) or not self._records.are_current(outputs, self.fingerprint(job), job.inputs()):
            return JobState.OUTDATED
        if not knows_its_entries(outputs, required=job.needs_its_entries):
            return JobState.OUTDATED
        if job.needs_its_entries and not self._cache.holds_all(entries_of(outputs), outputs[0]):
            return JobState.OUTDATED
        for path in job.inputs():
            producer = self._producers.get(path)
            if producer is None or self.state(producer) is not JobState.CURRENT:
                return JobState.FOLLOWS
        return JobState.CURRENT
