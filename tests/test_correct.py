"""`scanshift correct` and `scanshift apply`, as a user runs them on score tables."""

import json
import shlex

import numpy as np
import openpyxl
import pandas as pd
import pytest
from lab import DATA, needs_data
from scipy.special import expit, softmax

from scanshift.base.errors import InputError
from scanshift.base.tables import read_tables
from scanshift.cli import main
from scanshift.commands.accept import accept
from scanshift.commands.apply import apply
from scanshift.commands.correct import correct
from scanshift.correction.candidates import Candidate
from scanshift.correction.features import MeanShift, Ridge
from scanshift.correction.folder import load_corrections
from scanshift.correction.trial import try_corrections
from scanshift.stats.calls import Rules
from scanshift.study.sheet import patient_unit
from scanshift.validation.cases import Cases


def rescans(count=120, seed=0, shift=1.5):
    """A wide table whose new scanner adds `shift` to every logit."""
    logits = np.random.default_rng(seed).normal(0, 2, count)
    names = [f"{seed}{number:03}" for number in range(count)]
    return pd.DataFrame({"specimen": names, "old": expit(logits), "new": expit(logits + shift)})


def long(wide):
    return wide.melt("specimen", var_name="scanner", value_name="score")


def choice(result):
    return result.tables["correction_choices"].iloc[0]


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    out = tmp_path_factory.mktemp("a user's $folder")
    long(rescans()).to_csv(out / "scores.csv", index=False)
    main(["correct", str(out / "scores.csv"), "--reference", "old", "--cutoff", "0.31", "--out", str(out)])
    return out


def applied(fitted, path, **options):
    out = path.with_name(f"corrected_{path.name}")
    list(apply(fitted / "correction", [path], out, **options))
    return out


def test_the_tables_and_the_report_give_the_winner_and_ask_for_fresh_rescans(fitted):
    rows = read_tables([fitted / "tables" / "corrections.csv"])["corrections"].set_index("method")
    assert rows["chosen"].to_dict() == {"none": False, "line": True, "quantile": False, "choice": False}
    assert rows["verdict"][["none", "line"]].tolist() == ["fail", "pass"]
    assert rows["changed_high"]["choice"] == pytest.approx(1 - 0.05 ** (1 / 120))
    assert "on fresh rescans" in (fitted / "report.html").read_text()


def test_the_reports_command_works_and_fresh_rescans_then_pass(fitted, tmp_path):
    before = (fitted / "scores.csv").read_bytes()
    main(shlex.split(pd.read_csv(fitted / "tables" / "correction_choices.csv")["command"][0])[1:])
    assert accept(fitted / "corrected" / "scores.csv", reference="old", cutoff=0.31).verdict == "undecided"
    assert (fitted / "scores.csv").read_bytes() == before
    rescans(seed=1).to_csv(fresh := tmp_path / "fresh.csv", index=False)
    assert accept(fresh, reference="old", cutoff=0.31).verdict == "fail"
    assert accept(applied(fitted, fresh), reference="old", cutoff=0.31).verdict == "pass"


def test_a_csv_keeps_every_byte_but_the_new_scanners_scores(fitted, tmp_path):
    lines = [
        "\ufeffWeek 12;;;",
        "Specimen;Scanner;Score;Note",
        '007;old;0,50;"a;""b""\r\nc"',
        "",
        "007;new;0,5;=1",
        "8;new;;",
    ]
    (path := tmp_path / "today.csv").write_bytes("\r\n".join(lines).encode())
    lines[4] = f"007;new;{expit(-1.5):.12g};=1".replace(".", ",")
    assert applied(fitted, path).read_bytes() == "\r\n".join(lines).encode()


def test_parquet_and_excel_keep_their_layout(fitted, tmp_path):
    table = long(rescans(5)).astype({"score": "float32"}).assign(note=list("abcdefghij"))
    table.to_parquet(tmp_path / "today.parquet")
    table.to_excel(tmp_path / "today.xlsx", sheet_name="Scores", index=False, startrow=2)
    wanted = table.assign(score=np.tile(table["score"][:5], 2))
    pd.testing.assert_frame_equal(pd.read_parquet(applied(fitted, tmp_path / "today.parquet")), wanted, atol=1e-6)
    book = applied(fitted, tmp_path / "today.xlsx")
    assert openpyxl.load_workbook(book).sheetnames == ["Scores"]
    assert pd.read_excel(book, header=2)["score"].tolist() == pytest.approx(wanted["score"].tolist(), abs=1e-6)


