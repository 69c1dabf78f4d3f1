import json
import os
from collections import Counter
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from folders import GRAINY, TISSUE, averaged, begun, picture, rows_in, slide, spoil, text
from hypothesis import given
from hypothesis import strategies as st
from test_annotations import asap, box, coco, feature, qupath
from vendors import write_dicom, write_mrxs

from scanshift.base.errors import InputError
from scanshift.pipeline.preflight.init import init
from scanshift.pipeline.preflight.inventory import Reason
from scanshift.study.splits import balanced_splits

SHAPES = [("Tumor", box(0, 0, 100, 100))]
SMALL = TISSUE[::8, ::8]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def pair(*specimens, **options):
    for name in specimens or ["s1"]:
        for scanner in "AB":
            slide(f"slides/{scanner}/{name}.tif", **options)


def test_every_file_is_taken_or_left_out_with_its_reason():
    pair()
    slide("slides/Akoya/s1.qptiff")
    write_mrxs(Path("slides/A/s2.mrxs"), TISSUE, (0, 0), (256, 256), 0.5)
    text("slides/A/s1.xml", asap(SHAPES))
    slide("slides/B/damaged.tif", compression="deflate")
    spoil("slides/B/damaged.tif")
    os.symlink("s1.tif", "slides/B/again.tif")
    os.symlink("..", "slides/B/loop")
    os.symlink("gone.tif", "slides/B/dangling.tif")
    images = {
        "A/s1.jpg": Reason.PREVIEW,
        "A/s1_label.png": Reason.PREVIEW,
        "A/caseThumb2.png": Reason.PREVIEW,
        "thumbnails/s1.png": Reason.PREVIEW,
        "A/s1_mask.tif": Reason.MASK,
        "tissue_masks/s1.png": Reason.MASK,
        "stitches/s1.jpg": Reason.OUTPUT,
        "qc/s1.tif/s1.tif_mask_use.png": Reason.OUTPUT,
        "qc/s1.tif/s1.tif_fuse.png": Reason.OUTPUT,
        "A/two\nlines.png": Reason.ODD_NAME,
        "figure.png": Reason.UNPLACED,
    }
    for name in images:
        picture(f"slides/{name}", SMALL)
    picture("slides/B/regions.png", (TISSUE[..., 1] > 150).astype(np.uint8))
    others = {
        "Philips/s1.isyntax": Reason.UNREADABLE,
        "Olympus/s1.vsi": Reason.UNREADABLE,
        "A/s1.qpdata": Reason.UNREADABLE,
        "A/s9.xml": Reason.NO_SLIDE,
        "A/notes.txt": Reason.UNKNOWN,
        "A/._s1.tif": Reason.HIDDEN,
    }
    for name in [*others, "Olympus/_s1_/stack1/frame_t.ets", "Z/s1.ome.zarr/.zgroup", "results/report.html"]:
        text(f"slides/{name}")

    told, rows, _ = begun()
    assert [row["path"] for row in rows] == [
        f"slides/{name}" for name in ("A/s1.tif", "A/s2.mrxs", "Akoya/s1.qptiff", "B/s1.tif")
    ]
    assert rows[0]["annotation"] == "slides/A/s1.xml"
    found = {file: why for file, why, _ in map(dict.values, rows_in("left_out.csv"))}
    assert found == images | others | {
        "B/regions.png": Reason.MASK,
        **dict.fromkeys(("A/s2/", "Olympus/_s1_/"), Reason.PART),
        **dict.fromkeys(("B/damaged.tif", "B/dangling.tif", "Z/s1.ome.zarr/"), Reason.UNREADABLE),
        **dict.fromkeys(("B/again.tif", "B/loop/"), Reason.TWICE),
        "results/": Reason.OUTPUT,
    }
    assert all(command in told for command in ("isyntax2raw", "bfconvert", "raw2ometiff"))


def test_a_class_or_a_folder_may_be_named_like_a_preview():
    for scanner in "AB":
        picture(f"slides/preview/{scanner}/s1_macro.png", SMALL)
        picture(f"slides/preview/{scanner}/s2_micro.png", SMALL)
    _, rows, study = begun("preview/{scanner}/{specimen}_{label}.png")
    assert len(rows) == 4 and study["patches"]["size"] == 32 and not os.path.exists("left_out.csv")


def test_dicom_files_are_grouped_by_series():
    for number in (1, 2):
        for level in (1, 0):
            pixels, scale = averaged(TISSUE, 2**level), {"mpp": 0.5 * 2**level}
            write_dicom(Path(f"slides/A/case{number}_{level}.dcm"), pixels, number, **scale)
            write_dicom(Path(f"slides/B/case{number}/{level}.dcm"), pixels, 10 + number, **scale)
            uid = f"1.2.826.0.1.3680043.8.{number}{level}"
            write_dicom(Path("slides/C", uid), pixels, 20 + number, container=f"case{number}", **scale)
    write_dicom(Path("slides/B/case1/big.dcm"), np.tile(TISSUE, (2, 2, 1)), 11, kind="OVERVIEW")
    write_dicom(Path("slides/A/stray.dcm"), TISSUE, 99, kind="LABEL")
    told, rows, _ = begun()
    assert [(row["scanner"], row["specimen"]) for row in rows] == [(s, f"case{n}") for s in "ABC" for n in (1, 2)]
    assert all(row["path"].removesuffix(".dcm").endswith("0") for row in rows)
    assert f"{Reason.PART} (7)" in told and f"{Reason.NOT_WHOLE_SLIDE} (1): 'A/stray.dcm'" in told


