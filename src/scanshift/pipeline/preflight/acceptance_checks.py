"""What a study is for: whether its models may go live on another scanner, and whether its design can tell."""

import math
import textwrap
from collections import defaultdict
from collections.abc import Iterator

from scanshift.base.acceptance_terms import Check
from scanshift.base.errors import listing
from scanshift.pipeline.preflight.facts import StudyFacts
from scanshift.study.acceptance import Acceptance
from scanshift.study.plan import Study
from scanshift.study.protocol import read_protocol
from scanshift.study.sheet import Slide

ALPHA = 0.05  # as in `stats.calls`, which is too heavy to import at every start of the workflow
WIDTH = 100


def fewest_patients(margin: float, looks: int) -> int:
    """With no changed call among this many, the upper limit is within the margin.

    >>> fewest_patients(0.05, 1), fewest_patients(0.15, 1)
    (59, 19)
    """
    return math.ceil(math.log(ALPHA / looks) / math.log1p(-margin))


def _sources(study: Study) -> list[str]:
    return sorted({*study.sources, *study.slide_sources})


def _tested(study: Study, scanner: str) -> list[Slide]:
    return [slide for slide in study.by_scanner[scanner] if slide.split == "test"]


def _rescanned(study: Study, source: str, target: str) -> set[str]:
    """The test units with a specimen on both scanners."""
    on_source = {slide.specimen for slide in _tested(study, source)}
    return {slide.unit for slide in _tested(study, target) if slide.specimen in on_source}


def _labelled(study: Study, scanner: str) -> set[str]:
    return {slide.unit for slide in study.labelled(_tested(study, scanner))}


def _protocol_faults(study: Study, name: str, path: str) -> Iterator[str]:
    """A key that a study cannot honour is refused, so that no record claims it."""
    protocol, model = read_protocol(path).of_model(name), study.config.models[name]
    classes, columns = list(study.classes) or model.classes, {key for row in study.sheet.rows for key in row}
    of_tables = ["correction", "beyond_repeats", "sequential", "other_cases"]
    if keys := [key for key in of_tables if getattr(protocol, key)]:
        yield f"a study cannot follow {listing(keys)}. Give its table `slide_scores` to `scanshift accept`"
    if len(protocol.cutoffs) > 1:
        yield "a study's model has at most one cut-off. Give its table `slide_scores` to `scanshift accept`"
    elif protocol.cutoffs and protocol.cutoffs[0] != model.cutoff:
        yield f"its cut-off is {protocol.cutoffs[0]:g}, and the model's `cutoff` is {model.cutoff:g}. Leave that out"
    if protocol.reference and protocol.reference != (reference := study.config.reference or model.source):
        yield f"its reference is '{protocol.reference}'. Set the study's `reference` to that, and not to {reference}"
    if protocol.grades and protocol.grades != classes:
        yield f"its grades must be the classes {listing(classes)}, in that order"
    if absent := [column for column in protocol.subgroup_columns if column.lower() not in columns]:
        yield f"the sheet has no column {listing(absent)} for its subgroups"
    if Check.NEW_REPEATS in (protocol.require or ()):
        yield "it requires `new_repeats`, and a study has one scan of a slide on each scanner"


def errors(facts: StudyFacts) -> Iterator[str]:
    study, config = facts.study, facts.config
    if config.reference and config.reference not in study.scanners:
        yield f"reference: the sheet has no scanner '{config.reference}'; found {listing(study.scanners)}."
        return
    judged = {name for source in _sources(study) for name in (*study.models_of(source), *study.slide_models_of(source))}
    for name, model in config.models.items():
        if config.reference and name not in judged and not model.source:
            yield f"models.{name}: the reference '{config.reference}' has no labelled slides to train it on."
        if model.protocol:
            yield from (f"models.{name}.protocol: {fault}." for fault in _protocol_faults(study, name, model.protocol))
        if model.cutoff is None:
            continue
        if len(classes := list(study.classes) or model.classes) > 2:
            yield f"models.{name}.cutoff applies to the second of two classes, and the model has {listing(classes)}."
        elif not 0 < model.cutoff < 1 and (model.level == "patch" or not model.source):
            yield f"models.{name}.cutoff is {model.cutoff:g}, but this model's score is a probability from 0 to 1."
    if config.acceptance.max_loss and judged:
        # Matched patches take their labels from the reference. Without one, any scanner may come first in a pair.
        needed = [config.reference] if config.reference else study.scanners
        if unlabelled := [scanner for scanner in needed if not _labelled(study, scanner)]:
            yield f"acceptance.max_loss needs labelled test slides, and {listing(unlabelled)} has none."


