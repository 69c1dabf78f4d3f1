"""The section on calibration."""

from collections.abc import Collection, Iterator

import pandas as pd

from scanshift.base.digests import slug
from scanshift.base.tables import ALL, select
from scanshift.report.blocks import Block, Plot, Results, Row, interval, table
from scanshift.report.drawing import bars, curves, legend, pictures, violins
from scanshift.report.matrices import heat_maps
from scanshift.stats.permutation import SHIFT
from scanshift.study.arms import ARMS, CEILING, CROSS_ORGAN, NONE, SAME_ORGAN, images_name
from scanshift.study.calibration import BASELINES, LOSSES

MEAN = {"class": ALL}


def _arm(row: Row) -> str:
    if ARMS[row["arm"]].open_to_leakage:
        return f"{row['arm']} (open to leakage)"
    return row["arm"]


def _best_baseline(means: pd.Series, gains: pd.DataFrame) -> Iterator[str]:
    """A baseline wins only if it beats the uncalibrated model and is no worse than the CycleGAN."""
    baselines = means[means.index.isin(BASELINES)]
    if baselines.empty:
        return
    name, auc, uncalibrated = baselines.idxmax(), baselines.max(), means[NONE.name]
    if auc <= uncalibrated:
        yield f"No baseline helps: the best, {name}, reaches {auc:.3f}, against {uncalibrated:.3f} uncalibrated."
    elif auc >= means.get(CROSS_ORGAN.name, uncalibrated):
        yield f"The simpler baseline {name} wins, with {auc:.3f}."
        if not (select(gains, arm=name)["gain_low"] > 0).any():
            yield "Its gain over no calibration may be chance."


def _by_auc(results: Results, target: str) -> Iterator[str]:
    on_target = select(results["calibration"], target=target, tested_on=target, level="patch", **MEAN)
    means = on_target.set_index("arm")["auc"]
    gains = select(results["calibration_gain"], target=target, level="patch")
    for gain in select(gains, arm=CROSS_ORGAN.name).to_dict("records"):
        yield (
            f"On {target}, cross-organ calibration takes the mean AUC by patch from {means[NONE.name]:.3f} to "
            f"{means[CROSS_ORGAN.name]:.3f}, a gain of {interval('gain', 3)(gain)}."
        )
        if not gain["gain_low"] > 0:
            yield "That does not show it to be better."
    if NONE.name in means and CROSS_ORGAN.name not in means:
        yield f"On {target}, the mean AUC by patch is {means[NONE.name]:.3f} without calibration."
    if CEILING.name in means:
        yield f"A model trained on {target} itself reaches {means[CEILING.name]:.3f}."
    yield from _best_baseline(means, gains)


def verdicts(results: Results) -> Iterator[str]:
    for target in results["template_check"]["target"]:
        by_auc = " ".join(_by_auc(results, target))
        tests = select(results["calibration_shift"], target=target, method="MMD").drop_duplicates("arm")
        if by_auc:
            yield by_auc
        elif len(tests):
            distances = ", ".join(f"{row.distance:z.3f} for {row.arm}" for row in tests.itertuples())
            yield f"MMD to {target} is {distances}."


def _pictures_by_target(results: Results, kind: str, name: str) -> Iterator[tuple[str, str, pd.DataFrame]]:
    """Each target's pictures and the name of their file. In one figure, the first target would fill all panels."""
    for number, target in enumerate(results["template_check"]["target"]):
        yield target, f"{name}_{slug(target)}" if number else name, results.pictured(kind, target=target)


def _exposure(arms: Collection[str]) -> Iterator[str]:
    """What the arms that ran have seen of the target."""
    leaking = [arm for arm in arms if ARMS[arm].open_to_leakage]
    for arm in leaking:
        yield f"The {arm} arm takes its templates from the test slides, as the paper does, and is open to leakage."
    yield "No other arm has seen a test slide." if leaking else "No arm has seen a test slide."
    if CEILING.name in arms:
        yield "The ceiling is trained on labelled slides of the target."


def _leakage(results: Results, target: str) -> Iterator[Block]:
    leakage = select(results["leakage"], target=target)
    to_target = select(leakage, set_b=target).rename(columns={"set_a": "set"})
    distances = to_target.groupby("set")["relative"].mean()
    cross, same = (
        distances.get(images_name(results.config["calibration"]["source"], arm))
        for arm in (CROSS_ORGAN.name, SAME_ORGAN.name)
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
    yield " ".join(_exposure(list(auc["arm"].unique())))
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
    means = select(auc, **MEAN)
    figure = heat_maps(means, "auc", ["target", "level"], rows="arm", columns="tested_on", limits=(0.5, 1))
    caption = "Mean AUC of every experiment. A plus marks the source's images after translation."
    yield Plot("calibration_experiments", caption, figure)
    columns = "tested_on", "level", "class", ("AUC", interval("auc", 3)), ("patients", "n_units")
    yield table("Every AUC", auc, "target", arm, *columns, folded=True)
    delong = results["calibration_delong"]
    yield table(
        "DeLong's tests, by patient", delong, "target", arm, *delong.columns.drop(["target", "arm"]), folded=True
    )
    classes = list(results.config["classes"])
    for target, name, maps in _pictures_by_target(results, "heat_map", "calibration_heat_maps"):
        figure = legend(pictures(maps, ["title", "arm"], 1.7), classes, "class")
        yield Plot(name, f"Predictions on test slides of {target}.", figure)
    for target, name, cams in _pictures_by_target(results, "grad_cam", "calibration_grad_cam"):
        caption = f"Grad-CAM on test patches of {target}. Yellow is evidence for the predicted class."
        yield Plot(name, caption, pictures(cams, ["title"], 5.8))
    yield table("Test patches dropped as blurred, pen-marked or masked", results["calibration_filter"], folded=True)


def calibration(results: Results) -> Iterator[Block]:
    if not results.config.get("calibration"):
        return
    yield from _experiments(results)
    for target, name, patches in _pictures_by_target(results, "before_after", "calibration_before_after"):
        caption = f"The source's patches before and after each translation, {target}'s test patches, and its template."
        yield Plot(name, caption, pictures(patches, ["title"], 5.8))
    shift = results["calibration_shift"].assign(shift=lambda rows: rows["verdict"] == SHIFT)
    figure = heat_maps(shift, "distance", ["method", "network"], rows="arm", digits="z.3f", marked="shift")
    yield Plot(
        "calibration_shift", "Distance to the target before (none) and after. A star marks the verdict “shift”.", figure
    )
    yield table("BBSD and MMD before and after", results["calibration_shift"], folded=True)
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
    yield table("Rank-sum tests of colour, not adjusted", distances, folded=True)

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
    caption = (
        "The CycleGANs. Seam is the gap between overlapping tiles; it and the darkening of glass are in grey levels"
    )
    yield table(caption, results["calibration_translators"])
