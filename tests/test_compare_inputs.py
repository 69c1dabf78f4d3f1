"""What `compare` tests is never a guess."""

import h5py
import numpy as np
import pandas as pd
import pytest

from scanshift.base.errors import InputError
from scanshift.cli import main
from scanshift.commands import compare as compare_module
from scanshift.scores import table_files, vectors
from scanshift.scores.vectors import read_vectors

RNG = np.random.default_rng(0)
N = 48
ABOUT = pd.DataFrame({"scanner": np.repeat(["A", "B"], N // 2), "specimen": np.arange(N) // 2 % 12})
FEATURES, P = RNG.normal(size=(N, 9)).round(3), RNG.random(N).round(3)
STRAY = {
    "Unnamed: 0": range(N),
    "magnification": np.repeat([20, 40], N // 2),
    "x1": RNG.integers(999, size=N),
    "x2": RNG.integers(999, size=N),
    "mpp_x": 0.5,
    "mpp_y": 0.5,
    "tissue_share": RNG.random(N),
    "Y_hat": (P > 0.5) * 1.0,
    "is_other": (P <= 0.5) * 1.0,
    "stained": pd.date_range("2026-01-01", periods=N),
    "locations": [[x, x] for x in range(N)],
    "tags": [["a", "b"]] * N,
}
BOTH = np.column_stack([1 - P, P])
FAMILIES = {
    "stem": (pd.DataFrame(FEATURES).add_prefix("resnet50_"), FEATURES),
    "numbers alone": (pd.DataFrame(FEATURES).rename(columns=str), FEATURES),
    "lists": (pd.DataFrame({"embedding": FEATURES.tolist()}), FEATURES),
    "arrays": (pd.DataFrame({"embedding": list(FEATURES)}), FEATURES),
    "numbered classes": (pd.DataFrame(BOTH, columns=["p_0", "p_1"]), BOTH),
    "prefixed classes": (pd.DataFrame(BOTH, columns=["prob_Other", "prob_Tumor"]), BOTH),
    "bare classes": (pd.DataFrame(BOTH, columns=["normal", "tumor"]), BOTH),
    "a list of classes": (pd.DataFrame({"softmax": BOTH.tolist()}), BOTH),
}


def saved(table, path):
    table.to_csv(path, index=False) if path.suffix == ".csv" else table.to_parquet(path)
    return path


@pytest.fixture
def compared(monkeypatch, tmp_path, capsys):
    monkeypatch.setattr(compare_module, "write_report", lambda *_, **__: None)

    def run(table, *words):
        path = saved(table, tmp_path / "t.csv") if isinstance(table, pd.DataFrame) else table
        with pytest.raises(SystemExit) as stop:
            main(["compare", str(path), "--out", str(tmp_path / "out"), "--gate", "--n-resamples", "199", *words])
        return stop.value.code, "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
@pytest.mark.parametrize("family", FAMILIES)
def test_a_family_is_taken_whatever_stands_beside_it(tmp_path, family, suffix):
    columns, expected = FAMILIES[family]
    found = read_vectors(saved(ABOUT.assign(**STRAY).join(columns), tmp_path / f"t{suffix}"))
    np.testing.assert_allclose(found.values, expected)
    assert found.kind == ("embeddings" if expected is FEATURES else "probabilities") and not found.warnings
    assert all(f"'{name}'" in found.note.partition("Left out")[2] for name in STRAY)


def test_without_a_family_every_column_is_named_in_a_warning():
    named = {f"area_{letter}": RNG.normal(size=N) + 5 for letter in "abcdefghijklmn"} | {"hu1": P + 1, "hu2": P - 2}
    found = read_vectors(ABOUT.assign(**named, x=1, date=20260101, **{"Unnamed: 0": range(N)}))
    assert found.names == list(named) and all(f"'{name}'" in found.warnings[0] for name in named)


def test_two_families_are_refused_with_patterns_that_work():
    table = ABOUT.join(pd.DataFrame(FEATURES).add_prefix("uni_")).join(pd.DataFrame(-FEATURES).add_prefix("v[2]_"))
    with pytest.raises(InputError, match="2 families") as error:
        read_vectors(table)
    for pattern, expected in zip(str(error.value).split("'")[1::2], (FEATURES, -FEATURES), strict=True):
        assert np.array_equal(read_vectors(table, columns=pattern).values, expected)


def test_the_kind_chooses_between_embeddings_and_probabilities():
    table = ABOUT.assign(embedding=list(FEATURES), normal=1 - P, tumor=P)
    assert read_vectors(table).values.shape[1] == 9 and "--kind probabilities" in read_vectors(table).note
    assert read_vectors(table, kind="probabilities").names == ["normal", "tumor"]
    assert read_vectors(table, columns="tumor, normal").kind == "probabilities"
    assert read_vectors(ABOUT.assign(image=range(N), score=P), kind="probabilities").names == ["score"]


@pytest.mark.parametrize(
    ("columns", "told"),
    [
        ({"v": ["[1 2 3 ... 7 8 9]"] * N}, "row 1: .* saved shortened"),
        ({"v": [[1.0] * 6] * (N - 1) + [[1.0] * 5]}, "row 48: .* differ in length"),
        ({"v": [None] + [[1.0] * 6] * (N - 1)}, "row 1: .* is empty"),
        ({"f0": P + 1, "f1": P + 1, "f2": ""}, "row 1: 'f2' is not a finite number"),
        ({"p_a": 1 - P, "p_b": np.where(np.arange(N) == 4, 0.999, P)}, "row 5: .* do not sum to 1"),
    ],
)
def test_a_fault_in_the_family_is_named_and_not_passed_over(columns, told):
    with pytest.raises(InputError, match=told):
        read_vectors(ABOUT.assign(**columns, magnification=20))


@pytest.mark.parametrize(
    ("columns", "labels", "words"),
    [
        ({"p_Normal": 1 - P, "p_Tumor": P}, ("normal", "tumor"), ()),
        ({"p_0": 1 - P, "p_1": P}, (0.0, 1.0), ()),
        ({"p_tumor": P, "p_normal": 1 - P}, (1, 0), ("--positive", "tumor")),
        ({"p_Tumor": P}, ("normal", "tumor"), ()),
        ({"p_1": P}, (0, 1), ()),
        ({"score": P}, (False, True), ()),
        ({"score": P}, ("normal", "tumor"), ("--positive", "tumor")),
    ],
)
def test_labels_find_their_class(compared, tmp_path, columns, labels, words):
    table = ABOUT.assign(**columns, label=[labels[int(p > 0.5)] for p in P])
    assert compared(table, "--kind", "probabilities", *words)[0] in (0, 3)
    assert set(pd.read_csv(tmp_path / "out/tables/performance.csv")["accuracy"]) == {1}


def test_the_class_of_a_bare_score_is_not_guessed(compared):
    status, told = compared(ABOUT.assign(score=P, label="tumor"), "--kind", "probabilities")
    assert status == 2 and "--positive" in told


def test_a_verdict_out_of_reach_names_its_reason(compared):
    table = ABOUT.assign(embedding=(FEATURES + 9 * (ABOUT[["scanner"]] == "B").to_numpy()).tolist())
    status, told = compared(table, "--n-resamples", "99", "--alpha", "0.005")
    assert status == 4 and "lack of permutations" in told and "--n-resamples to 2000" in told
    assert compared(table, "--n-resamples", "2000", "--alpha", "0.005")[0] == 3
    status, told = compared(table.assign(patient=table["specimen"] % 3))
    assert status == 4 and "at most 3 a side" in told and "permutations" not in told
    assert compared(table.assign(patient=table["specimen"] % 6))[0] == 3


def test_a_folder_of_feature_files_is_compared_and_heeded(compared, tmp_path):
    for scanner, magnification in (("A", 20), ("B", 40)):
        (tmp_path / "features" / scanner).mkdir(parents=True)
        for specimen in range(8):
            with h5py.File(tmp_path / "features" / scanner / f"{specimen}.h5", "w") as stored:
                stored["features"] = FEATURES[specimen::8][: 0 if (scanner, specimen) == ("B", 7) else None]
                stored.attrs["target_magnification"] = magnification
    status, told = compared(tmp_path / "features")
    assert status == 0 and "more than one magnification" in told and "B/7.h5" in told
    pooled = read_vectors(tmp_path / "features", pooled=True)
    assert len(pooled.values) == 15 and pooled.values[1] == pytest.approx(FEATURES[1::8].mean(axis=0), abs=1e-6)


@pytest.mark.parametrize("suffix", [".csv", ".parquet"])
def test_a_wide_table_is_read_in_parts_and_single_precision(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(table_files, "CELLS_IN_A_PART", 40_000)
    monkeypatch.setattr(vectors, "SAMPLE_ROWS", 50)
    values = RNG.integers(99, size=(900, 128)) / 4
    table = pd.DataFrame(values).add_prefix("f").assign(scanner="A", specimen=123456789.0 + np.arange(900) % 2)
    path = saved(table, tmp_path / f"t{suffix}")
    found = read_vectors(path)
    assert np.array_equal(found.values, values) and found.about["specimen"].nunique() == 2
    assert found.values.dtype == np.float32


def test_running_out_of_memory_does_not_blame_the_file(compared, monkeypatch):
    def no_memory(*_, **__):
        raise pd.errors.ParserError("Error tokenizing data. C error: out of memory")

    monkeypatch.setattr(pd, "read_csv", no_memory)
    status, told = compared(ABOUT.assign(f0=P, f1=P))
    assert status == 1 and "memory ran out" in told and "t.csv" not in told and "Traceback" not in told


def test_past_its_limits_rows_are_thinned_and_too_many_patients_are_refused(compared, monkeypatch, tmp_path):
    table = ABOUT.join(FAMILIES["stem"][0])
    monkeypatch.setattr(compare_module, "MAX_ROWS", 30)
    _, told = compared(table, "--source", "A")
    assert "every specimen, and 1 or more of its patches" in told and "--source: no effect" in told
    monkeypatch.setattr(compare_module, "MAX_UNITS", 11)
    status, told = compared(table)
    assert status == 2 and "12 patients or specimens, and the limit for embeddings is 11" in told
