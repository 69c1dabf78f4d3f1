import os
import pickle
import subprocess
import sys
import unicodedata

import h5py
import numpy as np
import pandas as pd
import pytest
import torch

from scanshift.base.errors import InputError
from scanshift.scores import table_files
from scanshift.scores.feature_files import agreement, read_features, rewrite_features
from scanshift.scores.feature_sheets import read_feature_sheet
from scanshift.scores.identities import identities
from scanshift.scores.table_files import numbers, read_table

TABLE = pd.DataFrame(
    {
        "scanner": ["GT 450", "GT 450", "a/b", "a/b"],
        "specimen": ["007", "7", "NA", "1e3"],
        "label": [0.0, 1.0, np.nan, 1.0],
        "Risk": [0.31, -1.5e-3, np.nan, 0.1 + 0.2],
    }
)
FEATURES = np.random.default_rng(0).normal(size=(6, 4)).astype("f2").astype("f4")
COORDS = np.arange(12).reshape(6, 2)


def with_title(path):
    lines = TABLE.to_csv(index=False).splitlines()
    path.write_text("\r\n".join(["Rescans, March", "", *lines[:3], ",,,", "", lines[0], *lines[3:]]))


def in_second_sheet(path):
    with pd.ExcelWriter(path) as book:
        pd.DataFrame({"notes": ["none"]}).to_excel(book, sheet_name="About")
        TABLE.to_excel(book, sheet_name="Scores", index=False, startrow=2, startcol=1)


WRITERS = {
    "a.csv": TABLE.to_csv,
    "title.csv": with_title,
    "german.csv": lambda path: TABLE.rename(columns={"scanner": " Scanner"}).to_csv(
        path, sep=";", decimal=",", index=False, encoding="utf-8-sig"
    ),
    "a.csv.gz": TABLE.to_csv,
    "a.parquet": TABLE.to_parquet,
    "indexed.parquet": TABLE.set_index(["scanner", "specimen"]).to_parquet,
    "folder": lambda path: TABLE.to_parquet(path, partition_cols=["scanner", "specimen"]),
    "a.xlsx": in_second_sheet,
}


@pytest.mark.parametrize("cells", [8, 10**6])
@pytest.mark.parametrize("name", WRITERS)
def test_a_table_reads_alike_however_it_was_saved(tmp_path, monkeypatch, name, cells):
    monkeypatch.setattr(table_files, "CELLS_IN_A_PART", cells)
    WRITERS[name](tmp_path / name)
    frame = read_table(tmp_path / name)
    about, warnings = identities(frame, name)
    found = about.assign(risk=numbers(frame, "Risk", name)).set_index("specimen").loc[TABLE["specimen"]]
    assert len(frame) == 4 and frame.index.is_unique and not warnings
    assert list(found["scanner"]) == list(TABLE["scanner"]) and list(found["label"].fillna("")) == ["0", "1", "", "1"]
    np.testing.assert_allclose(found["risk"], TABLE["Risk"], rtol=1e-15 if name == "a.xlsx" else 0)


@pytest.mark.parametrize(
    ("name", "content", "told"),
    [
        ("a.csv", b"scanner,specimen,score\nA,1,0.5\n\nA,2,high\n", "row 4: 'high' in 'score'"),
        ("a.csv", b"scanner,specimen,score\nA,1,0,5\n", "row 2: more cells"),
        ("a.csv", b'scanner,specimen,score\nA,1,"1,234"\n', "decimals or thousands"),
        ("a.csv", b"scanner,specimen,score\n", "no rows"),
        ("a.csv", b"scanner,specimen,score\nA,\xe9,1\n", "not UTF-8"),
        ("a.csv.gz", b"scanner,specimen", "cannot be read"),
        ("a.xlsx", b"scanner,specimen", "cannot be read"),
        ("a.parquet", b"scanner,specimen", "cannot be read"),
        ("a.xls", b"", "Save it as .xlsx"),
    ],
)
def test_a_bad_table_is_refused_with_its_cause(tmp_path, name, content, told):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=told):
        numbers(read_table(tmp_path / name), "score", name)


def test_ids_cannot_silently_change_the_design():
    def read(**columns):
        return identities(read_table(pd.DataFrame({"scanner": ["A", "B"], **columns})), "t")

    about, warnings = read(specimen=["é", unicodedata.normalize("NFD", "é")], patient=[3.0, np.nan])
    assert list(about["unit"]) == ["patient 3"] * 2 and not warnings
    assert "letter case" in read(specimen=["a", "A"])[1][0]
    assert "'patient_id' is not used" in read(specimen=["a", "b"], patient_id=["p", "p"])[1][0]
    assert not read(specimen=["a", "b"], patient_id=["p", "q"])[1]
    assert "count as one patient, 'n/a'" in read(specimen=["a", "b"], patient=["n/a", "n/a"])[1][0]


def trident(path, features=FEATURES, encoder="uni_v1", magnification=20):
    with h5py.File(path, "w") as stored:
        stored["features"], stored["coords"] = features, COORDS[: len(features)]
        stored["features"].attrs["encoder"] = encoder
        stored["coords"].attrs.update(patch_size=256, patch_size_level0=512, target_magnification=magnification)


def stamp(path):
    with h5py.File(path, "w") as stored:
        stored["feats"], stored["coords"] = FEATURES.astype("f2"), COORDS.astype("f4")
        stored.attrs.update(extractor="ctranspath-0a1b2c3d", unit="um", tile_size_um=256.0, tile_size_px=224)


