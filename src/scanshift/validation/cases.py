"""The cases that an acceptance test compares: rescans, or other cases, of a reference scanner and a new one."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from scanshift.base.acceptance_terms import LeftOut, Step
from scanshift.base.errors import InputError, listing
from scanshift.scores.scans import SUBGROUP, ScoreTable
from scanshift.stats.criteria import UNLABELLED
from scanshift.study.protocol import NOT_STATED, subgroup

HELD_OUT = ("", "test")
MAX_SUBGROUPS = 50  # of one column


@dataclass
class Cases:
    """Slides or matched patches. Without `paired`, `new` holds other cases, which the `new_` fields describe."""

    reference: np.ndarray  # (n,), or (n, classes) probabilities
    new: np.ndarray  # NaN for a failed scan
    specimens: np.ndarray
    units: np.ndarray
    labels: np.ndarray | None = None  # the true call's number, or -1
    repeat: np.ndarray | None = None  # a second scan on the reference; NaN where there is none
    paired: bool = True
    patches: bool = False
    classes: Sequence[str] | None = None  # of probabilities
    new_specimens: np.ndarray | None = None
    new_units: np.ndarray | None = None
    new_labels: np.ndarray | None = None
    left_out: dict[str, LeftOut] = field(default_factory=dict)  # by specimen
    warnings: list[str] = field(default_factory=list)
    doubt: Step | None = None  # what must be settled before these cases can pass
    new_repeats: np.ndarray | None = None  # the new scanner's first and second scans; both NaN without a second
    floor: np.ndarray | None = None  # the reference's scores after the error of registration
    subgroups: dict[str, np.ndarray] = field(default_factory=dict)  # by name, which cases are in it
    others: np.ndarray | None = None  # the reference's scores of slides that were not rescanned
    other_units: np.ndarray | None = None
    weights: np.ndarray | None = None  # of drawn cases, how many of the archive each stands for


def targets_of(table: ScoreTable, reference: str) -> list[str]:
    """Every scanner but the reference."""
    if reference not in table.scanners:
        raise InputError(f"{table.name} has no scores of the reference '{reference}'; found {listing(table.scanners)}.")
    if len(table.scanners) < 2:
        raise InputError(f"{table.name} has scores of '{reference}' alone. Add those of the new scanner.")
    return [scanner for scanner in table.scanners if scanner != reference]


def left_out(on_reference: Iterable[str], on_new: Iterable[str]) -> dict[str, LeftOut]:
    """The specimens that only one of the two scanners has."""
    before, after = set(on_reference), set(on_new)
    not_rescanned = dict.fromkeys(sorted(before - after), LeftOut.NOT_RESCANNED)
    return not_rescanned | dict.fromkeys(sorted(after - before), LeftOut.NOT_ON_REFERENCE)


def held_out(table: ScoreTable, scanner: str, scan: int = 0) -> pd.DataFrame:
    """The rows of one scan that may be judged. `at` is their position in the table."""
    about = table.about.assign(at=np.arange(len(table.about)))
    return about[(about["scanner"] == scanner) & (about["scan"] == scan) & about["split"].isin(HELD_OUT)]


def partners(rows: pd.DataFrame, others: pd.DataFrame) -> np.ndarray:
    """For each row, the position in the table of the same specimen and part among `others`, or -1."""
    keys = [key for key in ("specimen", "part") if key in rows]
    return rows[keys].merge(others[[*keys, "at"]], "left")["at"].fillna(-1).to_numpy(int)


def scores_at(table: ScoreTable, positions: np.ndarray) -> np.ndarray:
    """NaN where the position is -1."""
    return np.concatenate([table.scores, np.full_like(table.scores[:1], np.nan)])[positions]


def _labels(labels: np.ndarray) -> np.ndarray | None:
    return labels if (labels != UNLABELLED).any() else None


def in_subgroups(cases: Cases, members: Mapping[str, Collection[str]]) -> Cases:
    """`members` has the specimens of each subgroup. Other cases have no changed calls, and so no subgroups."""
    found = {name: pd.Index(cases.specimens).isin(own) for name, own in members.items()} if cases.paired else {}
    return replace(cases, subgroups={name: among for name, among in found.items() if among.any()})


def subgroups_of(table: ScoreTable) -> dict[str, set[str]]:
    """A specimen is in each subgroup that any of its rows names."""
    found = {}
    for column in table.subgroups:
        members = table.about.groupby(SUBGROUP + column)["specimen"].agg(set)
        if len(members) > MAX_SUBGROUPS:
            raise InputError(f"{table.name}: '{column}' has over {MAX_SUBGROUPS} values, too many for subgroups.")
        named = set().union(*members.drop("", errors="ignore"))
        for value, own in members.items():
            found[subgroup(column, str(value) or NOT_STATED)] = own if value else own - named
    return found


def _unused_rows(table: ScoreTable, reference: str, target: str) -> list[str]:
    about, found = table.about[table.about["scanner"].isin([reference, target])], []
    if trained := about["specimen"][~about["split"].isin(HELD_OUT)].nunique():
        found.append(f"{trained:,} specimens of the training and validation splits are left out.")
    scans = about.drop_duplicates(["scanner", "specimen", "scan"])
    if later := int((scans["scan"] > 1).sum()):
        found.append(f"{later:,} later scans are not used. First scans are judged, beside each scanner's first repeat.")
    return found


def _few_pairs(before: pd.Series, after: pd.Series, reference: str, target: str) -> list[str]:
    """Ids that were typed differently on the two scanners would go unnoticed."""
    shared, count = after[after.isin(before)].nunique(), after.nunique()
    if not shared:
        return [
            f"No specimen is on both '{reference}' (such as '{before.iloc[0]}') and '{target}' (such as "
            f"'{after.iloc[0]}'), so they are compared as other cases. If they are rescans, give both scans one id."
        ]
    if shared < count / 2:
        return [
            f"Only {shared:,} of the {count:,} specimens on '{target}' were also scored on '{reference}', and only "
            "those are judged. To compare all as separate cases, give `accept` the flag --other-cases."
        ]
    return []


def cases_of(table: ScoreTable, reference: str, target: str, *, other_cases: bool = False) -> Cases:
    """Pair the first scans of two scanners by specimen. If they share none, or with `other_cases`, do not pair.

    A part of a rescanned specimen that the rescan lacks has failed. One without a score on the reference has no call
    to keep, and is left out.
    """
    if len(models := table.about["model"].unique()) > 1:
        raise InputError(f"{table.name} has scores of the models {listing(models)}. Give a table of one of them.")
    first, after = held_out(table, reference), held_out(table, target)
    before = first[~table.failed[first["at"]]]
    if before.empty or after.empty:
        raise InputError(
            f"{table.name} has nothing to compare between '{reference}' and '{target}'. Each needs specimens whose "
            f"split is `test` or empty, with a score on '{reference}'."
        )
    warnings = _unused_rows(table, reference, target)
    if table.columns and not other_cases:  # a study's table has none, and its sheet was checked before the run
        warnings += _few_pairs(before["specimen"], after["specimen"], reference, target)
    unscored = dict.fromkeys(sorted({*first["specimen"]} - {*before["specimen"]}), LeftOut.NO_REFERENCE_SCORE)
    rescanned = before["specimen"].isin(after["specimen"])
    paired = bool(rescanned.any()) and not other_cases
    lacking = left_out(before["specimen"], after["specimen"]) if paired else {}
    before, others = before[rescanned] if paired else before, before[~rescanned]
    rescans = partners(before, after) if paired else after["at"].to_numpy()
    cases = Cases(
        reference=table.scores[before["at"]],
        new=scores_at(table, rescans),
        specimens=before["specimen"].to_numpy(object),
        units=before["unit"].to_numpy(object),
        paired=paired,
        patches="part" in before,
        classes=table.classes,
        left_out=lacking | unscored,
        warnings=warnings,
    )
    if paired:
        of_rescan = np.where(rescans < 0, UNLABELLED, table.about["label"].to_numpy()[rescans])
        cases.labels = _labels(np.where(before["label"] == UNLABELLED, of_rescan, before["label"]))
        repeat = scores_at(table, partners(before, held_out(table, reference, 1)))
        cases.repeat = None if np.isnan(repeat).all() else repeat
        if ((second := partners(before, held_out(table, target, 1))) >= 0).any():
            cases.new_repeats = np.stack([scores_at(table, own) for own in (np.where(second < 0, -1, rescans), second)])
        if len(others) and not cases.patches:
            cases.others, cases.other_units = table.scores[others["at"]], others["unit"].to_numpy(object)
    else:
        cases.new_specimens, cases.new_units = after["specimen"].to_numpy(object), after["unit"].to_numpy(object)
        cases.labels, cases.new_labels = _labels(before["label"].to_numpy()), _labels(after["label"].to_numpy())
        if table.subgroups:
            warnings.append("The subgroups are not judged, since that needs rescans.")
    return in_subgroups(cases, subgroups_of(table))
