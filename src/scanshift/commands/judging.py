"""What `accept` and `correct` start from: a table of scans, and the protocol that makes calls of its scores."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
import pandas as pd

from scanshift.base.acceptance_terms import LeftOut
from scanshift.base.errors import InputError, listing
from scanshift.base.names import as_names
from scanshift.base.storage import Findings, merge, note
from scanshift.commands.publishing import digests_of
from scanshift.correction.folder import StoredCorrections, load_corrections
from scanshift.correction.validated import correct_features, described, fitted_units, with_correction
from scanshift.scores.doubts import about_rules
from scanshift.scores.idle_keys import idle_keys
from scanshift.scores.scans import ScoreTable
from scanshift.scores.tables import read_scores
from scanshift.stats.calls import Rules
from scanshift.study.protocol import Protocol
from scanshift.validation.acceptance import acceptance_findings, findings_without_cases
from scanshift.validation.borderline import with_archive
from scanshift.validation.cases import cases_of, held_out, targets_of

if TYPE_CHECKING:
    from scanshift.validation.model_scores import ScoredSheet


@dataclass(frozen=True)
class Scored:
    source: str | Path | pd.DataFrame
    protocol: Protocol
    table: ScoreTable
    reference: str
    targets: list[str]
    name: str  # the model's, or where the table has several, the table's
    sheet: "ScoredSheet | None"  # if a model scored feature files
    notes: Findings
    correction: StoredCorrections | None = None

    @cached_property
    def models(self) -> dict[str, ScoreTable]:
        """Each model's scans, by its name."""
        found = self.table.by_model()
        return found if len(found) > 1 else {self.name: self.table}

    def rules_of(self, model: str) -> Rules:
        in_table = self.models[model].about["model"].iloc[0]
        rules = self.protocol.rules(in_table or model, probabilities=bool(self.table.classes))
        if self.sheet and rules.cutoff is None and rules.tolerance is None:
            return replace(rules, cutoff=self.sheet.usual_cutoff)
        return rules

    @property
    def rules(self) -> Rules:
        """Of the one model, for a command that takes no more."""
        if len(self.models) > 1:
            raise InputError(f"{self.table.name} has the models {listing(self.models)}. Choose one with --name.")
        return self.rules_of(self.name)

    @property
    def settings(self) -> dict[str, Any]:
        """For the provenance's config. Of several models, the rules are the first one's."""
        reading = {key: own for key, own in self.protocol.reading().items() if key not in ("scanners", "protocol")}
        found = {"date": date.today().isoformat(), "reference": self.reference} | reading
        found |= {"other_cases": bool(self.protocol.other_cases)} | vars(self.rules_of(next(iter(self.models))))
        return found | (self.sheet.settings() if self.sheet else {})

    @property
    def facts(self) -> dict[str, Any]:
        """For the provenance: what was validated."""
        protocol = {"protocol": self.protocol.model_dump(mode="json"), "protocol_file": self.protocol.file}
        return protocol | {"correction": described(self.table, self.targets, self.correction)}

    def inputs(self) -> list[dict[str, str]]:
        return self.sheet.inputs() if self.sheet else digests_of(self.source)

    @contextmanager
    def about(self, target: str) -> Iterator[None]:
        """Errors within say which table and scanners they are about."""
        try:
            yield
        except InputError as error:
            raise InputError(f"{self.table.name}, '{target}' against '{self.reference}': {error}") from None

    def judged(self, model: str, target: str, archive: ScoreTable | None = None) -> Findings:
        """One verdict. The patients that a correction was fitted on are left out."""
        table, rules = self.models[model], self.rules_of(model)
        move = {"model": model, "source": self.reference, "target": target}
        if absent := [scanner for scanner in (self.reference, target) if scanner not in table.scanners]:
            raise InputError(
                f"{table.name} has no scores of the model '{model}' on {listing(absent)}. Choose what to judge with "
                "--name and --target."
            )
        fitted = table.about["unit"].isin(fitted_units(table, target)).to_numpy()
        left_out = dict.fromkeys(table.about["specimen"][fitted], LeftOut.FITTED_ON)
        table, other_cases = table[~fitted], bool(self.protocol.other_cases)
        if left_out and any(held_out(table, scanner).empty for scanner in (self.reference, target)):
            return findings_without_cases(left_out, rules, **move)
        cases = cases_of(table, self.reference, target, other_cases=other_cases)
        cases.left_out |= left_out
        if archive is not None:
            cases = with_archive(cases, archive, self.models[model].about["model"].iloc[0], self.reference)
        with self.about(target):
            return acceptance_findings(cases, rules, **move)


def require_calls(table: ScoreTable, rules: Rules) -> None:
    """Refuse rules that leave open what a call is."""
    if table.classes is None and not len(rules.cutoffs) and rules.tolerance is None:
        raise InputError(
            "Give the model's cut-off with --cutoff X, or for a measurement, the largest harmless difference with "
            "--tolerance X."
        )
    if table.classes and len(rules.cutoffs) and not table.positive_known:
        raise InputError(
            f"A cut-off applies to one of the classes {listing(table.classes)}. Name it with --positive, or leave out "
            "--cutoff to compare the likeliest class."
        )