def with_leading_axis(path):
    with h5py.File(path, "w") as stored:
        stored["features"], stored["coords"] = FEATURES[None], COORDS[None]


TENSOR = torch.from_numpy(FEATURES)
LAYOUTS = {
    "trident.h5": trident,
    "stamp.h5": stamp,
    "published.h5": with_leading_axis,
    "clam.pt": lambda path: torch.save(TENSOR, path),
    "old_clam.pt": lambda path: torch.save(TENSOR, path, _use_new_zipfile_serialization=False),
    "trident.pt": lambda path: torch.save(FEATURES, path),
    "view.pt": lambda path: torch.save(torch.cat([TENSOR, TENSOR]).T.contiguous().T[6:], path),
    "named.pt": lambda path: torch.save({"features": TENSOR.half(), "coords": torch.from_numpy(COORDS)}, path),
}


def layout(path):
    """Everything but the features' values, as the tools' own libraries read it."""
    if path.suffix == ".h5":
        with h5py.File(path) as stored:
            return dict(stored.attrs), {k: (v.shape, v.dtype, dict(v.attrs)) for k, v in stored.items()}
    content = torch.load(path, weights_only=False)
    named = content if isinstance(content, dict) else {None: content}
    return {key: (type(value), value.shape, value.dtype) for key, value in named.items()}


@pytest.mark.parametrize("name", LAYOUTS)
def test_feature_files_are_read_and_rewritten_in_their_own_layout(tmp_path, name):
    LAYOUTS[name](path := tmp_path / name)
    found, few = read_features(path), read_features(path, cap=3)
    assert np.array_equal(found.features, FEATURES) and found.features.dtype == np.float32
    assert few.features.shape == (3, 4) and few.n_patches == 6
    if name.endswith("h5") or name == "named.pt":
        assert np.array_equal(found.coords, COORDS)
        assert np.array_equal(few.features, FEATURES[few.coords[:, 0].astype(int) // 2])
    rewrite_features(path, out := tmp_path / "new" / name, 2 * FEATURES)
    assert np.array_equal(read_features(out).features, 2 * FEATURES) and layout(out) == layout(path)


def test_bfloat16_is_read_as_torch_reads_it_and_without_torch(tmp_path):
    torch.save(TENSOR.bfloat16(), tmp_path / "a.pt")
    assert np.array_equal(read_features(tmp_path / "a.pt").features, TENSOR.bfloat16().float())
    code = "import sys, scanshift.scores.feature_files as f; f.read_features('a.pt'); assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def test_a_pt_file_runs_no_code_and_a_damaged_one_is_named(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    torch.save({"features": MakesFolder()}, tmp_path / "a.pt")
    (tmp_path / "b.pt").write_bytes(pickle.dumps(MakesFolder()))
    for name in ("a.pt", "b.pt"):
        with pytest.raises(InputError, match="could run code"):
            read_features(tmp_path / name)
    assert not (tmp_path / "made").exists()
    for name in ("clam.pt", "old_clam.pt", "trident.h5"):
        LAYOUTS[name](path := tmp_path / name)
        path.write_bytes(path.read_bytes()[:-30])
        with pytest.raises(InputError, match=f"{name} cannot be read"):
            read_features(path)


def test_what_files_say_of_themselves_is_heeded(tmp_path):
    def made(name, write=trident, **settings):
        write(tmp_path / name, **settings)
        return read_features(tmp_path / name)

    first, other = made("a.h5"), made("stamp.h5", stamp)
    assert (first.encoder, first.patch_size, first.magnification, first.extent) == ("uni_v1", 256, 20, 512)
    assert (other.encoder, other.patch_size, other.tile_um, other.coords_unit) == ("ctranspath", 224, 256, "um")
    assert agreement([first, made("b.h5", encoder="None")]) == []
    assert "more than one magnification: 20 in" in agreement([first, made("b.h5", magnification=40)])[0]
    assert "empty.h5" in agreement([first, made("empty.h5", features=np.zeros(0))])[0]
    with pytest.raises(InputError, match="different encoders"):
        agreement([first, other])
    with pytest.raises(InputError, match="different numbers of features"):
        agreement([first, made("b.h5", features=FEATURES[:, :3])])


def test_a_folder_gives_one_file_for_each_slide(tmp_path):
    for folder in ("A/h5_files", "A/pt_files", "A/patches", "B", "B/again"):
        (tmp_path / folder).mkdir(parents=True)
    trident(tmp_path / "A/h5_files/007.h5")
    for name in ("A/pt_files/007.pt", "B/007.pt"):
        torch.save(TENSOR, tmp_path / name)
    with h5py.File(tmp_path / "A/patches/007.h5", "w") as stored:
        stored["coords"] = COORDS
    sheet, _ = read_feature_sheet(tmp_path)
    assert sheet[["path", "scanner", "specimen"]].to_numpy().tolist() == [
        ["A/h5_files/007.h5", "A", "007"],
        ["B/007.pt", "B", "007"],
    ]
    torch.save(TENSOR, tmp_path / "B/again/007.pt")
    with pytest.raises(InputError, match="have one name"):
        read_feature_sheet(tmp_path)
    (tmp_path / "s.csv").write_text("path,scanner,specimen\nB/007.pt,B,1\nB\\007.pt,B,2\nx.h5,A,1\nx.svs,A,2\n")
    with pytest.raises(InputError, match=r"(?s)row 3: .* already listed.*row 4: there is no file.*row 5"):
        read_feature_sheet(tmp_path / "s.csv")
