"""The score reader: every form gives the same scans, and nothing that changes an answer is guessed."""

import numpy as np
import pandas as pd
import pytest

from scanshift.base.errors import InputError
from scanshift.scores.tables import read_scores
from scanshift.stats.calls import calls_of
from scanshift.validation.cases import cases_of

IDS = ["007", "7", "NA", "1e3"]
OLD, NEW, LABELS = [0.1, 0.31, 0.7, 0.9], [0.2, 0.3, 0.7, 0.8], [0, 0, 1, 1]
WIDE = pd.DataFrame({"specimen": IDS, "label": LABELS, "old": OLD, "new": NEW})
LONG = WIDE.melt(["specimen", "label"], var_name="scanner", value_name="score")

WRITERS = {
    "plain.csv": lambda frame, path: frame.to_csv(path, index=False),
    "numbered.csv": lambda frame, path: frame.to_csv(path),
    "german.csv": lambda frame, path: frame.to_csv(path, index=False, sep=";", decimal=",", encoding="utf-8-sig"),
    "packed.csv.gz": lambda frame, path: frame.to_csv(path, index=False),
    "book.xlsx": lambda frame, path: frame.to_excel(path, index=False, startrow=2),
    "typed.parquet": lambda frame, path: frame.to_parquet(path),
    "single.parquet": lambda frame, path: frame.astype(dict.fromkeys(frame.select_dtypes(float), "float32")).to_parquet(
        path
    ),
}


def paired(frame, **options):
    return cases_of(read_scores(frame, **options), "old", "new")


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("frame", [LONG, WIDE], ids=["long", "wide"])
def test_every_form_gives_the_same_cases(frame, name, tmp_path):
    WRITERS[name](frame, tmp_path / name)
    table = read_scores(tmp_path / name)
    cases = cases_of(table, "old", "new")
    assert table.scanners == ["old", "new"]
    assert cases.specimens.tolist() == IDS
    assert (cases.reference.tolist(), cases.new.tolist(), cases.labels.tolist()) == (OLD, NEW, LABELS)


def test_rows_are_paired_by_specimen_not_by_order():
    cases = paired(LONG.sample(frac=1, random_state=0))
    assert set(zip(cases.specimens, cases.reference, cases.new, strict=True)) == set(zip(IDS, OLD, NEW, strict=True))


def test_the_callers_frame_is_left_as_it_was():
    frame = WIDE.set_index("specimen")
    assert paired(frame).specimens.tolist() == IDS
    pd.testing.assert_frame_equal(frame, WIDE.set_index("specimen"))


def test_named_scores_and_labels():
    frame = LONG.rename(columns={"score": "ki67"}).assign(label=LONG["label"].map({0: "benign", 1: "Tumour"}), age=60)
    table = read_scores(frame, score="ki67", positive="tumour")
    assert cases_of(table, "old", "new").labels.tolist() == LABELS
    assert table.notes == [
        "Read as the score: 'ki67'. Not used: 'age'.",
        "The label 'tumour' counts as positive, and 'benign' as negative.",
    ]


def test_the_positive_class_comes_second_whatever_the_order_of_the_columns():
    frame = LONG.assign(p_tumour=LONG["score"], p_normal=1 - LONG["score"], magnification=40).drop(columns="score")
    frame["label"] = frame["label"].map({0: "normal", 1: "tumour"})
    cases = paired(frame, positive="tumour")
    assert cases.classes == ["normal", "tumour"]
    assert (cases.reference[:, 1].tolist(), cases.labels.tolist()) == (OLD, LABELS)
    assert not read_scores(frame).positive_known


def test_one_of_three_classes_becomes_the_score():
    frame = LONG.assign(p_a=(1 - LONG["score"]) / 2, p_b=LONG["score"], p_c=(1 - LONG["score"]) / 2)
    cases = paired(frame.drop(columns="score").assign(label=list("acbb") * 2), positive="b")
    assert (cases.reference.tolist(), cases.labels.tolist()) == (OLD, LABELS)


@pytest.mark.parametrize(("aggregate", "expected"), [("mean", 0.31), ("max", 0.52)])
def test_rows_of_one_scan_are_joined(aggregate, expected):
    parts = pd.DataFrame({"scanner": "old", "specimen": "a", "score": [0.1, 0.52, 0.31], "label": [0, 1, 0]})
    table = read_scores(parts, aggregate=aggregate)
    assert (table.scores.tolist(), table.about["label"].tolist()) == ([expected], [1])