def test_apply_refuses_other_scanners_other_scales_and_its_own_input(fitted, tmp_path):
    (path := tmp_path / "today.csv").write_text("scanner,specimen,score\nnew,a,0.5\nthird,a,0.5\n")
    with pytest.raises(InputError, match="has the scanners 'third'"):
        applied(fitted, path)
    assert pd.read_csv(applied(fitted, path, scanner="new"))["score"].tolist() == pytest.approx([expit(-1.5), 0.5])
    for out in (path, tmp_path):
        with pytest.raises(InputError, match="never written to"):
            list(apply(fitted / "correction", [path], out, scanner="new"))
    path.write_text("scanner,specimen,score\nnew,a,50\n")
    with pytest.raises(InputError, match="from 0 to 1"):
        applied(fitted, path)
    (slide := tmp_path / "slide.svs").touch()
    with pytest.raises(InputError, match="Apply it to score tables"):
        applied(fitted, slide)


def test_rows_of_one_scan_are_moved_so_that_their_mean_is_the_corrected_mean(tmp_path):
    table = long(rescans())
    spread = np.minimum(table["score"], 1 - table["score"]) / 2
    pd.concat([table.assign(score=table["score"] + sign * spread) for sign in (-1, 1)]).to_csv(tmp_path / "s.csv")
    correct(tmp_path / "s.csv", tmp_path, reference="old", cutoff=0.5, aggregate="mean")
    means = pd.read_csv(applied(tmp_path, tmp_path / "s.csv")).pivot_table("score", "specimen", "scanner")
    assert means["new"].tolist() == pytest.approx(means["old"].tolist())


def test_class_probabilities_are_corrected_in_any_order_of_columns(tmp_path):
    logits = np.random.default_rng(0).normal(size=(90, 3))
    table = pd.concat(
        pd.DataFrame(softmax(own, axis=1), columns=["p_a", "p_b", "p_c"]).assign(scanner=name, specimen=range(90))
        for name, own in (("old", logits), ("new", logits + np.array([1, 0, -1])))
    )
    correct(table, tmp_path, reference="old")
    table[table.columns[::-1]].to_csv(tmp_path / "s.csv", index=False)
    corrected = pd.read_csv(applied(tmp_path, tmp_path / "s.csv"))[["p_a", "p_b", "p_c"]].to_numpy()
    assert corrected[90:] == pytest.approx(corrected[:90])


def test_a_copy_gets_none_and_noise_gets_nothing_helps():
    copy = choice(correct(rescans(shift=0), reference="old", cutoff=0.5))
    assert (copy["method"], copy["outcome"], copy["verdict"]) == ("none", "not needed", "pass")
    noisy = choice(correct(rescans(shift=np.random.default_rng(5).normal(0, 2, 120)), reference="old", cutoff=0.5))
    assert (noisy["method"], noisy["outcome"], noisy["verdict"]) == ("none", "nothing helps", "fail")


def test_without_rescans_there_is_no_verdict_and_every_use_names_the_prevalence(tmp_path):
    table = pd.concat([long(rescans(300, 1)).iloc[:300], long(rescans(300, 2)).iloc[300:]])
    table.to_csv(tmp_path / "s.csv", index=False)
    result = correct(tmp_path / "s.csv", tmp_path, reference="old", cutoff=0.5)
    assert choice(result)["method"] != "none"
    assert result.tables["corrections"]["changed"].isna().all()
    assert set(result.tables["corrections"]["verdict"]) == {"undecided"}
    said = apply(tmp_path / "correction", [tmp_path / "s.csv"], tmp_path / "t.csv")
    assert all("prevalence" in text for text in (repr(result), (tmp_path / "report.html").read_text(), " ".join(said)))


