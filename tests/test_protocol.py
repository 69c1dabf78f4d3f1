"""A protocol: its file and flags, a laboratory's own export, and the harm that is never a pass."""

import numpy as np
import pandas as pd
import pytest
from lab import rows_of
from scipy import stats
from scipy.special import expit

from scanshift import accept, compare, correct
from scanshift.base.errors import InputError
from scanshift.base.tables import with_matrix
from scanshift.cli import parser
from scanshift.cli.protocol_flags import protocol_of
from scanshift.commands.protocol import draft_protocol
from scanshift.pipeline.planning.acceptance import Accept
from scanshift.pipeline.planning.sources import network_settings
from scanshift.pipeline.preflight.acceptance_checks import _protocol_faults
from scanshift.pipeline.slide_findings import accept_slides
from scanshift.scores.tables import read_scores
from scanshift.stats.limits import Mean
from scanshift.study.acceptance import Acceptance, Judged
from scanshift.study.plan import load_study
from scanshift.study.protocol import Protocol, read_protocol, settle
from scanshift.study.protocol_text import SECTIONS, commented

GRADES = ["benign", "ISUP 1", "ISUP 2", "ISUP 3"]


def steady(n, positive_every=2, **columns):
    """Rescans that change no call at 0.5."""
    old = np.where(np.arange(n) % positive_every, 0.2, 0.8) + np.random.default_rng(0).uniform(-0.1, 0.1, n)
    return pd.DataFrame({"specimen": [f"s{i}" for i in range(n)], "old": old, "new": old + 0.001, **columns})


def flipped(frame, rows):
    frame = frame.copy()
    frame.loc[rows, "new"] = 1 - frame.loc[rows, "old"]
    return frame


def long(frame):
    return frame.melt(frame.columns.drop(["old", "new"]), var_name="scanner", value_name="score")


def judged(frame, **keys):
    usual = {} if {"grades", "tolerance", "relative_tolerance"} & set(keys) else {"cutoff": 0.5}
    return accept(frame, protocol={"reference": "old"} | usual | keys)


def rows(outcome):
    return pd.concat([outcome.tables[name] for name in ("acceptance_criteria", "acceptance_checks")])


def failing(outcome):
    """What fails, and the flag that sets its margin."""
    assert outcome.verdict == "fail"
    return {(row.criterion, row.flag) for row in rows(outcome).itertuples() if row.verdict == "fail"}


def said(outcome):
    return " ".join(str(outcome).split())


def written(tmp_path, text):
    (tmp_path / "protocol.yaml").write_text(text, encoding="utf-8")
    return tmp_path / "protocol.yaml"


def of_flags(*words):
    return protocol_of(parser().parse_args(["accept", "t.csv", "--out", "out", *map(str, words)]))


def test_flags_and_a_file_are_the_same_settings(tmp_path):
    grades = "--reference old --target new --grades no low high --major-boundary low --max-major 0.02"
    export = "--column specimen=Accession --no-result -999 --value <=1=0 --must-pass kind=a kind=b --require loss"
    typed = of_flags(*grades.split(), *export.split())
    assert typed.must_pass == {"kind": ["a", "b"]} and typed.values == {"<=1": 0} and typed.no_result == ["-999"]
    for text in (typed.as_yaml(), commented(typed)):
        assert read_protocol(written(tmp_path, text)).given() == typed.given()
    assert {key for keys in SECTIONS.values() for key in keys} == set(Protocol.model_fields)


