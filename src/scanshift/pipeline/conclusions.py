"""From all jobs' findings to the final tables. Only here do alpha and the size of a family matter."""

from collections.abc import Sequence

import pandas as pd

from scanshift.base.columns import CALIBRATION_TABLES, SHIFT_TABLES
from scanshift.base.rows.cohort import Quality
from scanshift.base.storage import Findings
from scanshift.base.tables import Tables, as_table, as_tables, select
from scanshift.pipeline.judged_figures import judged_agreement, judged_class_losses
from scanshift.pipeline.summary import summary
from scanshift.shift.aggregates import aggregates, matrices, published_cells
from scanshift.shift.causes import causes
from scanshift.shift.estimates import all_estimates, rank_measures
from scanshift.shift.result_warnings import device_warnings, require_one_precision, warnings
from scanshift.stats.verdicts import holm, verdict

FAMILIES = {
    **dict.fromkeys(("bbsd", "bbsd_hard", "bbsd_equal_mix"), ("model", "source")),
    **dict.fromkeys(("mmd", "mmd_equal_mix"), ("encoder",)),
    "calibration_shift": ("target", "method", "network"),
}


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
        ("class_losses", judged_class_losses),
        ("agreement", judged_agreement),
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