def test_one_score_beyond_the_others_range_sets_the_scale_of_every_fold():
    table = rescans(30)
    table.loc[0, "new"] = 1.2
    assert "floor" not in correct(table, reference="old", cutoff=0.5).corrections["new"].state


def test_failed_scans_stay_changed_behind_any_correction():
    table = rescans()
    table.loc[:11, "new"] = np.nan
    found = choice(correct(table, reference="old", cutoff=0.5, missing="failed"))
    assert (found["method"], found["changed"], found["verdict"]) == ("line", pytest.approx(0.1), "undecided")
    table.loc[14:, "new"] = np.nan
    assert choice(correct(table, reference="old", cutoff=0.5, missing="failed"))["verdict"] != "pass"


def test_methods_are_limited_on_request_and_unknown_ones_are_refused():
    assert choice(correct(rescans(), reference="old", cutoff=0.5, methods=["quantile"]))["method"] == "quantile"
    with pytest.raises(InputError, match="need feature files and --model"):
        correct(rescans(), reference="old", cutoff=0.5, methods=["ridge"])


def test_a_candidate_that_is_lucky_in_every_fold_does_not_pass_behind_a_simpler_rival():
    reference, ids = np.tile([-1.0, 1.0], 30), np.arange(60)
    ready = [Candidate(MeanShift()), Candidate(Ridge())]

    def trial(changed_by_the_rival):
        def rescore(attempts):
            wrong = {"mean_shift": ids < changed_by_the_rival, "ridge": ids < 0}
            return [np.where(wrong[fit.name], -reference, reference)[rows] for fit, rows in attempts]

        cases, methods = Cases(reference, -reference, ids, ids), ["mean_shift", "ridge"]
        return try_corrections(cases, Rules(cutoff=0), ready, rescore=rescore, methods=methods)

    beside_a_rival, alone = trial(5), trial(30)
    assert beside_a_rival.loss("ridge") == alone.loss("ridge") == 0
    assert (beside_a_rival.verdict, beside_a_rival.looks, alone.verdict) == ("undecided", 4, "pass")


@needs_data
def test_sixty_real_rescans_mend_most_of_the_updates_changed_calls():
    cases = pd.read_csv(DATA / "scores" / "update.csv").pivot_table("score", "specimen", "scanner")
    before, after, left = cases["before"].to_numpy(), cases["after"].to_numpy(), []
    for seed in range(20):
        own, rest = np.split(np.random.default_rng(seed).permutation(len(cases)), [60])
        winner = try_corrections(Cases(before[own], after[own], own, own), Rules(cutoff=0.192)).winner
        left.append(np.mean((winner.transform(after[rest]) >= 0.192) != (before[rest] >= 0.192)))
    assert np.mean(left) < 0.12


def test_one_name_may_stand_for_a_list_and_the_result_holds_what_is_stored():
    table = rescans().assign(third=0.5)
    result = correct(table, reference="old", targets="new", methods="quantile", cutoff=0.5)
    assert {scanner: fit.method for scanner, fit in result.stored.fits.items()} == {"new": "quantile"}
    with pytest.raises(TypeError, match="cut_off"):
        correct(table, reference="old", cut_off=0.5)


def test_a_correction_knows_its_patients_by_digest_alone_and_one_of_format_1_does_not(tmp_path):
    table = rescans().assign(patient=[f"patient-{number // 2}" for number in range(120)])
    result = correct(table, tmp_path, reference="old", cutoff=0.5)
    manifest, stored = tmp_path / "correction/correction.json", load_corrections(tmp_path / "correction")
    assert "patient-" not in manifest.read_text() and stored.sha256 == result.stored.sha256
    assert stored.fitted_on("new", [patient_unit("patient-3"), "x", "y"], ["a", "0007", "b"]).tolist() == [
        True,
        True,
        False,
    ]
    content = json.loads(manifest.read_text()) | {"format": 1}
    del content["scanners"]["new"]["salt"], content["scanners"]["new"]["fitted_on"]
    manifest.write_text(json.dumps(content))
    assert load_corrections(tmp_path / "correction").fitted_on("new", ["patient-3"], ["0007"]) is None