def test_specimens_with_unlike_mixes_of_classes_still_fill_every_split():
    for number, mix in enumerate([*combinations("abcde", 2), *combinations("abcde", 3)][:12]):
        for scanner in "AB":
            for label in mix:
                picture(f"slides/{scanner}/{label}/s{number}.png", SMALL)
    _, rows, study = begun("{scanner}/{label}/{specimen}.png")
    assert Counter({row["specimen"]: row["split"] for row in rows}.values()) == {"train": 7, "val": 2, "test": 3}
    assert {row["label"] for row in rows if row["split"] == "train"} == set("abcde") and "models" in study


@given(st.lists(st.sets(st.sampled_from("abcde"), min_size=1), min_size=8, max_size=60))
def test_splits_keep_near_their_shares_whatever_the_mixes(mixes):
    splits = Counter(balanced_splits({str(i): {"scanner", *mix} for i, mix in enumerate(mixes)}, 0).values())
    assert splits["test"] and abs(splits["test"] - 0.25 * len(mixes)) < 2.5
    assert abs(splits["train"] - 0.6 * len(mixes)) < 2.5


def test_an_unknown_scale_waits_for_the_sheet():
    pair()
    picture("slides/C/s1.png", TISSUE[:, :250])
    told, _, study = begun()
    assert study["patches"]["mpp"] == "auto" and "'C' state no µm per pixel" in told


def test_images_smaller_than_the_usual_patch_get_a_smaller_one():
    slide("slides/A/s1.tif", TISSUE[:150], mpp=0.25)
    slide("slides/B/s1.tif")
    assert begun()[2]["patches"] | {"max_per_slide": 0} == {"size": 64, "mpp": 0.5, "max_per_slide": 0}


def test_names_that_the_sheets_reader_would_refuse_are_mended():
    for scanner, patient, label in (("CS2", 1, "Tumor"), ("cs2", 2, "tumor"), ("cs2", 3, "tumor"), ("b", 1, "tumor")):
        slide(f"slides/p{patient}/{label}/HE_{scanner}.ome.tif", TISSUE[:64, :64])
    told, rows, study = begun("{patient}/{label}/{specimen}_{scanner}.tif")
    assert {row["scanner"] for row in rows} == {"cs2", "b"} and list(study["classes"]) == ["tumor"]
    assert {row["specimen"] for row in rows} == {"p1/HE", "p2/HE", "p3/HE"} and "written as 'cs2'" in told


def test_models_that_could_not_be_tested_are_commented_out_and_the_normal_class_comes_first():
    pair()
    for scanner, name in (("A", "benign"), ("B", "Benign")):
        text(f"slides/{scanner}/s1.xml", asap([("BCC", box(0, 0, 99, 99)), (name, box(100, 0, 200, 99))]))
    told, _, study = begun()
    assert "models" not in study and "`models` is commented out" in told
    assert list(study["classes"]) == ["benign", "BCC"] and "order is a guess" in told


def test_many_scanners_get_enough_resamples():
    for scanner in range(34):
        picture(f"slides/{scanner}/s1.png", SMALL)
    assert begun()[2]["n_resamples"] >= 34 * 33 / 2 / 0.05


def test_nothing_is_written_where_no_study_could_run():
    for scanner in "AB":
        picture(f"slides/{scanner}/s1.png", TISSUE[:10, :12])
    with pytest.raises(InputError, match=r"(?s)Nothing was written.*smaller than a patch"):
        list(init(Path("slides"), Path("out")))
    os.remove("slides/B/s1.png")
    text("slides/B/s1.isyntax")
    with pytest.raises(InputError, match=r"(?s)two scanners are needed.*isyntax2raw"):
        list(init(Path("slides"), Path("out")))
    assert os.listdir() == ["slides"]


def test_a_users_own_left_out_file_is_kept():
    pair()
    text("slides/notes.txt")
    text("left_out.csv", "mine")
    assert "is not scanshift's" in begun()[0] and Path("left_out.csv").read_text() == "mine"


def test_unlike_pyramids_make_the_study_read_level_0():
    slide("slides/A/s1.tif", GRAINY, [GRAINY[::2, ::2]], mpp=0.25)
    slide("slides/B/s1.tif", averaged(TISSUE, 2)[:, :120])
    assert begun()[2]["patches"]["pyramid"] is False


def test_a_coco_file_in_one_scanners_folder_labels_no_other_scanners_slides():
    pair()
    text("slides/A/coco.json", coco(SHAPES, image="s1.tif"))
    _, rows, study = begun()
    assert [row["annotation"] for row in rows] == ["slides/A/coco.json", ""] and "annotations" not in study


def test_a_coco_image_that_fits_slides_of_unlike_sizes_labels_neither():
    slide("slides/A/s1.tif")
    slide("slides/B/s1.tif", TISSUE[:230])
    text("slides/coco.json", coco(SHAPES, image="s1.tif"))
    told, _, study = begun()
    assert "annotations" not in study and f"{Reason.AMBIGUOUS} (1): 'coco.json'" in told


def test_annotation_files_that_give_nothing_are_named():
    pair("s1", "s2")
    text("slides/A/s1.geojson", json.dumps([feature("Tumor", [5, 5], "Point")]))
    text("slides/A/s2.geojson", qupath([]))
    text("slides/A/s2.xml", asap(SHAPES))
    text("slides/B/s1.json", '{"objective": 20}')
    text("slides/other.json", coco(SHAPES, image="absent.tif"))
    told, rows, _ = begun()
    assert [row["annotation"] for row in rows] == ["slides/A/s1.geojson", "slides/A/s2.xml", "", ""]
    assert "'slides/A/s1.tif' hold no named area" in told and f"{Reason.SECOND_FILE} (1): 'A/s2.geojson'" in told
    assert f"{Reason.UNREADABLE} (1): 'B/s1.json'" in told and f"{Reason.NO_SLIDE} (1): 'other.json'" in told
