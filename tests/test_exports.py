"""What spreadsheets, registers and feature extractors do to a file is never misread into a verdict."""

import re
import zipfile
from datetime import date, timedelta

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from scanshift.base.errors import InputError
from scanshift.commands.accept import accept
from scanshift.pipeline.preflight.facts import StudyFacts
from scanshift.pipeline.preflight.warnings import find_warnings
from scanshift.scores.dates import read_dates
from scanshift.scores.feature_files import read_features, rewrite_features
from scanshift.scores.feature_kinds import read_headers
from scanshift.scores.feature_sheets import read_feature_sheet
from scanshift.scores.table_files import numbers, read_table
from scanshift.scores.tables import read_scores
from scanshift.scores.vectors import read_vectors
from scanshift.study.plan import load_study

N = 120
OLD = np.linspace(0.02, 0.98, N).round(4)
NEW = OLD + 0.001
IDS = [f"s{i}" for i in range(N)]


def long(old=OLD, new=NEW, ids=IDS, new_ids=None, **columns):
    sides = [("old", ids, old), ("new", new_ids or ids, new)]
    parts = [pd.DataFrame({"scanner": name, "specimen": own, "score": scores} | columns) for name, own, scores in sides]
    return pd.concat(parts, ignore_index=True)


def warnings_of(outcome):
    notes = outcome.tables["notes"]
    return " ".join(notes["text"][notes["level"] == "warning"])


def with_first(count, value, scores=NEW):
    return np.where(np.arange(N) < count, value, scores)


def workbook(path, rows, change=None):
    book = openpyxl.Workbook()
    for row in rows:
        book.active.append(row)
    if change:
        change(book.active)
    book.save(path)
    return path


RNG = np.random.default_rng(0)
HONEST = {
    "probabilities": RNG.beta(0.2, 0.5, N),
    "logits": RNG.normal(0, 4, N),
    "percent": RNG.integers(0, 101, N),
    "grades": RNG.integers(0, 6, N),
    "counts": RNG.negative_binomial(1, 0.1, N),
    "areas": RNG.lognormal(2, 1, N),
    "signed whole numbers": RNG.integers(-9, 10, N),
}


@pytest.mark.parametrize("kind", HONEST)
def test_honest_scores_raise_no_doubt(kind):
    old = HONEST[kind]
    assert read_scores(long(old, np.roll(old, 1)), for_verdict=True).warnings == []


@pytest.mark.parametrize(("code", "scale"), [(-999, 1), (-1, 1), (99, 1), (9999, 1), (999, 100), (-99.9, 100)])
@pytest.mark.parametrize("count", [1, 30])
def test_a_code_for_no_result_is_a_question_that_a_protocol_answers(code, scale, count):
    table = long(scale * OLD, with_first(count, code, scale * NEW))
    with pytest.raises(InputError, match=f"score {code} .{count} scans.*no_result"):
        accept(table, reference="old", cutoff=scale / 2)
    explained = accept(table, protocol={"reference": "old", "cutoff": scale / 2, "no_result": [str(code)]})
    blank = accept(long(scale * OLD, with_first(count, np.nan, scale * NEW)), reference="old", cutoff=scale / 2)
    assert explained.verdict == blank.verdict == ("pass" if count == 1 else "undecided")


def test_a_mean_does_not_hide_a_code():
    with pytest.raises(InputError, match="-999"):
        accept(pd.concat([long(), long(new=with_first(2, -999))]), reference="old", cutoff=0.5, aggregate="mean")


