"""`scanshift apply` writes what the next tool reads, and destroys nothing."""

import re
import shlex
import shutil
import zipfile
from pathlib import Path

import h5py
import numpy as np
import openpyxl
import openslide
import pandas as pd
import pytest
import tifffile
import torch
from printed import scanshift as run
from scipy.special import expit
from test_correct import long, rescans
from test_correction_files import slide, stored
from test_corrections import textures

import scanshift
from scanshift.base.errors import InputError
from scanshift.correction.features import MeanShift
from scanshift.correction.folder import FittedFor
from scanshift.correction.network import PixelNetwork
from scanshift.correction.pyramids import magnification
from scanshift.models.device import CPU
from scanshift.models.loaders import open_network
from scanshift.report.correction import commands
from scanshift.scores.marks import add_mark, mark_of
from scanshift.slides.reader import SlideReader
from scanshift.study.settings import Encoder
from scanshift.transforms.pixels import AffineColour

RULES = {"reference": "old", "cutoff": 0.31}


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def line():
    return scanshift.correct(rescans(), **RULES, methods="line")


def files_in(folder):
    return {
        file.relative_to(folder).as_posix(): file.read_bytes() for file in Path(folder).rglob("*") if file.is_file()
    }


def shift_by(amount, folder="shift"):
    values = np.random.default_rng(0).normal(size=(20, 8)).astype("f4")
    return stored(folder, MeanShift().fit(values, values + amount), FittedFor(model="m", reference="old", n_features=8))


def clam(folder, offset=0):
    """Both of CLAM's folders, its patch positions, and Slideflow's index and settings."""
    for kind in ("h5_files", "pt_files", "patches"):
        Path(folder, kind).mkdir(parents=True)
    for number in range(2):
        values = np.random.default_rng(number).normal(size=(5, 8)).astype("f4") + offset
        with h5py.File(f"{folder}/h5_files/s{number}.h5", "w") as file:
            file["features"], file["coords"] = values, np.zeros((5, 2))
        with h5py.File(f"{folder}/patches/s{number}.h5", "w") as file:
            file["coords"] = np.zeros((5, 2))
        torch.save(torch.from_numpy(values), f"{folder}/pt_files/s{number}.pt")
        np.savez(f"{folder}/pt_files/s{number}.index.npz", np.zeros((5, 2)))
    Path(folder, "pt_files/bags_config.json").write_text("{}")