def warnings(facts: StudyFacts) -> Iterator[str]:
    study = facts.study
    if not study.trains_nothing:
        return
    scanners = defaultdict(set)
    for slide in study.task_slides:
        if slide.split != "test":
            scanners[slide.unit, slide.specimen].add(slide.scanner)
    if idle := {unit for (unit, _), own in scanners.items() if len(own) > 1}:
        yield (
            f"No model is trained, yet the sheet keeps the rescans of {len(idle)} patients or specimens out of the "
            "test split. Unless your model was trained on them, empty their `split` so that they count."
        )


def _with_rescans(n: int, margins: Acceptance, level: str) -> str:
    overall, per_call = (fewest_patients(m, margins.looks) for m in (margins.max_changed, margins.max_changed_per_call))
    if level == "patch":
        calls = f"each call needs {per_call} patients' worth of patches"
    else:
        calls = f"each call needs {per_call} patients"
    if n >= overall:
        return f"{n} rescanned: can pass or fail. For a pass, {calls}."
    limit = 1 - (ALPHA / margins.looks) ** (1 / n)
    return (
        f"{n} rescanned: can fail, but cannot pass. Even with no changed call, the limit is {limit:.1%} and the margin "
        f"{100 * margins.max_changed:g}%. A pass takes {overall} or more, and {calls}. `scanshift plan` says how many "
        "to rescan."
    )


def _can_show(study: Study, source: str, target: str, level: str) -> str:
    margins, rescanned = study.config.acceptance, _rescanned(study, source, target)
    unmatched = level == "patch" and not study.config.matching.enabled
    if rescanned and not unmatched:
        return _with_rescans(len(rescanned), margins, level)
    lacking = "`matching.enabled` is false" if rescanned else "no rescans"
    n = min(len(_labelled(study, scanner)) for scanner in (source, target))
    if not n:
        return (
            f"{lacking}, and no labels on both: can show a shift, but can neither pass nor fail. Scan the same "
            "slides on both scanners."
        )
    fewest = 2 * fewest_patients(margins.max_loss or 0.05, margins.looks)
    if n < fewest:
        return (
            f"{lacking}, {n} labelled: can show a large loss, but cannot pass. That takes {fewest} or more on each "
            "scanner, and usually hundreds of each class. Rescans need far fewer."
        )
    return f"{lacking}, {n} labelled: can pass or fail, if both scanners saw a like mix of cases."


def reach(facts: StudyFacts) -> Iterator[str]:
    """For `scanshift check`."""
    study = facts.study
    yield "\nWhat this design can show (counts are test patients or specimens)"
    if not _sources(study):
        yield "  Whether the scanners differ, but not whether a model may go live: no model is tested."
        return
    if study.probe_splits:
        yield "  No model is trained, so every rescan whose `split` is empty is a test specimen."
    moves = defaultdict(list)  # by what they can show
    for level, sources in (("patch", study.sources), ("slide", study.slide_sources)):
        for source, target in ((a, b) for a in sources for b in study.scanners if a != b):
            moves[level, _can_show(study, source, target, level)].append(f"{source} to {target}")
    for (level, text), names in moves.items():
        line = f"{level.capitalize()} models, {listing(names)}: {text}"
        yield textwrap.fill(line, WIDTH, initial_indent="  ", subsequent_indent="    ")
    if not study.config.reference:
        yield "  Name the scanner in use with `reference`, and only moves away from it are judged."
