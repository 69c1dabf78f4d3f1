"""What a results folder holds that its study no longer uses, and freeing it."""

import os
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from scanshift.base import file_identity, slide_cache
from scanshift.base.errors import InputError
from scanshift.base.records import entries_of, forget, recorded_outputs
from scanshift.pipeline.freshness.owner import last_run, name_of, owner
from scanshift.pipeline.planning.planner import JobState, Planner
from scanshift.study.hardware import Request
from scanshift.study.plan import load_study

LOCKS = Path(".snakemake/locks")


@dataclass(frozen=True)
class Holdings:
    results: list[Path]  # of scanners, encoders or models that left the study, and pixels that nothing trains on
    used: list[Path]  # the cache's entries
    unused: list[Path]
    undecided: list[Path]  # of no finished job, while jobs are still due that may want them


def survey(study_file: Path, scripts: Path) -> Holdings:
    """Of `results` under the current directory. Only what a job recorded, and the cache, is ever counted.

    What the study file or the last run has is in use: that run may have had a further `--configfile`.
    """
    if not file_identity.FOLDER.is_dir():
        raise InputError(f"No study has run in {Path.cwd()}. Give the `--out` that the run had.")
    if owner() not in (None, name_of(study_file)):
        raise InputError(f"The results in {Path.cwd()} are those of {owner()}. Name that study.")
    study = load_study([study_file])
    if study.sheet.errors:
        raise InputError(*study.sheet.errors)
    planner = Planner(study, scripts, Request(study.config.compute))
    recorded, ran = set(recorded_outputs()), last_run()
    if ran is None:  # as after a run of an earlier release, which may have used any of it
        return Holdings([], [], [], _files([slide_cache.FOLDER]))
    wanted = {path for job in planner.used_jobs() for path in job.all_outputs()} | ran
    left = sorted(recorded - wanted)
    used = {name for path in wanted for name in entries_of([path])}
    of_those_left = {name for path in left for name in entries_of([path])}
    in_results = {path for path in wanted if path.startswith("results/")}
    finished = in_results <= recorded and all(planner.state(job) is JobState.CURRENT for job in planner.jobs())
    holdings = Holdings([Path(path) for path in left if os.path.exists(path)], [], [], [])
    for file in _files([slide_cache.FOLDER]):
        name = str(file.relative_to(slide_cache.FOLDER))
        if name in used:
            holdings.used.append(file)
        elif finished or (name in of_those_left and in_results <= recorded):
            holdings.unused.append(file)
        else:
            holdings.undecided.append(file)
    return holdings


def _files(paths: Iterable[Path]) -> list[Path]:
    return [file for path in paths for file in (path.rglob("*") if path.is_dir() else [path]) if file.is_file()]


def _size(paths: Iterable[Path]) -> str:
    """A pixel store has a second name in the cache, and counts once."""
    statuses = [file.stat() for file in _files(paths)]
    total = sum({status.st_ino: status.st_size for status in statuses}.values())
    return f"{total / 1e9:,.1f} GB" if total >= 1e9 else f"{total / 1e6:,.1f} MB"


def describe(holdings: Holdings) -> list[str]:
    lines = [f"In use: {len(holdings.used):,} entries of the cache, {_size(holdings.used)}."]
    if holdings.undecided:
        lines.append(
            f"Kept until the study has finished: {len(holdings.undecided):,} entries, {_size(holdings.undecided)}."
        )
    lines.append(
        f"No longer the study's: {len(holdings.unused):,} entries and {len(holdings.results):,} results, "
        f"{_size([*holdings.unused, *holdings.results])}."
    )
    return lines + [f"  {path}" for path in holdings.results]


def free(holdings: Holdings) -> None:
    if any(LOCKS.glob("*")):
        raise InputError("A run is under way here. If it was killed, first add `--unlock` to its command.")
    forget(map(str, holdings.results))
    for path in (*holdings.results, *holdings.unused):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink()
