"""What a release stored still opens. See `released/README.md`."""

import tarfile

import pandas as pd
import pytest
import yaml
from lab import ROOT

from scanshift.base.storage import read_findings, read_frame
from scanshift.base.tables import matrix, read_tables
from scanshift.cli import main


def unpack(folder):
    with tarfile.open(ROOT / "tests/released/format1.tar.xz") as archive:
        archive.extractall(folder, filter="data")
    return folder


@pytest.mark.parametrize("model", ["head", "pixels"])
def test_a_format_1_model_predicts_as_it_did(tmp_path, monkeypatch, model):
    monkeypatch.chdir(unpack(tmp_path))
    main(["predict", f"results/models/{model}/cs2", "s5_gt450.tif", "--out", "now", "--keep-artefacts"])
    then, now = (pd.read_parquet(f"{own}/s5_gt450.parquet") for own in (f"predicted/{model}", "now"))
    assert then["score_tumor"].nunique() > 1
    pd.testing.assert_frame_equal(now[then.columns], then, atol=1e-5)


def test_format_1_results_open_whole(tmp_path):
    results = unpack(tmp_path) / "results"
    for name, table in read_tables(results.glob("tables/*.csv")).items():
        stored = pd.read_csv(results / f"tables/{name}.csv")
        assert len(table) == len(stored) and table[stored.columns].isna().sum().equals(stored.isna().sum())
    assert read_findings(results / "mmd/tiny/cs2/gt450.json")["mmd"][0]["distance"] == pytest.approx(
        pd.read_csv(results / "tables/mmd.csv")["distance"][0]
    )


def test_a_format_1_folder_keeps_its_features_and_models_unless_they_would_change(new_lab):
    lab = new_lab()
    unpack(lab.folder)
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
