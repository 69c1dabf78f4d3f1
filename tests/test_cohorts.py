"""A slide is paid for once, whatever happens to the cohort and its folder, and results stay safe."""

import os
import shutil
import signal
import time
from pathlib import Path

import pandas as pd
import pytest
import tifffile
from lab import STUDY, TINY, Lab, rows_of, tables_in, wait_for
from printed import scanshift

from scanshift.base.tables import select
from scanshift.demo.cohort import generate
from scanshift.study.sheet import read_sheet

LABELS = ["benign", "SCC"]
FEATURES = "results/features/tiny/cs2.parquet"
SMALL = {key: STUDY[key] for key in ("slides", "patches", "n_resamples", "bbsd", "mmd")} | {
    "encoders": {"tiny": TINY},
    "pad": {"extractors": []},
    "matching": {"enabled": False},
    "compute": {"slides_per_shard": 4},
}


def small(new_lab, spare=0, **settings):
    """Eight labelled slides on each of two scanners, and `spare` more of cs2 that the sheet does not list yet."""
    rows = rows_of(["cs2", "gt450"]) + rows_of(["cs2"], ["test"] * (8 + spare))[8:]
    lab = new_lab([row | {"label": LABELS[int(row["specimen"][1:]) % 2]} for row in rows], SMALL, **settings).write()
    generate(read_sheet(lab.folder / "slides.csv").slides, 96, None)
    lab.rows, lab.spare = lab.rows[:16], lab.rows[16:]
    return lab


def damage(path):
    with tifffile.TiffFile(path) as file:
        start = file.pages[0].dataoffsets[0]
    good = path.read_bytes()
    path.write_bytes(good[:start] + bytes(200) + good[start + 200 :])


def test_only_new_pixels_are_encoded_and_none_are_stored(new_lab):
    lab = small(new_lab, spare=1, compute={"slides_per_shard": 6})
    assert len({job for job in lab.run(FEATURES) if job.startswith("encode cs2")}) == 2
    first = lab.encoded()
    assert len(first) == 8 and not list(lab.results.rglob("*.npy"))

    lab.rows[0] |= {"label": "SCC", "patient": "p"}
    lab.rows[1]["split"] = lab.rows[9]["split"] = "val"
    lab.run(FEATURES)
    assert lab.encoded() == first
    assert set(select(pd.read_parquet(lab.folder / FEATURES), specimen="s0")["label"]) == {"SCC"}

    lab.rows += lab.spare
    assert len({job for job in lab.run(FEATURES) if job.startswith("encode ")}) == 1
    assert len(lab.encoded() - first) == 1


def test_a_moved_study_redoes_nothing_and_a_killed_run_ends_in_the_tables_of_a_fresh_one(new_lab):
    first = small(new_lab, spare=1, models={"head": STUDY["models"]["head"]}, reference="cs2")
    first.run("tables")
    before, encoded = tables_in(first.folder), len(first.encoded())
    lab = Lab(first.folder.rename(f"{first.folder}_moved"), first.address, first.rows, first.study)
    assert not lab.run("tables")

    lab.rows += first.spare
    with lab.start("tables") as run:
        wait_for(lambda: len(lab.encoded()) != encoded, run)
        os.killpg(run.pid, signal.SIGKILL)
    lab.run("--unlock")
    lab.run("tables")
    assert before != tables_in(lab.folder) == lab.from_scratch()


def test_no_time_of_a_result_makes_a_job_due_or_spares_it(new_lab):
    lab = small(new_lab)
    lab.run(FEATURES)
    before = pd.read_parquet(lab.folder / FEATURES)
    for number, path in enumerate(sorted(lab.results.rglob("*"), reverse=True)):
        os.utime(path, (time.time() + 10**5 + number,) * 2)
    assert lab.run(FEATURES, "--forcerun", "features") == {"features tiny cs2"}
    shutil.copy(lab.folder / "s0_gt450.tif", lab.folder / "s0_cs2.tif")
    assert {"tile cs2", "features tiny cs2"} < lab.run(FEATURES)
    assert not pd.read_parquet(lab.folder / FEATURES).equals(before)


def test_with_all_bookkeeping_emptied_one_run_gives_the_same_features(new_lab):
    lab = small(new_lab)
    lab.run(FEATURES)
    before = pd.read_parquet(lab.folder / FEATURES)
    for folder in ("results/.records", "results/shards", ".snakemake"):
        for path in filter(Path.is_file, (lab.folder / folder).rglob("*")):
            path.write_bytes(b"")
    lab.run(FEATURES)
    assert pd.read_parquet(lab.folder / FEATURES).equals(before) and "Traceback" not in lab.log


