"""After each change, exactly the jobs that it touches run again, and the tables equal those of a run from scratch."""

import os
import shutil
import time
from itertools import combinations, permutations, product

import pytest
from lab import STUDY, rows_of, tables_in

from scanshift.base.tables import select

THREE = ["cs2", "gt450", "nz20"]
POOLED = {"train_pooled", "encode_pooled", "pad pooled"}
ALL_SCANNERS = {"compare_appearance", "project", "rank_encoder tiny", "pad tiny", "review_design", "aggregate"}
OF_A_SCANNER = [
    "tile",
    "pixels",
    "measure_appearance",
    "features tiny",
    "encode_sample tiny",
    "train tuned",
    "train head",
]
OF_A_PAIR = ["mmd tiny", "match", "match_pixels", "score_matched", "find_causes"]


def touching(changed):
    cells = [f"{a} {b}" for a, b in product(THREE, repeat=2) if changed in (a, b)]
    pairs = [f"{a} {b}" for a, b in combinations(THREE, 2) if changed in (a, b)]
    return (
        {f"encode {changed} 0", *(f"{rule} {changed}" for rule in OF_A_SCANNER)}
        | {f"{rule} {cell}" for rule in ("predict", "bbsd") for cell in cells}
        | {f"accept {a} {b}" for a, b in permutations(THREE, 2) if changed in (a, b)}
        | {f"{rule} {pair}" for rule in OF_A_PAIR for pair in pairs}
        | ALL_SCANNERS
        | POOLED
    )


@pytest.fixture(scope="module")
def lab(new_lab):
    """Each test changes it further, and leaves it up to date. The last compares all that with a run from scratch."""
    lab = new_lab(rows_of(THREE)).generate()
    lab.run("tables")
    return lab


def assert_reruns(lab, expected, *, changes=True):
    before = tables_in(lab.folder)
    assert lab.run("tables") == expected
    assert (tables_in(lab.folder) != before) == changes


def test_nothing_changed_runs_and_writes_nothing(lab):
    def state():
        return {path: path.stat().st_mtime_ns for path in lab.results.rglob("*") if path.is_file() and path != ledger}

    ledger = lab.results / ".records/inputs.json"  # which notes the COCO file's new content
    before = state()
    lab.rows.reverse()
    lab.edit_coco(lambda coco: coco.update(info="saved again"))
    assert lab.run("tables") == set()
    assert state() == before


def test_one_slide_replaced_by_an_older_file(lab):
    shutil.copy(lab.folder / "s0_nz20.tif", lab.folder / "s6_nz20.tif")
    os.utime(lab.folder / "s6_nz20.tif", (time.time() - 10**6,) * 2)
    assert_reruns(lab, touching("nz20"))


def test_one_scanners_polygons_edited(lab):
    def change(coco):
        (image,) = (image["id"] for image in coco["images"] if image["file_name"] == "s7_gt450.tif")
        for entry in coco["annotations"]:
            if entry["image_id"] == image:
                entry["category_id"] = 1

    lab.edit_coco(change)
    assert_reruns(lab, touching("gt450"))


def test_alpha_changed(lab):
    lab.study["alpha"] = 0.5
    assert_reruns(lab, {"review_design", "aggregate"})


def test_margins_and_a_cutoff_train_and_predict_nothing_again(lab):
    lab.study["acceptance"], lab.study["models"]["head"]["cutoff"] = {"max_changed": 0.1}, 0.4
    expected = {f"bbsd {a} {b}" for a, b in product(THREE, repeat=2)} | {"review_design", "aggregate"}
    expected |= {f"find_causes {a} {b}" for a, b in combinations(THREE, 2)}  # other calls change
    assert lab.run("tables") == expected | {f"accept {a} {b}" for a, b in permutations(THREE, 2)}
    assert set(select(lab.table("acceptance"), model="head")["cutoff"]) == {"0.4"}


def test_one_models_setting_changed(lab):
    lab.study["models"]["head"]["epochs"] += 5
    expected = {f"train head {scanner}" for scanner in THREE} | {"project", "review_design", "aggregate"}
    expected |= {f"{rule} {a} {b}" for rule in ("predict", "bbsd") for a, b in product(THREE, repeat=2)}
    expected |= {f"accept {a} {b}" for a, b in permutations(THREE, 2)}
    expected |= {f"find_causes {a} {b}" for a, b in combinations(THREE, 2)}
    assert_reruns(lab, expected | {f"score_matched {a} {b}" for a, b in combinations(THREE, 2)})


def test_an_output_deleted(lab):
    (lab.results / "mmd/tiny/cs2/nz20.json").unlink()
    assert_reruns(lab, {"mmd tiny cs2 nz20", "aggregate"}, changes=False)


def test_losing_snakemakes_records_or_copying_the_folder_redoes_nothing(lab, new_lab):
    shutil.rmtree(lab.folder / ".snakemake")
    assert lab.run("tables") == set()
    copy = new_lab(lab.rows, lab.study)
    shutil.copytree(lab.folder, copy.folder, copy_function=shutil.copy, dirs_exist_ok=True)  # with new times
    assert copy.run("tables") == set()


def test_all_those_changes_gave_the_tables_of_a_run_from_scratch(lab):
    assert tables_in(lab.folder) == lab.from_scratch()


def test_a_scanner_added_runs_only_its_own_jobs_and_removed_none(new_lab):
    lab = new_lab(rows_of(THREE[:2]), models={"head": STUDY["models"]["head"]}, matching={"enabled": False}).generate()
    lab.run("tables")
    two = tables_in(lab.folder)
    lab.copy_scanner("cs2", "third")
    assert {job for job in lab.run("tables") if "third" not in job} == ALL_SCANNERS
    for name in ("mmd", "bbsd"):
        (copy,) = select(lab.table(name), source="cs2", target="third").itertuples()
        assert copy.p_specimen == 1 and copy.distance <= 0 and copy.verdict != "shift"

    lab.rows = [row for row in lab.rows if row["scanner"] != "third"]
    assert lab.run("tables") == ALL_SCANNERS
    now = tables_in(lab.folder)
    assert {name for name in two if now[name] != two[name]} == {"notes.csv"}
    unmatched, *others = now["notes.csv"].splitlines()[1:]
    assert "8 images of shapes.json match no slide" in unmatched and others == two["notes.csv"].splitlines()[1:]