TOMORROW = date.today() + timedelta(40)
DOUBTS = {
    "523 lies far": long(new=with_first(1, 523)),
    "score 9 lies apart": long(np.arange(N) % 4, with_first(3, 9, np.arange(N) % 4)),
    "20 scans on 'new' have the score 0,": long(new=with_first(20, 0)),
    "different scales": long(new=100 * NEW),
    "-3.84 to 3.94 on 'new'": long(new=np.log(NEW / (1 - NEW))),
    "copy of the other": long(new=OLD),
    "'1.23457E+11' look like long numbers": long(ids=["1.23457E+11", *IDS[1:]]),
    "after 15 digits": long(ids=["1234567890123450000", *IDS[1:]]),
    "'03-Dec', '2026-01-02' look like dates": long(ids=["03-Dec", "2026-01-02", *IDS[2:]]),
    "'#REF!' are a spreadsheet's errors": long(patient=["#REF!", *IDS[1:]]),
    "'Average' look like a summary": long(ids=[*IDS[:-1], "Average"]),
    "'007' on 'old' and '7' on 'new'": long(ids=["007", *IDS[1:]], new_ids=["7", *IDS[1:]]),
    "'s0.svs' on 'new'": long(new_ids=["s0.svs", *IDS[1:]]),
    f"'{TOMORROW}' in row 1 lies in the future": long(date=[str(TOMORROW), *["2024-01-01"] * (N - 1)]),
}


@pytest.mark.parametrize("told", DOUBTS)
def test_what_cannot_be_what_it_is_taken_for_is_named(told):
    assert told in " ".join(read_scores(DOUBTS[told]).warnings)


def test_percent_cells_are_fractions_without_a_protocol_and_points_under_one(tmp_path):
    def as_percent(sheet):
        for row in sheet["B2:C121"]:
            for cell in row:
                cell.number_format = "0%"

    points = (np.arange(N) % 57 + 1).tolist()
    rows = [["specimen", "old", "new"], *([s, p / 100, (p + 20) / 100] for s, p in zip(IDS, points, strict=True))]
    path = workbook(tmp_path / "ki67.xlsx", rows, as_percent)
    assert read_scores(path).scores[:N].tolist() == [p / 100 for p in points]
    for flag in ("tolerance", "cutoff"):
        with pytest.raises(InputError, match=f"give --{flag} 0.05"):
            accept(path, reference="old", **{flag: 5})
    as_fractions = accept(path, reference="old", tolerance=0.05)
    assert as_fractions.verdict == "fail" and "23% is 0.23" in warnings_of(as_fractions)
    assert accept(path, protocol={"reference": "old", "unit": "%", "tolerance": 5}).verdict == "fail"


@pytest.mark.parametrize(
    ("rules", "told"),
    [({"tolerance": 200}, "spans all scores"), ({"cutoff": 0.5}, "outside all"), ({"cutoff": 500}, "outside all")],
)
def test_a_rule_that_no_score_could_break_is_named(rules, told):
    assert told in warnings_of(accept(long(100 * OLD, 100 * NEW), reference="old", **rules))


@pytest.mark.parametrize(
    ("cell", "told"),
    [
        ("01. Mai", "such a date"),
        ("#DIV/0!", "spreadsheet's error"),
        ("1 234", "thousands"),
        ("<1%", "`values`"),
        ("40", "no percent sign"),
    ],
)
def test_text_among_numbers_is_refused_with_its_likely_cause(cell, told):
    with pytest.raises(InputError, match=f"row 2.*{told}"):
        numbers(read_table(pd.DataFrame({"score": ["23%", cell]}), ()), "score", "t")


def test_a_workbook_is_read_as_it_is_shown(tmp_path):
    def changed(sheet):
        sheet.merge_cells("C2:C3")
        sheet.row_dimensions[4].hidden = True
        sheet["B3"].number_format = '0.0"%"'

    rows = [["specimen", "old", "patient"], ["a", 1, "p1"], ["b", 2.5], ["c", 3, "p2"]]
    usual, strict = workbook(tmp_path / "a.xlsx", rows, changed), tmp_path / "strict.xlsx"
    with zipfile.ZipFile(usual) as source, zipfile.ZipFile(strict, "w") as copy:
        for name in source.namelist():
            moved = rb"schemas.openxmlformats.org/(spreadsheetml|officeDocument)/2006/"
            copy.writestr(name, re.sub(moved, rb"purl.oclc.org/ooxml/\1/", source.read(name)))
    for table in map(read_scores, (usual, strict)):
        assert table.about["patient"].tolist() == ["p1", "p1", "p2"] and table.scores.tolist() == [1, 2.5, 3]
        assert "such as row 4" in table.warnings[0]
    with pytest.raises(InputError, match=r"row 3.*never calculated"):
        read_scores(workbook(tmp_path / "b.xlsx", [["specimen", "old"], ["a", 1], ["b", "=B2*2"]]), missing="failed")


