"""Whole studies, from slides to the report."""

import hashlib
import json
import os
import re
import shutil
import subprocess
import sys
from html.parser import HTMLParser

import cv2
import numpy as np
import pandas as pd
import pytest
import tifffile
import timm
import torch
from lab import ROOT, STUDY, TINY, rows_of, tables_in
from PIL import Image
from safetensors.torch import save_file

from scanshift.base.tables import matrix, select
from scanshift.cli import main
from scanshift.demo.cohort import write_pyramid
from scanshift.demo.scanners import SCANNERS
from scanshift.demo.tissue import section

ODD = {"cs2": "../GT 450 <b>$(touch x)", "gt450": "=SUM(1) $x^$ {a}"}


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.links += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def digests(folder):
    return {path: hashlib.sha256(path.read_bytes()).digest() for path in folder.glob("*.*") if path.is_file()}


@pytest.fixture(scope="module")
def full(new_lab):
    """Two seeds, every kind of model, and names that must stay text."""
    lab = new_lab(rows_of(ODD, ["train"] * 3 + ["val"] + ["test"] * 7), seed=[0, 1]).generate()
    lab.rows = [row | {"scanner": ODD[row["scanner"]]} for row in lab.rows]
    torch.manual_seed(0)
    lab.network = timm.create_model("test_resnet", num_classes=2).eval()
    save_file(lab.network.state_dict(), lab.folder / "own.safetensors")
    torch.export.save(torch.export.export(lab.network, (torch.zeros(3, 3, 32, 32),)), lab.folder / "own.pt2")
    own = {"source": ODD["cs2"], "classes": ["tumor", "normal"], "mean": [0.5] * 3, "std": [0.2] * 3}
    lab.study["models"] |= {
        "<i>pixels": {"network": "mlp", "hidden": 4, "epochs": 1},
        "own": {"network": "test_resnet", "checkpoint": "own.safetensors", **own},
        "exported": {"checkpoint": "own.pt2", **own},
    }
    lab.inputs = digests(lab.write().folder)
    lab.jobs = lab.run()
    return lab


def test_the_run_names_its_report_and_touches_nothing_else(full):
    assert f"The report is {full.results / 'report.html'}" in full.log
    verdicts = (full.results / "verdicts.txt").read_text()
    assert "changed their call" in " ".join(verdicts.split()) and verdicts.strip() in full.log
    assert digests(full.folder) == full.inputs
    assert {path.name for path in full.folder.iterdir() if path.is_dir()} == {".snakemake", "results"}
    assert not (full.folder / "x").exists()


def test_tables_have_the_promised_columns_and_the_shift(full):
    verdicts = "distance p_patch p_specimen verdict"
    for name, columns in {
        "performance": "model source target accuracy f1 auc",
        "bbsd": f"model source target {verdicts}",
        "mmd": f"encoder source target {verdicts}",
    }.items():
        table = full.table(name)
        assert table[columns.split()].notna().all(axis=None) and set(table["target"]) <= set(ODD.values())
    assert list(full.table("mmd")["verdict"]) == ["shift"]
    assert len(full.table("bbsd")) == 3 * 4 + 2 * 2
    assert "'=SUM(1)" in (full.results / "tables/mmd.csv").read_text()


def test_every_model_is_judged_on_matched_patches_and_few_patients_cannot_pass(full):
    judged = full.table("acceptance").merge(full.table("agreement"), on=["model", "source", "target"])
    assert len(judged) == len(full.table("summary")) == 8 and set(judged["n_units_x"]) == {7}
    assert list(judged["changed"]) == pytest.approx(list(1 - judged["agreement"]), abs=1e-6)
    assert "pass" not in set(judged["verdict"]) and "None." not in set(full.table("summary")["next_step"])


def test_the_report_is_one_file_that_opens_with_the_answer_and_keeps_names_as_text(full):
    page = Page((full.results / "report.html").read_text())
    assert not page.tags & {"b", "i", "script", "link"}
    assert all(link.startswith(("data:", "#")) for link in page.links)
    assert f"these scanners differ: {ODD['cs2']} and {ODD['gt450']}." in page.text.split("Warnings\n")[0]
    assert "random weights" in page.text and "generated" not in page.text
    figures = {path.stem for path in (full.results / "figures").iterdir()}
    assert figures >= {"f1", "bbsd", "mmd", "pad", "roc", "layers", "overlays", "disagreement", "slides_1", "estimates"}


@pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not installed")
def test_chromium_decodes_every_figure_and_nothing_overflows(full, tmp_path):
    probe = """<script>onload = () => { const root = document.documentElement;
    document.title = JSON.stringify([[...document.images].filter(i => i.naturalWidth).length,
    root.scrollWidth <= root.clientWidth]) }</script>"""
    text = (full.results / "report.html").read_text().replace("Content-Security-Policy", "")
    (tmp_path / "page.html").write_text(text + probe)
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking disable-component-update"
    command = ["chromium", *(f"--{flag}" for flag in flags.split()), "--disable-sync", "--window-size=1280,800"]
    command += ["--no-sandbox"] * (os.geteuid() == 0) + [f"--user-data-dir={tmp_path}/profile", "--dump-dom"]
    shown = subprocess.run([*command, (tmp_path / "page.html").as_uri()], capture_output=True, text=True, timeout=120)
    images = len(list(full.results.glob("figures/*.png"))) + text.count("<td><img ")
    assert f"<title>[{images},true]</title>" in shown.stdout


def test_snakemakes_own_report(full, tmp_path):
    full.run("--report", tmp_path / "report.html")
    assert "mmd.csv" in (tmp_path / "report.html").read_text()


def test_a_users_model_gives_its_own_logits_in_the_studys_class_order(full):
    assert not [job for job in full.jobs if job.startswith(("train own", "train exported"))]
    (folder,) = (full.results / "models/own").iterdir()
    index = pd.read_parquet(full.results / f"patches/{folder.name}.parquet")
    pixels = np.load(full.results / f"patches/{folder.name}.npy")[index["split"] == "test"]
    with torch.no_grad():
        expected = full.network((torch.tensor(pixels).permute(0, 3, 1, 2) / 255 - 0.5) / 0.2).numpy()[:, ::-1]
    logits = pd.read_parquet(full.results / f"predictions/{folder.name}/{folder.name}.parquet")
    for model in ("own", "exported"):
        assert matrix(select(logits, model=model, split="test"), "logit") == pytest.approx(expected, abs=1e-4)


def test_seeds_share_patches_and_features_and_give_a_spread(full):
    assert not {"patches", "mmd"} & {path.name for path in (full.results / "seeds/1").iterdir()}
    assert [path.name for path in (full.results / "seeds/1/features").iterdir()] == ["pooled"]
    spread = select(full.table("spread"), table="performance", metric="auc").groupby("network")["sd"].max()
    assert spread["own"] == 0 < spread["tuned"]


def test_provenance_identifies_weights_and_inputs(full):
    provenance = json.loads((full.results / "provenance.json").read_text())
    weights = hashlib.sha256((full.results / "weights/encoders/tiny/model.safetensors").read_bytes()).hexdigest()
    assert weights in [entry["sha256"] for entry in provenance["weights"]]
    assert len({entry["pixels_sha256"] for entry in provenance["inputs"]}) == 2
    assert provenance["config"]["seed"] == [0, 1] and provenance["versions"]["torch"]


def test_a_head_predicts_a_new_slide_as_in_the_study(full, tmp_path):
    (folder,) = (path for path in (full.results / "models/head").iterdir() if path.name.startswith("GT"))
    main(["predict", str(folder), str(full.folder / "s5_cs2.tif"), "--out", str(tmp_path), "--keep-artefacts"])
    logits = pd.read_parquet(full.results / f"predictions/{folder.name}/{folder.name}.parquet")
    both = select(logits, model="head", specimen="s5").merge(
        pd.read_parquet(tmp_path / "s5_cs2.parquet"), on=["x", "y"]
    )
    assert len(both) > 10
    assert list(np.log(both["score_tumor"] / both["score_normal"])) == pytest.approx(
        list(both["logit_1"] - both["logit_0"]), abs=1e-4
    )


def test_an_unreadable_slide_stops_with_its_name_keeps_finished_work_and_hides_the_old_report(new_lab):
    lab = new_lab(rows_of(["cs2", "nz20"]), models={}, pad={"extractors": []}).generate()
    lab.run("tables")
    (lab.results / "report.html").write_text("of the earlier run")
    good, expected = (path := lab.folder / "s3_nz20.tif").read_bytes(), tables_in(lab.folder)
    with tifffile.TiffFile(path) as file:
        start = file.pages[0].dataoffsets[0]
    path.write_bytes(good[:start] + bytes(200) + good[start + 200 :])
    lab.run(fails=True)
    assert "s3_nz20.tif cannot be read" in lab.log and "Traceback" not in lab.log
    assert not (lab.results / "report.html").exists() and not (lab.results / "patches/nz20.parquet").exists()
    path.write_bytes(good)
    assert not [job for job in lab.run("tables") if job.endswith(" cs2")]
    assert tables_in(lab.folder) == expected


