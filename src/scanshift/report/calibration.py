"""The section on calibration."""

from collections.abc import Iterator

import pandas as pd

from scanshift.calibration.sets import images_name
from scanshift.report.blocks import Block, Plot, Results, Row, interval, table
from scanshift.report.drawing import bars, curves, heat_maps, legend, pictures, violins
from scanshift.stats.verdicts import SHIFT
from scanshift.study.calibration import BASELINES, LOSSES
from scanshift.tables import ALL, select

MEAN = {"class": ALL}


def _arm(row: Row) -> str:
    return row["arm"] + " (open to leakage)" * (row["arm"] == "same_organ")


def _by_auc(results: Results, target: str) -> Iterator[str]:
    means = select(results["calibration"], target=target, tested_on=target, level="patch", **MEAN).set_index("arm")[
        "auc"
    ]
    gains = select(results["calibration_gain"], target=target, level="patch", arm="cross_organ")
    for gain in gains.to_dict("records"):
        sure = "" if gain["gain_low"] > 0 else " That does not show it to be better."
        yield (
            f"On {target}, cross-organ calibration takes the mean AUC by patch from {means['none']:.3f} to "
            f"{means['cross_organ']:.3f}, a gain of {interval('gain', 3)(gain)}.{sure}"
        )
    if "ceiling" in means:
        yield f"A model trained on {target} itself reaches {means['ceiling']:.3f}."
    baselines = means[means.index.isin(BASELINES)]
    if len(baselines) and baselines.max() >= means.get("cross_organ", means["none"]):
        yield f"The simpler baseline {baselines.idxmax()} wins, with {baselines.max():.3f}."


def verdicts(results: Results) -> Iterator[str]:
    for target in results["template_check"]["target"]:
        tests = select(results["calibration_shift"], target=target, method="MMD").drop_duplicates("arm")
        mmd = ", ".join(f"{row.distance:z.3f} for {row.arm}" for row in tests.itertuples())
        if text := " ".join(_by_auc(results, target)) or (mmd and f"MMD to {target} is {mmd}."):
            yield text


def _leakage(results: Results, target: str) -> Iterator[Block]:
    leakage = select(results["leakage"], target=target)
    to_target = select(leakage, set_b=target).rename(columns={"set_a": "set"})
    distances = to_target.groupby("set")["relative"].mean()
    cross, same = (
        distances.get(images_name(results.config["calibration"]["source"], arm))
        for arm in ("cross_organ", "same_organ")
    )
    if cross is not None and same is not None:
        reading = "nearer, which suggests leakage" if same < cross else "no nearer, which is no sign of leakage"
        yield (
            f"In the size and texture of nuclei, cross-organ output lies {cross:.2f} sd from {target}'s test slides on "
            f"average, and same-organ output {same:.2f}: {reading}."
        )
    if len(leakage):
        yield f"Nuclei come from {leakage['segmentation'].iloc[0]}."


