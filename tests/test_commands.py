import json
import re
import subprocess
import sys

import h5py
import numpy as np
import pandas as pd
import pytest
import tifffile
import yaml
from lab import TINY, rows_of
from PIL import Image
from scipy.special import softmax
from test_annotations import asap, imagescope, qupath

from scanshift.base.errors import InputError
from scanshift.base.tables import select
from scanshift.cli import main
from scanshift.commands import compare as compare_module
from scanshift.demo.tissue import section
from scanshift.scores.vectors import load


@pytest.fixture
def command(capsys):
    def run(*words, status=0):
        try:
            main(list(map(str, words)))
            found = 0
        except SystemExit as stop:
            found = stop.code
        text = "".join(capsys.readouterr())
        assert found == status and "Traceback" not in text, text
        return text

    return run


def test_from_a_folder_of_mixed_formats_to_a_report_without_a_shift(new_lab, command):
    """The steps of docs/your-own-slides.md, on the same pixels saved three ways."""
    lab = new_lab()
    slides = lab.folder / "my {slides} é"
    for number in range(8):
        tissue = section(str(number), 192, ["Dermis", "SCC"])
        shapes = [(name, outline.round(1).tolist()) for name, outline in tissue.regions]
        for scanner, suffix, write in (
            ("Aperio", ".xml", imagescope),
            ("OME", ".geojson", qupath),
            ("PNG", ".xml", asap),
        ):
            (slides / scanner).mkdir(parents=True, exist_ok=True)
            (slides / scanner / f"it's {number}{suffix}").write_text(write(shapes))
        options = {"tile": (64, 64), "description": "Aperio Image Library\n|MPP = 4", "metadata": None}
        tifffile.imwrite(slides / f"Aperio/it's {number}.svs", tissue.pixels, **options)
        tifffile.imwrite(
            slides / f"OME/it's {number}.ome.tif", tissue.pixels, metadata={"PhysicalSizeX": 4, "PhysicalSizeY": 4}
        )
        Image.fromarray(tissue.pixels).save(slides / f"PNG/it's {number}.png")

    told = command("init", slides, "--out", lab.folder)
    assert "'Dermis', 'SCC'" in told and "'PNG' state no µm per pixel" in told
    assert "would be overwritten" in command("init", slides, "--out", lab.folder, status=2)
    assert "`mpp` column" in command("check", lab.file)

    sheet, study = pd.read_csv(lab.folder / "slides.csv"), yaml.safe_load(lab.file.read_text())
    sheet.assign(mpp=np.where(sheet["scanner"] == "PNG", "4,0", "")).to_csv(
        lab.folder / "slides.csv", sep=";", index=False
    )
    study["patches"]["size"], study["encoders"]["resnet18"] = 32, TINY
    lab.file.write_text(yaml.safe_dump(study))
    assert re.search(r"Aperio / OME +paired +0.0078 +0.5 \(too few", command("check", lab.file))
    lab.run()
    lab.run(*(paths := [f"results/patches/{name}.npy" for name in ("Aperio", "OME", "PNG")]))
    stores = [(lab.folder / path).read_bytes() for path in paths]
    assert stores[0] == stores[1] == stores[2]
    assert list(lab.table("mmd")["verdict"]) == ["no evidence"] * 3
    assert set(lab.table("bbsd")["distance"]) == {0} and set(lab.table("agreement")["agreement"]) == {1}


def test_init_from_a_pattern_finds_a_shared_coco_file(cold_lab, command, tmp_path):
    cold_lab(rows_of(["cs2", "nz20"])).generate(64)
    assert "--pattern" in command("init", tmp_path, "--out", tmp_path / "new", status=2)
    command("init", tmp_path, "--out", tmp_path / "new", "--pattern", "{specimen}_{scanner}.tif")
    sheet = pd.read_csv(tmp_path / "new/slides.csv")
    assert sheet.groupby("specimen")["split"].nunique().max() == 1 and len(sheet) == 16
    assert yaml.safe_load((tmp_path / "new/study.yaml").read_text())["annotations"] == "../shapes.json"


def test_check_lists_every_error_at_once_with_rows(cold_lab, command):
    lab = cold_lab(rows_of(["cs2", "nz20"])).generate(64)
    lab.rows[1]["scanner"] = "CS2"
    lab.rows[2]["path"] = lab.rows[0]["path"]
    lab.rows[3]["path"] = "absent.tif"
    lab.rows = [row for row in lab.rows if (row["scanner"], row["split"]) != ("nz20", "test")]
    lab.study["classes"] = {"normal": ["Dermis"], "tumor": ["Tumour"]}
    told = command("check", lab.write().file, status=2)
    for part in (
        "'cs2' (row 2) and 'CS2' (row 3)",
        "row 4: 's0_cs2.tif' is already listed in row 2",
        "row 5: the slide",
    ):
        assert part in told
    assert "'nz20' has no test specimens" in told
    lab.rows = rows_of(["cs2", "nz20"])
    assert "has the classes 'normal', and a model needs two" in command("check", lab.write().file, status=2)


