"""Sections on whether scanners differ: in features, and in models' outputs."""

from collections.abc import Iterator

import pandas as pd

from scanshift.base.tables import both_ways, off_diagonal, select
from scanshift.report.blocks import Block, Plot, Results, Table, interval, table
from scanshift.report.drawing import bars, curves, pictures
from scanshift.report.matrices import heat_maps
from scanshift.stats.permutation import SHIFT

STAR = "A star marks the verdict “shift”."


def _starred(tests: pd.DataFrame) -> pd.DataFrame:
    return off_diagonal(tests).assign(shift=lambda rows: rows["verdict"] == SHIFT)


def _p_columns(results: Results) -> list[str]:
    return ["p_specimen"] if results.by_slide else ["p_patch", "p_specimen"]


def _tests(results: Results, caption: str, name: str, network: str) -> Table:
    chance = ("from specimens alone (95%)", "null_q95")
    statistic = [] if network == "encoder" else [("permuted statistic", "statistic")]
    columns: list[str | tuple[str, str]] = [network, "source", "target", "distance", *statistic, chance]
    columns += [*_p_columns(results), "p_adjusted", ("smallest possible p", "p_floor"), "verdict"]
    return table(caption, off_diagonal(results[name]), *columns, folded=True)


def _p_values(results: Results, name: str, tests: pd.DataFrame, network: str) -> Plot:
    keys = [network, "source", "target"]
    long = tests[[*keys, *_p_columns(results)]].melt(keys, var_name="test", value_name="p")
    caption = "Raw p-values. Verdicts rest on p_specimen, after Holm's adjustment."
    if not results.by_slide:
        caption += " Patches of one slide are not independent, so p_patch misleads; it is what is usually published."
    return Plot(
        name, caption, heat_maps(long, "p", ["test", network], limits=(0, 0.2), colours="Blues_r", digits=".2g")
    )


def looks(results: Results) -> Iterator[Block]:
    slides = results.pictured("slide")
    if len(slides):
        specimen = slides.groupby("specimen")["scanner"].nunique().idxmax()
        yield Plot("specimen", f"The specimen {specimen}.", pictures(select(slides, specimen=specimen), ["scanner"]))
    patches = results.pictured("patches").assign(title=lambda rows: rows["title"].replace("", "unlabelled"))
    yield Plot("patches", "Random patches, by scanner and class.", pictures(patches, ["scanner", "title"], 5.8))


def features(results: Results) -> Iterator[Block]:
    mmd, pad, scanners = _starred(both_ways(results["mmd"])), results["pad"], results["pad_scanners"]
    caption = f"Maximum mean discrepancy (MMD²) between frozen features; 0 is no difference. {STAR}"
    yield Plot("mmd", caption, heat_maps(mmd, "distance", ["encoder"], marked="shift", digits="z.3f"))
    yield _p_values(results, "mmd_p", mmd, "encoder")
    yield _tests(results, "MMD tests", "mmd", "encoder")
    yield _tests(results, "MMD tests at equal class mix", "mmd_equal_mix", "encoder")
    points = select(results["projections"], kind="encoder")
    caption = "The first two principal components of each encoder's features"
    yield Plot("features_by_scanner", f"{caption}.", curves(points, "x", "y", "scanner", ["network"], style="."))
    yield Plot("features_by_class", f"{caption}, by class.", curves(points, "x", "y", "label", ["network"], style="."))
    yield table(
        "PAD*: 1 if a small network always recognises a patch's scanner, and about 0 if it guesses",
        select(pad, kind="multi"),
        *("extractor", ("PAD*", interval("pad")), "error", ("macro F1", "macro_f1"), ("sd of FNRs", "fnr_sd")),
    )
    pairs = both_ways(select(pad, kind="pairwise"))
    yield Plot("pad", "Pairwise PAD*.", heat_maps(pairs, "pad", ["extractor"], limits=(0, 1)))
    caption = "The share of each scanner's patches that is taken for another's (FNR). Low means easy to recognise."
    yield Plot("fnr_by_extractor", caption, bars(scanners, "extractor", "fnr", "scanner"))
    if scanners["extractor"].nunique() > 1:
        yield Plot("fnr_by_scanner", "The same, by scanner.", bars(scanners, "scanner", "fnr", "extractor"))


def outputs(results: Results) -> Iterator[Block]:
    bbsd = _starred(results["bbsd"])
    caption = (
        "Black-box shift detection (BBSD): the KS distance between a model's scores on its source and on a target. "
        f"Outputs can shift without a loss, and a loss needs no large shift. {STAR}"
    )
    yield Plot("bbsd", caption, heat_maps(bbsd, "distance", ["model"], limits=(0, 1), marked="shift"))
    yield _p_values(results, "bbsd_p", bbsd, "model")
    share = f"share of {results.cases}"
    scores = results["score_quantiles"].rename(columns={"quantile": share})
    caption = "Cumulative distributions of the last class's score. The KS distance is the largest vertical gap."
    yield Plot("score_distributions", caption, curves(scores, "score", share, "target", ["model", "source"]))
    by_class = off_diagonal(results["bbsd_classes"])
    if by_class["class"].nunique() > 2:  # with two, one class's distance is the other's
        yield Plot(
            "bbsd_classes", "KS distance by class.", heat_maps(by_class, "distance", ["model", "class"], limits=(0, 1))
        )
    yield _tests(results, "BBSD tests", "bbsd", "model")
    yield _tests(results, "BBSD on predicted labels (chi-squared)", "bbsd_hard", "model")
    yield _tests(results, "BBSD at equal class mix", "bbsd_equal_mix", "model")
    hidden = select(results["projections"], kind="model")
    caption = "The first two principal components of each model's last hidden layer, by model and training scanner."
    yield Plot("hidden_layers", caption, curves(hidden, "x", "y", "scanner", ["network", "source"], style="."))
