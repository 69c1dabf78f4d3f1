"""The checks that `scanshift check` and the workflow share."""

from scanshift.base.errors import InputError
from scanshift.base.storage import Findings
from scanshift.pipeline.preflight.description import design
from scanshift.pipeline.preflight.errors import find_errors
from scanshift.pipeline.preflight.facts import StudyFacts
from scanshift.pipeline.preflight.warnings import find_warnings
from scanshift.study.plan import Study


def check(study: Study, *, before_a_run: bool = False) -> StudyFacts:
    """A run leaves damaged slides to its jobs, which decode every patch and so name all of them at once."""
    facts = StudyFacts(study)
    if (before_a_run and not study.from_features) or study.config.damaged_slides == "skip":
        for probe in facts.probes.values():
            probe.errors = [error for error in probe.errors if error != probe.damage]
    if errors := find_errors(facts):
        raise InputError(*errors)
    return facts


def review(study: Study) -> Findings:
    facts = StudyFacts(study)
    return {"design": design(facts), "notes": [{"level": "warning", "text": text} for text in find_warnings(facts)]}
