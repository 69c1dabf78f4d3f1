import json

import numpy as np
import pandas as pd
import pytest
import shapely
import torch
from lab import ROOT, STUDY, TINY
from PIL import Image
from sklearn.metrics import roc_auc_score

from scanshift.base.tables import matrix, read_tables, select
from scanshift.calibration import patients, translator
from scanshift.calibration.arms import Augmentation
from scanshift.calibration.cyclegan import CycleGan
from scanshift.cli import main
from scanshift.demo.scanners import SCANNERS
from scanshift.demo.tissue import section
from scanshift.models.cyclegan import Generator, load_generator, translate
from scanshift.models.device import CPU
from scanshift.pipeline.planning.planner import Planner
from scanshift.report.blocks import Results
from scanshift.report.calibration import verdicts
from scanshift.slides.arrays import PixelStore
from scanshift.slides.nuclei import given_nuclei, nuclear_features, segment
from scanshift.slides.scanning import Scan
from scanshift.stats.classification import log_odds
from scanshift.study.calibration import Filter, Gan
from scanshift.study.cohort import Cohort
from scanshift.study.config import Compute
from scanshift.study.hardware import Request
from scanshift.study.plan import load_study
from scanshift.study.settings import Patches
from scanshift.study.sheet import Slide
from scanshift.transforms.stains import Normaliser, normaliser, stain_basis

ARMS = ["none", "cross_organ", "same_organ", "no_reconstruction", "reinhard", "macenko", "ceiling"]
STRICT = 0.45  # a least sharpness that some generated patches fall short of
QUICK = {"width": 4, "discriminator_width": 4, "crop": 16, "batch_size": 2, "history": 3, "check_every": 5}


def patches_of(name, kind="Dermis"):
    pixels = section(name, 320, [kind]).pixels[80:240, 80:240]
    return pixels.reshape(5, 32, 5, 32, 3).swapaxes(1, 2).reshape(-1, 32, 32, 3)


@pytest.fixture
def sites(tmp_path):
    np.save(tmp_path / "a.npy", patches_of("a"))
    np.save(tmp_path / "b.npy", SCANNERS["gt450"].recolour(patches_of("b", "Lung")))
    return [(PixelStore(tmp_path / name), np.arange(25)) for name in ("a.npy", "b.npy")]


def error(a, b):
    return np.abs(a.astype(float) - b).mean()


def test_the_cyclegan_learns_the_targets_colours_from_another_organ(sites, tmp_path):
    gan = Gan(**QUICK | {"width": 8, "check_every": 100}, max_steps=400, learning_rate=1e-3)
    fitted = translator.Translator(gan, CPU, 0, tmp_path / "fit", "").fit(*sites)
    new = patches_of("c")
    truth = SCANNERS["gt450"].recolour(new)
    assert error(fitted.transform(new), truth) < error(new, truth) / 3
    fitted.save(tmp_path / "saved")
    reverse = load_generator(tmp_path / "saved" / translator.REVERSE)
    assert error(next(translate(reverse, truth, CPU)), new) < error(new, truth) / 2
    assert fitted.findings["calibration_translators"][0]["seam"] < 0.1
    assert len(list((tmp_path / "fit/samples").iterdir())) == 4


@pytest.mark.parametrize("loss", ["least_squares", "minimax"])
def test_a_killed_fit_resumes_to_the_same_weights_unless_its_inputs_changed(sites, tmp_path, monkeypatch, loss):
    gan, taken, step = Gan(**QUICK, max_steps=15, loss=loss), [], CycleGan.step

    def fit(folder, fingerprint, dies_at=None):
        def counted(self, real, number, *rest):
            if number == dies_at:
                raise KeyboardInterrupt
            taken.append(number)
            return step(self, real, number, *rest)

        taken.clear()
        monkeypatch.setattr(CycleGan, "step", counted)
        generator, findings = translator.fit_translator(sites, gan, CPU, 0, tmp_path / folder, fingerprint)
        return [weights.tolist() for weights in generator.parameters()], findings

    with pytest.raises(KeyboardInterrupt):
        fit("killed", "a", dies_at=12)
    resumed = fit("killed", "a")
    assert taken == list(range(10, 15))
    assert fit("killed", "b") == resumed and taken == list(range(15))


