"""Corrections as rules of a study, and on feature files. The commands that the reports print are run as printed."""

import html
import re
import shlex

import numpy as np
import pandas as pd
import pytest
import torch
from attention_models import WIDTH, bag, clam_like, export, feature_cohort, plain_score
from lab import STUDY, TINY, rows_of
from printed import scanshift

from scanshift.base.storage import read_findings
from scanshift.base.tables import select
from scanshift.commands.correct import correct
from scanshift.report.correction import commands


class Redness(torch.nn.Module):
    """Calls a patch by its red, as cs2 shows it."""

    def forward(self, images):
        return 50 * (0.905 - images[:, :1].mean(dim=(2, 3)))


def commands_in(report):
    blocks = re.findall(r"<pre>(scanshift .*?)</pre>", report.read_text(), re.S)
    return [shlex.split(line)[1:] for line in dict.fromkeys(html.unescape("\n".join(blocks)).splitlines())]


@pytest.fixture(scope="module")
def lab(new_lab):
    red = {"checkpoint": "red.pt2", "mean": [0] * 3, "std": [1] * 3}
    models = {
        "red": red,
        "head": STUDY["models"]["head"],
        "abmil": {"network": "abmil", "encoder": "tiny", "epochs": 1},
    }
    rows = [row | {"label": ["Dermis", "SCC"][int(row["specimen"][1:]) % 2]} for row in rows_of(["cs2", "gt450"])]
    lab = new_lab(rows, models=models, encoders={"tiny": TINY}, reference="cs2", matching={"max_per_specimen": 16})
    lab.study["pad"] = {"extractors": []}
    torch.export.save(torch.export.export(Redness(), (torch.zeros(4, 3, 32, 32),)), lab.folder / "red.pt2")
    lab.generate().copy_scanner("cs2", "twin")
    lab.run()
    return lab


def test_a_model_that_reads_colour_is_mended_and_a_copy_of_the_scanner_gets_none(lab):
    choices = lab.table("correction_choices")
    assert len(choices) == 6 and set(select(choices, target="twin")["method"]) == {"none"}
    (red,) = select(choices, model="red", target="gt450").itertuples()
    assert red.changed_before > 0.3 and red.changed < red.changed_before / 4 and red.verdict != "pass"
    judged = lab.table("acceptance").merge(choices, on=["model", "source", "target"])
    assert judged["changed_x"].tolist() == pytest.approx(judged["changed_before"].tolist())
    tried = select(lab.table("corrections"), model="red", target="gt450")
    assert {"none", "line", "affine_colour", "colour_and_spectrum"} <= set(tried["method"])
    assert (lab.results / "figures/corrected_patches.png").exists()


def test_the_reports_commands_bring_the_calls_back(lab, monkeypatch):
    monkeypatch.chdir(lab.folder)
    commands = commands_in(lab.results / "report.html")
    for words in commands:
        ran = scanshift(*words)
        assert ran.status == 0, ran.output
    predict = next(words for words in commands if words[:2] == ["predict", "results/models/red/cs2"])

    def share_of_tumour(slide, *options):
        assert scanshift(*predict[:2], slide, *options, "--out", "now", "--keep-artefacts").status == 0
        return (pd.read_parquet(f"now/{slide[:-4]}.parquet")["predicted"] == "tumor").mean()

    slides = [f"s{number}_{{}}.tif" for number in range(4, 8)]
    wanted, plain, corrected = (
        np.mean([share_of_tumour(slide.format(scanner), *options) for slide in slides])
        for scanner, options in (("cs2", []), ("gt450", []), ("gt450", predict[3:5]))
    )
    assert abs(corrected - wanted) < abs(plain - wanted) / 2


def test_only_a_changed_scanners_corrections_are_tried_again(lab):
    lab.rows = [row for row in lab.rows if row["path"] != "copy_s7_cs2.tif"]
    assert {job for job in lab.run("-n") if job.startswith("correct ")} == {"correct cs2 twin"}


def test_without_rescans_corrections_are_tried_only_on_request_and_cannot_pass(new_lab):
    rows = [row | {"specimen": row["path"][:-4]} for row in rows_of(["cs2", "gt450"])]
    lab = new_lab(rows, models={"head": STUDY["models"]["head"]}, reference="cs2").generate()
    assert "correct cs2 gt450" not in lab.run("-n")
    lab.study["correction"] = {"unpaired": True}
    lab.run("results/corrections/cs2/gt450.json")
    found = read_findings(lab.results / "corrections/cs2/gt450.json")
    assert {row["verdict"] for row in found["corrections"]} == {"undecided"} and "prevalence" in found["notes"][0][
        "text"
    ]
    assert {"mean_shift", "affine_colour"} <= {row["method"] for row in found["corrections"]}


