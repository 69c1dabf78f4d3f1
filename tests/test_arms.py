"""The arms' records, and what the report and `predict` make of arms."""

from typing import get_args

import pandas as pd
import pytest
from PIL import Image

from scanshift.base.columns import TABLES
from scanshift.base.tables import ALL, as_tables
from scanshift.commands.predict import predict
from scanshift.demo.tissue import section
from scanshift.models.classifier import save_classifier
from scanshift.models.training import new_classifier
from scanshift.models.weights import attach_filter
from scanshift.report import calibration as report
from scanshift.report.blocks import Plot, Results
from scanshift.study.arms import ARMS, Images, arms_made_by
from scanshift.study.calibration import Arm, Calibration, ClassifierSettings, Filter
from scanshift.study.settings import Patches
from scanshift.transforms.stains import METHODS


def test_every_arm_of_the_config_has_a_record_and_a_way_to_make_its_images():
    assert set(get_args(Arm)) == set(ARMS)
    assert set(arms_made_by(Images.NORMALISER)) == set(METHODS)
    assert all((arm.template is None) == (arm.images is Images.UNTOUCHED) for arm in ARMS.values())
    assert [arm.name for arm in ARMS.values() if arm.open_to_leakage] == ["same_organ"]
    settings = Calibration(source="a", target="b", template_organ="lung", gan={"reconstruction_weight": 2})
    assert [settings.gan_of(arm).reconstruction_weight for arm in ("cross_organ", "no_reconstruction")] == [2, 0]


def results_of(aucs, targets=("new",), gain_low=0.01, pictures=()):
    about = [{"target": target, "level": "patch", "arm": arm} for target in targets for arm in aucs]
    findings = {
        "template_check": [{"target": target} for target in targets],
        "calibration": [row | {"tested_on": row["target"], "class": ALL, "auc": aucs[row["arm"]]} for row in about],
        "calibration_gain": [row | {"gain": 0.05, "gain_low": gain_low, "gain_high": 0.1} for row in about],
    }
    config = {"calibration": {"source": "old"}, "classes": {"benign": [], "tumour": []}}
    frame = pd.DataFrame(list(pictures), columns=["kind", "target", "title", "arm", "image"])
    return Results(as_tables(findings, TABLES), frame, {"config": config})


@pytest.mark.parametrize(
    ("aucs", "wins"),
    [
        ({"none": 0.9, "cross_organ": 0.7, "reinhard": 0.8}, False),
        ({"none": 0.9, "reinhard": 0.9}, False),
        ({"none": 0.7, "cross_organ": 0.9, "reinhard": 0.8}, False),
        ({"none": 0.7, "cross_organ": 0.8, "reinhard": 0.9}, True),
        ({"none": 0.7, "reinhard": 0.9, "macenko": 0.6}, True),
    ],
)
def test_a_baseline_wins_only_if_it_also_beats_no_calibration(aucs, wins):
    (verdict,) = report.verdicts(results_of(aucs))
    assert ("reinhard wins" in verdict) == wins
    assert ("No baseline helps" in verdict) == (aucs["reinhard"] <= aucs["none"])
    assert "may be chance" not in verdict


def test_a_win_within_its_interval_is_said_to_be_uncertain():
    (verdict,) = report.verdicts(results_of({"none": 0.7, "reinhard": 0.72}, gain_low=-0.01))
    assert "may be chance" in verdict


def test_every_targets_pictures_are_shown(monkeypatch):
    targets, kinds, drawn = ("new", "other/one"), ("before_after", "grad_cam", "heat_map"), []
    pictures = [(kind, target, "old+reinhard", "reinhard", f"{kind} {target}") for kind in kinds for target in targets]
    monkeypatch.setattr(report, "pictures", lambda frame, *_: drawn.append(list(frame["image"])))
    results = results_of({"none": 0.7, "reinhard": 0.8}, targets, pictures=pictures)
    names = [block.name for block in report.calibration(results) if isinstance(block, Plot)]
    assert sorted(drawn) == [[picture[-1]] for picture in pictures]
    assert len(set(names)) == len(names) and not any("/" in name for name in names)


@pytest.mark.parametrize(
    ("arm", "text"), [("same_organ", "templates from the test slides"), ("reinhard", "No arm has")]
)
def test_the_report_says_whether_an_arm_saw_test_slides(arm, text):
    assert text in next(report.calibration(results_of({"none": 0.7, arm: 0.8})))


def test_predict_drops_the_patches_that_the_studys_filter_drops(tmp_path):
    pixels = section("a", 160, ["Dermis"]).pixels[48:112, 48:112].copy()
    pixels[:8, :32] = (40, 130, 110)  # ink on a quarter of one patch
    Image.fromarray(pixels).save(tmp_path / "slide.png")
    model = new_classifier(
        ClassifierSettings(network="mlp", hidden=2, restarts=1), (4, 32, 32, 3), ["a", "b"], "normalised", None, 0
    )
    save_classifier(model, tmp_path / "trained", patches=Patches(size=32, mpp=None).model_dump())
    attach_filter(tmp_path / "trained", Filter(max_pen_share=0.5), tmp_path / "lenient")

    def kept(folder):
        list(predict(tmp_path / folder, [tmp_path / "slide.png"], tmp_path / "out"))
        return len(pd.read_parquet(tmp_path / "out/slide.parquet"))

    assert (kept("trained"), kept("lenient")) == (3, 4)