def test_the_mean_of_scores_at_the_cutoff_is_positive():
    parts = pd.DataFrame({"scanner": "old", "specimen": "a", "score": [0.7] * 3})
    assert parts["score"].sum() / 3 < 0.7
    assert calls_of(read_scores(parts, aggregate="mean").scores, 0.7).tolist() == [1]


def test_a_scan_with_an_empty_part_has_failed():
    parts = pd.DataFrame({"scanner": "old", "specimen": "a", "score": [0.1, np.nan]})
    assert np.isnan(read_scores(parts, aggregate="max").scores).all()


@pytest.mark.parametrize("names", [(2, 10), ("scan2", "scan10"), ("", "2")])
def test_the_first_scans_are_judged_beside_the_first_repeat(names):
    again = LONG.assign(scan=names[1], score=LONG["score"] / 2).iloc[1:]
    cases = paired(pd.concat([again, LONG.assign(scan=names[0])]))
    assert (cases.reference.tolist(), cases.new.tolist()) == (OLD, NEW)
    np.testing.assert_array_equal(cases.repeat, [np.nan, 0.155, 0.35, 0.45])
    np.testing.assert_array_equal(cases.new_repeats, [NEW, np.divide(NEW, 2)])
    third = paired(pd.concat([LONG.assign(scan=name) for name in range(3)]))
    assert any("8 later scans are not used" in warning for warning in third.warnings)


def test_a_blank_is_a_failed_scan_or_no_scan():
    frame = WIDE.assign(new=[0.2, np.nan, 0.7, 0.8])
    failed, unscanned = paired(frame, missing="failed"), paired(frame, missing="not-scanned")
    assert np.isnan(failed.new).tolist() == [False, True, False, False] and not failed.left_out
    assert unscanned.left_out == {"7": "not rescanned"} and len(unscanned.new) == 3
    assert np.isnan(paired(LONG.assign(score=[*OLD, 0.2, None, 0.7, 0.8])).new[1])


def test_a_patient_named_on_one_scanner_holds_for_both():
    cases = paired(LONG.assign(patient=["", "", "", "", "p", "p", "q", ""]))
    assert pd.factorize(cases.units)[0].tolist() == [0, 0, 1, 2]


def test_specimens_that_the_model_was_trained_on_are_left_out():
    cases = paired(WIDE.assign(split=["train", "Validation", "test", ""]))
    assert cases.specimens.tolist() == ["NA", "1e3"]


def test_ids_that_never_match_are_pointed_out():
    cases = paired(LONG.assign(specimen=LONG["specimen"] + "_" + LONG["scanner"]))
    assert not cases.paired
    assert "'007_old'" in cases.warnings[0] and "'007_new'" in cases.warnings[0]


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (pd.concat([LONG, LONG.tail(1)]), {}, r"'1e3' has 2 rows on 'new' \(rows 8 and 9\).*--aggregate"),
        (WIDE.assign(new=[0.2, None, 0.7, 0.8]), {}, "row 2: 'new' is blank.*--missing"),
        (WIDE.assign(new=[0.2, "high", 0.7, 0.8]), {}, "row 2: 'high' in 'new' is not a finite number"),
        (WIDE.assign(new=[0.2, np.inf, 0.7, 0.8]), {}, "row 2: 'inf'"),
        (WIDE.assign(label=list("aabb")), {}, "--positive"),
        (WIDE.assign(label=list("aabb")), {"positive": "c"}, "no label is 'c'"),
        (LONG.assign(label=[0] * 4 + [1] * 4), {}, "two labels"),
        (LONG.assign(patient=list("aaaabbbb")), {}, "two patients"),
        (LONG.rename(columns={"score": "risk"}), {}, "--score COLUMN.*'risk'"),
        (LONG, {"score": "risk"}, "no column 'risk'"),
        (LONG.assign(p_a=0.9, p_b=0.9), {"score": "p_*"}, "sum to 1"),
        (LONG.drop(columns="scanner"), {}, "needs a column `scanner`"),
        (LONG, {"scanners": ["old", "newer"]}, "no scanner 'newer'; found 'old', 'new'"),
        (LONG.head(0), {}, "no rows"),
    ],
)
def test_what_would_be_a_guess_is_refused(frame, options, message):
    with pytest.raises(InputError, match=message):
        read_scores(frame, **options)