def test_a_local_run_starts_no_more_network_jobs_than_there_are_gpus(new_lab, tmp_path):
    lab = new_lab(rows_of(["cs2", "nz20"])).generate()
    targets = [f"results/shards/patches/{scanner}/0.json" for scanner in ("cs2", "nz20")]
    lab.run(*targets)
    (tmp_path / "nvidia-smi").touch(0o755)
    one_card = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "CUDA_VISIBLE_DEVICES": "99"}
    command = [sys.executable, "-m", "scanshift", "run", lab.file, *targets, "--cores", "2", "--forcerun", "encode"]
    log = subprocess.run(command, cwd=lab.folder, env=one_card, capture_output=True, text=True, check=True).stderr
    assert log.count("Execute 1 jobs") == 2 and log.count("asked for a GPU and found none") == 2


@pytest.mark.parametrize(("flags", "limit"), [([], sys.maxsize), (["--max-jobs-per-timespan", "5/1s"], 5)])
def test_only_a_users_own_limit_on_the_rate_of_jobs_is_kept(new_lab, flags, limit):
    lab = new_lab(rows_of(["cs2", "gt450"])).generate()
    lab.run("results/patches/cs2.parquet", "--verbose", *flags)
    left = re.findall(r"Resources after job selection: .*'_job_count': (\d+)", lab.log)
    assert int(left[0]) == limit


def test_a_target_without_labels_gets_an_estimated_loss_and_no_encoder_is_needed(new_lab):
    lab = new_lab(rows_of(["cs2", "gt450"]), encoders={}, models={"tuned": STUDY["models"]["tuned"]}).generate()

    def forget_target(coco):
        coco["images"] = [image for image in coco["images"] if "cs2" in image["file_name"]]
        coco["annotations"] = [a for a in coco["annotations"] if a["image_id"] in [i["id"] for i in coco["images"]]]

    lab.edit_coco(forget_target)
    assert "train tuned gt450" not in lab.run()
    (row,) = lab.table("summary").itertuples()
    assert (row.source, row.target, row.loss_kind) == ("cs2", "gt450", "accuracy, estimated by agreement")
    assert list(lab.table("performance")["target"]) == ["cs2"] and lab.table("estimates")["truth"].isna().all()
    assert "accuracy (estimated)" in (lab.results / "report.html").read_text()


def test_a_users_model_is_tested_without_any_label(new_lab):
    own = {"network": "test_resnet", "checkpoint": "own.safetensors", "source": "gt450", "classes": list("abc")}
    lab = new_lab(rows_of(["cs2", "gt450"]), classes={}, annotations=None, encoders={}, models={"own": own}).generate()
    save_file(timm.create_model("test_resnet", num_classes=3).state_dict(), lab.folder / "own.safetensors")
    assert not [job for job in lab.run() if job.startswith("train")]
    assert list(lab.table("bbsd")["target"]) == ["cs2", "gt450"] and lab.table("performance").empty
    assert lab.table("agreement")["accuracy_bound"].between(0, 1).tolist() == [True]


def test_a_mistake_stops_the_workflow_before_any_job(new_lab):
    lab = new_lab(rows_of(["cs2", "nz20"]))
    assert lab.run(fails=True) == set()
    assert "s0_cs2.tif does not exist" in lab.log and "Traceback" not in lab.log


@pytest.mark.parametrize("arguments", [[], ["--configfile", ROOT / "config/demo_calibration.yaml"]])
def test_the_demos_have_a_whole_dag_from_the_checkout(tmp_path, arguments):
    command = [sys.executable, "-m", "snakemake", "-n", "--directory", tmp_path, *arguments]
    planned = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=True).stdout
    assert "render_report" in planned and ("fit_translator" in planned) == bool(arguments)
    assert ("dinov2" in planned) != bool(arguments)