def test_feature_files_are_corrected_for_a_users_model_and_then_pass(tmp_path):
    offset = 3 * np.random.default_rng(0).normal(size=WIDTH).astype(np.float32)
    pd.DataFrame(feature_cohort(tmp_path, ["test"] * 64, lambda own: own + offset)).drop(columns="label").to_csv(
        tmp_path / "sheet.csv", index=False
    )
    export(clam_like(), tmp_path / "mil.pt2", torch.randn(100, WIDTH))
    cutoff = np.median([plain_score(clam_like(), bag(number)) for number in range(64)])
    options = ["--model", tmp_path / "mil.pt2", "--reference", "old", "--cutoff", cutoff]
    assert scanshift("accept", tmp_path / "sheet.csv", *options, "--out", tmp_path / "before").status == 3
    ran = scanshift("correct", tmp_path / "sheet.csv", *options, "--method", "mean_shift", "--out", tmp_path / "fit")
    assert ran.status == 0, ran.output
    (apply,) = commands_in(tmp_path / "fit/report.html")
    assert scanshift(*apply).status == 0
    after = scanshift("accept", tmp_path / "fit/corrected/sheet.csv", *options, "--out", tmp_path / "after")
    assert after.status == 4 and "used to fit the correction" in after.output

    others = pd.read_csv(tmp_path / "sheet.csv", dtype=str)
    others.assign(specimen="other " + others["specimen"]).to_csv(tmp_path / "others.csv", index=False)
    assert scanshift("apply", tmp_path / "fit/correction", tmp_path / "others.csv", "--out", tmp_path / "o").status == 0
    fresh = scanshift("accept", tmp_path / "o/others.csv", *options, "--out", tmp_path / "fresh")
    assert fresh.status == 0, fresh.output


def test_of_two_dated_scans_only_the_first_is_fitted_on(tmp_path):
    offset = 3 * np.random.default_rng(0).normal(size=WIDTH).astype(np.float32)
    sheets = []
    for date, moved in (("2026-02-01", -offset), ("2026-01-01", offset)):
        (tmp_path / date).mkdir()
        own = pd.DataFrame(feature_cohort(tmp_path / date, ["test"] * 12, lambda own, moved=moved: own + moved))
        sheets.append(own.assign(date=date, path=[str(tmp_path / date / path) for path in own["path"]]))
    pd.concat(sheets).drop(columns="label").to_csv(tmp_path / "sheet.csv", index=False)
    export(clam_like(), tmp_path / "mil.pt2", torch.randn(100, WIDTH))
    options = {"model": tmp_path / "mil.pt2", "reference": "old", "tolerance": 1e-4, "methods": "mean_shift"}
    fitted = correct(tmp_path / "sheet.csv", **options).corrections["new"]
    assert fitted.state["offset"] == pytest.approx(-offset, abs=1e-4)


@pytest.mark.parametrize(
    ("config", "slide"),
    [
        ({"slides": "/study/slides.csv", "folder": None}, "/study/a b.svs"),
        ({"slides": "/study/slides.csv", "folder": "/scans"}, "/scans/a b.svs"),
        ({"slides": "/study/slides.csv", "synthetic": {"side": 96}}, "results/synthetic/a b.svs"),
    ],
)
def test_the_reports_commands_name_the_slide_where_the_study_finds_it(config, slide):
    row = {"command": None, "example": "a b.svs", "method": "spectrum", "model_folder": "m", "folder": "c"}
    assert [shlex.split(line)[3] for line in commands(row, config)] == [slide, slide]


def test_the_reports_commands_give_the_sheets_scale():
    row = {"command": None, "example": "a.tif", "method": "network", "model_folder": "m", "folder": "c"}
    predict, apply = commands(row | {"example_mpp": 0.25}, {"slides": "slides.csv"})
    assert "--mpp 0.25" in predict and "--mpp 0.25 --format tiff" in apply


def test_the_record_names_each_networks_weights_and_what_was_hashed_of_the_slides(lab):
    page = (lab.results / "report.html").read_text()
    record = page[page.index('<th scope="row">Margins') :]
    assert re.search(r"Weights</th>\s*<td>\S*red.pt2\nSHA-256 [0-9a-f]{64}", record)
    assert "samples of the files, SHA-256" in record
