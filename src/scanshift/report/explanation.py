"""Sections on why scanners differ, on the same tissue through two of them, and on the choice of an encoder."""

from collections.abc import Iterator

import pandas as pd
from PIL import Image

from scanshift.base.palette import class_colour
from scanshift.base.rows.common import CELL
from scanshift.base.tables import ALL, both_ways, off_diagonal, select
from scanshift.report.blocks import Block, Plot, Results, interval, table
from scanshift.report.causes import model_causes
from scanshift.report.drawing import curves, legend, pictures, violins
from scanshift.report.matrices import heat_maps
from scanshift.slides.maps import Area, with_cells

MAPS_A_MODEL = 4
MAX_OVERLAYS = 10


def causes(results: Results) -> Iterator[Block]:
    yield from model_causes(results)
    yield table(
        "Why the scanners differ to each encoder, which need not be what harms a model. These causes follow rules of "
        "thumb, and are named only where MMD found a shift. “Left” is the share of MMD that remains",
        results["causes"],
        *("encoder", "source", "target", "cause", "left_after_colour", "left_at_equal_mix"),
        *("colour_distance", "sharpness_ratio", "orientation_difference"),
    )
    caption = "Colour, sharpness and orientation of patches. Colours run from 0 to 1, and hue is an angle in turns."
    values = results["appearance_patches"]
    yield Plot("appearance", caption, violins(values, "scanner"))
    by_class = values[values["metric"].isin(["brightness", "contrast", "hue", "saturation"])].sort_values(
        "class", kind="stable"
    )
    yield Plot("appearance_by_class", "Colour by class.", violins(by_class, "scanner", ["class", "metric"]))
    tests = results["appearance_tests"]
    figure = heat_maps(both_ways(select(tests, **{"class": ALL})), "wasserstein", ["metric"], digits=".3f")
    yield Plot("appearance_distances", "Wasserstein distances between those distributions.", figure)
    yield table("Rank-sum tests, not adjusted", tests, folded=True)
    layers = off_diagonal(results["layers"])
    layers = pd.concat([both_ways(select(layers, kind="encoder")), select(layers, kind="model")])
    means = layers.groupby(["kind", "network", "target", "depth"], as_index=False).agg(shift=("relative", "mean"))
    means = means[means.groupby(["kind", "network"])["depth"].transform("max") > 1]
    caption = (
        "Representation shift from the first stage to the last: the Wasserstein distance between pooled "
        "activations, in units of their sd and averaged over sources. A falling line means that the network "
        "removes the difference."
    )
    yield Plot("layers", caption, curves(means, "depth", "shift", "target", ["kind", "network"], style=".-"))


def _disagreement_map(slide: pd.Series, cells: pd.DataFrame) -> Image.Image:
    fills = (f"{class_colour(not agrees)}80" for agrees in cells["agrees"])
    places = cells[["x", "y", "extent"]].to_numpy()
    return with_cells(slide["image"].convert("L"), Area(*slide["area"]), places, fills, outlined=True)


def _disagreement_maps(results: Results) -> pd.DataFrame:
    """For each model, at the pair of scanners where it agrees least."""
    rows = []
    for cell in results["agreement"].sort_values("agreement", kind="stable").groupby("model").head(1).itertuples():
        own = select(results["disagreement"], model=cell.model, source=cell.source, target=cell.target)
        slides = results.pictured("map").drop_duplicates("title")
        for _, slide in slides[slides["title"].isin(own["path"])].head(MAPS_A_MODEL).iterrows():
            cells = select(own, path=slide["title"])
            move = f"{cell.model}, {cell.source} to {cell.target}"
            rows.append({"move": move, "specimen": cells["specimen"].iloc[0], "image": _disagreement_map(slide, cells)})
    return pd.DataFrame(rows, columns=["move", "specimen", "image"])


def matched(results: Results) -> Iterator[Block]:
    registration, agreement = results["registration"], results["agreement"]
    if registration.empty:
        return
    done = select(registration, status="registered")
    residual = f", with a median residual of {done['residual'].median():.2f} patch pixels" if len(done) else ""
    yield f"{len(done)} of {len(registration)} pairs of scans were registered{residual}."
    columns = "source", "target", "specimen", "method", "status", "residual", "rotation", "scale", "mirrored", "patches"
    yield table(
        "Registrations, failures first", registration.sort_values("patches", na_position="first"), *columns, folded=True
    )
    pair = ["source", "target"]
    overlays = results.pictured("overlay").drop_duplicates(pair).head(MAX_OVERLAYS)
    yield Plot(
        "overlays",
        "One scan in green and the other in magenta. Where they agree, tissue is grey.",
        pictures(overlays, pair),
    )
    yield Plot(
        "matched", "The same tissue on both scanners.", pictures(results.pictured("matched").head(MAX_OVERLAYS), pair)
    )
    if len(agreement):
        yield (
            "A prediction that does not change cannot change accuracy. On matched, held-out patches, the upper "
            "limit of disagreement therefore bounds the change in plain (not class-balanced) accuracy, with no "
            "labels at all."
        )
    caption = "The share of matched test patches on which a model's prediction stays the same."
    yield Plot("agreement", caption, heat_maps(agreement, "agreement", ["model"], limits=(0.3, 1)))
    figures = ("agreement", interval("agreement", 3)), ("change in score", interval("score_change")), "accuracy_bound"
    caption = "Agreement, with the verdict's one-sided limits, and the bound on the change in accuracy"
    yield table(caption, agreement, *CELL, *figures, ("patches", "n_patches"), folded=True)
    figure = legend(pictures(_disagreement_maps(results), ["move", "specimen"]), ["same", "changed"], "prediction")
    yield Plot("disagreement", "Where predictions change, for each model's worst pair of scanners.", figure)
    yield table(
        "Does a patch find its match among all other patches of its specimen on both scanners?",
        results["retrieval"],
        *("encoder", "source", "target", ("cosine similarity", interval("cosine"))),
        *(("top 1", interval("top1")), ("top 10", interval("top10")), "candidates"),
    )


def encoders(results: Results) -> Iterator[Block]:
    yield table(
        "Best first. The robustness index is 1 if a patch's neighbours share its class and not its scanner, and "
        "0 for the reverse. F1 (of a linear probe), MMD and retrieval are those of the worst pair of scanners. "
        "Intervals are by specimen",
        results["ranking"],
        *("encoder", ("robustness index", interval("robustness_index")), ("worst F1", interval("worst_f1"))),
        *(("MMD", interval("mmd", 3)), ("PAD*", interval("pad")), ("top-1 retrieval", interval("top1"))),
    )