def test_a_registers_own_columns_get_no_verdict_and_a_stuck_scanner_does():
    export = pd.DataFrame({"record_id": range(N), "specimen": IDS, "old": OLD, "new": NEW, "rescan_complete": 2})
    assert accept(export, reference="old", cutoff=0.5).tables["acceptance"]["target"].tolist() == ["new"]
    with pytest.raises(InputError, match=r"'weight' are not on the scale.*--target"):
        accept(export.assign(weight=60 + OLD), reference="old", cutoff=0.5)
    assert accept(export.assign(stuck=0.0), reference="old", cutoff=0.5).verdict == "fail"


@pytest.mark.parametrize("form", ["status_{}", "{}_prob"])
def test_labels_name_classes_without_the_words_that_their_columns_share(form):
    table = long(label=np.where(OLD > 0.5, "high", "low"))
    table = table.assign(**{form.format("high"): table["score"], form.format("low"): 1 - table["score"]})
    found = read_scores(table, score=form.format("*"), positive="high")
    assert found.scores[:N, 1].tolist() == OLD.tolist() and found.about["label"][:N].tolist() == (OLD > 0.5).tolist()


def test_a_scan_that_was_dropped_is_a_failed_one_if_the_user_says_so():
    def judged(table, **missing):
        return accept(table, reference="old", cutoff=0.5, **missing)

    dropped, blank = long().drop(range(N, N + 30)), long(new=with_first(30, np.nan))
    criteria = (judged(table, missing="failed").tables["acceptance_criteria"] for table in (dropped, blank))
    pd.testing.assert_frame_equal(*criteria)
    assert "30 specimens of 'old' have no scan on 'new'" in warnings_of(judged(dropped))
    assert "--missing" not in warnings_of(judged(dropped, missing="not-scanned"))


@pytest.mark.parametrize("flag", [{"positive": "tumor"}, {"date_order": "dmy"}])
def test_a_flag_that_the_table_gives_no_use_is_named(flag):
    assert "has no effect" in read_scores(long(), **flag).warnings[0]


FORMS = [
    *("%d%b%Y", "%d%b%Y:09:15:00", "%d-%b-%y 09.15.00.000000 AM", "%Y%m%d0915", "%Y%m%d091500.25+0200"),
    *("%Y:%m:%d 09:15:00", "%Y-%m-%dT23:30:00Z", "%a %b %d 09:15:00 CEST %Y", "%Y年%m月%d日", "%Y. %m. %d."),
    *("%A, %B %d, %Y at 9:15 PM", "%Y-%b-%d", "%d.%m.%Y 09.15", "%d/%m/%y", "%m/%d/%y 9:15"),
]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(st.dates(date(2001, 1, 1), date(2030, 1, 1)), st.sampled_from(FORMS))
def test_dates_are_read_as_laboratory_systems_write_them(start, form):
    days = pd.Series(pd.date_range(start, periods=40))
    assert read_dates(days.dt.strftime(form), "t").tolist() == days.tolist()


def test_months_have_names_in_several_languages():
    texts = [
        "30 Sept 2026",
        "30. Sep. 2026",
        "30 sept. 2026",
        "30 de septiembre de 2026",
        "Sep 30th, 2026",
        "1790762400",
    ]
    assert set(read_dates(pd.Series(texts), "t")) == {pd.Timestamp("2026-09-30")}
    assert read_dates(pd.Series(["3. März 2026", "3 août 2026"]), "t").dt.month.tolist() == [3, 8]


