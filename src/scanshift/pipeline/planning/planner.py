"""A study's jobs, their fingerprints, and which of them are due."""

import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from enum import Enum, auto
from functools import cached_property
from pathlib import Path

from scanshift.base.digests import digest, slug
from scanshift.base.keys import as_stored, plain
from scanshift.base.records import Records, entries_of
from scanshift.base.slide_cache import FOLDER
from scanshift.pipeline.planning.job import Job, Names, NetworkJob
from scanshift.pipeline.planning.report import ALL_JOBS
from scanshift.pipeline.versions import script_key
from scanshift.study.hardware import Request
from scanshift.study.plan import Study


class JobState(Enum):
    CURRENT = auto()  # and so is every job before it
    OUTDATED = auto()  # by its own record
    FOLLOWS = auto()  # up to date by its own record, but a job before it may run


class Planner:
    """`scripts` is the folder of the jobs' scripts, whose code is part of their fingerprints."""

    def __init__(self, study: Study, scripts: Path, request: Request) -> None:
        self.study, self.scripts, self.request = study, scripts, request
        self.running = False
        self._jobs: dict[tuple[object, ...], Job] = {}
        self._states: dict[str, JobState] = {}
        self._records = Records()
        config = study.config
        self._names = {slug(name): name for name in (*study.scanners, *config.encoders, *config.models)}
        self._homes = sorted({os.getcwd(), os.path.dirname(config.slides)} - {os.sep}, key=len, reverse=True)

    def job(self, kind: type[Job], names: Names) -> Job:
        key = (kind, *sorted(names.items()))
        if key not in self._jobs or (self.running and self.study.makes_files):
            job = kind.of(self.study, **names)
            self._jobs[key] = replace(job, request=self.request) if isinstance(job, NetworkJob) else job
        return self._jobs[key]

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
        if not self._records.are_current(job.all_outputs(), self.fingerprint(job), job.inputs()):
            return JobState.OUTDATED
        if job.needs_its_entries and not all((FOLDER / name).exists() for name in entries_of(job.all_outputs())):
            return JobState.OUTDATED
        for path in job.inputs():
            producer = self._producers.get(path)
            if producer is None or self.state(producer) is not JobState.CURRENT:
                return JobState.FOLLOWS
        return JobState.CURRENT
