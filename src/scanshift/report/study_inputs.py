"""Sections on what went in: the slides, the settings and the versions."""

from collections.abc import Iterator

import pandas as pd
import yaml

from scanshift.base.tables import select
from scanshift.report.blocks import Block, Code, Plot, Results, Warnings, table
from scanshift.report.drawing import curves, legend, pictures
from scanshift.study.network_notes import assumption

SLIDES_A_SCANNER = 2
PARTS = ["slide", "tissue", "grid"]


def warnings(results: Results) -> Iterator[Block]:
    texts = list(results["notes"]["text"])
    if missed := [job["job"] for job in results.provenance["jobs"] if job["missed_gpu"]]:
        texts.append(f"{len(missed)} jobs asked for a GPU, found none and ran on the CPU, such as “{missed[0]}”.")
    if random := [entry["source"] for entry in results.provenance["weights"] if entry["random"]]:
        texts.append(f"These networks started from random weights: {', '.join(dict.fromkeys(random))}.")
    texts += filter(None, (assumption(entry["source"], entry) for entry in results.provenance["weights"]))
    yield Warnings(list(dict.fromkeys(texts)))


def _thumbnails(results: Results) -> pd.DataFrame:
    """The first slides of each scanner, after those that gave no patch."""
    slides = results.pictured("slide")
    empty = slides["title"].isin(select(results["slides"], kept=0)["path"])
    chosen = pd.concat([slides[empty], slides[~empty]]).groupby("scanner").head(SLIDES_A_SCANNER)["title"]
    return results.pictures[results.pictures["kind"].isin(PARTS) & results.pictures["title"].isin(chosen)]


def quality(results: Results) -> Iterator[Block]:
    design, slides = results["design"], results["slides"]
    columns = "scanner", "slides", "specimens", ("patients or specimens", "units"), ("shared", "shared_units")
    yield table(
        "Design", design, *columns, "train", "val", "test", ("µm/px", "mpp"), ("slides with an ICC profile", "icc")
    )
    counts = slides.groupby("scanner")[["kept", "background", "unlabelled", "over_cap", "skipped_shapes"]].sum()
    for flag in ("giving no patch", "pale", "blurred"):
        flagged = select(results["quality"], flag=flag)["scanner"].value_counts()
        counts[f"slides {flag}"] = flagged.reindex(counts.index, fill_value=0)
    yield table("Patches kept, and dropped by reason", counts.reset_index())
    classes = list(results.config.get("classes") or [])
    for number, (scanner, own) in enumerate(_thumbnails(results).groupby("scanner"), 1):
        figure = legend(pictures(own, ["title", "kind"], 1.8), classes, "class")
        yield Plot(f"slides_{number}", f"Slides of {scanner}, each with its tissue mask and its labelled grid.", figure)
    yield Plot(
        "slide_sizes", "Sizes of the scanned areas in pixels.", curves(slides, "width", "height", "scanner", style=".")
    )
    yield table("Every slide", slides, folded=True)


def settings(results: Results) -> Iterator[Block]:
    provenance = results.provenance
    yield ", ".join(f"{name} {version}" for name, version in provenance["versions"].items()) + "."
    yield Code(
        "Settings, with every default", yaml.safe_dump(results.config, sort_keys=False, allow_unicode=True), folded=True
    )
    for name, caption in (
        ("weights", "Weights, and how each network is fed"),
        ("inputs", "Digests of the inputs"),
        ("jobs", "Devices"),
    ):
        yield table(caption, pd.DataFrame(provenance[name]), folded=True)