@pytest.mark.parametrize("text", ["Sep 2026", "30 Sep", "2026-13-05", "1900-01-01", "31/04/26", "09:15", "202609"])
def test_what_a_date_lacks_is_not_filled_in(text):
    with pytest.raises(InputError, match=text):
        read_dates(pd.Series([text]), "t")


@pytest.mark.parametrize("form", ["%y/%m/%d", "%y.%m.%d", "%y-%m-%d 10:00"])
def test_a_year_that_comes_first_is_asked_about(form):
    days = pd.Series(pd.date_range("2025-01-05", periods=20))
    with pytest.raises(InputError, match="--date-order"):
        read_dates(days.dt.strftime(form), "t")
    assert read_dates(days.dt.strftime(form), "t", "ymd").tolist() == days.tolist()


def test_dates_of_which_a_spreadsheet_swapped_half_are_refused():
    days = pd.date_range("2025-03-01", periods=30)
    with pytest.raises(InputError, match="probably swapped"):
        read_dates(pd.Series([f"{day:%Y-%d-%m}" if day.day <= 12 else f"{day:%d/%m/%Y}" for day in days]), "t")


BAGS = (RNG.normal(size=(20, 1, 32)) + 0.3 * RNG.normal(size=(20, 6, 32))).astype("f4")


def hdf5(path, values, key="features", **attributes):
    path.parent.mkdir(parents=True, exist_ok=True)
    with h5py.File(path, "w") as stored:
        stored[key] = values
        stored.attrs.update(attributes)
    return path


def anndata(path):
    """As `write_h5ad` stores what LazySlide's `features_anndata` gives."""
    with h5py.File(path, "w") as stored:
        stored["X"], stored["obsm/spatial"] = BAGS[0], np.arange(12.0).reshape(6, 2)
        for key, value in {"width": 256, "mpp": 0.5, "base_downsample": 2.0, "tissue_name": "tissues"}.items():
            stored[f"uns/tile_spec/{key}"] = value


@pytest.mark.parametrize("suffix", [".npy", ".npz", ".h5ad"])
def test_numpy_and_anndata_files_are_read_and_rewritten(suffix, tmp_path):
    writers = {".npy": lambda path: np.save(path, BAGS[0]), ".npz": lambda path: np.savez(path, feats=BAGS[0])}
    writers.get(suffix, anndata)(path := tmp_path / f"a{suffix}")
    rewrite_features(path, out := tmp_path / f"b{suffix}", 2 * read_features(path).features)
    found = read_features(out)
    assert np.array_equal(found.features, 2 * BAGS[0]) and len(read_features(out, cap=2).features) == 2
    if suffix == ".h5ad":
        assert (found.tile_um, found.extent, found.coords[1].tolist()) == (128, 512, [2, 3])


def test_a_numpy_file_runs_no_code(tmp_path):
    np.save(tmp_path / "a.npy", np.array([{"features": BAGS[0]}]))
    with pytest.raises(InputError, match="cannot be read"):
        read_features(tmp_path / "a.npy")


@pytest.mark.parametrize(
    "layouts",
    [
        ["uni-0a1b2c3d/{scanner}/s1.h5"],
        ["{scanner}/s1_{scanner}.h5", "{scanner}/.ipynb_checkpoints/s2.h5"],
        [f"{{scanner}}/20x_256px_0px_overlap/{run}/s1.h5" for run in ("features_uni_v1", "slide_features_titan")],
    ],
)
def test_a_folder_is_read_as_init_reads_it(layouts, tmp_path):
    for scanner in ("old", "new"):
        for layout in layouts:
            hdf5(tmp_path / layout.format(scanner=scanner), BAGS[0])
    np.save(tmp_path / layouts[0].format(scanner="old").replace(".h5", "_coords.npy"), np.zeros((6, 2)))
    rows, _ = read_feature_sheet(tmp_path)
    expected = [[layouts[0].format(scanner=scanner), scanner, "s1"] for scanner in ("new", "old")]
    assert rows[["path", "scanner", "specimen"]].to_numpy().tolist() == expected


