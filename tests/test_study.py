import re
from collections import Counter
from contextlib import suppress

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from lab import ROOT

from scanshift.base.digests import SLUG, slug
from scanshift.base.errors import InputError
from scanshift.base.storage import FORMAT, read_json, whole
from scanshift.base.tables import read_tables, write_table
from scanshift.study.plan import load_study
from scanshift.study.reference import generated
from scanshift.study.sheet import read_sheet
from scanshift.study.splits import hashed_split, stratified_splits

CLEAN = "path,scanner,specimen,split,mpp\nd/a.tif,cs2,007,val,0.25\nd/b.tif,GT 450,7,train,0.5\n"


@pytest.fixture(scope="module")
def sheet(tmp_path_factory):
    path = tmp_path_factory.mktemp("sheets") / "slides.csv"

    def read(text, encoding="utf-8"):
        path.write_bytes(text.encode(encoding))
        return read_sheet(path)

    return read


@pytest.fixture
def study(tmp_path):
    def load(text):
        (tmp_path / "slides.csv").write_text(CLEAN)
        (tmp_path / "study.yaml").write_bytes(text.encode())
        return load_study([tmp_path / "study.yaml"])

    return load


@pytest.mark.parametrize(
    "text",
    [
        CLEAN.replace(",", ";").replace("0.", "0,"),
        CLEAN.replace(",", "\t"),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\n\n,,,,\n"),
        CLEAN.replace("path,scanner", " Path , SCANNER ").replace(",cs2,", ", cs2 ,"),
        CLEAN.replace("val", "Validation").replace("train", "TRAINING"),
        CLEAN.replace("val", "valid").replace("0.25", '"0,25"'),
        CLEAN.replace("d/", "d\\").replace("\n", ",,\n"),
        "Slides of 2025\n\n" + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
    ],
)
def test_a_sheet_as_spreadsheets_save_it_reads_as_the_clean_one(sheet, text):
    def facts(own):
        return [(s.file, s.scanner, s.specimen, s.split, s.mpp) for s in own.slides], own.errors

    assert facts(sheet(text)) == facts(sheet(CLEAN)) and len(sheet(text).slides) == 2


def test_ids_are_text(sheet):
    ids = ["007", "7", "NA", "1e3", "1000", "null"]
    found = sheet("path,scanner,specimen\n" + "".join(f"{i}.tif,a,{name}\n" for i, name in enumerate(ids)))
    assert sorted(slide.specimen for slide in found.slides) == sorted(ids)


def test_another_encoding_and_too_many_scanners_are_refused_with_the_cause(sheet):
    with pytest.raises(InputError, match="CSV UTF-8"):
        sheet(CLEAN.replace("cs2", "Zürich"), "cp1252")
    with pytest.raises(InputError, match="limit is 64"):
        sheet("path,scanner,specimen\n" + "".join(f"{i}.tif,{i},s\n" for i in range(65)))


def test_a_patient_is_the_unit_and_has_one_split(sheet):
    header = "path,scanner,specimen,patient,split\na,x,1,p,test\n"
    assert {(s.unit, s.split) for s in sheet(header + "b,y,1,,\nc,y,2,p,\n").slides} == {("patient p", "test")}
    assert "'test' (row 2) and 'train' (row 3)" in sheet(header + "b,y,2,p,train\n").errors[0]


@given(st.text('ab1,;"\n\r\t\0 .=é', max_size=60))
def test_any_text_gives_rows_or_a_clear_error(sheet, text):
    with suppress(InputError):
        assert all(s.path and s.scanner and s.specimen for s in sheet(CLEAN + text).slides)


def test_splits_have_their_shares():
    shares = Counter(hashed_split(str(unit), 0) for unit in range(4000))
    assert [shares[name] / 4000 for name in ("train", "val", "test")] == pytest.approx([0.6, 0.15, 0.25], abs=0.025)
    dealt = stratified_splits({str(unit): unit % 2 for unit in range(40)}, 0)
    assert Counter(split for unit, split in dealt.items() if int(unit) % 2) == {"train": 12, "val": 3, "test": 5}


@given(st.text(min_size=1), st.text(min_size=1))
def test_no_name_leaves_its_folder_or_meets_another(a, b):
    assert re.fullmatch(SLUG, slug(a)) and (slug(a) == slug(b)) == (a == b)


def test_unknown_keys_suggest_the_nearest_and_all_are_listed(study):
    with pytest.raises(InputError) as caught:
        study("slides: slides.csv\npatchs: {}\nmodels: {m: {epoch: 3}}\nalpha: 2\n")
    for part in ("Did you mean 'patches'", "models.m.epoch: unknown key. Did you mean 'epochs'", "alpha"):
        assert part in str(caught.value)


def test_names_in_a_config_stay_text_and_a_repeated_key_is_an_error(study):
    config = study("\ufeffslides: slides.csv\r\nclasses: {no: [007, 1e3], 1: [on]}\r\nseed: 3\r\n").config
    assert (config.classes, config.seed) == ({"no": ["007", "1e3"], "1": ["on"]}, [3])
    with pytest.raises(InputError, match="given twice"):
        study("slides: slides.csv\nseed: 1\nseed: 2\n")


@pytest.mark.parametrize("path", sorted(ROOT.glob("config/*.yaml")), ids=lambda path: path.stem)
def test_shipped_studies_load(path):
    loaded = load_study([path])
    assert loaded.sheet.slides and not loaded.sheet.errors


def test_schema_reference_and_pins_have_not_drifted():
    assert [path.name for path, text in generated(ROOT).items() if path.read_text(encoding="utf-8") != text] == []
    pinned = yaml.safe_load((ROOT / "envs/scanshift.yaml").read_text())["dependencies"][-1]["pip"]
    assert set(pinned) <= set((ROOT / "envs/constraints.txt").read_text().splitlines())


def test_text_in_a_table_is_no_formula_and_comes_back_as_typed(tmp_path):
    texts = ["=SUM(1)", "-a", "'=b", "007", "NA", 'a,"b']
    write_table("notes", [{"level": "note", "text": text} for text in texts], tmp_path / "notes.csv")
    assert ",'=SUM(1)" in (tmp_path / "notes.csv").read_text()
    assert list(read_tables([tmp_path / "notes.csv"])["notes"]["text"]) == texts


def test_a_failed_write_keeps_the_old_file_and_a_newer_format_is_refused(tmp_path):
    (path := tmp_path / "a.json").write_text(f'{{"format": {FORMAT + 1}}}')
    with pytest.raises(OSError, match="full"), whole(path) as scratch:
        scratch.write_text("half")
        raise OSError("The disk is full.")
    assert list(tmp_path.iterdir()) == [path]
    with pytest.raises(InputError, match="Upgrade"):
        read_json(path)
