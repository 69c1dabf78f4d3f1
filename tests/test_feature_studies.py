"""Studies that start from other tools' feature files, and slide-level models in the workflow."""

import h5py
import numpy as np
import pandas as pd
import pytest
import torch
from attention_models import WIDTH, bag, clam_like, export, feature_cohort, plain_score, write_features
from lab import STUDY, TINY, rows_of
from PIL import Image

from scanshift.base.errors import InputError
from scanshift.base.storage import read_findings, read_frame
from scanshift.base.tables import select
from scanshift.cli import main
from scanshift.models.device import CPU
from scanshift.models.inference import run
from scanshift.models.weights import load_backbone
from scanshift.pipeline.planning.paths import RESULTS
from scanshift.pipeline.planning.report import ALL_JOBS
from scanshift.pipeline.preflight.check import check
from scanshift.pipeline.preflight.description import describe
from scanshift.pipeline.preflight.init import init
from scanshift.study.plan import load_study

SPLITS = ["train"] * 12 + ["test"] * 12
FROM_FEATURES = {
    "slides": "slides.csv",
    "reference": "old",
    "patches": {"max_per_slide": 5},
    "models": {"abmil": {"network": "abmil", "hidden": 16, "epochs": 20, "learning_rate": 0.01}},
    **{key: STUDY[key] for key in ("n_resamples", "bbsd", "mmd", "pad")},
}
LAYOUTS = {
    "CLAM": ["{scanner}/h5_files/{specimen}.h5", "{scanner}/pt_files/{specimen}.pt"],
    "TRIDENT": [
        "{scanner}/20x_256px_0px_overlap/features_uni_v1/{specimen}.h5",
        "{scanner}/20x_256px_0px_overlap/slide_features_titan/{specimen}.h5",
    ],
    "STAMP": ["uni-0a1b2c3d/{scanner}/{specimen}.h5"],
}


def tool_output(folder, tool, layouts=None):
    """With the files of patch positions and the previews that such tools leave beside their features."""
    for scanner in ("old", "new"):
        for number in range(3):
            for layout in layouts or LAYOUTS[tool]:
                write_features(folder / layout.format(scanner=scanner, specimen=f"s.{number}"), bag(number), tool)
        (folder / scanner / "patches").mkdir(parents=True)
        with h5py.File(folder / scanner / "patches/s.0.h5", "w") as stored:
            stored["coords"] = np.zeros((4, 2))
        Image.new("RGB", (300, 200), "purple").save(folder / scanner / "s.0.jpg")


@pytest.mark.parametrize("tool", LAYOUTS)
def test_init_recognises_each_tools_folders(tool, tmp_path):
    tool_output(tmp_path / "data", tool)
    said = "\n".join(init(tmp_path / "data", tmp_path))
    assert f"Feature files from {tool}: 3 of new, 3 of old" in said
    study = load_study([tmp_path / "study.yaml"])
    assert [(slide.path, slide.scanner, slide.specimen) for slide in study.slides] == [
        ("data/" + LAYOUTS[tool][0].format(scanner=scanner, specimen=f"s.{number}"), scanner, f"s.{number}")
        for scanner in ("new", "old")
        for number in range(3)
    ]
    assert f"Features: {WIDTH} a patch" in "\n".join(describe(check(study)))
    files = [path for path in (tmp_path / "data").rglob("*") if path.is_file()]
    assert len(pd.read_csv(tmp_path / "left_out.csv")) == len(files) - 6


def test_init_asks_which_of_two_encoders_to_take(tmp_path):
    layouts = [LAYOUTS["TRIDENT"][0].replace("uni_v1", name) for name in ("conch_v1", "conch_v15")]
    tool_output(tmp_path / "data", "TRIDENT", layouts)
    with pytest.raises(InputError, match="Choose one folder with --features NAME"):
        list(init(tmp_path / "data", tmp_path))
    main(["init", str(tmp_path / "data"), "--features", "features_conch_v1", "--out", str(tmp_path)])
    assert pd.read_csv(tmp_path / "slides.csv")["path"].str.contains("/features_conch_v1/").tolist() == [True] * 6


def test_check_lists_all_that_a_study_from_features_cannot_do(cold_lab, tmp_path):
    rows = feature_cohort(tmp_path, ["train", "train", "train", "test"])
    write_features(tmp_path / "new/000.h5", bag(0)[:, :5])
    (tmp_path / "new/001.h5").write_text("cut short")
    Image.new("RGB", (32, 32)).save(tmp_path / "a.png")
    rows = [row | {"label": "normal"} for row in rows] + [rows[0] | {"path": "a.png", "specimen": "a"}]
    models = FROM_FEATURES["models"] | {"tuned": STUDY["models"]["tuned"]}
    with pytest.raises(InputError) as refused:
        check(load_study([cold_lab(rows, FROM_FEATURES, models=models).write().file]))
    for cause in (
        "different numbers of features",
        "row 5: ",
        "also slides: 'a.png'",
        "tuned reads pixels",
        "needs two",
    ):
        assert cause in str(refused.value)


