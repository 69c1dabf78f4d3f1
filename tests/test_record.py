"""What the record of `accept` says to the person who signs it."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from lab import ROOT
from printed import scanshift
from scipy import stats
from sklearn.metrics import cohen_kappa_score, confusion_matrix, recall_score
from test_accept_command import text_of

from scanshift.base.acceptance_terms import Design, Kind
from scanshift.base.tables import select
from scanshift.commands.accept import accept
from scanshift.commands.correct import correct
from scanshift.commands.draw import draw
from scanshift.demo.laboratory import GRADES
from scanshift.report.criterion_words import CRITERIA
from scanshift.stats.calls import Rules
from scanshift.stats.regression import method_line
from scanshift.validation.acceptance import findings_of, judge
from scanshift.validation.cases import Cases

EXAMPLES = ROOT / "examples"


def pairs(old, new, **columns):
    return pd.DataFrame({"specimen": [f"s{number}" for number in range(len(old))], **columns, "old": old, "new": new})


def noisy(n=200):
    rng = np.random.default_rng(0)
    old = rng.random(n)
    return pairs(old, old + rng.normal(0, 0.03, n))


def recorded(table, out, **options):
    outcome = accept(table, out, reference="old", **options)
    return outcome, text_of(out / "report.html")


def measure(outcome, name):
    return select(outcome.tables["acceptance_measures"], measure=name).iloc[0]


def test_every_kind_of_criterion_has_a_name():
    assert set(CRITERIA) == set(Kind)


def test_percent_agreements_and_the_table_of_calls_equal_scikit_learns(tmp_path):
    frame = noisy()
    outcome, text = recorded(frame, tmp_path, cutoff=0.3)
    old, new = frame["old"] >= 0.3, frame["new"] >= 0.3
    counts = confusion_matrix(old, new)
    assert list(outcome.tables["call_table"]["n_cases"]) == list(counts.ravel()) and counts.min() > 0
    assert f"negative {counts[0, 0]} {counts[0, 1]} {counts[0].sum()} positive {counts[1, 0]} {counts[1, 1]}" in text
    for name, call in (("positive", True), ("negative", False)):
        found, kept = measure(outcome, f"{name}_agreement"), counts[int(call), int(call)]
        assert found["estimate"] == pytest.approx(recall_score(old, new, pos_label=call))
        exact = stats.binomtest(kept, counts[int(call)].sum(), alternative="greater").proportion_ci()
        assert found["low"] == pytest.approx(exact.low)
        assert f"{name.capitalize()} percent agreement {found['estimate']:.1%}" in text


def test_a_loss_has_the_same_digits_among_the_checks_and_the_figures(tmp_path):
    _, text = recorded(EXAMPLES / "rescans.csv", tmp_path, cutoff=0.31)
    (loss,) = re.findall(r"loss in specificity (\S+ points \(.*?\))", text)
    assert f"loss of {loss}" in text


def test_it_says_which_margins_are_defaults_and_at_what_level_the_limits_are(tmp_path):
    outcome, text = recorded(noisy(), tmp_path, cutoff=0.3, max_changed=0.1, looks=2)
    assert "Set by the laboratory: changed calls 10%. At scanshift's defaults: changed among negative calls 15%" in text
    assert "Upper limits, on which a pass rests, are at 97.5%." in text and "judged at most 2 times" in text
    (row,) = outcome.tables["acceptance"].itertuples()
    level = float(re.search(r"Lower limits are at ([\d.]+)%", text)[1]) / 100
    assert row.changed_low == pytest.approx(stats.beta.ppf(1 - level, row.n_changed, 201 - row.n_changed))


def test_grades_have_their_names_a_weighted_kappa_and_the_major_changes_first(tmp_path):
    old = np.arange(300) % 6
    new = np.where(np.arange(300) < 18, np.where(old == 5, 0, np.maximum(old - 1, np.minimum(old, 1))), old)
    outcome, text = recorded(pairs(old, new), tmp_path, protocol={"grades": GRADES, "major_boundaries": "ISUP 1"})
    kappa = measure(outcome, "weighted_kappa")
    assert kappa["low"] < kappa["estimate"] == pytest.approx(cohen_kappa_score(old, new, weights="quadratic"))
    assert re.search(r"against 'old' 3 of 300 slides had a major change of grade", text)
    parts = [
        "Major changes specimen",
        "s11 ISUP 5 benign",
        "by their old and new call",
        "Weighted kappa",
        "Minor changes",
    ]
    assert [text.index(part) for part in parts] == sorted(text.index(part) for part in parts)
    assert "1.5" not in text.partition("Margins")[0].partition("Record")[2] and "Bland-Altman" not in text
    assert (tmp_path / "report.html").read_text().count('<td class="major">3</td>') == 1


def test_numbered_grades_go_by_their_numbers():
    outcome = accept(pairs([0, 1, 2, 3], [0, 1, 3, 3]), reference="old", cutoff=[0.5, 1.5, 2.5])
    assert outcome.tables["changed_calls"].loc[0, ["reference_call", "new_call"]].tolist() == ["grade 2", "grade 3"]


@pytest.mark.parametrize(("method", "name"), [("deming", "Deming"), ("passing_bablok", "Passing-Bablok")])
def test_a_measurement_has_its_line_and_the_bias_at_each_threshold(method, name, tmp_path):
    rng = np.random.default_rng(0)
    old = rng.uniform(0, 50, 300)
    new = 0.92 * old + rng.normal(0, 0.3, 300)
    protocol = {"thresholds": [5, 30], "tolerance": 5, "max_bias": 1, "unit": "%", "max_changed": 0.2}
    outcome, text = recorded(pairs(old, new), tmp_path, protocol=protocol | {"regression": method})
    assert measure(outcome, "slope")["high"] == pytest.approx(method_line(old, new, method=method).slope[2], rel=1e-3)
    assert re.search(rf"{name} slope 0\.9[12]\d \(", text) and "30% or more" in text
    (bias,) = select(outcome.tables["acceptance_checks"], threshold=30).itertuples()
    assert bias.high < -2 and outcome.verdict == "fail"
    assert re.search(r"Bias at 30%: -2\.\d points, -2\.\d to -2\.\d points, beyond the margin of ±1 points", text)
    assert "(set by --max-bias)" in text and re.search(r"bias at 5% \d+ -0\.\d points -0\.\d to -0\.\d points", text)


def test_the_protocol_fills_in_what_would_be_written_by_hand(tmp_path):
    _, text = recorded(EXAMPLES / "ki67.csv", tmp_path, protocol=EXAMPLES / "ki67.yaml")
    for part in ("ki67-index, version 2.0", "new: serial number B-2002, software 2.0", "“Ki67” is the score", "“-999”"):
        assert part in text
    assert "Model and its version" not in text and "Scanners' serial numbers" not in text
    assert "before the rescans? Not known." in text and "Protocol approved on" in text


def test_several_models_and_scanners_open_with_one_grid(tmp_path):
    old = np.tile([0.2, 0.8], 80)
    frame = pairs(old, old + 0.01, model=np.repeat(["lung", "skin"], 80))
    outcome, text = recorded(frame.assign(worse=np.where(frame.index < 30, 1 - old, old + 0.02)), tmp_path, cutoff=0.5)
    assert re.match(r"Decision May each .*? 1 failed, 0 undecided, 3 passed\. new worse lung pass .*? fail ", text)
    assert "      new   worse\nlung  PASS  FAIL\nskin  PASS  PASS\n" in str(outcome)


def test_a_pass_says_what_it_assumes():
    old = np.tile([0.2, 0.8], 40)
    for columns, assumed in (({}, True), ({"patient": range(80)}, False)):
        words = " ".join(str(accept(pairs(old, old + 0.01, **columns), reference="old", cutoff=0.5)).split())
        assert "assumes consecutive cases" in words and ("one slide a patient" in words) == assumed


def test_an_earlier_record_is_kept_and_named_and_so_is_a_margin_that_was_changed_after_it(tmp_path):
    first, _ = recorded(noisy(), tmp_path, cutoff=0.3, max_changed=0.001)
    page = (tmp_path / "report.html").read_bytes()
    second, text = recorded(noisy(), tmp_path, cutoff=0.3, max_changed=0.2)
    assert (first.verdict, second.verdict) == ("fail", "pass")
    assert (tmp_path / "record.earlier-1/report.html").read_bytes() == page
    assert pd.read_csv(tmp_path / "record.earlier-1/tables/acceptance.csv")["verdict"].tolist() == ["fail"]
    assert "record.earlier-1" in str(second) and "record.earlier-1 (FAIL, " in text
    assert "before the rescans? No: `max_changed` changed after an earlier record in this folder (FAIL" in text
    (tmp_path / "tables/acceptance.csv").unlink()
    _, text = recorded(noisy(), tmp_path, cutoff=0.3, max_changed=0.2)
    assert (
        "record.earlier-1 (FAIL, " in text and "record.earlier-2 (UNREADABLE, " in text and "No: `max_changed`" in text
    )


def test_bad_input_leaves_the_record_where_it_is(tmp_path):
    recorded(noisy(), tmp_path, cutoff=0.3)
    assert scanshift("accept", EXAMPLES / "rescans.csv", "--reference", "Old", "--out", tmp_path).status == 2
    assert (tmp_path / "report.html").exists() and not list(tmp_path.glob("*earlier*"))


def test_drawn_cases_are_weighted_back_and_get_no_limits_for_a_fixed_size():
    rng, rules = np.random.default_rng(0), Rules([0.3, 0.6])
    old, ids, weights = rng.random(90), np.arange(90).astype(str), rng.integers(1, 5, 90)
    cases = Cases(old, old + rng.normal(0, 0.1, 90), ids, ids, weights=weights)
    result = replace(judge(cases, rules), design=Design.DRAWN)
    found = findings_of(result, cases, rules, None, model="m", source="old", target="new")
    before, after = (np.digitize(scores, [0.3, 0.6]) for scores in (cases.reference, cases.new))
    (kappa,) = (row for row in found["acceptance_measures"] if row["measure"] == "weighted_kappa")
    assert kappa["estimate"] == pytest.approx(
        cohen_kappa_score(before, after, weights="quadratic", sample_weight=weights)
    )
    assert np.isnan([kappa["low"], kappa["high"]]).all()
    shares = confusion_matrix(before, after, sample_weight=weights, normalize="all")
    assert [row["share"] for row in found["call_table"]] == pytest.approx(shares.ravel())


@pytest.mark.parametrize("scanned_first", [False, True])
def test_a_drawn_record_has_its_rounds_the_lost_slides_and_when_the_protocol_was_fixed(scanned_first, tmp_path):
    frame = noisy(400).assign(new=lambda rows: rows["old"] + 0.001)
    archive = frame[["specimen"]].assign(scanner="old", score=frame["old"])
    listed = draw(archive, tmp_path, reference="old", cutoff=0.5, seed=0).to_rescan["specimen"]
    rescans = frame[["specimen"]].assign(scanner="new", score=frame["new"].astype(str))
    rescans.loc[rescans["specimen"] == listed[0], "score"] = "not found"
    accept(rescans if scanned_first else rescans[rescans["specimen"].isin(listed)], drawn=tmp_path)
    text = text_of(tmp_path / "report.html")
    assert "archive of 400 slides of 400 patients, with the seed 0" in text and "weighted back" in text
    assert re.search(r"verdict 1 \S+ 30 30 30 1 0 1 undecided", text) and f"Not found, 1 in all: {listed[0]}." in text
    assert f"before the rescans? {'Not known' if scanned_first else 'Yes'}. It was fixed on" in text
    assert "How the cases were chosen" not in text and not re.search(r"\b(nan|None|inf)\b", text)


def test_a_correction_is_named_in_the_terminal_and_the_record(tmp_path):
    scores = pd.read_csv(EXAMPLES / "rescans_shifted.csv")
    correct(scores[scores["patient"] < "P061"], tmp_path / "mended", reference="old", cutoff=0.31, methods="line")
    outcome, text = recorded(scores, tmp_path / "out", cutoff=0.31, correction=tmp_path / "mended/correction")
    assert all("corrected (line on 'new')" in words for words in (str(outcome), text.partition("Warnings")[0]))
    assert re.search(r"correction, SHA-256 \w{64} Left out, since it was fitted on them: 60 patients", text)


def test_the_example_imitates_rescans_of_its_own_archive_alone(tmp_path):
    listed, rescans = tmp_path / "to_rescan.csv", tmp_path / "rescans.csv"
    for specimens, added in (("EX-0001 EX-0002", 2), ("EX-0002 EX-0003", 1)):
        listed.write_text("\n".join(["specimen", *specimens.split()]))
        assert f"{added} rescan" in scanshift("example", "rescans", "--drawn", tmp_path).output
    assert pd.read_csv(rescans)["specimen"].tolist() == ["EX-0001", "EX-0002", "EX-0003"]
    before = rescans.read_bytes()
    listed.write_text("specimen\nB26-0001\n")
    ran = scanshift("example", "rescans", "--drawn", tmp_path)
    assert ran.status == 2 and "not slides of the example" in ran.output and rescans.read_bytes() == before
