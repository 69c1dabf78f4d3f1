"""Slide-level models: users' own, the built-in one, and the commands that apply them."""

import json

import numpy as np
import pandas as pd
import pytest
import torch
from attention_models import WIDTH, MeanScore, bag, clam_like, export, feature_cohort, plain_score, write_features
from scipy.special import expit

from scanshift.base.errors import InputError
from scanshift.cli import main
from scanshift.commands.accept import accept
from scanshift.commands.correct import correct
from scanshift.models.device import CPU
from scanshift.models.slide_level import training
from scanshift.models.slide_level.bags import Bag, Bags, read_feature_file
from scanshift.models.slide_level.models import SlideModel, import_slide_model, load_slide_model, open_model
from scanshift.models.slide_level.pictures import HIGH, LOW, attention_map
from scanshift.models.slide_level.prediction import predict_slides
from scanshift.models.training import save_trained
from scanshift.pipeline.slide_findings import accept_slides, compare_slides
from scanshift.study.acceptance import Acceptance, Judged
from scanshift.study.settings import Model, Patches
from scanshift.study.sheet import Slide, read_sheet

CLASSES = {"normal": [], "tumor": []}
MEAN_SCORE = {"factory": "attention_models:MeanScore"}


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    folder, network = tmp_path_factory.mktemp("exported"), clam_like()
    program = export(network, folder / "mil.pt2", torch.randn(100, WIDTH))
    torch.onnx.export(program, f=folder / "mil.onnx", verbose=False)
    torch.save(network.state_dict(), folder / "mil.pt")
    return folder


def bags_of(features, scanner="old", split="test"):
    """In memory. A bag's number is its specimen, and odd ones are tumours."""
    slides = [
        Slide(str(n), "", scanner, f"{n:03}", f"{n:03}", split, label=list(CLASSES)[n % 2])
        for n in range(len(features))
    ]
    return Bags(slides, lambda slide: Bag(features[int(slide.path)], pd.DataFrame()), CLASSES)


@pytest.mark.parametrize(
    ("file", "options"), [("mil.pt2", {}), ("mil.onnx", {}), ("mil.pt", {"factory": "attention_models:ClamLike"})]
)
def test_each_form_of_a_model_scores_and_attends_as_plain_torch_does(exported, file, options):
    model, network = open_model(exported / file, WIDTH, **options), clam_like()
    bags = [bag(1)[:1], bag(2), bag(3, size=5000)]
    assert model.scores(bags) == pytest.approx([plain_score(network, features) for features in bags], abs=1e-6)
    attention = network(torch.tensor(bags[1]))[3].softmax(dim=1)[0].detach().numpy()
    assert model.read(bags[1]).attention == pytest.approx(attention, abs=1e-6)


def test_one_number_is_the_score_as_it_is_unless_it_is_declared_a_logit():
    features = np.full((5, WIDTH), 0.31, np.float32)[:4]
    assert open_model("", WIDTH, **MEAN_SCORE).scores([features]).tolist() == [0.31]  # and so at a cut-off of 0.31
    assert open_model("", WIDTH, output="logits", **MEAN_SCORE).scores([features]) == pytest.approx(expit(0.31))


def test_models_that_cannot_score_a_whole_slide_are_refused_with_the_cause(exported, tmp_path):
    with pytest.raises(InputError, match=f"takes {WIDTH} features a patch, and these slides have 8"):
        open_model(exported / "mil.onnx", 8)
    torch.export.save(torch.export.export(MeanScore(), (torch.zeros(1, 100, WIDTH),)), tmp_path / "fixed.pt2")
    with pytest.raises(InputError, match="exported for exactly 100 patches"):
        open_model(tmp_path / "fixed.pt2", WIDTH)
    with pytest.raises(InputError, match="a different score each time"):
        open_model("", WIDTH, factory="attention_models:Sampling")
    with pytest.raises(InputError, match="not logits or a score for the slide"):
        open_model("", WIDTH, factory="torch.nn:Identity")


def test_an_imported_model_follows_the_order_of_the_studys_classes(exported, tmp_path):
    own = Model(level="slide", checkpoint=str(exported / "mil.onnx"), source="old", classes=["tumor", "normal"])
    import_slide_model(own, list(CLASSES), WIDTH, tmp_path / "model")
    score = load_slide_model(tmp_path / "model").scores([bag(0)])
    assert score == pytest.approx([1 - plain_score(clam_like(), bag(0))], abs=1e-6)


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    settings = Model(network="abmil", hidden=16, epochs=8, learning_rate=0.01)
    bags = bags_of([*map(bag, range(40)), np.zeros((0, WIDTH), np.float32)], split="train")
    classifier, history = training.train_attention(bags, list(CLASSES), settings, CPU, seed=0)
    folder = tmp_path_factory.mktemp("abmil")
    save_trained(classifier, history, folder)
    return folder


