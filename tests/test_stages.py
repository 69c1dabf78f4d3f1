"""A costly result keeps its key exactly as long as it would come out the same."""

import json
import shutil
import subprocess
import sys
from dataclasses import make_dataclass

import in_process
import numpy as np
import pandas as pd
import pytest
import stage_outputs
from lab import ROOT

from scanshift.base import keys
from scanshift.models.backbones import Backbone
from scanshift.pipeline import versions
from scanshift.pipeline.freshness import libraries
from scanshift.pipeline.planning.planner import JobState
from scanshift.slides.reader import SlideReader
from scanshift.study.settings import Patches

PINNED = json.loads(stage_outputs.PINNED.read_text())


@pytest.fixture(scope="module")
def computed(tmp_path_factory):
    root = tmp_path_factory.mktemp("stages")
    return root, stage_outputs.compute(root)


@pytest.fixture
def study(computed, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(computed[0] / "slides", tmp_path / "study"))


def due_rules(planner):
    return {job.rule for job in in_process.due(planner, in_process.COSTLY)}


@pytest.mark.parametrize("stage", keys.STAGES)
def test_a_stage_gives_what_it_gave_under_its_version(computed, stage):
    advice = "Raise the first such stage's number in base/keys.py, and run `python tests/stage_outputs.py`."
    assert PINNED[stage]["version"] == stage_outputs.version(stage), "Run `python tests/stage_outputs.py`."
    assert not stage_outputs.differences(stage, PINNED[stage]["outputs"], computed[1][stage]), advice


def test_while_no_version_is_raised_the_pinned_outputs_are_those_of_the_release(tmp_path):
    released = stage_outputs.outputs_under(in_process.unpack("3f3063a", tmp_path))
    for stage in ("synthetic", "pixels", "tile", "appearance", "matching", "matched_pixels", "weights", "features"):
        if set(stage_outputs.version(stage)) == {1}:
            assert not stage_outputs.differences(stage, released[stage], PINNED[stage]["outputs"])


def test_no_costly_job_follows_one_that_any_change_of_code_outdates(study):
    jobs = list(in_process.start()[0].possible_jobs())
    costly = {path for job in jobs if isinstance(job, in_process.COSTLY) for path in job.all_outputs()}
    assert {path for job in jobs if isinstance(job, in_process.COSTLY) for path in job.inputs()} <= costly


def test_a_raised_version_outdates_its_stage_and_what_follows_and_no_other(study, monkeypatch):
    assert due_rules(in_process.start()[0]) == set()
    monkeypatch.setitem(keys.STAGES, "translator", 99)
    assert due_rules(in_process.start()[0]) == {"fit_translator", "translate", "train_arm"}


def test_a_key_ignores_names_of_classes_the_order_of_fields_and_a_new_setting_that_is_not_given():
    class Renamed(Patches):
        later: str | None = None

    def key(value):
        return repr(keys.SettingsKey(value))

    assert key(Renamed()) == key(Patches()) != key(Renamed(later="given"))
    assert key(Patches(mpp=None)) != key(Patches()) != key(Patches(size=64))
    assert key(make_dataclass("A", ["x", "y"])(1, 2)) == key(make_dataclass("B", ["y", "x"])(2, 1))
    assert key({"benign": [], "tumor": []}) != key({"tumor": [], "benign": []})  # which is the order of classes


def test_editing_every_module_changes_no_costly_key_and_the_table_of_moves_no_key_at_all(study, tmp_path):
    package = shutil.copytree(versions.PACKAGE, tmp_path / "scanshift", ignore=shutil.ignore_patterns("*.pyc"))
    program = f"""
import json, sys; sys.path.insert(0, {str(tmp_path)!r})
from pathlib import Path
from scanshift.pipeline.planning.planner import Planner, Request
from scanshift.study.plan import load_study
study = load_study(["study.yaml"])
planner = Planner(study, Path({str(ROOT / "scripts")!r}), Request(study.config.compute))
print(json.dumps({{job.rule: planner.fingerprint(job) for job in planner.jobs()}}))
"""

    def rules_kept_after_editing(files):
        for file in files:
            file.write_text(file.read_text() + "\nREWORDED = 'another error'\n")
        after = json.loads(subprocess.check_output([sys.executable, "-c", program]))
        return {rule for rule in before if after[rule] == before[rule]}

    planner = in_process.start()[0]
    before = {job.rule: planner.fingerprint(job) for job in planner.jobs()}
    assert rules_kept_after_editing([package / "moved.py", package / "__init__.py"]) == set(before)
    assert rules_kept_after_editing(package.rglob("*.py")) == {kind.rule for kind in in_process.COSTLY} & set(before)


def upgrade(monkeypatch, library):
    installed = libraries.installed_version
    monkeypatch.setattr(libraries, "installed_version", lambda name: "99" if name == library else installed(name))


def scale_features(monkeypatch, factor):
    forward = Backbone.forward
    monkeypatch.setattr(Backbone, "forward", lambda self, batch: factor * forward(self, batch))


def test_another_torch_that_agrees_to_rounding_keeps_the_cache_and_reruns_the_quick_jobs(study, monkeypatch):
    upgrade(monkeypatch, "torch")
    scale_features(monkeypatch, 1 + 1e-6)
    planner, (message,) = in_process.start()
    assert "torch went from" in message and "to 99" in message and "are kept" in message
    assert due_rules(planner) == set()
    assert all(planner.state(job) is JobState.OUTDATED for job in planner.jobs() if job.rule == "measure_appearance")
    in_process.run(planner, in_process.COSTLY)
    assert in_process.start()[1] == []


def test_another_timm_that_disagrees_has_all_scanners_encoded_again(study, monkeypatch):
    def features():
        files = [f"results/features/tiny/{scanner}.parquet" for scanner in ("cs2", "gt450")]
        return np.concatenate([pd.read_parquet(file)["feature_0"] for file in files])

    before = features()
    upgrade(monkeypatch, "timm")
    scale_features(monkeypatch, 1.01)
    planner, (message,) = in_process.start()
    assert "timm went from" in message and "came out differently" in message and "all scanners" in message
    assert {"tile", "pixels", "match", "fit_translator"}.isdisjoint(in_process.run(planner, in_process.COSTLY))
    np.testing.assert_allclose(features(), 1.01 * before, rtol=1e-5)
    planner, messages = in_process.start()
    assert not messages and not due_rules(planner)


def test_a_decoder_that_is_one_grey_level_off_for_one_scanner_has_all_decoded_again(study, monkeypatch):
    read_row = SlideReader.read_row

    def brighter(self, *where):
        return [np.minimum(patch, 254) + ("gt450" in str(self.path)) for patch in read_row(self, *where)]

    upgrade(monkeypatch, "imagecodecs")
    monkeypatch.setattr(SlideReader, "read_row", brighter)
    planner, (message,) = in_process.start()
    assert "imagecodecs went from" in message and "_gt450.tif came out differently" in message
    kept = [job for job in planner.jobs() if planner.state(job) is JobState.CURRENT]
    assert {job.rule for job in kept} == {"download_weights", "import_model"}


def test_where_the_jobs_libraries_cannot_be_tried_a_changed_one_outdates_the_cache(study, tmp_path):
    planner, _ = in_process.start()
    pins = keys.study_keys().libraries | {"torch": "99"}
    (environment := tmp_path / "env.yaml").write_text("".join(f"- {name}=={own}\n" for name, own in pins.items()))
    (message,) = libraries.review_libraries(planner.study, environment)
    assert "no cached slide could be compared" in message and set(keys.study_keys().redone) == {"features"}