def test_the_four_losses_on_a_known_generator():
    networks, real = CycleGan(Gan(**QUICK), 16), [torch.rand(2, 3, 16, 16) for _ in range(2)]
    for generator, offset in zip(networks.generators, (0.1, 0.3), strict=True):
        generator.layers[-1].bias.data.fill_(offset)
    for discriminator in networks.discriminators:
        torch.nn.init.zeros_(discriminator.layers[-1].weight)
        discriminator.layers[-1].bias.data.fill_(0.5)
    assert networks.generator_losses(real)[0].tolist() == pytest.approx([0.4, 0.8, 0.4, 0.5])


def test_convergence_is_three_level_checks():
    series = ([0.1, 0.1], [0.1, 0.12, 0.121], [0.5, 0.12, 0.121, 0.119])
    assert [translator.has_converged(values, 0.03) for values in series] == [False, False, True]


def test_instance_norm_shows_as_a_seam_and_odd_sizes_survive_downsampling():
    patches = patches_of("a")[:3, :30, :30].copy()
    patches[:, :, :6] = 240
    torch.manual_seed(0)
    generator = Generator(Gan(width=4, downsamples=2, norm="instance", residual=False))
    assert next(translate(generator, patches, CPU)).shape == patches.shape
    assert translator.tile_effects(generator, patches, CPU)["seam"] > 3


@pytest.mark.parametrize("name", ["reinhard", "macenko"])
def test_baselines_come_near_the_true_rendering(name):
    source = patches_of("a")
    truth = SCANNERS["gt450"].recolour(source)
    assert (
        error(normaliser(name, source.reshape(-1, 3), truth.reshape(-1, 3))(source), truth)
        < 5
        < 30
        < error(source, truth)
    )


@pytest.mark.parametrize("name", ["reinhard", "macenko"])
def test_baselines_are_fitted_and_applied_as_the_cyclegan_is(sites, name):
    new = patches_of("c")
    truth = SCANNERS["gt450"].recolour(new)
    assert error(Normaliser(name).fit(*sites).transform(new), truth) < error(new, truth) / 3


def test_macenko_finds_known_stains():
    stains = np.array([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11]])
    amounts = np.random.default_rng(0).normal(0.4, 0.5, (5000, 2)).clip(0)
    found = stain_basis(256 * np.exp(-amounts @ stains) - 1)
    assert found / np.linalg.norm(found, axis=1, keepdims=True) == pytest.approx(stains, abs=0.01)


def test_augmentation_changes_stains_or_only_turns():
    patches = torch.tensor(patches_of("a"))
    assert torch.equal(Augmentation(0, False, CPU, 0)(patches), patches)
    turned, stained = Augmentation(0, True, CPU, 0)(patches), Augmentation(0.05, False, CPU, 0)(patches)
    assert not torch.equal(turned, patches) and torch.equal(turned.sum(dim=(1, 2)), patches.sum(dim=(1, 2)))
    assert 1 < error(stained.numpy(), patches.numpy()) < 10


def test_histograms_and_patient_labels():
    values = patients.histograms(np.log([[0.97, 0.01, 0.01, 0.01]] * 3 + [[0.01, 0.97, 0.01, 0.01]]))
    assert len(values) == 96 and dict(zip(np.flatnonzero(values), values[values > 0], strict=True)) == {
        0: 0.75,
        31: 0.25,
        32: 1,
        64: 1,
    }
    index = pd.DataFrame({"unit": list("aabcd"), "label": ["z", "x", "x", None, None]})
    assert patients.patient_labels(index, list("xyz"), {"b": 1, "c": 0}) == {"a": 2, "b": 1, "c": 0}


