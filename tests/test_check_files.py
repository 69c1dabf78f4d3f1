"""What `check` learns from slides and annotation files, and what it says of them."""

import json
import os
import re
import shutil
import warnings

import matplotlib
import numpy as np
import pandas as pd
import pytest
from folders import APERIO, GRAINY, TISSUE, averaged, checked, picture, slide, spoil, text, warned
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image, ImageCms
from test_annotations import CLASSES, asap, box, coco, feature, imagescope

from scanshift.base.errors import InputError
from scanshift.pipeline.preflight import pixel_checks, probes
from scanshift.report.drawing import STYLE, bars
from scanshift.slides.fidelity import Fidelity, fidelity

PAIR = ["A/s1.tif", "B/s1.tif"]
SHAPES = [("Tumor", box(0, 0, 100, 100)), ("Stroma", box(100, 0, 200, 100))]
QUARTER = {"size": 32, "mpp": 2.0}
CUT = TISSUE[96:128, 96:128]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for path in PAIR:
        slide(path)


@pytest.fixture
def opened(monkeypatch):
    """The files whose header or tile was read."""
    files, examine = [], probes._examine
    monkeypatch.setattr(probes, "_examine", lambda file, *rest: files.append(file) or examine(file, *rest))
    return files


def test_all_damaged_slides_are_named_at_once():
    paths = [f"A/case{number}.tif" for number in range(40)]
    for path in paths:
        slide(path, TISSUE[:64, :64], compression="deflate")
    for number in (3, 17, 39):
        spoil(paths[number])
    with pytest.raises(InputError) as caught:
        checked([*paths, "B/s1.tif"])
    found = [re.search(r"row (\d+).*(case\d+)\.tif cannot be read", one).groups() for one in caught.value.problems]
    assert found == [("5", "case3"), ("19", "case17"), ("41", "case39")]


def test_of_cut_patches_a_sample_is_decoded_and_all_if_that_finds_damage(monkeypatch):
    monkeypatch.setattr(probes, "SAMPLED", 4)
    paths = [f"{scanner}/{number}.tif" for scanner in "AB" for number in range(10)]
    for path in paths:
        slide(path, CUT, compression="deflate")
    assert sum(probe.decoder is not None for probe in checked(paths).probes.values()) == 8
    for path in paths[:7]:
        spoil(path)
    with pytest.raises(InputError, match="7 problems"):
        checked(paths)


def test_only_new_and_changed_slides_are_read_again(opened, monkeypatch):
    os.mkdir(".snakemake")
    text("a.xml", asap(SHAPES))
    first = checked(PAIR, {"annotation": ["a.xml", ""]})
    with monkeypatch.context() as patch:
        patch.setattr(probes, "annotations_of", None)
        assert checked(PAIR, {"annotation": ["a.xml", ""], "label": "xy"}).probes == first.probes and len(opened) == 2
    before = os.stat("B/s1.tif")
    slide("B/s1.tif", mpp=0.25)
    os.utime("B/s1.tif", ns=(before.st_atime_ns, before.st_mtime_ns))
    slide("B/s2.tif")
    text("a.xml", asap(SHAPES[:1]))
    found = list(checked([*PAIR, "B/s2.tif"], {"annotation": ["a.xml", "", ""]}).probes.values())
    assert sorted(map(os.path.relpath, opened[2:])) == ["B/s1.tif", "B/s2.tif"]
    assert found[1].mpp == 0.25 and list(found[0].areas) == ["Tumor"]


def test_a_format_that_is_not_read_is_refused_with_its_command():
    text("B/s2.zarr/zarr.json")
    with pytest.raises(InputError, match=r"row 4.*raw2ometiff --rgb \S+s2.zarr \S+s2.ome.tif"):
        checked([*PAIR, "B/s2.zarr"])


LEVELS = {
    "picked": (GRAINY[::4, ::4], "fine detail in brightness"),
    "blurred": (np.asarray(Image.fromarray(GRAINY).reduce(8).resize((64, 64))), "fine detail in brightness"),
    "darker": (averaged(GRAINY, 4) - 3, "off by"),
    "elsewhere": (averaged(GRAINY, 4)[::-1], "does not show what level 0 shows"),
    "missing": (None, "fine detail in brightness"),
}


