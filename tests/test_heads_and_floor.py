"""Models apart from their last layer, heads that ignore the scanners' directions, and the floor of registration."""

import shutil
from pathlib import Path
from typing import get_args

import in_process
import numpy as np
import pandas as pd
import pytest
import torch
from attention_models import WIDTH, feature_cohort
from lab import STUDY, TINY, Lab, rows_of
from scipy import ndimage
from test_corrections import blurred, gap, textures

from scanshift.base.errors import InputError
from scanshift.base.storage import read_findings, read_frame
from scanshift.base.tables import matrix
from scanshift.commands.predict import predict
from scanshift.correction.directions import main_directions
from scanshift.correction.features import MeanShift
from scanshift.correction.folder import Fit, FittedFor, model_digest, save_corrections
from scanshift.correction.network_training import Trainer
from scanshift.correction.registry import CORRECTIONS
from scanshift.correction.restorer import Restorer
from scanshift.models.backbones import IMAGENET, Backbone
from scanshift.models.classifier import Classifier, load_classifier
from scanshift.models.device import CPU
from scanshift.models.inference import run
from scanshift.models.separation import separate
from scanshift.models.slide_level.models import load_slide_model
from scanshift.pipeline.planning.acceptance import Accept
from scanshift.pipeline.planning.correction import Correct, DownloadGuide, FindDirections
from scanshift.pipeline.planning.report import UP_TO_TABLES
from scanshift.slides.offset_pixels import moved
from scanshift.study.config import CorrectionName


def own_model(*last, output="logits"):
    torch.manual_seed(0)
    body = torch.nn.Sequential(torch.nn.AdaptiveAvgPool2d(2), torch.nn.Flatten(), torch.nn.Linear(12, 5), *last)
    about = {"kind": "own", "classes": ["a", "b"], "order": [1, 0], "output": output}
    return Classifier(about, Backbone({"library": "timm", **IMAGENET}, body=body)).eval()


@pytest.mark.parametrize(
    "model",
    [
        own_model(torch.nn.ReLU(), torch.nn.Linear(5, 2)),
        own_model(torch.nn.Linear(5, 1)),
        own_model(torch.nn.Linear(5, 2), torch.nn.Softmax(1), output="probabilities"),
    ],
)
def test_a_users_model_is_its_encoder_and_then_its_head(model):
    parts, patches = separate(model, 32), textures(3, 32)
    logits = run(parts.head, run(parts.encoder, patches, CPU), CPU)
    assert parts.n_features == 5
    assert np.diff(logits) == pytest.approx(np.diff(run(model, patches, CPU)), abs=1e-5)


def test_a_model_that_goes_on_after_its_last_layer_is_not_separated():
    assert separate(own_model(torch.nn.Linear(5, 2), torch.nn.Softplus()), 32) is None


def test_a_study_can_name_every_correction():
    assert list(get_args(CorrectionName)) == list(CORRECTIONS)


def test_directions_follow_patients_and_not_their_number_of_patches():
    many, few = np.tile([[1.0, 0, 0]], (100, 1)), np.array([[0, 1.0, 0]])
    assert np.abs(main_directions([many, few, few])).tolist() == [[0, 1, 0], [1, 0, 0]]


def test_an_offset_equals_a_shift_by_splines():
    patch = blurred(textures(1))[0]
    wanted = ndimage.shift(patch.astype(float), (-0.25, 0.5, 0), mode="reflect")
    assert gap(moved(patch, np.array([0.5, -0.25])), wanted) < gap(patch, wanted) / 5


def run_up_to(*kinds):
    """Only the jobs that those of these kinds need."""
    planner = in_process.start()[0]
    makers = {path: job for job in planner.possible_jobs() for path in job.all_outputs()}
    pending, needed = list(planner.possible_jobs(kinds)), set()
    while pending:
        job = pending.pop()
        needed.add(type(job))
        pending += [makers[path] for path in (*job.inputs(), *job.predecessors()) if path in makers]
    return in_process.run(planner, [kind for kind in UP_TO_TABLES if kind in needed])


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    blind = STUDY["models"]["head"] | {"remove_directions": 2}
    settings = {"reference": "cs2", "matching": {"max_per_specimen": 6}}
    settings["models"] = {"tuned": STUDY["models"]["tuned"], "blind": blind}
    settings["correction"] = {"methods": ["mean_shift", "network"]}
    rows = rows_of(["cs2", "gt450"])
    lab = Lab(tmp_path_factory.mktemp("study"), "", rows, **settings).generate()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(lab.folder)
        patch.setattr("scanshift.correction.network_training.FEWEST_STEPS", 4)
        patch.setattr("scanshift.pipeline.study_corrections.is_worth_trying", lambda *_: True)
        assert "download_guide" not in run_up_to(Accept, Correct)
    return lab


def test_a_study_tries_the_network_and_a_fine_tuned_models_features(study):
    found = read_findings(study.results / "corrections/cs2/gt450.json")
    tried = pd.DataFrame(found["corrections"]).groupby("model")["method"].agg(list)
    assert tried["tuned"] == tried["blind"] == ["none", "mean_shift", "network", "choice"]
    assert {(row["method"], row["n_units"]) for row in found["correction_nuclei"]} == {("none", 4), ("network", 4)}
    assert any(row["title"].startswith("network") for row in found["pictures"])


