"""Planted differences are named for a model that feels only one of them."""

from itertools import combinations

import cv2
import numpy as np
import pytest
import torch
from lab import rows_of

from scanshift.base.columns import TABLES
from scanshift.base.tables import as_tables
from scanshift.demo.cohort import write_pyramid
from scanshift.demo.tissue import section
from scanshift.models.device import CPU
from scanshift.report.blocks import Results
from scanshift.report.causes import cause_sentence
from scanshift.shift.model_causes import ExplainedModel, find_cause, model_causes
from scanshift.slides.appearance import grey, sharpness
from scanshift.slides.arrays import PixelStore
from scanshift.slides.matching import match
from scanshift.slides.recutting import Frame, recut
from scanshift.slides.tiling import tile_cohort
from scanshift.study.cohort import Cohort
from scanshift.study.config import Matching
from scanshift.study.settings import Patches
from scanshift.study.sheet import Slide

TISSUE = section("a", 352, ["Dermis", "SCC", "Epidermis"]).pixels
PATCHES = Patches(size=32, mpp=None, min_tissue_share=0.9)


def zoomed(pixels):
    return cv2.resize(pixels, None, fx=1.5, fy=1.5, interpolation=cv2.INTER_LANCZOS4)


def tilted(pixels):
    turn = cv2.getRotationMatrix2D((176, 176), 50, 1)
    return cv2.warpAffine(pixels, turn, (352, 352), flags=cv2.INTER_LANCZOS4, borderMode=cv2.BORDER_REPLICATE)


PLANT = {
    "colour": lambda pixels: np.rint(0.8 * pixels + [30, 50, 45]).astype(np.uint8),
    "sharpness": lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 0.7),
    "orientation": lambda pixels: np.ascontiguousarray(np.rot90(pixels)),
    "scale": zoomed,
    "tilt": tilted,
    "mirror": lambda pixels: np.ascontiguousarray(pixels[:, ::-1]),
    "noise": lambda pixels: (pixels + np.random.default_rng(0).integers(2, size=pixels.shape)).astype(np.uint8),
}
FEELS = {
    "colour": lambda patch: np.mean(patch[..., 0].astype(float) - patch[..., 1]),
    "sharpness": lambda patch: sharpness(grey(patch)),
    "orientation": lambda patch: (grey(patch)[:, :16].mean() - grey(patch)[:, 16:].mean()) / grey(patch).std(),
    "scale": lambda patch: (grey(patch)[10:22, 10:22].mean() - grey(patch).mean()) / grey(patch).std(),
    "noise": lambda patch: int(patch.sum()) % 2,
}


class Threshold(torch.nn.Module):
    """Calls a patch by one number, at that number's median on its own scanner."""

    def __init__(self, measure, patches):
        super().__init__()
        self.measure, self.median = measure, np.median(np.unique([measure(patch) for patch in patches]))

    def forward(self, patches):
        return torch.tensor([[self.median, self.measure(patch)] for patch in patches.numpy()])


class Redness(torch.nn.Module):
    def forward(self, images):
        return 50 * (0.905 - images[:, :1].mean(dim=(2, 3)))


def rescanned(tmp_path, planted, patches=PATCHES, mpps=(None, None)):
    second = TISSUE
    for name in planted:
        second = PLANT[name](second)
    cohorts = []
    for scanner, pixels, mpp in zip("ab", (TISSUE, second), mpps, strict=True):
        file = tmp_path / f"{scanner}.tif"
        write_pyramid(file, pixels, mpp)
        cohorts.append(Cohort(scanner, (Slide(file.name, str(file), scanner, "s", "s", "test"),), None, ""))
    index = tile_cohort(cohorts[0], patches, {})[0]
    index, findings = match(index, *cohorts, patches, Matching(max_per_specimen=64), tmp_path / "pairs.npy")
    return index.reset_index(drop=True), PixelStore(tmp_path / "pairs.npy"), tuple(cohorts), findings["registration"]


def causes_of(tmp_path, planted, felt, cutoff=None):
    index, pairs, cohorts, registrations = rescanned(tmp_path, planted)
    frames = recut(index, pairs, cohorts, registrations, PATCHES)[1]
    scans = {"a": frames[Frame()][0], "b": frames[max(frames)][1]}
    models = [
        ExplainedModel(name, source, Threshold(FEELS[name], scans[source]), cutoff=cutoff)
        for name in felt
        for source in "ab"
    ]
    settings = {"cohorts": cohorts, "patches": PATCHES, "max_patches": 64}
    return model_causes(index, pairs, registrations, models, {}, CPU, **settings)["model_causes"]


THREE = ("colour", "sharpness", "orientation")


