"""Taking over a results folder of release 3f3063a, whose keys were made of reprs and of its code's digests.

Nothing in the folder is renamed. For each key of a stage that is still at version 1, the folder notes the release's.
"""

import json
from functools import cache
from pathlib import Path
from typing import Any

from scanshift import moved
from scanshift.base.digests import digest
from scanshift.base.keys import STAGES, SettingsKey, foundations, members, stage_key, study_keys
from scanshift.base.records import Records, recorded_outputs
from scanshift.pipeline.planning.job import Job
from scanshift.pipeline.planning.planner import Planner
from scanshift.pipeline.versions import STAGES_OF

FORMER_NAMES = {new.rpartition(".")[2]: old.rpartition(".")[2] for old, new in moved.NAMES.items()}


@cache
def _release() -> dict[str, dict[str, Any]]:
    """The digests of its `stages` and `scripts`, and the `fields` of its specs and settings in their order."""
    return json.loads(Path(__file__).with_name("3f3063a.json").read_bytes())


def _repr_then(value: Any) -> str:
    """A field that the release lacked stands last unless it is None, and so matches nothing that it stored."""
    if (found := members(value)) is not None:
        name = FORMER_NAMES.get(type(value).__name__, type(value).__name__)
        then = _release()["fields"].get(name, "").split()
        added = [key for key, own in found.items() if key not in then and own is not None]
        return f"{name}({', '.join(f'{key}={_repr_then(found.get(key))}' for key in then + added)})"
    if isinstance(value, list | tuple):
        items = ", ".join(map(_repr_then, value))
        return f"[{items}]" if isinstance(value, list) else f"({items},)" if len(value) == 1 else f"({items})"
    return repr(value)


def _is_unchanged(stage: str) -> bool:
    return all(STAGES[name] == 1 for name in foundations(stage))


def _fingerprint_then(planner: Planner, job: Job) -> str:
    return digest(planner.portable(_repr_then(job)), planner.precision(job), _release()["scripts"][job.script_name()])


def take_over_keys(planner: Planner) -> None:
    """`planner` must be new, and is of no use afterwards."""
    earlier, records = study_keys().earlier, Records()
    if study_keys().libraries or not recorded_outputs():
        return
    earlier |= {stage_key(stage): key for stage, key in _release()["stages"].items() if _is_unchanged(stage)}
    jobs = [job for job in planner.possible_jobs() if job.script_name() in _release()["scripts"]]

    def was_made_under(fingerprint: str, job: Job) -> bool:
        return records.lineage_of(job.all_outputs()[0]) == records.lineage(fingerprint, job.inputs())

    if not any(was_made_under(_fingerprint_then(planner, job), job) for job in jobs):
        earlier.clear()
        return
    for job in jobs:
        if _is_unchanged(STAGES_OF[job.script_name()]) and not was_made_under(planner.fingerprint(job), job):
            earlier[planner.fingerprint(job)] = _fingerprint_then(planner, job)
    for settings in [planner.study.config.matching, *(getattr(job, "patches", None) for job in jobs)]:
        earlier[SettingsKey(settings).key] = _repr_then(settings)