def test_abmil_learns_from_slide_labels_where_the_tumour_is(trained):
    model = load_slide_model(trained)
    scores = model.scores(map(bag, range(100, 140)))
    assert scores[1::2].min() > 0.5 > scores[::2].max()
    assert model.read(bag(101)).attention[:4].sum() > 0.8  # an even share would be 0.16
    assert model.scores([bag(101)[::-1].copy()]) == pytest.approx(scores[1], abs=1e-6)


def test_training_is_the_same_whether_bags_stay_in_memory_or_not(monkeypatch):
    def weights():
        settings = Model(network="abmil", hidden=4, epochs=1, bag_size=8)
        bags = bags_of(list(map(bag, range(8))), split="train")
        return training.train_attention(bags, list(CLASSES), settings, CPU, seed=0)[0].state_dict()

    held = weights()
    monkeypatch.setattr(training, "KEPT_BYTES", 0)
    torch.testing.assert_close(weights(), held, rtol=0, atol=0)


def judged(before, after, cutoff):
    model = open_model("", WIDTH, **MEAN_SCORE)
    home, away = (
        predict_slides(
            {"m": model},
            bags_of([np.full((0 if np.isnan(s) else 2, WIDTH), s, np.float32) for s in scores], scanner),
            CPU,
            at_home=False,
        )
        for scanner, scores in (("old", before), ("new", after))
    )
    how = Judged(list(CLASSES), cutoff)
    compared = compare_slides(home, away, "m", how, draws=3, n_resamples=99, seed=0)
    return compared, accept_slides(home, away, "m", how, Acceptance(), {})


def test_a_score_on_its_own_scale_is_judged_at_its_cutoff_and_an_empty_scan_has_failed():
    before = np.tile([10.0, 30.0], 10)
    compared, accepted = judged(before, np.r_[25, np.nan, before[2:]], cutoff=20)
    assert compared["performance"][0]["plain_accuracy"] == pytest.approx(18 / 19)
    assert "calibration_error" not in compared["performance"][0]
    assert compared["score_quantiles"][-1]["score"] == 30
    assert "'001' on 'new' hold no tissue" in compared["notes"][0]["text"]
    changes = {row["specimen"]: row["new_call"] for row in accepted["changed_calls"]}
    assert changes == {"000": "tumor", "001": "failed"}


def test_attention_is_drawn_where_its_patch_lies(tmp_path):
    write_features(tmp_path / "a.h5", bag(0, size=8))
    slide = Slide("a.h5", str(tmp_path / "a.h5"), "old", "a", "a", "test")
    attention = np.full(8, 0.01)
    attention[6] = 0.93
    image = attention_map([slide], read_feature_file(slide).cells, attention, Patches(), side=400)
    assert image.size == (400, 200)
    assert (image.getpixel((250, 150)), image.getpixel((150, 150))) == (HIGH, LOW)


def test_accept_with_a_model_is_accept_on_the_scores_of_plain_torch(exported, tmp_path, capsys):
    rows = pd.DataFrame(feature_cohort(tmp_path, ["test"] * 20, lambda features: features + 1))
    rows["score"] = [plain_score(clam_like(), bag(int(r.specimen)) + (r.scanner == "new")) for r in rows.itertuples()]
    cutoff = round(rows["score"].median(), 3)
    expected = accept(rows, reference="old", cutoff=cutoff, positive="tumor", name="mil")
    words = ["accept", tmp_path / "slides.csv", "--model", exported / "mil.pt2", "--reference", "old"]
    with pytest.raises(SystemExit) as stopped:
        main([*map(str, words), "--cutoff", str(cutoff), "--positive", "tumor", "--out", str(tmp_path / "out")])
    assert stopped.value.code == expected.exit_status == 3
    assert "the probability of the second class" in " ".join(capsys.readouterr().out.split())
    scores, changed = (pd.read_csv(tmp_path / f"out/tables/{name}.csv") for name in ("slide_scores", "changed_calls"))
    assert scores["score"].tolist() == pytest.approx(rows["score"].tolist(), abs=1e-6)
    assert changed["specimen"].tolist() == expected.tables["changed_calls"]["specimen"].astype(int).tolist()
    assert (tmp_path / "out/figures/attention_mil_old_new.png").is_file()
    inputs = [row["input"] for row in json.loads((tmp_path / "out/provenance.json").read_text())["inputs"]]
    assert {str(exported / "mil.pt2"), "the 20 feature files of new"} < set(inputs)


