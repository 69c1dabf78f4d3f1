"""What a release stored still opens. See `released/README.md`."""

from pathlib import Path

import in_process
import numpy as np
import pandas as pd
import pytest
import yaml
from in_process import unpack

from scanshift.base.storage import read_findings, read_frame, read_json
from scanshift.base.tables import matrix, read_tables
from scanshift.cli import main
from scanshift.correction.folder import load_corrections


@pytest.mark.parametrize("model", ["head", "pixels"])
def test_a_format_1_model_predicts_as_it_did(tmp_path, monkeypatch, model):
    monkeypatch.chdir(unpack("format1", tmp_path))
    main(["predict", f"results/models/{model}/cs2", "s5_gt450.tif", "--out", "now", "--keep-artefacts"])
    then, now = (pd.read_parquet(f"{own}/s5_gt450.parquet") for own in (f"predicted/{model}", "now"))
    assert then["score_tumor"].nunique() > 1
    pd.testing.assert_frame_equal(now[then.columns], then, atol=1e-5)


def test_format_1_results_open_whole(tmp_path):
    results = unpack("format1", tmp_path) / "results"
    for name, table in read_tables(results.glob("tables/*.csv")).items():
        stored = pd.read_csv(results / f"tables/{name}.csv")
        assert len(table) == len(stored) and table[stored.columns].isna().sum().equals(stored.isna().sum())
    assert read_findings(results / "mmd/tiny/cs2/gt450.json")["mmd"][0]["distance"] == pytest.approx(
        pd.read_csv(results / "tables/mmd.csv")["distance"][0]
    )


def test_a_format_1_folder_keeps_its_features_and_models_unless_they_would_change(new_lab):
    lab = new_lab()
    unpack("format1", lab.folder)
    (lab.results / "report.html").write_text("The report itself is too large to keep here.")
    lab.study = yaml.safe_load(lab.file.read_text())
    lab.study["models"]["head"]["epochs"] += 1
    lab.file.write_text(yaml.safe_dump(lab.study, sort_keys=False))
    # Values that only taking over can give: a patch in the middle of a slide is marked.
    path = lab.results / "features/tiny/gt450.parquet"
    marked = pd.read_parquet(path)
    marked.loc[3, "feature_0"] = 1234
    marked.to_parquet(path, index=False)
    before = {name: (lab.results / f"models/{name}/cs2/model.safetensors").read_bytes() for name in lab.study["models"]}
    earlier = (lab.results / "tables/performance.csv").read_text()

    lab.run("tables")
    assert (matrix(read_frame(path), "feature") == matrix(marked, "feature")).all()
    assert "Kept results/models/pixels/cs2" in lab.log and "Kept results/models/head" not in lab.log
    for name, kept in (("head", False), ("pixels", True)):
        assert ((lab.results / f"models/{name}/cs2/model.safetensors").read_bytes() == before[name]) == kept
    (copy,) = lab.results.glob("earlier/*/tables/performance.csv")
    assert copy.read_text() == earlier


def stored_work(folder):
    """Each cached value and each network, with the time at which it was written."""
    files = [*folder.glob("cache/*/*/*"), *folder.glob("**/*.safetensors")]
    return {file: file.stat().st_mtime_ns for file in files if "calibration/models" not in str(file)}


@pytest.mark.parametrize("study", ["slides", "features"])
def test_no_costly_job_of_a_study_of_3f3063a_is_due(tmp_path, monkeypatch, study):
    monkeypatch.chdir(unpack("3f3063a", tmp_path) / study)
    for _ in ("taken over", "from its own file of keys"):
        planner, _ = in_process.start()
        assert len(list(planner.jobs(in_process.COSTLY))) > 3
        assert in_process.run(planner, in_process.COSTLY) == set()


def test_a_study_of_3f3063a_runs_to_its_end_and_nothing_is_encoded_or_trained_again(new_lab, tmp_path):
    lab = new_lab()
    (unpack("3f3063a", tmp_path) / "slides").rename(lab.folder)
    before, distances = stored_work(lab.results), lab.table("mmd")["distance"]
    (matched,) = lab.results.glob(".records/agreement/cs2/*.entries")
    scored = set(read_json(matched)["entries"])
    ran = {job.split()[0] for job in lab.run("tables")}
    assert "aggregate" in ran and ran.isdisjoint(kind.rule for kind in in_process.COSTLY)
    # The release did not score the offset patches that give the floor of registration. All that it scored is used.
    scored_now = set(read_json(matched)["entries"])
    floor = {lab.results / "cache" / name for name in scored_now - scored}
    assert scored <= scored_now and len(floor) < len(scored)
    assert {file: time for file, time in stored_work(lab.results).items() if file not in floor} == before
    assert "are as before, and are kept" in lab.log
    assert lab.table("notes")["text"].str.contains("To import it again, set its `output`").sum() == 1
    assert list(lab.table("mmd")["distance"]) == pytest.approx(list(distances))


def test_the_cache_of_3f3063a_serves_the_slides_that_stay_and_only_a_new_encoder_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(unpack("3f3063a", tmp_path) / "slides")
    sheet, study = pd.read_csv("slides.csv"), yaml.safe_load(Path("study.yaml").read_text())
    sheet[~sheet["specimen"].isin(["train3", "lung"])].to_csv("slides.csv", index=False)
    study["encoders"]["other"] = study["encoders"]["tiny"] | {"mean": [0.1, 0.2, 0.3]}
    del study["calibration"]
    Path("study.yaml").write_text(yaml.safe_dump(study, sort_keys=False))
    before = set(Path("results/cache").glob("*/*/*"))
    assert in_process.run(in_process.start()[0], in_process.COSTLY) >= {"tile", "match", "encode", "train"}
    added = [file.parts[2] for file in set(Path("results/cache").glob("*/*/*")) - before]
    assert added.count("outputs") == len(sheet) - 3 and {"tiles", "matches"}.isdisjoint(added)


def test_corrections_of_3f3063a_correct_as_they_did(tmp_path, monkeypatch):
    monkeypatch.chdir(unpack("3f3063a", tmp_path) / "corrections")
    main(["apply", "scores", "rescans.csv", "--out", "now.csv"])
    then = pd.read_csv("corrected.csv")
    assert not then["score"].equals(pd.read_csv("rescans.csv")["score"])
    pd.testing.assert_frame_equal(pd.read_csv("now.csv")[then.columns], then)
    patches = np.load("patches.npz")
    now = load_corrections("gt450").corrections["gt450"].transform(patches["given"]).astype(int)
    assert np.abs(now - patches["gt450"]).max() <= 1 < np.abs(now - patches["given"]).max()


def test_a_folder_of_3f3063a_is_taken_over_again_if_its_keys_are_lost(tmp_path, monkeypatch):
    monkeypatch.chdir(unpack("3f3063a", tmp_path) / "slides")
    in_process.run(in_process.start()[0], in_process.COSTLY)
    Path("results/.records/keys.json").write_bytes(b"")
    assert in_process.run(in_process.start()[0], in_process.COSTLY) == set()


def test_nothing_is_freed_in_a_folder_whose_last_run_left_no_list(tmp_path, monkeypatch):
    monkeypatch.chdir(unpack("3f3063a", tmp_path) / "slides")
    study = yaml.safe_load(Path("study.yaml").read_text())
    del study["models"]["tuned"]
    Path("study.yaml").write_text(yaml.safe_dump(study))
    before = stored_work(Path("results"))
    main(["cache", "study.yaml", "--free"])
    assert stored_work(Path("results")) == before