@pytest.mark.parametrize("planted", [(), *combinations(THREE, 1), *combinations(THREE, 2)], ids="+".join)
def test_colour_blur_and_turns_are_named_alone_and_in_pairs_in_both_directions(tmp_path, planted):
    rows = causes_of(tmp_path, planted, THREE)
    assert [(row["source"], row["target"]) for row in rows] == [("a", "b"), ("b", "a")] * 3
    assert [row["cause"] for row in rows] == [name if name in planted else None for name in THREE for _ in "ab"]
    for row in [row for row in rows if row["cause"]]:
        for name in planted:
            removed = row[f"removed_by_{name}"]
            assert removed > 0.5 if name == row["cause"] else abs(removed) < 0.1


@pytest.mark.parametrize(
    ("planted", "felt", "cause"),
    [
        (("scale", "colour"), "scale", "scale"),
        (("scale", "orientation"), "scale", "scale"),
        (("tilt", "colour"), "orientation", "orientation"),
        (("mirror",), "orientation", "orientation"),
        (("noise",), "noise", "unexplained"),
    ],
)
def test_scale_any_turn_and_what_cannot_be_undone(tmp_path, planted, felt, cause):
    assert [row["cause"] for row in causes_of(tmp_path, planted, [felt])] == [cause, cause]


def test_calls_are_made_at_the_models_cutoff(tmp_path):
    assert [row["n_changed"] for row in causes_of(tmp_path, ["orientation"], ["orientation"], cutoff=0.999)] == [0, 0]


def test_a_recut_patch_is_the_second_scan_as_it_lies(tmp_path):
    frames = recut(*rescanned(tmp_path, ["orientation"]), PATCHES)[1]
    assert set(frames) == {Frame(), Frame(turned=True)}
    assert np.array_equal(frames[Frame(turned=True)], np.rot90(frames[Frame()], axes=(2, 3)))


def test_what_the_study_already_evens_out_is_no_difference(tmp_path):
    patches = Patches(size=32, mpp=1.5, orientation="random")
    frames = recut(*rescanned(tmp_path, ["scale", "orientation"], patches, mpps=(1.5, 1)), patches)[1]
    assert set(frames) == {Frame()}


def test_two_differences_that_each_change_the_same_calls_are_both_named():
    def changed(undone):
        return np.arange(60) < (0 if {"colour", "sharpness"} <= undone else 20)

    row = find_cause(THREE, changed)
    assert (row["cause"], row["removed_by_colour"], row["removed_together"]) == ("colour and sharpness", 0, 1)


def test_calls_that_only_flicker_seldom_name_a_cause():
    rng = np.random.default_rng(0)
    named = [find_cause(THREE, lambda undone: rng.random(64) < 0.12)["cause"] for _ in range(500)]
    assert np.mean([cause not in (None, "unexplained") for cause in named]) < 0.15


def test_nothing_is_undone_where_hardly_a_call_changes():
    asked = []
    row = find_cause(THREE, lambda undone: asked.append(undone) or np.arange(50) < 4)
    assert row == {"cause": None, "n_patches": 50, "n_changed": 4} and asked == [frozenset()]


def sentence(**row):
    cell = {"model": "m", "source": "a", "target": "b"}
    tables = as_tables({"model_causes": [cell | {"n_patches": 50, "n_changed": 20} | row]}, TABLES)
    return cause_sentence(Results(tables, None, {}), **cell)


@pytest.mark.parametrize(
    ("row", "words"),
    [
        ({"cause": "colour", "removed_by_colour": 0.9}, "undoing it removes 90% of the 20 changed calls on 50"),
        ({"cause": "scale and colour", "removed_by_scale": 0.5, "removed_by_colour": 0.4}, "undoing colour 40%."),
        ({"cause": "colour and sharpness", "removed_together": 0.8}, "undoing all removes 80%"),
        ({"cause": "unexplained", "removed_together": 0.1}, "The cause is unexplained"),
        ({"cause": None, "n_changed": 3}, "too few to tell"),
    ],
)
def test_the_cause_is_told_with_its_evidence(row, words):
    assert words in sentence(**row)


def test_nothing_is_said_of_a_cause_where_no_call_changes():
    assert sentence(cause=None, n_changed=0) == ""


def test_a_study_blames_the_colours_of_a_turned_scanner_for_a_model_that_reads_colour(new_lab):
    """p1000 is turned, and differs in colour. The model calls a patch by its mean red."""
    lab = new_lab(rows_of(["cs2", "p1000"], ["train"] * 2 + ["test"] * 5), encoders={}, matching={}).generate()
    torch.export.save(torch.export.export(Redness(), (torch.zeros(2, 3, 32, 32),)), lab.folder / "red.pt2")
    lab.study["models"] = {"red": {"checkpoint": "red.pt2", "source": "cs2", "mean": [0] * 3, "std": [1] * 3}}
    lab.run("tables")
    (row,) = lab.table("model_causes").to_dict("records")
    assert (row["model"], row["source"], row["target"], row["cause"]) == ("red", "cs2", "p1000", "colour")
    assert row["removed_by_colour"] > 0.8 and abs(row["removed_by_orientation"]) < 0.1
    assert list(lab.table("summary")["cause"]) == ["colour"]