def test_a_flag_that_contradicts_the_file_or_its_defaults_is_an_error(tmp_path):
    file = written(tmp_path, "reference: old\ncutoff: 0.31\n")
    assert of_flags("--protocol", file, "--cutoff", 0.31, "--max-changed", 0.05, "--target", "new").targets == ["new"]
    for flag, value in (("--cutoff", 0.3), ("--max-changed", 0.2), ("--max-loss", 0.5), ("--call-of", "patient")):
        with pytest.raises(InputError, match=f"{flag} is {value}, and .*protocol.yaml has"):
            of_flags("--protocol", file, flag, value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cutof: 0.3", "Did you mean 'cutoff'"),
        ("scanners: {old: {serail: 1}}", "Did you mean 'serial'"),
        ("format: 2", "Upgrade"),
        ("cutoff: 0.3\ncutoff: 0.4", "given twice"),
        ("max_major: 5", "such as 0.05 for 5%"),
        ("grades: [a, b, c]\ncutoff: 0.5", "3 grades need 2 cut-offs"),
        ("grades: [a, b]\nmajor_boundaries: [a]", "above the lowest"),
        ("thresholds: [20]", "needs `tolerance`"),
        ("thresholds: [20]\ntolerance: 2\nrange: [0, 1]", "holds every threshold"),
        ("models: {a: {grades: [x]}}", "two or more"),
    ],
)
def test_a_faulty_protocol_is_refused_by_its_key(tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        read_protocol(written(tmp_path, text))


EXPORT = pd.DataFrame(
    {
        "Accession": ["A1", "A2", "A3", "A4"],
        "Patient ID": ["p", "p", "q", "r"],
        "Kind": ["biopsy", "biopsy", "resection", ""],
        "AT2": ["23%", "<1%", "40 %", "7%"],
        "GT450": ["25%", "2%", "-999", "< 1%"],
    }
)


def test_a_draft_reads_a_laboratorys_export_as_it_is(tmp_path):
    (tmp_path / "export.csv").write_text("Ki-67 export\n" + EXPORT.to_csv(index=False, sep=";"))
    draft = draft_protocol(tmp_path / "export.csv", tmp_path / "p.yaml", reference="AT2", thresholds=20, tolerance=5)
    assert draft.missing is None and "CHECK" in draft.text and "#subgroups: [Kind]" in draft.text
    (tmp_path / "p.yaml").write_text(draft.text.replace("#subgroups", "subgroups") + "missing: not-scanned\n")
    protocol = read_protocol(tmp_path / "p.yaml")
    table = read_scores(tmp_path / "export.csv", **protocol.reading())
    np.testing.assert_array_equal(table.scores, [23, 0.5, 40, 7, 25, 2, np.nan, 0.5])
    outcome = accept(tmp_path / "export.csv", protocol=tmp_path / "p.yaml")
    assert outcome.tables["acceptance"].loc[0, ["n_units", "n_failed", "n_changed"]].tolist() == [3, 1, 2]
    assert set(rows(outcome)["subgroup"].dropna()) == {"Kind: biopsy", "Kind: resection", "Kind: not stated"}
    with pytest.raises(InputError, match="never replaced"):
        draft_protocol(EXPORT, tmp_path / "p.yaml")
    assert "--cutoff" in draft_protocol(steady(4), reference="old").missing
    worded = pd.DataFrame({"Slide ID": ["a", "a"], "Device": ["old", "new"], "Grade": ["low", "high"]})
    assert "words 'high', 'low'. List grades" in draft_protocol(worded, reference="old").missing
    named = draft_protocol(worded, reference="old", grades=["low", "high"])
    assert named.missing is None and named.protocol.columns == {"specimen": "Slide ID", "scanner": "Device"}


@pytest.mark.parametrize("grades", [["0", "1+", "2+", "3+"], ["1", "2", "3", "4"], GRADES])
def test_grades_are_read_by_their_names(grades):
    frame = pd.DataFrame({"specimen": list("abcd"), "old": grades, "new": grades[::-1], "label": grades})
    table = read_scores(frame, **settle({"grades": grades}).reading())
    assert table.scores.tolist() == [0, 1, 2, 3, 3, 2, 1, 0] and table.about["label"].tolist() == [0, 1, 2, 3] * 2
    changed = judged(frame, grades=grades).tables["changed_calls"]
    assert list(zip(changed["new_call"], changed["major"], strict=True))[:2] == [(grades[3], True), (grades[0], True)]


def test_a_value_without_a_place_in_the_protocol_is_refused():
    with pytest.raises(InputError, match="give the cut-offs"):
        judged(steady(4), grades=GRADES)
    with pytest.raises(InputError, match="outside the range 0 to 0"):
        judged(steady(4), tolerance=0.1, range=[0, 0.5])
    with pytest.raises(InputError, match="requires `loss`"):
        judged(steady(4), require="loss")


def graded(n=600):
    grade = np.arange(n) % 4
    return pd.DataFrame({"specimen": range(n), "old": grade, "new": grade})


def test_small_steps_between_grades_pass_and_major_changes_do_not():
    frame = graded()
    frame.loc[frame.index[frame["old"] == 2][:45], "new"] = 3
    assert judged(frame, grades=GRADES).verdict == "pass" and judged(frame, cutoff=[0.5, 1.5, 2.5]).verdict == "fail"
    assert ("major", "--max-major") in failing(judged(frame, grades=GRADES, major_boundaries="ISUP 3"))
    missed = graded()
    missed.loc[missed.index[missed["old"] == 3][:10], "new"] = 0
    assert judged(missed, grades=GRADES).verdict == "undecided"


def test_major_changes_that_are_shown_fail_without_names_too():
    frame = graded(2000)
    frame.loc[frame.index[frame["old"] == 3][:45], "new"] = 0
    assert failing(judged(frame, cutoff=[0.5, 1.5, 2.5])) == {("major", "--max-major")}


def test_probabilities_of_grades_are_taken_in_the_grades_order():
    rows = long(graded(8))
    table = rows.drop(columns="score").assign(
        **{f"p_{GRADES[k]}": 0.1 + 0.6 * (rows["score"] == k) for k in (2, 0, 3, 1)}
    )
    assert read_scores(table, **settle({"grades": GRADES}).reading()).classes == GRADES


def test_a_bias_within_the_tolerance_fails_at_its_threshold():
    old = np.linspace(0, 100, 1001)
    new = old - np.where(old > 40, 4, 0) + np.random.default_rng(0).normal(0, 0.2, len(old))
    outcome = judged(pd.DataFrame({"specimen": range(1001), "old": old, "new": new}), thresholds=[20, 60], tolerance=5)
    bias = rows(outcome).query("criterion == 'bias'")
    assert bias["estimate"].tolist() == pytest.approx([0, -4], abs=0.1) and bias["verdict"].tolist() == ["pass", "fail"]
    assert (bias["low"] < bias["estimate"]).all() and (bias["estimate"] < bias["high"]).all()


def test_a_relative_tolerance_grows_with_the_value():
    frame = pd.DataFrame({"specimen": list("abc"), "old": [2, 50, 50], "new": [2.9, 54, 56]})
    assert judged(frame, relative_tolerance=0.1).tables["changed_calls"]["specimen"].tolist() == ["c", "a"]
    assert judged(frame, relative_tolerance=0.1, tolerance=1).tables["changed_calls"]["specimen"].tolist() == ["c"]


def test_the_limit_of_a_mean_is_students_with_one_imagined_patient():
    values = np.random.default_rng(0).normal(size=12)
    mean = Mean(values.mean(), 11 * values.var(ddof=1), 12, reach=3)
    oracle = stats.ttest_1samp([*values, values.mean() + 3], 0, alternative="less").confidence_interval(0.95)
    assert mean.upper(0.05) == pytest.approx(oracle.high)


def test_each_direction_has_its_own_margin():
    frame = flipped(steady(2000), range(0, 120, 2))  # 6% of the positives
    assert judged(frame).verdict == "pass" == judged(frame, max_to_positive=0.02).verdict
    assert failing(judged(frame, max_to_negative=0.02)) == {("changed_in_call", "--max-to-negative")}


def test_patients_who_gain_a_positive_core_fail_the_scanner():
    cores = steady(3600, 24, patient=np.arange(3600) // 12)
    frame = flipped(cores, range(12, 24 * 60, 24))
    assert ("patients_changed", "--max-changed") in failing(judged(frame))
    assert judged(frame, call_of="patient").tables["acceptance"].loc[0, ["n_cases", "changed"]].tolist() == [300, 0.2]
    more_in_positives = flipped(cores, range(1, 3600, 24))
    assert (
        judged(more_in_positives).verdict == "fail" and judged(more_in_positives, call_of="patient").verdict == "pass"
    )


def test_a_failed_slide_fails_a_patient_unless_another_is_positive():
    frame = pd.DataFrame({"specimen": list("abcd"), "patient": list("ppqq"), "old": [0.9, 0.1, 0.1, 0.1]})
    outcome = judged(frame.assign(new=[0.8, None, 0.2, None]), call_of="patient", missing="failed")
    assert outcome.tables["changed_calls"][["specimen", "new_call"]].to_numpy().tolist() == [["patient q", "failed"]]


def test_new_positives_fail_although_few_calls_change():
    frame = flipped(steady(3000, 100), range(1, 91))
    assert failing(judged(frame)) == {("changed_in_new_call", "--max-changed-per-call")}


def test_a_subgroup_can_fail_and_one_that_must_pass_needs_its_own_cases():
    frame = steady(1000, kind=np.where(np.arange(1000) < 40, "frozen", "fixed"))
    harmed = flipped(frame, range(12))
    assert judged(harmed, targets="new").verdict == "pass"
    assert rows(judged(harmed, subgroups="kind")).query("verdict == 'fail'")["subgroup"].tolist() == ["kind: frozen"]
    verdicts = [judged(frame, must_pass={"kind": name}).verdict for name in ("fixed", "frozen", "absent")]
    assert verdicts == ["pass", "undecided", "undecided"]


def test_the_new_scanners_own_repeats_can_fail_it_and_a_retry_is_no_repeat():
    first = long(steady(300)).assign(scan=1)
    second = first.query("scanner == 'new'").head(40).assign(scan=2)
    outcome = judged(pd.concat([first, second.assign(score=second["score"].mask(np.arange(40) < 12))]))
    assert failing(outcome) == {("new_repeats", "--max-changed")}
    assert outcome.tables["acceptance"]["next_step"][0] == "unsteady_scanner"
    first.loc[second.index[:4], "score"] = np.nan
    assert judged(pd.concat([first, second.head(4)])).verdict == "pass"


def test_a_check_that_is_beyond_its_margin_but_unsure_is_named_beside_the_pass():
    frame = flipped(steady(400, label=[1, 0] * 10 + [0] * 380), [0, 2])
    assert judged(frame).verdict == "pass" and "loss in sensitivity (positive) of 20.0 points" in said(judged(frame))
    assert judged(frame, require="loss").verdict == "undecided"


def test_each_model_has_its_own_verdict_and_cutoff_in_every_command():
    frame = long(pd.concat([flipped(steady(100, model="lymph"), range(30)), steady(900, model="colon")]))
    for found in (judged(frame), compare(frame, source="old", cutoff=0.5, n_resamples=99)):
        assert found.tables["acceptance"][["model", "verdict"]].to_numpy().tolist() == [
            ["lymph", "fail"],
            ["colon", "pass"],
        ]
    assert judged(frame, name="colon").verdict == "pass"
    assert judged(frame, models={"colon": {"cutoff": 0.4}}).tables["acceptance"]["cutoff"].tolist() == ["0.5", "0.4"]
    with pytest.raises(InputError, match="Choose one with --name"):
        correct(frame, reference="old", cutoff=0.5)
    assert "'colon', and are recorded as 'lymph'" in said(judged(steady(9, model="colon"), name="lymph"))
    makes = long(steady(100))
    assert judged(makes.assign(model=makes["scanner"] + " make")).verdict == "pass"


def test_rescans_that_lack_borderline_cases_cannot_pass():
    old = expit(np.random.default_rng(0).normal(-1, 2, 2000))
    archive = pd.DataFrame({"specimen": range(2000), "old": old})
    consecutive = archive.head(200).assign(new=lambda own: own["old"] + 1e-6)
    clear = archive[abs(old - 0.5) > 0.1].head(200).assign(new=lambda own: own["old"] + 1e-6)
    assert judged(clear).verdict == "pass" == accept(consecutive, reference="old", cutoff=0.5, archive=archive).verdict
    in_one_table = judged(archive.merge(clear, "left"), missing="not-scanned")
    for outcome in (accept(clear, reference="old", cutoff=0.5, archive=archive), in_one_table):
        (row,) = outcome.tables["acceptance"].to_dict("records")
        assert (row["verdict"], row["next_step"]) == ("undecided", "too_few_borderline")
        assert row["borderline"] < 0.75 * row["borderline_elsewhere"]


def test_a_correction_is_applied_and_its_own_patients_are_left_out(tmp_path):
    odds = np.random.default_rng(0).normal(0, 2, 300)
    frame = pd.DataFrame({"specimen": range(300), "old": expit(odds), "new": expit(odds + 2)})
    correct(frame.head(100), tmp_path / "mended", protocol={"reference": "old", "cutoff": 0.5}, methods="line")
    folder = str(tmp_path / "mended/correction")
    fresh, own = judged(frame, correction=folder), judged(frame.head(100), correction=folder)
    assert (
        judged(frame).verdict == "fail" and fresh.verdict == "pass" and fresh.tables["acceptance"]["n_units"][0] == 200
    )
    assert (own.verdict, own.tables["acceptance"]["next_step"][0]) == ("undecided", "fresh_rescans")
    marked = long(steady(100, correction="line, fitted on this patient"))
    for found in (judged(marked), compare(marked, source="old", cutoff=0.5, n_resamples=99)):
        assert found.tables["acceptance"]["verdict"][0] == "undecided"


def test_a_study_judges_a_model_by_its_protocol(cold_lab):
    lab = cold_lab([row | {"kind": row["specimen"][-1]} for row in rows_of(["cs2", "gt450"])], reference="cs2")
    lab.study["models"] = {"own": {"network": "mlp"}}
    without = load_study([lab.write().file])
    file = written(lab.folder, "cutoff: 0.3\nmax_changed: 0.1\nsubgroups: [Kind]\n")
    lab.study["models"]["own"]["protocol"] = file.name
    study = load_study([lab.write().file])
    own = Accept.of(study, "results", "cs2", "gt450").models["own"]
    rules = own.rules(Acceptance(max_changed=0.2, looks=2))
    assert (own.cutoff, rules.cutoff, rules.max_changed, rules.looks) == (0.3, 0.3, 0.1, 2)
    assert own.subgroups["Kind: 3"] == ["s3"] and not list(_protocol_faults(study, "own", str(file)))
    assert network_settings(study, "own") == network_settings(without, "own")
    written(lab.folder, "cutoff: 0.4\nbeyond_repeats: true\nsubgroups: [site]\n")
    assert len(list(_protocol_faults(study, "own", str(file)))) == 3


def test_harm_in_a_subgroup_fails_a_studys_model():
    frame = flipped(steady(1000), range(12))

    def outputs(scanner):
        about = frame.assign(unit=frame["specimen"], scanner=scanner, model="m", split="test", label=None)
        return with_matrix(about.assign(score_0=frame[scanner]), "logit", np.zeros((1000, 2)))

    models = [
        Judged(["no", "yes"], 0.5),
        Judged(["no", "yes"], 0.5, Protocol(), {"frozen": list(frame["specimen"][:40])}),
    ]
    found = [accept_slides(outputs("old"), outputs("new"), "m", own, Acceptance(), {}) for own in models]
    assert [own["acceptance"][0]["verdict"] for own in found] == ["pass", "fail"]
