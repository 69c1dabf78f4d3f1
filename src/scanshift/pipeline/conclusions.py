"""From all jobs' findings to the final tables. Only here do alpha and the size of a family matter."""

from collections.abc import Sequence

import pandas as pd

from scanshift.base.acceptance_terms import Measure
from scanshift.base.columns import CALIBRATION_TABLES, SHIFT_TABLES
from scanshift.base.rows.cohort import Quality
from scanshift.base.rows.common import CELL
from scanshift.base.storage import Findings
from scanshift.base.tables import Tables, as_table, as_tables, select
from scanshift.pipeline.summary import summary
from scanshift.shift.aggregates import aggregates, matrices, published_cells
from scanshift.shift.causes import causes
from scanshift.shift.estimates import all_estimates, rank_measures
from scanshift.shift.result_warnings import device_warnings, require_one_precision, warnings
from scanshift.stats.permutation import holm, verdict

FAMILIES = {
    **dict.fromkeys(("bbsd", "bbsd_hard", "bbsd_equal_mix"), ("model", "source")),
    **dict.fromkeys(("mmd", "mmd_equal_mix"), ("encoder",)),
    "calibration_shift": ("target", "method", "network"),
}
SENSITIVITY = Measure.SENSITIVITY, Measure.SENSITIVITY_LOSS
SPECIFICITY = Measure.SPECIFICITY, Measure.SPECIFICITY_LOSS


def with_verdicts(tests: pd.DataFrame, family: Sequence[str], alpha: float) -> pd.DataFrame:
    """Holm within each family. A scanner against itself is no member, and keeps its raw p of 1."""
    tests = tests.assign(p_adjusted=tests["p_specimen"].astype(float))
    for _, group in tests.groupby(list(family)):
        members = group[group["source"] != group["target"]] if "source" in group else group
        tests.loc[members.index, "p_adjusted"] = holm(members["p_specimen"])
        for row in group.index:
            tests.loc[row, "verdict"] = verdict(tests["p_adjusted"][row], group["p_floor"][row], len(members), alpha)
    return tests


def _ranking(tables: Tables) -> pd.DataFrame:
    """Each measure at its worst pair of scanners, and PAD* over all. The best encoder comes first."""
    rows = []
    for row in tables["ranking"].to_dict("records"):
        worst = {
            ("mmd", "distance"): select(tables["mmd"], encoder=row["encoder"]).nlargest(1, "distance"),
            ("pad", "pad"): select(tables["pad"], extractor=row["encoder"], kind="multi"),
            ("top1", "top1"): select(tables["retrieval"], encoder=row["encoder"]).nsmallest(1, "top1"),
        }
        for (name, column), found in worst.items():
            row |= {name + end: found[column + end].iloc[0] for end in ("", "_low", "_high") if len(found)}
        rows.append(row)
    return as_table("ranking", rows).sort_values(["robustness_index", "mmd"], ascending=[False, True])


def _judged_class_losses(tables: Tables) -> pd.DataFrame:
    """One quantity has one estimate and one interval: the acceptance test's.

    A class's right calls are its sensitivity. Of two classes, the first's are the second's specificity.
    """
    rows = tables["class_losses"].to_dict("records")
    for row in rows:
        cell = {column: row[column] for column in CELL}
        figures = select(tables["acceptance_measures"], **cell)
        classes = list(select(tables["predicted_shares"], **cell)["class"])
        right, lost = SPECIFICITY if len(classes) == 2 and row["class"] == classes[0] else SENSITIVITY
        if len(classes) > 2:
            figures = select(figures, call=row["class"])
        for loss in select(figures, measure=lost).itertuples():
            recall = select(figures, measure=right).set_index("scanner")["estimate"]
            row.update(source_recall=recall.get(row["source"]), target_recall=recall.get(row["target"]))
            row.update(loss=loss.estimate, loss_low=loss.low, loss_high=loss.high)
    return as_table("class_losses", rows)


def _judged_agreement(tables: Tables) -> pd.DataFrame:
    """The calls that stay are the rest of those that change."""
    rows = tables["agreement"].to_dict("records")
    rescanned = tables["acceptance"].dropna(subset="changed")
    for row in rows:
        for test in select(rescanned, **{column: row[column] for column in CELL}).to_dict("records"):
            low, high = 1 - test["changed_high"], 1 - test["changed_low"]
            row.update(agreement=1 - test["changed"], agreement_low=low, agreement_high=high)
            row.update(accuracy_bound=test["changed_high"], n_patches=test["n_cases"], n_units=test["n_units"])
    return as_table("agreement", rows)


def conclude(findings: Findings, alpha: float, published: str | None = None) -> Tables:
    require_one_precision(findings.get("jobs", []))
    tables = as_tables(findings, SHIFT_TABLES | CALIBRATION_TABLES)
    for name, family in FAMILIES.items():
        tables[name] = with_verdicts(tables[name], family, alpha)
    singular = select(tables["performance"], invertible=False)
    unfit = {(row.model, row.source) for row in singular.itertuples() if row.source == row.target}
    tables["bbsd"]["unfit"] = [(row.model, row.source) in unfit for row in tables["bbsd"].itertuples()]
    cells = matrices(tables)
    tables |= aggregates(cells)
    if published:
        beside = published_cells().rename(columns={"value": "published"}).merge(cells, "left")
        tables["published"] = as_table("published", beside.rename(columns={"value": "ours"}))
    empty: list[Quality] = [
        {"scanner": slide.scanner, "path": slide.path, "flag": "giving no patch"}
        for slide in select(tables["slides"], kept=0).itertuples()
    ]
    tables["quality"] = as_table("quality", findings.get("quality", []) + empty)
    for name, derive in (
        ("class_losses", _judged_class_losses),
        ("agreement", _judged_agreement),
        ("causes", causes),
        ("estimates", all_estimates),
        ("shift_measures", rank_measures),
        ("ranking", _ranking),
    ):
        tables[name] = as_table(name, derive(tables))
    tables["summary"] = as_table("summary", summary(tables, alpha))
    texts = [*warnings(tables), *device_warnings(findings.get("jobs", []))]
    notes = findings.get("notes", []) + [{"level": "warning", "text": text} for text in texts]
    tables["notes"] = as_table("notes", notes).drop_duplicates()
    return tables