def test_accept_names_a_models_classes_and_counts_an_empty_file_as_failed(exported, tmp_path):
    feature_cohort(tmp_path, ["test"] * 4, lambda features: features)
    write_features(tmp_path / "new/002.h5", np.zeros((0, WIDTH), np.float32))
    options = {"reference": "old", "model": exported / "mil.onnx", "classes": ["tumor", "normal"], "positive": "tumor"}
    tables = accept(tmp_path / "slides.csv", **options).tables
    assert tables["acceptance"][["n_failed", "n_changed"]].to_numpy().tolist() == [[1, 1]]
    reference_score = tables["changed_calls"].set_index("specimen")["reference_score"]["002"]
    assert reference_score == pytest.approx(1 - plain_score(clam_like(), bag(2)), abs=1e-6)


def test_accept_takes_a_sheets_subgroups_and_corrects_its_features(exported, tmp_path):
    rows = pd.DataFrame(feature_cohort(tmp_path, ["test"] * 30, lambda features: features + 1))
    rows["Kind"] = np.where(rows["specimen"].astype(int) % 2, "biopsy", "resection")
    rows.to_csv(tmp_path / "slides.csv", index=False)
    rows[rows["specimen"].astype(int) < 20].to_csv(tmp_path / "first.csv", index=False)
    cutoff = float(np.median([plain_score(clam_like(), bag(number)) for number in range(30)])) + 1e-4
    keys = {"reference": "old", "cutoff": cutoff, "positive": "tumor", "subgroups": "kind"}
    options = {"protocol": keys, "model": exported / "mil.pt2"}
    correct(tmp_path / "first.csv", tmp_path / "mended", methods="mean_shift", **options)
    assert accept(tmp_path / "slides.csv", **options).verdict == "fail"
    tables = accept(tmp_path / "slides.csv", correction=tmp_path / "mended/correction", **options).tables
    assert tables["acceptance"][["n_units", "n_changed"]].to_numpy().tolist() == [[10, 0]]
    assert set(tables["acceptance_checks"]["subgroup"].dropna()) == {"kind: biopsy", "kind: resection"}


def test_accept_finds_a_sheets_faults_before_it_scores(exported, tmp_path, monkeypatch):
    feature_cohort(tmp_path, ["test"] * 2)
    monkeypatch.delattr(SlideModel, "read")
    with pytest.raises(InputError, match="no scores of the reference 'Old'"):
        accept(tmp_path / "slides.csv", reference="Old", model=exported / "mil.onnx", positive="tumor")
    with pytest.raises(InputError, match=r"lists feature files.*--model"):
        accept(tmp_path / "slides.csv", reference="old", cutoff=0.5)


def test_predict_scores_feature_files_and_a_bad_one_stops_no_other(trained, tmp_path, capsys):
    write_features(tmp_path / "a.h5", bag(101))
    write_features(tmp_path / "narrow.pt", bag(0)[:, :3].copy())
    with pytest.raises(SystemExit):
        main(["predict", *map(str, (trained, tmp_path / "narrow.pt", tmp_path / "a.h5", "--out", tmp_path / "out"))])
    printed, model = capsys.readouterr(), load_slide_model(trained)
    assert printed.out.startswith("a: tumor") and "narrow.pt has 3" in printed.err
    scores = pd.read_csv(tmp_path / "out/a.patient.csv").set_index("class")["score"]
    assert scores["tumor"] == pytest.approx(model.scores([bag(101)])[0])
    assert pd.read_parquet(tmp_path / "out/a.parquet")["attention"].tolist() == model.read(bag(101)).attention.tolist()
    assert (tmp_path / "out/a.attention.png").is_file()


def test_rows_of_one_specimen_form_one_bag_with_the_last_class_that_they_show(tmp_path):
    for number in range(2):
        write_features(tmp_path / f"{number}.h5", bag(number))
    (tmp_path / "s.csv").write_text("path,scanner,specimen,label\n1.h5,old,a,tumor\n0.h5,old,a,normal\n")
    bags = Bags(read_sheet(tmp_path / "s.csv").slides, read_feature_file, CLASSES)
    assert bags.index["label"].tolist() == ["tumor"]
    assert np.array_equal(bags[0].features, np.concatenate([bag(0), bag(1)]))
