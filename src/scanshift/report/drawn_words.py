"""Why an archive cannot give a pass, in words, before anything is rescanned."""

from collections.abc import Iterator, Sequence

import numpy as np

from scanshift.report.criterion_words import counted
from scanshift.stats.calls import count_calls
from scanshift.stats.questions import Question
from scanshift.stats.sequential import DrawnTest
from scanshift.study.protocol import flag_of
from scanshift.validation.acceptance import call_names


def _whom(question: Question, test: DrawnTest, classes: Sequence[str] | None) -> str:
    """Whom a criterion covers, to follow a noun."""
    rules, parts = test.archive.rules, []
    if question.call is not None:
        names = call_names(rules, classes, count_calls(test.archive.cases.scores, rules.cutoff))
        parts.append(f" for the call '{names[question.call]}'")
    if question.threshold is not None:
        parts.append(f" near the threshold {question.threshold:g}")
    if question.subgroup:
        parts.append(f" in '{question.subgroup}'")
    return "".join(parts)


def too_rare(test: DrawnTest, classes: Sequence[str] | None) -> Iterator[str]:
    for question, have, need in test.too_rare():
        yield (
            f"This archive cannot give a pass: it has {counted(have, 'patient', 'patients')}"
            f"{_whom(question, test, classes)}, and the margin of {flag_of(question.key)} needs {need:,} even if "
            "nothing changes. Export a longer period."
        )


def beyond_margin(test: DrawnTest, classes: Sequence[str] | None) -> list[str]:
    """The criteria that an imitated scanner, whose scans are all filled in, truly misses."""
    changes, bets, found = test.changes(), test.bets, []
    means = changes.worst.sum(axis=0) / np.maximum(changes.covered.sum(axis=0), 1)
    for bet in np.flatnonzero(bets.needed & (means >= bets.margin)):
        question = test.asked[bets.question[bet]]
        mean, margin = means[bet] * question.bound, question.margin
        amounts = f"{mean:.1%}, against {margin:.1%}" if question.scale == 1 else f"{mean:.3g}, against {margin:.3g}"
        found.append(f"That misses the margin of {flag_of(question.key)}{_whom(question, test, classes)}: {amounts}.")
    return found