def test_the_cache_command_frees_nothing_of_a_run_with_further_settings(new_lab, monkeypatch):
    lab = small(new_lab)
    monkeypatch.chdir(lab.folder)
    Path("more.yaml").write_text("encoders: {more: {weights: test_vit, random_weights: true}}")
    more = ["results/features/more/cs2.parquet", "--configfile", "more.yaml"]
    lab.run(*more)
    lab.run("results/patches/gt450.parquet")
    assert "results/weights/encoders/more" in scanshift("cache", lab.file).output
    with lab.start(*more) as run:  # which has nothing to do, and is the last run all the same
        assert run.wait() == 0 and "Nothing to be done" in Path("started.log").read_text()
    encoded = lab.encoded()
    assert scanshift("cache", lab.file, "--free").status == 0
    assert lab.encoded() == encoded and Path(more[0]).exists() and Path("results/weights/encoders/more").exists()


def test_earlier_results_that_are_put_back_are_not_taken_for_current(new_lab):
    lab = small(new_lab)
    lab.run(FEATURES)
    shutil.copytree(lab.results, lab.folder / "backup")
    shutil.copy(lab.folder / "s0_gt450.tif", lab.folder / "s0_cs2.tif")
    lab.run(FEATURES)
    current = pd.read_parquet(lab.folder / FEATURES)
    shutil.copytree(lab.folder / "backup", lab.results, copy_function=shutil.copy, dirs_exist_ok=True)
    assert not pd.read_parquet(lab.folder / FEATURES).equals(current)
    lab.run(FEATURES)
    assert pd.read_parquet(lab.folder / FEATURES).equals(current)


def test_damaged_slides_are_named_at_once_and_count_as_failed_if_skipped(new_lab):
    lab = small(new_lab, models={"head": STUDY["models"]["head"]}, reference="cs2", matching={"max_per_specimen": 3})
    damaged = ["s0_gt450.tif", "s5_gt450.tif", "s6_gt450.tif"]
    for name in damaged[:2]:
        damage(lab.folder / name)
    (lab.folder / damaged[2]).write_bytes(b"II*\0")
    lab.run("tables", fails=True)
    told = lab.log.rpartition("Exiting because")[2]
    assert all(name in told for name in damaged) and "damaged_slides: skip" in told

    lab.study["damaged_slides"] = "skip"
    lab.run()
    assert lab.table("damaged")["path"].tolist() == damaged
    failed = select(lab.table("changed_calls"), new_call="failed")
    assert set(failed["specimen"]) == {"s5", "s6"} and lab.table("acceptance")["n_units"].tolist() == [4]
    assert "3 of the 8 slides of scanner" in (lab.results / "report.html").read_text()
    assert "s6_gt450.tif" in scanshift("check", lab.file).output


@pytest.fixture(scope="module")
def finished(new_lab):
    lab = small(new_lab)
    lab.run("tables")
    return lab


def test_a_second_study_keeps_the_firsts_tables_or_gets_a_folder_of_its_own(finished):
    first = tables_in(finished.folder)["mmd.csv"]
    finished.study["mmd"]["components"], finished.file = 2, finished.folder / "second.yaml"
    finished.run("tables")
    (kept,) = finished.results.glob("earlier/study-*/tables/mmd.csv")
    assert kept.read_text() == first != tables_in(finished.folder)["mmd.csv"] and "--out DIR" in finished.log
    with finished.start("results/patches/cs2.parquet", "--out", "apart") as run:
        assert run.wait() == 0
    assert (finished.folder / "apart/results/patches/cs2.parquet").exists()


def test_the_cache_command_frees_only_what_left_the_study(finished, monkeypatch):
    monkeypatch.chdir(finished.folder)
    finished.rows = [row for row in finished.rows if row["specimen"] != "s7"]
    finished.run()
    before = finished.encoded()
    shown = scanshift("cache", finished.file)
    assert shown.status == 0 and "No longer the study's: 0 entries" not in shown.output and finished.encoded() == before
    misspelt = scanshift("cache", finished.file, "--free", "--out", "nowhere")
    assert misspelt.status == 2 and "no folder nowhere" in misspelt.output and finished.encoded() == before
    assert scanshift("cache", finished.file, "--free").status == 0
    assert len(before - finished.encoded()) == 2
    assert not finished.run()