def test_check_warns_of_what_is_confounded_with_the_scanner(cold_lab, command):
    rows = [
        row | {"specimen": row["path"], "label": "benign" if row["scanner"] == "cs2" else "SCC"}
        for row in rows_of(["cs2", "nz210"])
    ]
    lab = cold_lab(rows, models={}, patches={"size": 32, "mpp": None}).generate(64)
    lab.study["classes"] = {"normal": ["Dermis", "Stroma"], "tumor": ["SCC"], "other": []}
    lab.edit_coco(lambda coco: coco.update(annotations=[a for a in coco["annotations"] if a["image_id"] != 1]))
    told = command("check", lab.write().file)
    for part in ("Class mix is", "Field of view is", "Patients are", "No class lists 'Epidermis'", "matches 'Stroma'"):
        assert part in told
    assert "matches the class 'other'" in told and "'s0_cs2.tif' label nothing" in told and "GB are needed" in told


def embeddings(shift, specimens=8):
    rng, ids = np.random.default_rng(0), np.tile(np.repeat(np.arange(specimens), 10), 2)
    scanners = np.repeat(["old", "new"], len(ids) // 2)
    values = rng.normal(size=(specimens, 3))[ids] + rng.normal(size=(len(ids), 3))
    values[scanners == "new", 0] += shift
    return pd.DataFrame({"scanner": scanners, "specimen": [f"00{i}" for i in ids]}), values


@pytest.fixture
def no_report(monkeypatch):
    monkeypatch.setattr(compare_module, "write_report", lambda *_: None)


@pytest.mark.usefixtures("no_report")
@pytest.mark.parametrize(("shift", "specimens", "status"), [(0, 8, 0), (3, 8, 3), (3, 3, 4)])
def test_compare_as_a_gate(command, tmp_path, shift, specimens, status):
    about, values = embeddings(shift, specimens)
    place = 1000 * (about["scanner"] == "new")
    about.assign(x=place, embedding=list(values)).to_parquet(tmp_path / "a.parquet")
    command("compare", tmp_path / "a.parquet", "--out", tmp_path / "out", "--gate", status=status)
    command("compare", tmp_path / "a.parquet", "--out", tmp_path / "out")


def test_compare_reads_csv_parquet_and_hdf5_alike(tmp_path):
    about, values = embeddings(1)
    table = about.join(pd.DataFrame(values).add_prefix("f"))
    table.to_parquet(tmp_path / "a.parquet")
    table.to_csv(tmp_path / "a.csv")
    table.rename(columns=str.upper).to_csv(tmp_path / "b.csv", sep=";", decimal=",", index=False, encoding="utf-8-sig")
    for start in range(0, len(values), 10):
        with h5py.File(tmp_path / f"{start}.h5", "w") as file:
            file["features"], file["coords"] = values[start : start + 10], np.zeros((10, 2))
    about[::10].assign(path=lambda rows: rows.index.astype(str) + ".h5").to_csv(tmp_path / "c.csv", index=False)
    for name in ("a.parquet", "a.csv", "b.csv", "c.csv"):
        found, numbers, _ = load(tmp_path / name, None, 200)
        assert list(found["unit"]) == list(about["specimen"]) and numbers == pytest.approx(values, abs=1e-6)
    table.assign(f1=table["f1"].mask(table.index == 5)).to_csv(tmp_path / "gap.csv", index=False)
    with pytest.raises(InputError, match="row 7: 'f1'"):
        load(tmp_path / "gap.csv", None, 200)


def test_compare_keeps_a_specimen_in_one_split(tmp_path):
    about, values = embeddings(0)
    table, first = about.assign(embedding=list(values), split=""), about["specimen"] == about["specimen"][0]
    table.to_parquet(tmp_path / "a.parquet")
    assert set(load(tmp_path / "a.parquet", None, 200)[0]["split"]) == {""}
    table.loc[0, "split"] = "Training"
    table.to_parquet(tmp_path / "a.parquet")
    assert list(load(tmp_path / "a.parquet", None, 200)[0]["split"]) == list(np.where(first, "train", ""))
    table.loc[table.index[first][-1], "split"] = "test"
    table.to_parquet(tmp_path / "a.parquet")
    with pytest.raises(InputError, match="two splits"):
        load(tmp_path / "a.parquet", None, 200)


@pytest.mark.parametrize("kind", ["embeddings", "probabilities"])
def test_compare_writes_tables_and_a_report_without_torch(tmp_path, kind):
    about, values = embeddings(0)
    about["label"] = np.array(list("abc"))[values.argmax(axis=1)]
    values[about["scanner"] == "new", 0] += 4
    numbers = pd.DataFrame(
        softmax(values, axis=1) if kind == "probabilities" else values, columns=["p_a", "p_b", "p_c"]
    )
    about.join(numbers).to_csv(tmp_path / "mine.csv", index=False)
    code = "import sys; from scanshift.cli import main; main(sys.argv[1:]); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code, "compare", "mine.csv", "--out", "out"], cwd=tmp_path, check=True)
    tests = pd.read_csv(tmp_path / f"out/tables/{'mmd' if kind == 'embeddings' else 'bbsd'}.csv")
    assert list(tests.query("source != target")["verdict"]) == ["shift"]
    assert f"read as {kind}" in (tmp_path / "out/report.html").read_text()
    if kind == "probabilities":
        f1 = pd.read_csv(tmp_path / "out/tables/performance.csv")
        assert select(f1, target="old")["f1"].item() == 1 > select(f1, target="new")["f1"].item()
    assert json.loads((tmp_path / "out/provenance.json").read_text())["config"]["kind"] == kind


def test_compare_leaves_a_users_own_figures_alone(command, tmp_path):
    (tmp_path / "figures").mkdir()
    assert "Choose another folder" in command("compare", "a.csv", "--out", tmp_path, status=2)