def _experiments(results: Results) -> Iterator[Block]:
    auc = results["calibration"]
    if auc.empty:
        return
    yield (
        "The same_organ arm takes its templates from the test slides, as the paper does, and is open to leakage. "
        "No other arm has seen a test slide. The ceiling is trained on labelled slides of the target."
    )
    on_target = auc[auc["tested_on"] == auc["target"]]
    yield Plot(
        "calibration_auc",
        "One-vs-rest AUC on the target, with 95% intervals.",
        bars(on_target, "class", "auc", "arm", ["target", "level"]),
    )
    arm = ("arm", _arm)
    gains = results["calibration_gain"]
    recovered = ("share of the ceiling's gain", "recovered")
    yield table(
        "Gain in mean AUC over no calibration", gains, "target", "level", arm, ("gain", interval("gain", 3)), recovered
    )
    figure = heat_maps(
        select(auc, **MEAN),
        "auc",
        ["target", "level"],
        rows="arm",
        columns="tested_on",
        limits=(0.5, 1),
        colours="Blues",
    )
    yield Plot(
        "calibration_experiments",
        "Mean AUC of every experiment. A plus marks the source's images after translation.",
        figure,
    )
    columns = "tested_on", "level", "class", ("AUC", interval("auc", 3)), ("patients", "n_units")
    yield table("Every AUC", auc, "target", arm, *columns, folded=True)
    delong = results["calibration_delong"]
    yield table(
        "DeLong's tests, by patient", delong, "target", arm, *delong.columns.drop(["target", "arm"]), folded=True
    )
    figure = pictures(results.pictured("heat_map"), ["title", "arm"], 1.7)
    classes = list(results.config["classes"])
    yield Plot("calibration_heat_maps", "Predictions on test slides.", legend(figure, classes, "class"))
    caption = "Grad-CAM on test patches. Yellow is evidence for the predicted class."
    yield Plot("calibration_grad_cam", caption, pictures(results.pictured("grad_cam"), ["target", "title"], 5.8))
    dropped = results["calibration_filter"]
    yield table("Test patches dropped as blurred, pen-marked or masked", dropped, *dropped.columns, folded=True)


def calibration(results: Results) -> Iterator[Block]:
    if not results.config.get("calibration"):
        return
    yield from _experiments(results)
    caption = "The source's patches before and after each translation, the target's test patches, and its template."
    yield Plot(
        "calibration_before_after",
        caption,
        pictures(results.pictured("before_after").drop_duplicates("title"), ["title"], 5.8),
    )
    shift = results["calibration_shift"].assign(shift=lambda rows: rows["verdict"] == SHIFT)
    figure = heat_maps(shift, "distance", ["method", "network"], rows="arm", digits="z.3f", marked="shift")
    yield Plot(
        "calibration_shift", "Distance to the target before (none) and after. A star marks the verdict “shift”.", figure
    )
    yield table("BBSD and MMD before and after", shift, *results["calibration_shift"].columns, folded=True)
    figure = curves(results["calibration_tsne"], "x", "y", "set", ["target", "network"], style=".")
    yield Plot("calibration_tsne", "t-SNE of frozen features.", figure)

    check = (
        ("source to target", "source_distance"),
        ("template to target", "template_distance"),
        ("template is nearer", "nearer"),
    )
    yield table("Template check, by the distance in mean colour", results["template_check"], "target", *check)
    yield Plot(
        "calibration_colour", "Colour of patches.", violins(results["calibration_values"], "set", ["target", "metric"])
    )
    distances = results["calibration_distances"]
    figure = heat_maps(
        select(distances, **MEAN), "wasserstein", ["target", "metric"], rows="set_a", columns="set_b", digits=".3f"
    )
    yield Plot("calibration_distances", "Wasserstein distances in colour.", figure)
    yield table("Rank-sum tests of colour, not adjusted", distances, *distances.columns, folded=True)

    for target in results["template_check"]["target"]:
        yield from _leakage(results, target)
    leakage = results["leakage"]
    nuclei: pd.DataFrame = leakage[leakage["set_b"] == leakage["target"]].rename(columns={"set_a": "set"})
    figure = heat_maps(nuclei, "relative", ["target"], rows="set", columns="metric")
    yield Plot("leakage", "Leakage audit: each set's distance to the target's test slides, in their sd.", figure)
    yield table("Leakage audit, between all five sets", leakage, *leakage.columns[:-1], folded=True)

    history = results["calibration_training"].melt(
        ["target", "arm", "step"], list(LOSSES), var_name="term", value_name="loss"
    )
    yield Plot(
        "calibration_training", "The CycleGANs' losses.", curves(history, "step", "loss", "arm", ["target", "term"])
    )
    translators = results["calibration_translators"]
    caption = (
        "The CycleGANs. Seam is the gap between overlapping tiles; it and the darkening of glass are in grey levels"
    )
    yield table(caption, translators, *translators.columns)