@pytest.mark.parametrize("kind", LEVELS)
def test_unlike_pyramids_are_reported_and_the_remedy_works(kind):
    level, told = LEVELS[kind]
    slide("A/s1.tif", GRAINY, [averaged(GRAINY, 4)] if level is not None else [GRAINY[::4, ::4]])
    slide("B/s1.tif", GRAINY, [level] if level is not None else [])
    assert re.search(f"{told}.*pyramid: false", warned(PAIR, patches=QUARTER))
    assert "pyramid" not in warned(PAIR, patches=QUARTER | {"pyramid": False})


def test_like_pyramids_give_no_warning_and_are_compared_once(monkeypatch):
    os.mkdir(".snakemake")
    for path, pixels in zip(PAIR, (GRAINY, 255 - (255 - GRAINY) // 2), strict=True):
        slide(path, pixels, [averaged(pixels, 4)])
    assert "pyramid" not in warned(PAIR, patches=QUARTER)
    monkeypatch.setattr(pixel_checks, "fidelity", None)
    assert "pyramid" not in warned(PAIR, patches=QUARTER)


def test_a_level_that_is_the_readers_own_reduction_is_faithful_and_glass_says_nothing():
    slide("a.tif", GRAINY, [np.asarray(Image.fromarray(GRAINY).resize((64, 64), Image.Resampling.LANCZOS))])
    found = fidelity("a.tif", 4)
    assert (found.detail, found.colour_detail, found.likeness) == pytest.approx((1, 1, 1), abs=0.01)
    assert fidelity("a.tif", 2) == Fidelity()
    slide("B/s1.tif", np.full_like(TISSUE, 240), [np.full((64, 64, 3), 240, np.uint8)])
    assert "No tissue was found on which to compare the pyramids of 'B'" in warned(PAIR, patches=QUARTER)


def test_an_svs_that_falls_back_to_openslide_is_recorded_and_reported_where_it_goes_with_the_scanner():
    full = np.pad(TISSUE, ((0, 1), (0, 1), (0, 0)), mode="edge")
    for path, compression in (("A/s1.svs", "jpeg"), ("B/s1.svs", 33005), ("C/s1.svs", 33005)):
        slide(path, full, [averaged(TISSUE, 4)], description=APERIO, compression=compression)
    found = checked(["A/s1.svs", "B/s1.svs"], patches=QUARTER).probes.values()
    assert [(one.decoder, one.interpolated[1]) for one in found] == [("tifffile", False), ("openslide", True)]
    assert "100% of the slides of B and 0% of A" in warned(["A/s1.svs", "B/s1.svs"], patches=QUARTER)
    assert "interpolates" not in warned(["B/s1.svs", "C/s1.svs"], patches=QUARTER)


def test_enlarged_slides_are_reported():
    slide("B/s1.tif", mpp=0.25)
    assert "1 slides of 'A' are enlarged from up to 0.5 to 0.25" in warned(PAIR, patches={"size": 32, "mpp": 0.25})
    assert "enlarged" not in warned(PAIR)


def test_the_automatic_scale_counts_every_slide():
    paths = [f"{scanner}/{number}.tif" for scanner in "AB" for number in range(8)]
    for path in paths:
        slide(path, TISSUE[:64, :64], mpp=0.25 if path == "A/0.tif" or path[0] == "B" else 0.5)
    assert checked(paths, patches={"size": 32}).patches.mpp == 0.5


def test_images_that_may_be_no_slides_or_have_a_stock_scale_are_reported():
    assert not re.search("grey|nearly black|exactly 1", warned(PAIR))
    slide("B/s1.tif", TISSUE // 6, mpp=1)
    slide("A/s2.tif", TISSUE[..., 0])
    told = warned([*PAIR, "A/s2.tif"])
    assert "'A/s2.tif' are grey" in told and "of B are nearly black" in told and "'B/s1.tif' state exactly 1" in told


def test_an_ignored_profile_is_reported_and_a_broken_one_is_refused_only_if_applied():
    slide("A/s1.tif", iccprofile=ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    slide("B/s2.tif", iccprofile=b"none" * 40)
    assert "Slides of 'A' carry an ICC profile, which is ignored" in warned(PAIR)
    with pytest.raises(InputError, match=r"s2\.tif cannot be read"):
        checked([*PAIR, "B/s2.tif"], patches={"size": 32, "icc": "apply"})


@pytest.mark.parametrize(
    ("image", "told"),
    [
        ("A/s1.tif", "c.json lists no image for 1 slides: 'B/s1.tif'"),
        ("s2.tif", "c.json is not used"),
        ("s1.tif", "the image 's1.tif' of c.json labels 'A/s1.tif', 'B/s1.tif'"),
    ],
)
def test_a_coco_file_that_does_not_give_each_slide_its_own_shapes_is_reported(image, told):
    text("c.json", coco(SHAPES, image=image))
    assert told in warned(PAIR, annotations="c.json", classes=CLASSES)


def test_slides_of_unlike_sizes_never_share_shapes():
    slide("B/s1.tif", TISSUE[:200])
    text("c.json", coco(SHAPES, image="s1.tif"))
    with pytest.raises(InputError, match=r"unlike sizes: A/s1.tif \(256 x 256 px\), B/s1.tif \(256 x 200 px\)"):
        checked(PAIR, annotations="c.json", classes=CLASSES)


def test_a_rows_file_that_gives_nothing_is_reported():
    text("a.json", coco(SHAPES, image="other.tif"))
    text("b.geojson", json.dumps([feature("Tumor", [5, 5], "Point")]))
    told = warned(PAIR, {"annotation": ["a.json", "b.geojson"]})
    assert "names for 'A/s1.tif' list no image" in told and "'B/s1.tif' hold no area" in told


def test_a_stated_size_or_scale_and_an_orientation_are_compared_with_the_slides():
    content = json.loads(coco(SHAPES, image="s1.tif"))
    for side, expected in ((256, False), (128, True)):
        content["images"][0] |= {"width": side, "height": side}
        text("a.json", json.dumps(content))
        text("b.xml", imagescope(SHAPES).replace("<Annotations", f'<Annotations MicronsPerPixel="{128 / side}"', 1))
        slide("B/s1.tif", extratags=[(274, "H", 1, 6 if expected else 1)])
        told = warned(PAIR, {"annotation": ["a.json", "b.xml"]}, classes=CLASSES)
        for part in ("px for A/s1.tif, which has 256 x 256", "µm/px for B/s1.tif, which has 0.5", "turned upright"):
            assert (part in told) == expected


def test_a_mask_of_another_shape_stops_a_calibration_before_it_starts():
    picture("mask.png", np.ones((10, 30), np.uint8))
    with pytest.raises(InputError, match=r"row 3: The mask \S+ is 30 x 10 px"):
        checked(PAIR, {"mask": ["", "mask.png"]}, calibration={"source": "A", "target": "B", "template_organ": "lung"})


def test_an_alphabetical_order_is_flagged_where_it_decides_a_label():
    shutil.copy("A/s1.tif", "A/s2.tif")
    paths, labels = [*PAIR, "A/s2.tif"], {"label": ["BCC", "BCC", "benign"]}
    assert "alphabetical order ('BCC', 'benign'): 1 patients" in warned(paths, labels | {"patient": "ppp"})
    assert "alphabetical" not in warned(paths, labels)
    assert "alphabetical" not in warned(paths, labels | {"patient": "ppp"}, classes={"benign": [], "BCC": []})


@pytest.mark.parametrize("patient", ["unknown", "N/A", "-"])
def test_a_placeholder_for_the_patient_is_reported(patient):
    shutil.copy("A/s1.tif", "A/s2.tif")
    paths, told = [*PAIR, "A/s2.tif"], f"2 specimens count as one patient, '{patient}'"
    assert told in warned(paths, {"patient": [patient] * 3})
    with pytest.raises(InputError, match=told):
        checked(paths, {"patient": [patient] * 3, "split": ["test", "test", "train"]})


def test_chinese_japanese_and_korean_names_have_their_own_signs_in_figures():
    drawn = []
    for axis, hue in (("扫描仪", "腫瘍"), ("スキャ", "腫瘍"), ("扫描仪", "종양")):
        with matplotlib.rc_context(STYLE), warnings.catch_warnings():
            warnings.simplefilter("error")  # matplotlib warns of a sign that no font has
            figure = bars(pd.DataFrame({"scanner": [axis], "f1": [0.5], "class": [hue]}), "scanner", "f1", "class")
            drawn.append(FigureCanvasAgg(figure).print_to_buffer()[0])
    assert len(set(drawn)) == 3