@pytest.mark.parametrize("compression", ["lossless", "jpeg"])
def test_openslide_finds_the_levels_scale_and_magnification_of_a_tiff(compression):
    patches = textures(8)
    halved = stored("halved", AffineColour().fit(patches, patches // 2))
    image = np.tile(textures(1, 400)[0], (3, 4, 1))[:1101, :1500]
    slide("case.tif", image, 0.2527)
    scanshift.apply(halved, "case.tif", "out", format="tiff", compression=compression)
    with openslide.OpenSlide("out/case.tif") as written:
        assert written.level_dimensions == ((1500, 1101), (750, 551), (375, 276))
        assert float(written.properties["openslide.mpp-x"]) == pytest.approx(0.2527)
        assert written.properties["openslide.objective-power"] == "40"
        pixels = np.asarray(written.read_region((0, 0), 0, (1500, 1101)))[..., :3]
        coarse = np.asarray(written.read_region((0, 0), 2, (375, 275)))[..., :3]
        assert np.asarray(written.associated_images["thumbnail"])[..., :3].mean() == pytest.approx(pixels.mean(), abs=1)
    assert np.abs(pixels - image / 2).mean() < {"lossless": 1, "jpeg": 3}[compression]
    assert np.abs(coarse - pixels[:1100].reshape(275, 4, 375, 4, 3).mean(axis=(1, 3))).mean() < 3
    with tifffile.TiffFile("out/case.tif") as file, SlideReader("out/case.tif") as ours:
        assert len(file.series[0].levels) == 3 and ours.mpp == pytest.approx(0.2527)
    with pytest.raises(InputError, match="corrected already"):
        scanshift.apply(halved, "out/case.tif", "again")


def test_the_reports_command_corrects_a_slide_without_a_scale_by_a_network():
    patches = textures(4)
    tiny = open_network(Encoder(weights="test_resnet", random_weights=True))
    fitted = PixelNetwork.tuned_on([tiny], CPU, steps=2).fit(patches, patches // 2)
    tifffile.imwrite("a b.tif", image := textures(1, 200)[0], tile=(128, 128))
    row = {"command": None, "example": "a b.tif", "example_mpp": 2.0, "method": "network", "model_folder": "m"}
    _, printed = commands(row | {"folder": stored("c", fitted)}, {"slides": "slides.csv"})
    assert run(*shlex.split(printed)[1:]).status == 0
    with openslide.OpenSlide("corrected/a b.tif") as written:
        assert written.properties["openslide.objective-power"] == "5"
        assert np.abs(np.asarray(written.read_region((0, 0), 0, (200, 200)))[..., :3] - image / 2).mean() < 4


def test_nominal_objectives():
    assert [magnification(mpp) for mpp in (0.22, 0.263, 0.46, 0.5, 1.0, 0.345, 12)] == [40, 40, 20, 20, 10, 29, 1]


def test_a_slide_in_the_way_is_refused_if_it_is_raw_and_kept_if_it_is_an_earlier_fits():
    patches = textures(8)
    first, second = (stored(f"by{by}", AffineColour().fit(patches, patches // by)) for by in (2, 3))
    Path("old").mkdir()
    for name in ("case.tif", "old/case.tif"):
        slide(name, textures(1, 200)[0], 2.0)
    with pytest.raises(InputError, match="a scanner's own"):
        scanshift.apply(first, "case.tif", "old", format="tiff")
    for _ in range(2):
        scanshift.apply(first, "case.tif", "out")
    (before,) = files_in("out").values()
    assert "case.ome.tif.earlier-1" in repr(scanshift.apply(second, "case.tif", "out"))
    assert files_in("out")["case.ome.tif.earlier-1"] == before != files_in("out")["case.ome.tif"]


def test_features_keep_their_whole_layout():
    clam("all/new"), clam("all/old")
    given = files_in("all/new")
    scanshift.apply(shift_by(1), "all/new", "one")
    scanshift.apply("shift", "all", "both")
    assert files_in("one").keys() == files_in("both/new").keys() == given.keys()
    changed = {name for name, content in files_in("one").items() if content != given[name]}
    assert changed == {"h5_files/s0.h5", "h5_files/s1.h5", "pt_files/s0.pt", "pt_files/s1.pt"}
    for mmap in (False, True):
        difference = torch.load("one/pt_files/s0.pt", mmap=mmap) - torch.load("all/new/pt_files/s0.pt")
        assert difference.numpy() == pytest.approx(1, abs=1e-5)
    with pytest.raises(InputError, match="corrected already"):
        scanshift.apply("shift", "one/pt_files", "twice")

    Path("sheet.csv").write_text("path,scanner,specimen\nall/new/h5_files/s0.h5,new,a\nall/old/h5_files/s0.h5,old,a\n")
    scanshift.apply("shift", "sheet.csv", "listed")
    wanted = {"h5_files/s0.h5", "pt_files/s0.pt", "pt_files/s0.index.npz", "pt_files/bags_config.json"}
    assert files_in("listed/new").keys() == wanted
    assert pd.read_csv("listed/sheet.csv")["path"][0] == "new/h5_files/s0.h5"


@pytest.mark.parametrize("legacy", [False, True])
def test_a_mark_does_not_disturb_torch_or_numpy(legacy):
    torch.save(torch.ones(3, 2), "a.pt", _use_new_zipfile_serialization=not legacy)
    np.save("a.npy", np.ones((3, 2)))
    for name, load in (("a.pt", torch.load), ("a.npy", np.load)):
        assert mark_of(name) is None
        add_mark(Path(name), "line µ")
        assert mark_of(name) == "line µ" and load(name).sum() == 6


@pytest.mark.parametrize(("folder", "offset"), [("old", 1), ("elsewhere", 3)])
def test_another_scanners_features_are_never_replaced(folder, offset):
    clam("new"), clam(folder, offset)
    before = files_in(folder)
    for inner in ("", "/pt_files"):
        with pytest.raises(InputError, match="a scanner's own features"):
            scanshift.apply(shift_by(1), f"new{inner}", f"{folder}{inner}")
    assert files_in(folder) == before


def test_a_script_may_run_twice_and_an_earlier_fits_features_are_kept_out_of_sight():
    clam("new"), clam("unmarked", offset=1)
    scanshift.apply(shift_by(1), "new/pt_files", "unmarked/pt_files")
    for _ in range(2):
        scanshift.apply("shift", "new", "out")
    first = files_in("out")
    assert first.keys() == files_in("new").keys()
    scanshift.apply(shift_by(2), "new", "out")
    now = files_in("out")
    assert now["pt_files/s0.pt.earlier-1"] == first["pt_files/s0.pt"] != now["pt_files/s0.pt"]
    assert len(list(Path("out").rglob("*.pt"))) == 2


def test_tables_in_the_way(line):
    table = long(rescans(5, seed=1))
    table[5:].to_csv("today.csv", index=False)
    table[:5].to_csv("archive.csv", index=False)
    with pytest.raises(InputError, match="a scanner's own scores"):
        scanshift.apply(line, "today.csv", "archive.csv")
    Path("out.csv").write_text("my notes")
    assert "out.earlier-1.csv" in repr(scanshift.apply(line, "today.csv", "out.csv"))
    assert Path("out.earlier-1.csv").read_text() == "my notes"
    before = files_in(".")
    scanshift.apply(line, "today.csv", "out.csv")
    assert files_in(".") == before
    table[5:].assign(score=7).to_csv("today.csv", index=False)
    with pytest.raises(InputError, match="from 0 to 1"):
        scanshift.apply(line, "today.csv", "out.csv")
    assert files_in(".").keys() == before.keys() and files_in(".")["out.csv"] == before["out.csv"]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_corrected_scores_are_known_again_after_they_were_saved_otherwise(line, suffix):
    pd.concat([rescans(), rescans(seed=1)]).to_csv("raw.csv", index=False)
    scanshift.apply(line, "raw.csv", "once.csv")
    again = long(pd.read_csv("once.csv", dtype={"specimen": str})).sample(frac=1, random_state=0)
    again["score"] = again["score"].map("{:.9g}".format).astype(float)
    getattr(again, {".xlsx": "to_excel"}.get(suffix, f"to_{suffix[1:]}"))(f"saved{suffix}", index=False)
    for name in ("once.csv", f"saved{suffix}"):
        with pytest.raises(InputError, match="corrected already"):
            scanshift.apply(line, name, "twice/")
    judged = scanshift.accept(f"saved{suffix}", **RULES)
    assert (judged.verdict, judged.tables["acceptance"]["n_units"][0]) == ("pass", 120)
    assert scanshift.accept("raw.csv", **RULES).tables["acceptance"]["n_units"][0] == 240
    scanshift.apply(line, "raw.csv", "once.csv")


def test_a_corrected_frame_says_so(line):
    once = scanshift.apply(line, rescans()).table
    assert scanshift.accept(once, **RULES).verdict == "undecided"
    with pytest.raises(InputError, match="corrected already"):
        scanshift.apply(line, once)


def test_formulas_stay_and_keep_a_result_only_where_it_is_still_true(line):
    book = openpyxl.Workbook()
    book.active.title = "Week 1"
    book.active.append(["number", "specimen", "scanner", "score", "call", "word"])
    book.active.append([7, '="S&"&A2', "new", 0.5, "=D2>=0.31", '=IF(E2,"yes","no")'])
    book.create_sheet("Sums").append(["=SUM('Week 1'!D:D)", "=SUM('Week 1'!A:A)"])
    book.save("bare.xlsx")
    results = iter([b' t="str">%b<v>S&amp;7</v>', b' t="b">%b<v>1</v>', b' t="str">%b<v>yes</v>', b">%b<v>0.5</v>"])
    with zipfile.ZipFile("bare.xlsx") as bare, zipfile.ZipFile("lab.xlsx", "w") as saved:
        for name in bare.namelist():
            stored_result = re.sub(
                rb">(<f>[^<]*</f>)<v ?(?:/>|></v>)", lambda f: next(results, b">%b<v>7</v>") % f[1], bare.read(name)
            )
            saved.writestr(name, stored_result)
    assert "3 formulas" in repr(scanshift.apply(line, "lab.xlsx", "out.xlsx"))
    formulas, values = (openpyxl.load_workbook("out.xlsx", data_only=only) for only in (False, True))
    assert [formulas["Week 1"][cell].value for cell in ("B2", "E2")] == ['="S&"&A2', "=D2>=0.31"]
    assert list(values["Week 1"].values)[1] == (7, "S&7", "new", pytest.approx(expit(-1.5)), None, None)
    assert list(values["Sums"].values) == [(None, 7)]


def percentages():
    old = np.random.default_rng(0).uniform(0, 100, 120).round()
    return pd.DataFrame({"specimen": range(120), "old": old, "new": 5 + 0.7 * old})


def test_a_measurement_stays_within_its_range():
    today = pd.DataFrame({"specimen": list("abc"), "score": [0, 40, 100]})
    found = scanshift.correct(percentages(), reference="old", cutoff=[1, 50], methods="line")
    applied = scanshift.apply(found, today)
    assert applied.table["score"].tolist() == pytest.approx([0, 50, 100])
    assert "2 corrected values lay outside 0 to 100" in repr(applied)
    wider = scanshift.apply(found, today, protocol={"range": [0, 300]})
    assert wider.table["score"].tolist() == pytest.approx([0, 50, 95 / 0.7])


def test_the_printed_command_reads_a_laboratorys_export_as_the_fit_did():
    table = long(percentages()).rename(columns={"specimen": "Accession", "score": "PD-L1"})
    table["PD-L1"] = table["PD-L1"].map("{:g}%".format)
    table.loc[[238, 239], "PD-L1"] = ["-999", "40%"]
    table.loc[119, "PD-L1"] = "50%"
    table.to_csv("my export.csv", index=False)
    flags = ["--column", "specimen=Accession", "score=PD-L1", "--no-result=-999", "--unit", "%", "--cutoff", 1, 50]
    said = run("correct", "my export.csv", "--reference", "old", *flags, "--method", "line", "--out", "fit").output
    assert run(*shlex.split(re.search("^scanshift apply .*", said, re.M)[0])[1:]).status == 0
    assert Path("fit/corrected/my export.csv").read_text().splitlines()[-2:] == ["118,new,-999", "119,new,50%"]


def test_only_its_own_models_rows_are_corrected():
    found = scanshift.correct(rescans(), **RULES, methods="line", name="a")
    today = pd.DataFrame({"specimen": "s", "scanner": "new", "model": ["a", "b"], "score": 0.5})
    assert scanshift.apply(found, today).table["score"].tolist() == pytest.approx([expit(-1.5), 0.5])


def test_a_table_of_one_other_model_is_corrected_with_a_warning_that_names_both():
    found = scanshift.correct(rescans(), **RULES, methods="line", name="a")
    today = pd.DataFrame({"specimen": ["s"], "scanner": "new", "score": 0.5})
    other = scanshift.apply(found, today.assign(model="b"))
    assert other.table["score"].tolist() == pytest.approx([expit(-1.5)])
    assert "scores of the model 'b', and the correction was fitted for 'a'" in repr(other)
    assert "Warning" not in repr(scanshift.apply(found, today.assign(model="a"))) + repr(scanshift.apply(found, today))


def test_flags_without_effect_are_named(line):
    shutil.copy(Path(__file__).parents[1] / "examples/rescans.csv", ".")
    assert "--mpp and --format had no effect" in repr(scanshift.apply(line, "rescans.csv", "o/", mpp=1, format="tiff"))
