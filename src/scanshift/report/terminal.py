"""A study's or a comparison's verdicts, as the terminal gives them."""

from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from scanshift.base.tables import Tables
from scanshift.report.acceptance_words import reason, title
from scanshift.report.blocks import Results
from scanshift.report.calibration import verdicts
from scanshift.report.outcomes import outcomes
from scanshift.report.scanners import differences
from scanshift.report.wording import wrapped

MAX_IN_FULL = 3  # the others get their verdict and its reason alone


def _lines(results: Results) -> Iterator[str]:
    for text in (*differences(results), *(verdicts(results) if results.config.get("calibration") else ())):
        yield wrapped(text, "")
    for number, outcome in enumerate(outcomes(results)):
        yield f"\n{outcome.move['verdict'].upper()}: {title(outcome.move)}"
        yield wrapped(reason(outcome.move, results["acceptance_criteria"]), "  ")
        if number < MAX_IN_FULL:
            if outcome.findings:
                yield wrapped(" ".join(outcome.findings), "  ")
            yield wrapped(f"Next: {outcome.next_step}", "  ")


def verdicts_text(tables: Tables, provenance: Mapping[str, Any]) -> str:
    """Which scanners differ, and each model's verdict on each new scanner with its reason, the worst first."""
    return "\n".join(_lines(Results(tables, pd.DataFrame(), provenance))).strip("\n")