@pytest.mark.parametrize(
    ("change", "trains"),
    [({"acceptance": {"max_changed": 0.2}}, False), ({"pixel_scaling": "raw"}, True)],
)
def test_the_network_is_trained_again_only_if_what_shapes_it_changed(study, change, trains, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(study.folder, tmp_path / "study"))
    Lab(".", "", study.rows, study.study, **change).write()
    fits = []
    monkeypatch.setattr(Trainer, "train", lambda *_: fits.append(1) or Restorer())
    monkeypatch.setattr("scanshift.pipeline.study_corrections.is_worth_trying", lambda *_: True)
    assert "correct" in run_up_to(Correct) and bool(fits) == trains


def test_the_floor_stands_beside_each_verdict_and_is_nearer_than_the_rescan(study):
    logits = read_frame(study.results / "agreement/cs2/gt450.parquet")
    source, target, floor = (matrix(logits, name) for name in ("source", "target", "floor"))
    assert 0 < gap(floor, source) < gap(target, source)
    verdicts = read_findings(study.results / "acceptance/cs2/gt450.json")["acceptance"]
    assert len(verdicts) == 2 and all(0 <= row["floor"] <= 1 for row in verdicts)


def test_a_head_ignores_the_directions_and_no_others(study):
    directions, head = (
        np.load(study.results / "directions/tiny/cs2.npy"),
        load_classifier(study.results / "models/blind/cs2"),
    )
    plain, first, second, third = run(head, np.vstack([0 * directions[:1], 5 * directions[:3]]), CPU)
    assert first == pytest.approx(plain, abs=1e-5) and second == pytest.approx(plain, abs=1e-5)
    assert third != pytest.approx(plain, abs=1e-3)


def test_without_the_internet_a_study_of_exported_models_goes_on_and_a_named_encoder_does_not(
    study, monkeypatch, tmp_path
):
    def offline(*_):
        raise InputError("No connection.")

    monkeypatch.setattr("scanshift.models.weights.fetch", offline)
    monkeypatch.chdir(tmp_path)
    lab = Lab(tmp_path, "", rows_of(["cs2", "gt450"]), reference="cs2", models={"m": {"network": "mlp"}}, correction={})
    lab.generate(side=64)
    assert run_up_to(DownloadGuide) == {"download_guide"}
    assert Path("results/weights/correction/encoder/unavailable.txt").read_text() == "No connection."
    lab.study["correction"] = {"encoder": TINY}
    lab.write()
    with pytest.raises(SystemExit, match="2"):
        run_up_to(DownloadGuide)


def test_abmil_learns_the_directions_from_training_patients_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    axes, splits = np.eye(WIDTH, dtype=np.float32), ["train"] * 6 + ["test"] * 4
    offsets = iter([axes[0]] * 6 + [50 * axes[1]] * 4)
    rows = feature_cohort(tmp_path, splits, lambda own: own + next(offsets))
    models = {"abmil": {"network": "abmil", "epochs": 1, "hidden": 8, "remove_directions": 1}}
    base = {"slides": "slides.csv", "classes": {row["label"]: [] for row in rows}, "reference": "old", "models": models}
    lab = Lab(tmp_path, "", rows, base).write()
    run_up_to(*(kind for kind in UP_TO_TABLES if kind.rule == "train_slide_model"))
    model, bag = load_slide_model("results/models/abmil/old"), np.ones((3, WIDTH), np.float32)
    plain, first, second = (model.read(bag + 9 * offset).values for offset in (0, axes[0], axes[1]))
    assert first == pytest.approx(plain, abs=1e-4) and second != pytest.approx(plain, abs=1e-3)

    lab.rows = [row for row in rows if row["scanner"] == "old" or row["split"] == "test"]
    lab.write()
    with pytest.raises(InputError, match="Rescan some of the `train` split"):
        run_up_to(FindDirections)


def test_predict_corrects_the_features_inside_a_model_and_of_no_other(study, tmp_path):
    model, slide = study.results / "models/tuned/cs2", study.folder / "s4_gt450.tif"
    weights = load_classifier(model).head[0].weight.detach().numpy()[0]
    offset, fit = 3 * weights[:, 1], Fit(method="mean_shift", paired=True, n_units=4, verdict="undecided")
    origin = FittedFor(model="tuned", reference="cs2", model_sha256=model_digest(model), inner_features=True)
    save_corrections(tmp_path / "c", origin, {"gt450": (MeanShift({"offset": offset}), fit)})

    def log_odds(model, **options):
        list(predict(model, [slide], tmp_path, keep_artefacts=True, **options))
        return np.diff(np.log(read_frame(tmp_path / "s4_gt450.parquet").filter(regex="^(p|score)_").to_numpy()))

    moved_by = log_odds(model, correction=tmp_path / "c") - log_odds(model)
    assert moved_by.size and moved_by == pytest.approx(np.diff(offset @ weights)[0], abs=1e-3)
    with pytest.raises(InputError, match="inside tuned"):
        log_odds(study.results / "models/blind/cs2", correction=tmp_path / "c")
