"""`scanshift compare`: the study's tests on numbers that the user already has. It never imports torch."""

import re
from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd

from scanshift.analysis.bbsd import compare_outputs
from scanshift.analysis.conclusions import conclude
from scanshift.analysis.layers import project_features
from scanshift.analysis.mmd import compare_features
from scanshift.analysis.ranking import rank_encoder
from scanshift.columns import SHIFT_TABLES
from scanshift.commands.embeddings import load
from scanshift.digests import derive_seed, sha256
from scanshift.errors import InputError, listing
from scanshift.logs import progress
from scanshift.provenance import record
from scanshift.report.page import write_report
from scanshift.stats.verdicts import SHIFT, TOO_FEW
from scanshift.storage import Findings, merge, note, tagged, write_json
from scanshift.study.config import Config
from scanshift.study.config_files import validate
from scanshift.study.splits import SHARES, hashed_split
from scanshift.tables import off_diagonal, read_tables, select, with_matrix, write_tables

GATE = {SHIFT: 3, TOO_FEW: 4}
SUM_TOLERANCE = 0.02  # probabilities are often saved with two or three digits
CLASS_PREFIX = re.compile(r"^(p|prob|probability|score)[_ ]", re.I)


def gate_status(tests: pd.DataFrame) -> int:
    return next((status for verdict, status in GATE.items() if verdict in set(tests["verdict"])), 0)


def _are_probabilities(values: np.ndarray) -> bool:
    return bool(values.shape[1] > 1 and (values >= 0).all() and (abs(values.sum(axis=1) - 1) <= SUM_TOLERANCE).all())


def _sides(frame: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {str(name): rows.reset_index(drop=True) for name, rows in frame.groupby("scanner")}


def _embeddings(about: pd.DataFrame, values: np.ndarray, name: str, config: Config) -> Findings:
    hashed = about["unit"].map({unit: hashed_split(unit, config.split_seed) for unit in about["unit"].unique()})
    sides = _sides(
        with_matrix(about.assign(split=about["split"].where(about["split"] != "", hashed)), "feature", values)
    )
    if few := [scanner for scanner, rows in sides.items() if len(rows) < 2]:
        raise InputError(f"The scanners {listing(few)} have one row, and MMD needs two.")
    parts = []
    for a, b in progress(list(combinations(sides, 2)), "MMD"):
        seed = derive_seed(config.seed[0], a, b)
        found = compare_features(sides[a], sides[b], settings=config.mmd, n_resamples=config.n_resamples, seed=seed)
        parts.append(tagged({"mmd": found["mmd"], "mmd_equal_mix": found.get("mmd_equal_mix", [])}, source=a, target=b))
    parts.append(rank_encoder(sides, sorted(about["label"].dropna().unique()), config.ranking, config.seed[0]))
    return tagged(merge(parts), encoder=name) | tagged(project_features(sides.values()), network=name)


def _probabilities(
    about: pd.DataFrame, values: np.ndarray, columns: list[str], source: str, config: Config
) -> Findings:
    classes = [CLASS_PREFIX.sub("", name) for name in columns]
    if len(classes) == 1:
        others = sorted(set(about["label"].dropna()) - {*classes, "0", "1"})
        values, classes = (
            np.column_stack([1 - values, values]),
            [others[0] if others else f"not {classes[0]}", *classes],
        )
    if not _are_probabilities(values):
        raise InputError(
            f"The columns {listing(columns)} are not probabilities that sum to 1. Choose them with --columns."
        )
    named = {str(k): name for k, name in enumerate(classes)} | {name: name for name in classes}
    if unknown := sorted(set(about["label"].dropna()) - set(named)):
        raise InputError(
            f"The labels {listing(unknown)} are neither the classes {listing(classes)} nor their numbers from 0."
        )
    about = about.assign(label=about["label"].map(named), split=about["split"].replace("", "test"))
    sides = _sides(with_matrix(about, "logit", np.log(np.maximum(values, np.finfo(float).tiny))))
    if untested := [scanner for scanner, rows in sides.items() if select(rows, split="test").empty]:
        raise InputError(f"The scanners {listing(untested)} have no row whose split is `test` or empty.")
    options = {"draws": config.bbsd.draws, "n_resamples": config.n_resamples}
    return merge(
        tagged(
            compare_outputs(sides[source], away, classes, **options, seed=derive_seed(config.seed[0], name)),
            target=name,
        )
        for name, away in progress(sides.items(), "BBSD")
    )


def _design(about: pd.DataFrame) -> Findings:
    shared = about.groupby("unit")["scanner"].transform("nunique") > 1
    rows = [
        {"scanner": scanner, "specimens": own["specimen"].nunique(), "units": own["unit"].nunique()}
        | {"shared_units": own["unit"][shared[own.index]].nunique()}
        | {split: select(own, split=split)["unit"].nunique() or None for split in SHARES}
        for scanner, own in about.groupby("scanner")
    ]
    return {"design": rows}


def compare(
    table: Path,
    out: Path,
    *,
    kind: str = "auto",
    source: str | None = None,
    columns: str | None = None,
    alpha: float = 0.05,
    n_resamples: int = 9999,
    seed: int = 0,
) -> pd.DataFrame:
    """Writes tables, figures and the report into `out`, and returns the tests that the verdicts come from."""
    config = validate({"slides": str(table), "alpha": alpha, "n_resamples": n_resamples, "seed": seed}, "compare")
    taken = [name for name in ("tables", "figures", "report.html", "provenance.json") if (out / name).exists()]
    if taken and (not (out / "tables" / "FORMAT").exists() or (out / "patches").exists()):
        raise InputError(f"{out} holds {listing(taken)} of something else. Choose another folder with --out.")
    about, values, names = load(table, columns, config.mmd.max_per_specimen or 1)
    about, scanners = about.reset_index(drop=True), list(about["scanner"].unique())
    if len(scanners) < 2 or source not in (None, *scanners):
        raise InputError(f"Two scanners are needed, with --source among them; {table} has {listing(scanners)}.")
    if kind == "auto":
        kind = "probabilities" if _are_probabilities(values) else "embeddings"
    told = f"{len(names)} columns were read as {kind}: {listing(names)}."
    if kind == "embeddings":
        findings = _embeddings(about, values, table.stem, config)
    else:
        told += f" '{scanners[0]}' is taken as the model's own scanner; --source names another." * (source is None)
        source = source or scanners[0]
        findings = tagged(_probabilities(about, values, names, source, config), model=table.stem, source=source)

    concluded = conclude(merge([findings, _design(about), note(told, warning=False)]), alpha)
    (out / "report.html").unlink(missing_ok=True)
    write_tables({name: concluded[name] for name in SHIFT_TABLES}, out / "tables")
    used = config.model_dump(mode="json", include={"alpha", "n_resamples", "seed", "mmd", "bbsd", "ranking"})
    provenance = record(
        {"kind": kind, "source": source, **used}, inputs=[{"input": str(table), "sha256": sha256(table)}]
    )
    write_json(out / "provenance.json", provenance)
    tables = read_tables(out / "tables" / f"{name}.csv" for name in SHIFT_TABLES)
    write_report(tables, [], provenance, out / "report.html", out / "figures")
    return off_diagonal(tables["mmd" if kind == "embeddings" else "bbsd"])
