"""Jobs, their fingerprints and their requests, without Snakemake."""

import shutil
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from lab import ROOT, STUDY, rows_of

from scanshift.base.slide_cache import Entry, SlideCache, entry_name
from scanshift.demo.cohort import write_pyramid
from scanshift.pipeline import slurm_watch, versions
from scanshift.pipeline.planning.models import Train
from scanshift.pipeline.planning.planner import Planner
from scanshift.pipeline.planning.resources import Needs
from scanshift.pipeline.planning.scale import settled
from scanshift.study.hardware import Request
from scanshift.study.plan import load_study


def planner_of(lab):
    study = load_study([lab.write().file])
    return Planner(study, ROOT / "scripts", Request(study.config.compute))


def fingerprints(lab):
    planner = planner_of(lab)
    return {job.all_outputs()[0]: planner.fingerprint(job) for job in planner.possible_jobs()}


def changed_rules(lab, change):
    before = fingerprints(lab)
    change()
    after = fingerprints(lab)
    rules = {job.all_outputs()[0]: job.rule for job in planner_of(lab).possible_jobs()}
    return {rule for output, rule in rules.items() if before.get(output) != after[output]}


def test_with_a_reference_jobs_grow_linearly_and_without_one_as_the_square(cold_lab):
    def count(scanners, **settings):
        return len(fingerprints(cold_lab(rows_of([f"n{i}" for i in range(scanners)]), **settings)))

    assert len(set(np.diff([count(n, reference="n0") for n in (4, 8, 12)]))) == 1
    assert count(12) > 3 * count(12, reference="n0")


def test_a_new_slide_moves_no_other_between_shards(cold_lab):
    def shards(count):
        lab = cold_lab(rows_of(["a", "b"], ["test"] * count), compute={"slides_per_shard": 10})
        return {name: {slide.path for slide in own} for name, own in planner_of(lab).study.shards("a").items()}

    before, after = shards(50), shards(51)
    assert len(before) == 8 and sum(before[name] != after[name] for name in before) == 1
    assert all(before[name] <= after[name] for name in before)


def test_replacing_any_kind_of_checkpoint_changes_its_job(cold_lab, tmp_path):
    own = {"network": "test_resnet", "checkpoint": "model_best.pth.tar", "source": "a"}
    (file := tmp_path / "model_best.pth.tar").write_text("one")
    lab = cold_lab(rows_of(["a", "b"]), models={"own": own})
    assert changed_rules(lab, lambda: file.write_text("two")) == {"import_model"}


def test_the_precision_reaches_every_job_that_runs_a_network(cold_lab):
    lab = cold_lab(rows_of(["a", "b"]), reference="a")
    changed = changed_rules(lab, lambda: lab.study.update(compute={"precision": "bf16"}))
    assert changed >= {"encode", "features", "train", "predict", "score_matched", "correct"} and "tile" not in changed


def test_one_slide_of_a_slightly_other_scale_leaves_auto_as_it_is(cold_lab, tmp_path):
    lab = cold_lab(rows_of(["a", "b"]), patches={"size": 32})
    for row in lab.rows:
        write_pyramid(tmp_path / row["path"], np.zeros((64, 64, 3), np.uint8), 4.002 if row is lab.rows[0] else 4)
    assert settled(planner_of(lab).study).mpp == 4


def test_requests_follow_the_epochs_and_stay_within_the_longest_run_time(cold_lab, tmp_path):
    with (tmp_path / "features").open("wb") as large:
        large.truncate(10**11)
    cluster = {"max_runtime": 600, "gpu_type": "a100", "qos": "normal", "gpu_qos": "gpu", "constraint": "avx512"}
    planner = planner_of(cold_lab(rows_of(["a", "b"]), cluster=cluster))
    needs, job = Needs(planner.study), planner.job(Train, {"root": "results", "model": "head", "scanner": "a"})

    def minutes(epochs, attempt=1):
        settings = job.settings.model_copy(update={"epochs": epochs})
        return needs.training_minutes(replace(job, features=str(tmp_path / "features"), settings=settings), attempt)

    assert minutes(1) < minutes(10) < minutes(10, 2) < minutes(100) == minutes(100, 3) == 600
    assert needs.on_cpu == {"constraint": "avx512", "qos": "normal"}
    assert needs.on_gpu == {"constraint": "avx512", "qos": "gpu", "gpu": 1, "gpu_model": "a100"}
    assert Needs(planner_of(cold_lab(rows_of(["a", "b"]), cluster={"gres": "gpu:v100:1"})).study).on_gpu == {
        "gres": "gpu:v100:1"
    }


def test_a_change_to_code_reaches_the_jobs_that_import_it_and_a_comment_none(tmp_path):
    shutil.copytree(versions.PACKAGE, tmp_path / "scanshift", ignore=shutil.ignore_patterns("__pycache__"))
    code = (
        "import sys; from pathlib import Path; from scanshift.pipeline.versions import code_fingerprint\n"
        "print(*(code_fingerprint(Path(sys.argv[1], name + '.py')) for name in ('score_arms', 'mmd')))"
    )

    def after(line):
        with (tmp_path / "scanshift/slides/tissue.py").open("a") as file:
            file.write(line)
        return subprocess.check_output([sys.executable, "-c", code, ROOT / "scripts"], cwd=tmp_path).split()

    (scoring, mmd), commented, edited = after(""), after("# a remark\n"), after("LIMIT = 2\n")
    assert commented == [scoring, mmd] and edited[0] != scoring and edited[1] == mmd


def test_a_cache_entry_that_was_cut_short_is_computed_again(tmp_path):
    cache, name = SlideCache(tmp_path), entry_name("outputs", "slide")
    cache.put(name, Entry({"n": 1}, {"values": np.arange(500)}))
    assert cache.keep(name, pytest.fail).arrays["values"][-1] == 499
    (tmp_path / name).write_bytes((tmp_path / name).read_bytes()[:300])
    assert cache.keep(name, lambda: Entry({"n": 2})).about == {"n": 2}


def test_a_job_that_left_squeue_unseen_is_listed_so_that_the_run_does_not_wait(tmp_path, capsys):
    for number in ("7", "8"):
        slurm_watch.submit(tmp_path / "jobs", ["echo", number])
    capsys.readouterr()
    slurm_watch.list_states(tmp_path / "jobs", ["echo", "8|RUNNING"])
    assert capsys.readouterr().out.split() == ["8|RUNNING", "7|UNKNOWN"]
    assert slurm_watch.list_states(tmp_path / "jobs", ["false"]) == 1 and not capsys.readouterr().out


def test_pixels_are_stored_only_for_a_model_that_trains_on_them(cold_lab):
    def stored(models):
        return set(planner_of(cold_lab(rows_of(["a", "b"]), models=models, reference="a")).outputs())

    assert not {path for path in stored({}) if path.endswith(".npy")}
    pixels = {"pixels": STUDY["models"]["head"] | {"encoder": None}}
    assert stored(pixels) & {"results/patches/a.npy", "results/patches/b.npy"} == {"results/patches/a.npy"}
