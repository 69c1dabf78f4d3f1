"""For each model and target: the verdict, the loss, its likely cause, and what to do next."""

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import pandas as pd

from scanshift.base.acceptance_terms import Step
from scanshift.base.rows.outputs import Summary
from scanshift.base.tables import Tables, both_ways, off_diagonal, select
from scanshift.base.terms import Cause, Harm, ShiftVerdict, split_causes
from scanshift.report.wording import MEASURED, next_step_text
from scanshift.shift import harm
from scanshift.shift.result_warnings import pairs_needed

CALIBRATE = next_step_text(Step.CALIBRATE)
UNSURE = next_step_text(Step.ADD_LABELLED)
REMEDIES = {cause: next_step_text(step) for cause, step in harm.REMEDIES.items()}
REMEDIES[Cause.CLASS_MIX] = next_step_text(Step.READ_EQUAL_MIX)
ESTIMATORS = ("agreement", "confidence")  # the better first
LOSS_TABLES = ("performance", "class_losses", "predicted_shares", "estimates")
BY_CELL = (*LOSS_TABLES, "acceptance", "model_causes", "correction_choices")

Cell = tuple[str, str, str]  # model, source and target
Rows = Mapping[str, list[Any]]  # one cell's, by table


def _by_cell(tables: Tables) -> dict[Cell, Rows]:
    cells: dict[Cell, Any] = defaultdict(lambda: defaultdict(list))
    for name in BY_CELL:
        for row in tables[name].to_dict("records") if name in tables else []:
            cells[row["model"], row["source"], row["target"]][name].append(row)
    return cells


def _loss(rows: Rows) -> Summary:
    for row in rows["performance"]:
        if pd.notna(row["f1_drop"]):
            loss: Summary = {"loss": row["f1_drop"], "loss_low": row["f1_drop_low"], "loss_high": row["f1_drop_high"]}
            return {**loss, "loss_kind": MEASURED, "n_units": row["n_units"]}
    estimates = {row["method"]: row["estimated_drop"] for row in rows["estimates"]}
    for method in ESTIMATORS:
        if method in estimates:
            return {"loss": estimates[method], "loss_kind": f"accuracy, estimated by {method}"}
    return {}


def _worst_class(rows: Rows) -> Summary:
    if not rows["class_losses"]:
        return {}
    worst = max(rows["class_losses"], key=lambda row: (harm.is_shown(row), row["loss"]))
    return {
        "worst_class": worst["class"],
        "class_loss": worst["loss"],
        "class_loss_low": worst["loss_low"],
        "class_loss_high": worst["loss_high"],
    }


def _decision(rows: Rows) -> Summary:
    if not rows["acceptance"]:
        return {}
    (row,) = rows["acceptance"]
    limits: Summary = {"changed_low": row["changed_low"], "changed_high": row["changed_high"]}
    return {"decision": row["verdict"], "changed": row["changed"], **limits}


def _cause(rows: Rows, of_encoders: pd.DataFrame) -> str | None:
    """The model's own. Only where it could not be looked for, that of the first encoder that finds a shift."""
    causes = [row["cause"] for row in rows["model_causes"]] or list(of_encoders["cause"])
    return next((cause for cause in causes if pd.notna(cause)), None)


def _trainable(tables: Tables) -> set[str]:
    """Scanners of a study that have training specimens, and labels."""
    design = tables["design"]
    with_training = design[(design["slides"] > 0) & (design["train"].astype(float) > 0)]
    return set(with_training["scanner"]) & set(tables["performance"]["target"])


def _evidence(test: Mapping[Any, Any], row: Summary, rows: Rows, trainable: bool) -> harm.Evidence:
    measured = row.get("loss_kind") == MEASURED
    return harm.Evidence(
        shift=ShiftVerdict(test["verdict"]),
        n_units=row["n_units"],
        n_classes=len(rows["predicted_shares"]),
        unfit=test["unfit"],
        causes=split_causes(row["cause"]),
        f1_loss=row["loss"] if measured else math.nan,
        f1_loss_low=row["loss_low"] if measured else math.nan,
        class_losses=rows["class_losses"],
        estimated_loss=math.nan if measured else row.get("loss", math.nan),
        acceptance=next(iter(rows["acceptance"]), None),
        correction=next(iter(rows["correction_choices"]), None),
        trainable=trainable,
    )


def summary(tables: Tables, alpha: float) -> pd.DataFrame:
    named = both_ways(tables["causes"].dropna(subset="cause"))
    tests, cells = off_diagonal(tables["bbsd"]), _by_cell(tables)
    family_sizes = tests.groupby(["model", "source"]).size()
    trainable, found = _trainable(tables), []
    for test in tests.to_dict("records"):
        model, source, target = test["model"], test["source"], test["target"]
        rows = cells[model, source, target]
        row: Summary = {
            "model": model,
            "source": source,
            "target": target,
            "verdict": test["verdict"],
            "cause": _cause(rows, select(named, source=source, target=target)),
            "n_units": test["n_paired"] + test["n_target_only"],
            **_loss(rows),
            **_worst_class(rows),
            **_decision(rows),
        }
        evidence = _evidence(test, row, rows, source in trainable)
        row["harm"], row["step"] = harm.harm_of(evidence), harm.next_step_of(evidence)
        row["harmed"] = row["harm"] in (Harm.SHOWN, Harm.ESTIMATED)
        count = evidence.acceptance["more_needed"] if evidence.acceptance else None
        if row["step"] == Step.ADD_SPECIMENS:
            count = pairs_needed(family_sizes[model, source], alpha)
        row["next_step"] = next_step_text(row["step"], count)
        found.append(row)
    return pd.DataFrame(found)