AT_20X = {"patch_size": 256, "target_magnification": 20, "encoder": "h_optimus_0"}


def two_scanners(folder, change=lambda bag: bag, **attributes):
    files = [(hdf5(folder / f"a{i}.h5", bag, **AT_20X), "old", i) for i, bag in enumerate(BAGS)]
    stated = {key: value for key, value in (AT_20X | attributes).items() if value}
    files += [(hdf5(folder / f"b{i}.h5", change(bag), **stated), "new", i) for i, bag in enumerate(BAGS)]
    return read_headers(files)[1]


UNLIKE = {
    "one vector for a slide": {"change": lambda bag: bag.mean(axis=0)},
    "scaled to length 1": {"change": lambda bag: bag / np.linalg.norm(bag, axis=1, keepdims=True)},
    "unrelated, number by number": {"change": lambda bag: np.roll(bag, 1, axis=1)},
    "512 px at 20x": {"patch_size": 512},
    "STAMP": {"extractor": "h-optimus-0", "target_magnification": None, "encoder": None},
}


@pytest.mark.parametrize("told", UNLIKE)
def test_files_of_unlike_kinds_are_no_verdict_on_the_scanner(told, tmp_path):
    with pytest.raises(InputError, match=told):
        two_scanners(tmp_path, **UNLIKE[told])


def test_a_real_shift_another_spelling_and_the_same_area_are_one_kind(tmp_path):
    assert two_scanners(tmp_path, lambda bag: 0.5 * bag + 3, encoder="H-optimus-0-0a1b2c3d") == []
    assert "patch size" in two_scanners(tmp_path, patch_size=512, target_magnification=40)[0]
    assert "'float16'" in two_scanners(tmp_path, lambda bag: bag.astype("f2"))[0]


@pytest.mark.parametrize(("columns", "value"), [(["f3"], -999), ([f"f{i}" for i in range(32)], 0)])
def test_a_placeholder_among_embeddings_is_named(columns, value):
    table = pd.DataFrame(BAGS[:, 0]).add_prefix("f").assign(scanner="a", specimen=range(20))
    assert not read_vectors(table).warnings
    table.loc[4, columns] = value
    assert f"such as {value} in row 5" in read_vectors(table).warnings[0]


def test_a_study_is_warned_of_spoilt_ids_too(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a", "b"):
        hdf5(tmp_path / f"{name}.h5", BAGS[0])
    (tmp_path / "slides.csv").write_text("path,scanner,specimen,patient\na.h5,old,007,#REF!\nb.h5,new,7,p\n")
    (tmp_path / "study.yaml").write_text("slides: slides.csv\n")
    told = " ".join(find_warnings(StudyFacts(load_study(["study.yaml"]))))
    assert "'7' on 'new' and '007' on 'old'" in told and "patients '#REF!'" in told


@pytest.mark.parametrize(
    ("keys", "idle"),
    [
        ({"cutoff": 0.5, "max_major": 0.1}, "max-major"),
        ({"tolerance": 0.1, "max_changed_per_call": 0.3}, "max-changed-per-call"),
        ({"tolerance": 0.1, "bias_window": 0.3}, "bias-window"),
        ({"cutoff": 0.5, "other_cases": True, "max_changed": 0.01}, "max-changed"),
        ({"cutoff": [0.3, 0.6], "max_major": 0.1, "max_changed_per_call": 0.3}, None),
    ],
)
def test_a_margin_is_either_used_or_named_as_idle(keys, idle):
    table = long(label=(OLD > 0.5) * 1)
    outcome = accept(table, protocol={"reference": "old"} | keys)
    assert re.findall(r"--(\S+) \S+ has no effect", warnings_of(outcome)) == ([idle] if idle else [])
    without = accept(table, protocol={"reference": "old"} | dict(list(keys.items())[:-1]))
    assert outcome.tables["acceptance_criteria"].equals(without.tables["acceptance_criteria"]) == bool(idle)