def _require_scale(table: ScoreTable, rules: Rules, numbered: bool) -> None:
    """Refuse scores that the protocol's range or grades have no place for. `numbered` grades have no cut-offs."""
    if table.classes:
        if rules.grades and len(rules.grades) != (len(rules.cutoffs) + 1 if len(rules.cutoffs) else len(table.classes)):
            raise InputError(f"{table.name} has the classes {listing(table.classes)}, and not one for each grade.")
        return
    low, high = rules.value_range or (-np.inf, np.inf)
    odd, why = (table.scores < low) | (table.scores > high), f"outside the range {low:g} to {high:g}"
    if numbered:
        odd = ~np.isin(table.scores, range(len(rules.grades))) & ~table.failed
        why = (
            "neither a grade's name nor its number from 0. For a score, give the cut-offs between grades with --cutoff"
        )
    if odd.any():
        raise InputError(
            f"{table.name}, row {table.about['row'][odd].iloc[0]}: {table.scores[odd][0]:g} is {why}. If it stands "
            "for a failed scan, list it under `no_result` (--no-result)."
        )


def _of_model(table: ScoreTable, protocol: Protocol) -> ScoreTable:
    """The protocol's `name` chooses among several models."""
    models = table.by_model()
    if len(models) > 1 and not protocol.name and (unknown := set(protocol.models or ()) - set(models)):
        raise InputError(f"The protocol's models {listing(sorted(unknown))} are not among {listing(models)}.")
    return models.get(protocol.name or "", table)


def _score_only(sheet: "ScoredSheet", reference: str, side: str) -> None:
    """Spare the model the other side's files. If there are none of this side, reading the table says so."""
    rows = sheet.scorer.rows
    if (kept := ((rows["scanner"] == reference) == (side == "reference")).to_numpy()).any():
        sheet.scorer, sheet.values = replace(sheet.scorer, rows=rows[kept]), sheet.values[kept]


def open_scores(
    source: str | Path | pd.DataFrame,
    protocol: Protocol,
    *,
    model: str | Path | None = None,
    factory: str | None = None,
    output: str = "auto",
    classes: str | Sequence[str] = (),
    sides: Literal["both", "reference", "new"] = "both",
) -> Scored:
    """Read a table by its protocol, and apply its correction. A `model` runs only once all else is checked.

    Of an archive, only the `reference` is read. A table of drawn rescans needs only the `new` scanners.
    """
    reference, sheet, warnings = protocol.reference, None, []
    if reference is None:
        raise InputError("Name the scanner in use with --reference, or give a --protocol that does.")
    stored = load_corrections(protocol.correction) if protocol.correction else None
    reading: dict[str, Any] = protocol.reading() | {"for_verdict": True}
    if sides != "both":  # then a scan that is absent says nothing
        reading["scanners"] = [reference] if sides == "reference" else protocol.targets
        reading["protocol"] = protocol.model_copy(update={"reference": None})
    if model or factory:
        from scanshift.validation.model_scores import ScoredSheet  # imports torch

        sheet = ScoredSheet(source, reading, model, factory, output, as_names(classes))
        if sides == "reference" or (sides == "new" and not protocol.beyond_repeats):
            _score_only(sheet, reference, sides)
    elif output != "auto" or classes:
        raise InputError("--output and --classes describe a --model.")
    table = _of_model(sheet.table() if sheet else read_scores(source, **reading), protocol)
    named_after = model or ("model" if isinstance(source, pd.DataFrame) else source)
    in_table = table.about["model"].iloc[0] if table.about["model"].nunique() == 1 else ""
    name = protocol.name or in_table or Path(named_after).name.partition(".")[0] or "model"
    targets = targets_of(table, reference) if sides == "both" else [own for own in table.scanners if own != reference]
    if sides == "new" and not targets:
        raise InputError(f"{table.name} has scores of '{reference}' alone. Give those of the new scanner.")
    if in_table and in_table != name:
        table.warnings.append(f"The table's scores are of the model '{in_table}', and are recorded as '{name}'.")
    scored = Scored(source, protocol, table, reference, targets, name, sheet, {}, stored)
    for own in scored.models:
        require_calls(table, scored.rules_of(own))
    if sheet:
        table, warnings = sheet.score(), sheet.warnings(scored.rules.cutoffs.tolist())
        table = correct_features(sheet, stored, scored.targets) if stored else table
    for own, scans in replace(scored, table=table).models.items():
        rules, keys = scored.rules_of(own), protocol.of_model(scans.about["model"].iloc[0] or own)
        _require_scale(scans, rules, numbered=bool(keys.grades and not keys.cutoffs))
        if sides != "new":
            has_range = bool(keys.range or keys.grades)
            warnings += about_rules(scans, rules.cutoffs.tolist(), rules.tolerance, has_range=has_range)
    if sides == "reference":
        warnings += idle_keys(table, protocol, to_be_rescanned=True)
    if stored and len(scored.models) > 1:
        raise InputError(f"A correction is for one model, and {table.name} has several. Choose it with --name.")
    if stored and targets:
        table = with_correction(table, stored, reference, scored.targets, from_features=bool(sheet))
    notes = merge([*(note(text, warning=False) for text in table.notes), *map(note, warnings + table.warnings)])
    return replace(scored, table=table, notes=notes)