def test_a_slide_level_model_on_slides_must_name_its_encoder(cold_lab):
    lab = cold_lab(rows_of(["cs2", "nz20"]), models={"abmil": {"network": "abmil"}}).write()
    with pytest.raises(InputError, match=r"models\.abmil\.encoder: name the encoder"):
        check(load_study([lab.file]))


def test_an_own_score_keeps_its_cutoff_out_of_the_networks_jobs(cold_lab, tmp_path):
    lab = cold_lab(feature_cohort(tmp_path, SPLITS[10:14]), FROM_FEATURES)

    def specs():
        study = load_study([lab.write().file])
        jobs = (kind.of(study, **names) for kind in ALL_JOBS for names in kind.wanted(study, RESULTS))
        return {(job.rule, repr(job)) for job in jobs}

    before = specs()
    lab.study["models"]["abmil"]["cutoff"] = 0.3
    assert {rule for rule, _ in specs() - before} == {"judge_slides", "correct", "review_design", "record_provenance"}


def test_a_study_from_features_judges_every_kind_of_model_by_its_whole_slides(new_lab):
    own = {"level": "slide", "checkpoint": "mil.pt2", "cutoff": 0.4}
    head = {"network": "mlp", "epochs": 1, "hidden": 4}
    lab = new_lab(base=FROM_FEATURES, models=FROM_FEATURES["models"] | {"own": own, "head": head})
    lab.rows = feature_cohort(lab.folder, SPLITS, lambda features: features * (np.arange(WIDTH) != 1))  # hides tumour
    export(clam_like(), lab.folder / "mil.pt2", torch.randn(100, WIDTH))
    rules = {job.split()[0] for job in lab.run()}
    assert not rules & {"tile", "pixels", "encode", "download_weights"}

    scores = select(lab.table("slide_scores"), model="own", target="old")
    assert scores["score"].tolist() == pytest.approx(
        [plain_score(clam_like(), bag(n)) for n in range(12, 24)], abs=1e-6
    )
    performance = select(lab.table("performance"), model="abmil").set_index("target")
    assert performance["accuracy"].to_dict() == {"old": 1, "new": 0.5}
    accepted = select(lab.table("acceptance"), model="abmil").iloc[0]
    assert (accepted["verdict"], accepted["level"], accepted["n_changed"]) == ("fail", "slide", 6)
    assert set(lab.table("bbsd")["model"]) == {"abmil", "own", "head"}
    assert lab.table("mmd")["verdict"].tolist() == ["shift"]
    assert (lab.results / "figures/attention_abmil_old_new.png").is_file()
    assert not lab.run()


def test_from_slides_an_exported_model_sees_all_tissue_and_scores_as_plain_torch(new_lab, capsys):
    own = {"level": "slide", "encoder": "tiny", "checkpoint": "mil.pt2"}
    rows = [{"path": f"{scanner}{n}.png", "scanner": scanner, "specimen": n} for scanner in "ab" for n in range(2)]
    base = {"slides": "slides.csv", "encoders": {"tiny": TINY}, "classes": STUDY["classes"], "reference": "a"}
    lab = new_lab(rows, base, models={"own": own}, patches={"size": 32, "mpp": None, "max_per_slide": 2})
    tissue = np.random.default_rng(0).integers(60, 180, (len(rows), 64, 96, 3), dtype=np.uint8)
    for row, pixels in zip(rows, tissue, strict=True):  # six patches, above as many of glass
        Image.fromarray(np.vstack([pixels, np.full_like(pixels, 245)])).save(lab.folder / row["path"])
    network = clam_like(width=96)
    export(network, lab.folder / "mil.pt2", torch.randn(100, 96))
    lab.run("results/attention/a/b.json")

    encoder = load_backbone(lab.results / "weights/encoders/tiny", "normalised")
    patches = tissue.reshape(-1, 2, 32, 3, 32, 3).swapaxes(2, 3).reshape(-1, 6, 32, 32, 3)
    expected = [plain_score(network, run(encoder, own, CPU)) for own in patches]
    scored = pd.concat(read_frame(lab.results / f"slide_predictions/a/{scanner}.parquet") for scanner in "ab")
    assert scored["n_patches"].tolist() == [6] * 4
    assert scored["score_0"].tolist() == pytest.approx(expected, abs=1e-6)
    assert len(set(np.round(expected, 5))) == 4
    assert read_findings(lab.results / "slide_judgement/a/b.json")["acceptance"][0]["n_units"] == 2

    main(["predict", *map(str, (lab.results / "models/own/a", lab.folder / "b1.png", "--out", lab.folder / "out"))])
    assert "on 6 patches" in capsys.readouterr().out
    assert pd.read_csv(lab.folder / "out/b1.patient.csv")["score"][1] == pytest.approx(expected[3], abs=1e-6)
    assert (lab.folder / "out/b1.attention.geojson").is_file()