def test_the_patient_network_finds_a_small_lesion():
    rng = np.random.default_rng(0)

    def cohort():
        kinds = {str(i): np.where(np.arange(200) < 12, i % 3, 0) for i in range(12)}
        return {unit: 5 * np.eye(3)[own] + rng.normal(size=(200, 3)) for unit, own in kinds.items()}

    network = patients.fit_patient_network(cohort(), {str(i): i % 3 for i in range(12)}, list("xyz"), 0)
    assert [logits.argmax() for logits in patients.patient_logits(network, cohort()).values()] == [0, 1, 2] * 4


def test_touching_nuclei_are_split_and_users_masks_agree(tmp_path):
    y, x = np.indices((64, 64))
    truth = sum(k * (np.hypot(x - cx, y - cy) < 7) for k, (cx, cy) in enumerate([(15, 15), (28.2, 15), (40, 45)], 1))
    patch = np.where(truth[..., None] > 0, [90, 70, 150], [230, 170, 200]).astype(np.uint8)
    found = segment(patch)
    assert len(np.unique(found)) == 4
    assert nuclear_features(patch, found)[0] == pytest.approx(np.pi * 49, rel=0.1)
    assert nuclear_features(patch, truth)[1:3] == [1, 0] and len(nuclear_features(patch, truth)) == 14

    Image.fromarray(patch).save(tmp_path / "a.png")
    Image.fromarray(truth.astype(np.uint16).repeat(2, 0).repeat(2, 1)).save(tmp_path / "mask.png")
    (tmp_path / "a.json").write_text(
        json.dumps({"mag": 40, "nuc": {"1": {"contour": [[8, 8], [26, 8], [26, 26], [8, 26]]}}})
    )
    cells = pd.DataFrame([{"path": "a", "x": 0, "y": 0, "extent": 64, "turn": 0}])
    slides = [
        Slide("a", str(tmp_path / "a.png"), *"ssss", mpp=0.5, nuclei=str(tmp_path / n)) for n in ("mask.png", "a.json")
    ]
    from_image, from_json = (next(given_nuclei(cells, [slide], 64)) for slide in slides)
    assert np.array_equal(from_image, truth) and from_json[4:14, 4:14].all() and from_json.sum() == 100


def test_blur_and_pen_are_dropped_unless_a_mask_is_given(tmp_path):
    pixels = section("a", 320, ["Dermis"]).pixels[96:224, 96:224].copy()
    pixels[:32, :32], pixels[:16, 32:64] = np.linspace(120, 190, 32)[:, None, None], (40, 130, 110)
    Image.fromarray(pixels).save(tmp_path / "a.png")
    Image.fromarray(np.indices((16, 16))[0] >= 8).save(tmp_path / "mask.png")
    scan = Scan(Patches(size=32, mpp=None), Filter())
    slides = [Slide("a", str(tmp_path / "a.png"), *"ssss", mask=mask) for mask in (None, str(tmp_path / "mask.png"))]
    cells, outputs = scan.score(slides, {"copy": lambda batch: batch})
    assert [[row[key] for key in ("kept", "blurred", "pen", "masked")] for row in scan.counts] == [
        [14, 1, 1, 0],
        [8, 0, 0, 8],
    ]
    assert np.array_equal(
        outputs["copy"], [pixels[y : y + 32, x : x + 32] for x, y in zip(cells["x"], cells["y"], strict=True)]
    )


def calibration_lab(new_lab, targets, **calibration):
    rows = [
        {"path": f"{split}{i}_{scanner}.tif", "scanner": scanner, "specimen": f"{split}{i}", "split": split}
        | {"label": ["benign", "SCC"][i % 2], "organ": "skin"}
        for scanner in ("cs2", *targets)
        for split, count in (("train", 4), ("val", 4), ("test", 6))
        for i in range(count)
    ]
    rows += [{"path": f"lung_{name}.tif", "scanner": name, "specimen": "lung", "organ": "Lung"} for name in targets]
    section = {"source": "cs2", "target": targets, "template_organ": "lung", "gan": QUICK | {"max_steps": 5}}
    section |= {"classifier": {"network": "test_resnet", "random_weights": True, "epochs": 2}, "max_compared": 40}
    settings = {"classes": {"benign": ["Dermis", "Epidermis"], "SCC": []}, "models": {}, "encoders": {"tiny": TINY}}
    base = STUDY | settings | {"matching": {"enabled": False}, "pad": {"extractors": []}}
    return new_lab(rows, base, calibration=section | calibration).generate()