def test_planted_causes_are_named(new_lab):
    """With the ImageNet ResNet18, on 16 specimens that each scanner has its own patches of."""
    lab = new_lab(base={key: STUDY[key] for key in ("slides", "n_resamples", "mmd")}, patches={"size": 48, "mpp": None})
    lab.study |= {"pad": {"extractors": []}, "matching": {"enabled": False}}
    changes = {
        "a": lambda pixels: pixels,
        "colour": SCANNERS["nz210"].recolour,
        "sharpness": lambda pixels: cv2.GaussianBlur(pixels, (0, 0), 1.2),
        "class mix": lambda pixels: pixels,
    }
    for specimen in range(16):
        tissue = {
            kind: section(f"{specimen}{kind}", 400, [kind]).pixels[104:296, 104:296] for kind in ("Dermis", "BCC")
        }
        for number, (scanner, change) in enumerate(changes.items()):
            for i in range(8):
                kind = "BCC" if i < (7 if scanner == "class mix" else 2) else "Dermis"
                x, y = 19 * i, 48 * number
                path = f"{scanner}_{specimen}_{i}.png"
                Image.fromarray(change(tissue[kind])[y : y + 48, x : x + 48]).save(lab.folder / path)
                lab.rows.append({"path": path, "scanner": scanner, "specimen": specimen, "label": kind})
    lab.run("tables")
    causes = select(lab.table("causes"), source="a")
    assert list(causes["cause"]) == list(causes["target"]) == ["class mix", "colour", "sharpness"]
    at_equal_mix = select(lab.table("mmd_equal_mix"), source="a")["verdict"]
    assert list(at_equal_mix) == ["no evidence", "shift", "shift"]


@pytest.fixture(scope="module")
def scc(tmp_path_factory):
    """The reference data set in small, with its quirks: see config/README.md."""
    folder = tmp_path_factory.mktemp("scc")
    sheet = pd.read_csv(ROOT / "config/multiscanner_scc_slides.csv", dtype=str)
    chosen = sheet[sheet["scanner"].isin(["cs2", "p1000"])].groupby(["split", "scanner"]).head(2)
    coco = {"images": [], "annotations": [], "categories": [{"id": 3, "name": "Dermis"}, {"id": 11, "name": "SCC"}]}
    for image, row in enumerate(chosen.itertuples()):
        pixels = section(row.specimen, 672, ["Dermis", "SCC"]).pixels
        write_pyramid(folder / row.path, np.ascontiguousarray(np.rot90(pixels, row.scanner == "p1000")), levels=7)
        coco["images"].append({"id": image, "file_name": row.path, "width": 4482, "height": 100})
        for category, (low, high) in ((3, (-80, 900)), (11, (230, 440))):
            outline = [low, low, high, low, high, high, low, high]
            coco["annotations"].append({"image_id": image, "category_id": category, "segmentation": outline})
    (folder / "scc.json").write_text(json.dumps(coco))
    return folder


@pytest.mark.parametrize(("name", "extent"), [("hinke2025", 224), ("multiscanner_scc", 229)])
def test_the_reference_studies_need_only_a_folder(new_lab, scc, name, extent):
    lab = new_lab()
    lab.file = ROOT / f"config/{name}.yaml"
    small = {
        "encoders": dict.fromkeys(("imagenet_resnet18", "dino", "dinov2"), TINY | {"input_size": 32}),
        "models": {model: {"epochs": 1, "hidden": 4, "input_size": 32} for model in ("two_layer", "dino", "dinov2")}
        | {"resnet18": STUDY["models"]["tuned"] | {"input_size": 32}},
        **{key: STUDY[key] for key in ("n_resamples", "bbsd", "mmd", "pad", "matching")},
    }
    overrides = [f"{key}={json.dumps(value)}" for key, value in small.items()]
    lab.run("all" if name == "hinke2025" else "tables", "--config", f"folder={scc}", *overrides)
    index = pd.read_parquet(lab.results / "patches/p1000.parquet")
    assert set(index["extent"]) == {extent} and set(index["split"]) == {"train", "val", "test"}
    assert list(select(index, specimen=index["specimen"][0])["label"]) == ["normal"] * 4 + ["tumor"] + ["normal"] * 4
    assert lab.table("notes")["text"].str.contains("208 of the sheet's 220 slides are absent").any()
    if name == "hinke2025":
        assert lab.table("published")["ours"].notna().sum() == 2 * 4 * 4
        assert (lab.results / "figures/published_ks.png").exists()
