"""Sections on what models lose: measured, estimated, and summarised as the thesis does."""

from collections.abc import Iterator

import pandas as pd

from scanshift.base.rows.common import CELL
from scanshift.base.tables import off_diagonal, select
from scanshift.report.blocks import Block, Plot, Results, interval, table
from scanshift.report.drawing import bars, curves
from scanshift.report.matrices import heat_maps
from scanshift.report.wording import points
from scanshift.shift.aggregates import matrices

MAX_OPEN_ROWS = 12
METRIC_NAMES = {"f1": "F1", "ks": "KS", "mmd": "MMD"}


def _named(frame: pd.DataFrame) -> pd.DataFrame:
    return frame.assign(metric=frame["metric"].map(METRIC_NAMES))


def measured(results: Results) -> Iterator[Block]:
    performance, roc = results["performance"], results["roc"].rename(columns={"fpr": "FPR", "tpr": "TPR"})
    caption = "Class-balanced F1 on test specimens. A row is the scanner that the model was trained on."
    yield Plot("f1", caption, heat_maps(performance, "f1", ["model"], limits=(0.3, 1), colours="Blues"))
    caption = (
        "F1 lost against the model's own scanner, with 95% intervals over specimens. Panels are training scanners."
    )
    yield Plot(
        "f1_drop",
        caption,
        bars(off_diagonal(performance).sort_values(["source", "target"]), "target", "f1_drop", "model", ["source"]),
    )
    scores = [(name, interval(name.lower())) for name in ("accuracy", "F1", "AUC")]
    rest = ("F1 lost", interval("f1_drop")), "calibration_error", "invertible", ("specimens", "n_units")
    yield table("Performance, with 95% intervals", performance, *CELL, *scores, *rest, folded=True)
    losses = results["class_losses"]
    shares = [(f"right on the {side}", f"{side}_recall") for side in ("source", "target")]
    caption = f"The share of each class's {results.cases} that is called rightly, as the verdict counts them"
    loss, specimens = ("loss", lambda row: points(row, "loss")), ("specimens", "n_units")
    yield table(caption, losses, *CELL, "class", *shares, loss, specimens, folded=len(losses) > MAX_OPEN_ROWS)
    home = roc[roc["source"] == roc["target"]]
    yield Plot(
        "roc_home",
        "ROC curves on each model's own scanner.",
        curves(home, "FPR", "TPR", "source", ["class", "model"], diagonal=True),
    )
    if len(roc):
        last = roc["class"].iloc[-1]
        figure = curves(select(roc, **{"class": last}), "FPR", "TPR", "target", ["model", "source"], diagonal=True)
        yield Plot("roc", f"ROC curves for {last} on every scanner, by model and training scanner.", figure)
    caption = "Expected calibration error: the mean gap between a model's confidence and its accuracy."
    yield Plot("calibration_error", caption, heat_maps(performance, "calibration_error", ["model"], limits=(0, 0.5)))
    counts = results.cases, "patches"
    yield table("Confusion matrices, as counts", results["confusion"], *CELL, "true", "predicted", counts, folded=True)


def estimated(results: Results) -> Iterator[Block]:
    estimates = results["estimates"]
    if estimates.empty:
        return
    yield (
        "These estimates of plain (not class-balanced) accuracy use no label of the target. “Confidence” counts "
        f"{results.cases} above a threshold set on the source's validation split, and is too high where a model is "
        "confidently wrong. “Agreement” needs rescans, and is too low where the target happens to suit "
        "the model better."
    )
    yield Plot(
        "estimates",
        "Estimate against truth.",
        curves(estimates, "truth", "estimate", "model", ["method"], style=".", diagonal=True),
    )
    errors = estimates.assign(error=100 * estimates["error"].abs()).dropna(subset="error")
    errors = errors.groupby(["model", "method"], as_index=False).agg(mean=("error", "mean"), worst=("error", "max"))
    yield table("Absolute error of the estimates, in points", errors, "model", "method", "mean", "worst")
    yield table("Estimates", estimates, *CELL, "method", "estimate", "estimated_drop", "truth", folded=errors.size > 0)
    caption = "How well each measure tracked the real drop (Spearman's correlation)"
    yield table(
        caption,
        results["shift_measures"],
        "measure",
        ("in plain accuracy", "spearman"),
        ("in F1", "spearman_f1"),
        "cells",
    )


def summaries(results: Results) -> Iterator[Block]:
    if len(results["design"]) > 2:
        for side in ("source", "target"):
            long = _named(results[f"{side}_centric"]).melt(["metric", "model", "scanner"], var_name="statistic")
            caption = (
                f"Mean and coefficient of variation for each {side}. F1 includes a scanner's own cell; "
                "KS and MMD leave out the diagonal."
            )
            figure = heat_maps(long, "value", ["statistic", "metric"], rows="model", columns="scanner", colours="Blues")
            yield Plot(f"{side}_centric", caption, figure)
    correlations = _named(results["correlations"]).assign(models=lambda rows: rows["model_a"] + " / " + rows["model_b"])
    long = correlations.melt(["metric", "source", "models"], ["pearson", "spearman"], var_name="method")
    figure = heat_maps(
        long, "value", ["method", "metric"], rows="models", columns="source", limits=(-1, 1), colours="RdBu"
    )
    yield Plot(
        "correlations",
        "Do two networks find the same targets hard? Their correlation over targets, for each source.",
        figure,
    )
    if len(results["bbsd"]):
        cells = _named(matrices(results.tables))
        own = cells[cells["model"].isin(results["bbsd"]["model"])].sort_values("model", kind="stable")
        yield Plot(
            "side_by_side",
            "The metrics of each model side by side.",
            heat_maps(own, "value", ["model", "metric"], colours="Blues"),
        )
    if len(published := results["published"]):
        yield (
            "The published values are those of Hinke 2025, Tables 6 and 8, from other training runs. Expect "
            "them to differ."
        )
        for metric, rows in published.groupby("metric"):
            long = rows.melt(CELL, ["published", "ours"], var_name="whose")
            figure = heat_maps(long, "value", ["whose", "model"], limits=(0, 1), colours="Blues")
            yield Plot(f"published_{metric}", f"Published {METRIC_NAMES[str(metric)]} beside this study's.", figure)
    if "spread" in results.tables:
        yield f"The study was repeated with {len(results.config['seed'])} seeds. All else on this page shows the first."
        yield table("Spread over seeds", results["spread"], *results["spread"].columns, folded=True)