@pytest.fixture(scope="module")
def lab(new_lab):
    lab = calibration_lab(new_lab, ["gt450"], arms=ARMS, filter={"min_sharpness": STRICT})
    lab.run()
    return lab


def test_the_papers_experiments_are_all_there_and_equal_sklearn(lab):
    table = lab.table("calibration")
    expected = {(arm, "gt450") for arm in ARMS} | {(arm, f"cs2+{arm}") for arm in ARMS[1:-1]}
    expected |= {("none", "cs2"), ("none", "cs2+cross_organ"), ("cross_organ", "cs2")}
    for level, file in (("patch", "scores"), ("patient", "patients")):
        rows = select(table, level=level, **{"class": "SCC"}).set_index(["arm", "tested_on"])
        assert set(rows.index) == expected
        scores = pd.read_parquet(lab.results / f"calibration/{file}/gt450.parquet").dropna(subset="label")
        for key, own in scores.groupby(["arm", "tested_on"]):
            assert rows["auc"][key] == pytest.approx(
                roc_auc_score(own["label"] == "SCC", log_odds(matrix(own, "logit"))[:, 1])
            )
    assert set(select(table, open_to_leakage=True)["arm"]) == {"same_organ"}
    assert len(lab.table("calibration_delong")) == 6 + 5


def test_the_audits_and_their_figures(lab):
    leakage = lab.table("leakage")
    assert len(leakage) == 10 * 14 and set(leakage["segmentation"]) == {"stain deconvolution and watershed"}
    assert list(lab.table("template_check")["nearer"]) == [True]
    mmd = select(lab.table("calibration_shift"), method="MMD").set_index("arm")["distance"]
    assert mmd["reinhard"] < mmd["none"] / 2
    figures = {path.stem.removeprefix("calibration_") for path in (lab.results / "figures").iterdir()}
    assert figures >= {"auc", "heat_maps", "grad_cam", "tsne", "before_after", "colour", "leakage", "training"}
    assert "had not converged" in (lab.results / "report.html").read_text()
    assert "lung" not in set(lab.table("slides")["specimen"])


@pytest.mark.parametrize(("auc", "wins"), [(1.1, True), (-0.1, False)])
def test_the_report_says_so_if_a_baseline_wins(lab, auc, wins):
    tables = read_tables((lab.results / "tables").glob("*.csv"))
    tables["calibration"].loc[tables["calibration"]["arm"].isin(["reinhard", "macenko"]), "auc"] = auc
    assert ("baseline reinhard wins" in next(verdicts(Results(tables, None, {})))) == wins


def slides_behind(lab, output):
    """The slides that the job behind an output, or any job before it, is given."""
    planner = Planner(load_study([lab.file]), ROOT / "scripts", Request(Compute()))
    makers = {path: job for job in planner.jobs() for path in job.all_outputs()}
    pending, slides = [output], set()
    while pending:
        job = makers[pending.pop()]
        pending += job.inputs()
        slides |= {slide.path for own in vars(job).values() if isinstance(own, Cohort) for slide in own.slides}
    return slides


@pytest.mark.parametrize(("arm", "leaks"), [("cross_organ", False), ("reinhard", False), ("same_organ", True)])
def test_no_test_slide_is_an_input_of_any_job_behind_the_model(lab, arm, leaks):
    read = slides_behind(lab, f"results/calibration/models/{arm}/gt450")
    assert any(name.startswith("test") for name in read) == leaks
    assert ("lung_gt450.tif" in read) != leaks and "train0_cs2.tif" in read and "train0_gt450.tif" not in read


