"""`compare`, `init` and `check` on the questions that a laboratory comes with."""

import numpy as np
import pandas as pd
import pytest
import timm
import yaml
from lab import DATA, needs_data, rows_of
from safetensors.torch import save_file
from scipy.special import expit
from test_commands import command as command
from test_commands import no_report as no_report

from scanshift.pipeline.planning.acceptance import Accept
from scanshift.pipeline.planning.shift import PadJob
from scanshift.pipeline.preflight.acceptance_checks import fewest_patients
from scanshift.stats.limits import Share
from scanshift.study.plan import load_study

pytestmark = pytest.mark.usefixtures("no_report")
OWN = {"network": "test_resnet", "checkpoint": "own.safetensors"}


@pytest.fixture
def compared(command, tmp_path):
    def run(table, *options, status=0):
        if isinstance(table, pd.DataFrame):
            table.to_csv(tmp_path / "scores.csv", index=False)
            table = tmp_path / "scores.csv"
        words = "compare", table, "--out", tmp_path / "out", "--kind", "probabilities", "--n-resamples", 99
        told = " ".join(command(*words, *options, status=status).split())
        return told, None if status == 2 else pd.read_csv(tmp_path / "out/tables/summary.csv").iloc[0]

    return run


def rescans(old, new, images=1, **columns):
    about = {"specimen": np.arange(len(old)) // images, **columns}
    return pd.concat(
        pd.DataFrame({"scanner": name, **about, "score": own}) for name, own in (("old", old), ("new", new))
    )


@needs_data
def test_the_real_update_loses_specificity_at_the_models_cutoff(compared, tmp_path):
    table = pd.read_csv(DATA / "scores/update.csv")
    calls = (
        table.pivot(index=["specimen", "image", "label"], columns="scanner", values="score") >= 0.192
    ).reset_index()
    told, row = compared(DATA / "scores/update.csv", "--cutoff", 0.192)
    assert row["changed"] == pytest.approx((calls["before"] != calls["after"]).mean()) == pytest.approx(0.27, abs=0.01)
    assert (row["decision"], row["harmed"], row["step"]) == ("fail", True, "correct")
    losses = pd.read_csv(tmp_path / "out/tables/class_losses.csv").iloc[0]
    assert [losses["source_recall"], losses["target_recall"]] == pytest.approx([0.82, 0.55], abs=0.006)
    assert (
        "FAIL: model 'update' on scanner 'after'" in told
        and "of specificity" in told
        and "paired by specimen and 'image'" in told
    )


def test_the_gate_lets_changed_calls_through_and_says_that_it_is_no_test_of_safety(compared):
    rng = np.random.default_rng(0)
    odds = rng.normal(size=300)
    told, row = compared(
        rescans(expit(odds), expit(0.77 * odds + 0.64 * rng.normal(size=300))), "--cutoff", 0.5, "--gate"
    )
    assert row["verdict"] == "no evidence" and row["changed"] > 0.18 and row["decision"] == "fail"
    assert "does not test safety" in told and "scanshift accept" in told


def test_the_gate_refuses_a_harmless_shift_which_passes(compared, command):
    scores = np.tile([0.1, 0.9], 150) + np.linspace(0, 0.02, 300)
    told, row = compared(rescans(scores, scores + 0.02), "--cutoff", 0.5, "--gate", status=3)
    assert (row["verdict"], row["decision"], row["next_step"]) == ("shift", "pass", "None.")
    assert "PASS: " in told and "does not test safety" in " ".join(command("compare", "--help").split())


def test_an_assumed_cutoff_never_passes(compared):
    scores = np.tile([0.1, 0.25, 0.9], 40)
    table = rescans(scores, np.where(scores == 0.25, 0.35, scores))
    told, row = compared(table)
    assert (row["changed"], row["decision"], row["step"]) == (0, "undecided", "give_cutoff") and "--cutoff" in told
    assert compared(table, "--cutoff", 0.35)[1]["changed"] == pytest.approx(1 / 3)  # a score at it is positive


def test_rows_are_paired_by_a_column_only_if_it_marks_the_same_tissue(compared):
    rng, patch = np.random.default_rng(0), np.arange(800) % 10
    scores = np.where(np.arange(800) // 10 % 2, 0.25, 0.75) + np.where(patch < 3, 0.4, -0.1) * np.repeat(
        [-1, 1] * 40, 10
    )
    same = rescans(scores, scores + 0.001, 10, patch=patch).sample(frac=1, random_state=0)
    told, row = compared(same, "--cutoff", 0.5, "--source", "old")
    assert (row["changed"], row["decision"]) == (0, "pass") and "paired by specimen and 'patch'" in told

    other = rescans(scores, rng.permuted(scores.reshape(-1, 10), axis=1).ravel(), 10, patch=patch)
    told, row = compared(other, "--cutoff", 0.5)
    assert (row["changed"], row["decision"], row["step"]) == (0, "undecided", "match_rows") and "mean score" in told
    assert compared(other, "--cutoff", 0.5, "--match", "patch")[1]["decision"] == "fail"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--cutoff", 31], "between 0 and 1"),
        (["--match", "image"], "'image' is not among the columns 'side'"),
        (["--match", "side"], "have the same 'side'"),
        (["--max-loss", 0.05], "needs labels"),
        (["--cutoff", 0.3, "--kind", "embeddings"], "embeddings make none"),
    ],
)
def test_compare_refuses_what_it_cannot_judge(compared, options, message):
    scores = np.linspace(0.1, 0.9, 12)
    assert message in compared(rescans(scores, scores, 2, side="left"), *options, status=2)[0]


@pytest.mark.parametrize(("margin", "looks"), [(0.05, 1), (0.15, 1), (0.05, 2), (0.01, 3)])
def test_the_fewest_patients_are_where_the_limit_meets_the_margin(margin, looks):
    n = fewest_patients(margin, looks)
    assert Share(0, n).upper(0.05 / looks) <= margin < Share(0, n - 1).upper(0.05 / looks)


@pytest.fixture
def three(cold_lab):
    lab = cold_lab(rows_of(["cs2", "gt450", "nz20"]), reference="gt450").generate(64)
    save_file(timm.create_model("test_resnet", num_classes=2).state_dict(), lab.folder / "own.safetensors")
    return lab


def test_a_reference_is_the_only_source_and_comes_first_in_every_pair(three, command):
    study = load_study([three.file])
    assert study.sources == ["gt450"] and study.pairs == study.matched_pairs == [("gt450", "cs2"), ("gt450", "nz20")]
    assert Accept.each(study) == [{"source": "gt450", "target": target} for target in ("cs2", "nz20")]
    told = " ".join(command("check", three.file).split())
    assert "4 rescanned: can fail, but cannot pass" in told and "limit is 52.7%" in told and "59 or more" in told
    three.study["acceptance"] = {"max_changed": 0.6}
    assert "4 rescanned: can pass or fail" in command("check", three.write().file)


def test_check_says_what_other_designs_can_show(three, command):
    three.rows = [row | {"specimen": row["path"]} for row in three.rows]
    assert "4 labelled: can show a large loss, but cannot pass" in " ".join(
        command("check", three.write().file).split()
    )
    three.study |= {"annotations": None, "models": {"own": OWN}}
    assert "can neither pass nor fail" in " ".join(command("check", three.write().file).split())
    three.study["models"] = {}
    assert "not whether a model may go live" in command("check", three.write().file)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"reference": "GT450"}, "reference: the sheet has no scanner 'GT450'"),
        ({"models": {"own": OWN | {"cutoff": 31}}}, "is a probability from 0 to 1"),
        ({"models": {"own": OWN | {"cutoff": 0.3, "classes": list("abc")}}, "classes": {}}, "second of two classes"),
        ({"annotations": None}, "has no labelled slides to train it on"),
        ({"annotations": None, "models": {"own": OWN}, "acceptance": {"max_loss": 0.05}}, "needs labelled test slides"),
    ],
)
def test_check_refuses_a_decision_that_cannot_be_made(three, command, change, message):
    three.study |= change
    assert message in command("check", three.write().file, status=2)


def test_with_only_a_checkpoint_all_rescans_are_tested_unless_the_sheet_says_otherwise(three, command):
    three.rows = [row | {"split": "train" if row["specimen"] == "s0" else ""} for row in three.rows]
    trained = load_study([three.write().file])
    three.study["models"] = {"own": OWN}
    study = load_study([three.write().file])
    assert study.units("cs2", "test") == {f"s{number}" for number in range(1, 8)} > trained.units("cs2", "test")
    assert PadJob.of(study, "results", "tiny").splits == {
        slide.unit: slide.split for slide in trained.slides if slide.split != "test" and slide.unit != "s0"
    }
    assert "keeps the rescans of 1 patients or specimens out of the test split" in command("check", three.file)


def test_init_with_a_checkpoint_tests_every_slide_and_trains_nothing(three, command):
    out = three.folder / "new"
    words = "init", three.folder, "--out", out, "--pattern", "{specimen}_{scanner}.tif"
    own = "--checkpoint", three.folder / "own.safetensors", "--network", "test_resnet", "--classes", "no", "yes"
    assert "--reference" in command(*words, *own, status=2)
    assert "the scanners are 'cs2'" in command(*words, *own, "--reference", "CS2", status=2) and not out.exists()
    assert "every slide is a test specimen" in command(*words, *own, "--reference", "cs2", "--cutoff", 0.31)
    assert set(pd.read_csv(out / "slides.csv")["split"]) == {"test"}
    expected = {"checkpoint": "../own.safetensors", "network": "test_resnet", "classes": ["no", "yes"], "cutoff": 0.31}
    assert yaml.safe_load((out / "study.yaml").read_text())["models"] == {"own": expected}
    assert "8 rescanned" in command("check", out / "study.yaml")