def test_a_changed_test_slide_retrains_only_the_same_organ_arm_and_another_filter_none(lab, monkeypatch):
    monkeypatch.setitem(lab.study["calibration"], "filter", {"max_pen_share": 0.3})
    monkeypatch.setattr(lab, "rows", [row for row in lab.rows if row["path"] != "test0_gt450.tif"])
    due = lab.run("tables", "--dry-run")
    monkeypatch.undo()
    lab.write()
    trained = {job for job in due if job.startswith(("train", "fit", "normalise"))}
    assert trained == {"fit_translator same_organ gt450", "train_arm same_organ gt450"}
    assert {"attach_filter none cs2", "attach_filter cross_organ gt450", "score_arms gt450"} <= due


def test_predict_gives_the_studys_scores_with_geojson_a_map_and_a_patient(lab, tmp_path, capsys):
    model, slide = lab.results / "calibration/models/cross_organ/gt450", lab.folder / "test1_gt450.tif"
    (tmp_path / "bad.tif").write_text("no image")
    with pytest.raises(SystemExit, match="2"):
        main(["predict", str(model), str(tmp_path / "bad.tif"), str(slide), "--out", str(tmp_path)])
    assert "histogram network" in capsys.readouterr().out
    table = pd.read_parquet(tmp_path / "test1_gt450.parquet")
    tiles = json.loads((tmp_path / "test1_gt450.scores.geojson").read_text())["features"]
    corners = [list(shapely.geometry.shape(tile["geometry"]).bounds[:2]) for tile in tiles]
    assert corners == table[["x", "y"]].to_numpy().tolist()
    assert [tile["properties"]["classification"]["name"] for tile in tiles] == list(table["predicted"])
    assert Image.open(tmp_path / "test1_gt450.heat_map.png").width > 1000
    (filtered,) = select(lab.table("calibration_filter"), path=slide.name).to_dict("records")
    assert filtered["blurred"] > 0 and filtered["kept"] == len(table)
    in_study = select(lab.table("calibration_patients"), arm="cross_organ", unit="test1")["score"]
    assert list(pd.read_csv(tmp_path / "test1_gt450.patient.csv")["score"]) == pytest.approx(list(in_study), abs=1e-3)


def test_targets_share_the_uncalibrated_model_and_a_wrong_template_only_warns(new_lab):
    lab = calibration_lab(new_lab, ["gt450", "nz20"], arms=["reinhard"])
    (lab.folder / "lung_nz20.tif").write_bytes((lab.folder / "lung_gt450.tif").read_bytes())
    trained = {job for job in lab.run("tables") if job.startswith("train")}
    assert trained == {"train_arm none cs2", "train_arm reinhard gt450", "train_arm reinhard nz20"}
    assert lab.table("notes")["text"].str.contains("template is no nearer to nz20").sum() == 1

    lab.rows[-1]["specimen"] = "test0"
    lab.run(fails=True)
    assert "the template and the test set of 'nz20' share 'test0'" in lab.log


def test_a_target_with_diagnoses_only_and_a_new_validation_split(new_lab):
    """As in the paper: the new site has no annotations and no training slides."""
    lab = calibration_lab(new_lab, ["gt450"], arms=["cross_organ", "ceiling"], validation_share=0.5)
    lab.rows = [row for row in lab.rows if row["scanner"] == "cs2" or row.get("split") not in ("train", "val")]
    lab.study |= {"annotations": None, "encoders": {}, "models": {"pixels": {"hidden": 4, "epochs": 1}}}
    lab.run()
    tested = select(lab.table("calibration"), tested_on="gt450", level="patient")
    assert set(tested["arm"]) == {"none", "cross_organ"} and set(tested["n_units"]) == {6}
    index = pd.read_parquet(lab.results / "calibration/patches/training/cs2.parquet")
    assert index.groupby(["split", "label"])["unit"].nunique().tolist() == [2] * 4
    assert not index["unit"].str.startswith("test").any()
