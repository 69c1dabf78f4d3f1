"""`scanshift draw`, `accept --drawn` and `plan --archive`, on generated scores."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest
from printed import scanshift as command
from scipy.special import expit

import scanshift
from scanshift.base.errors import InputError
from scanshift.commands import accept as accepting
from scanshift.commands.recording import Outcome
from scanshift.demo import examples

N = 900
LOGITS = np.random.default_rng(0).normal(-1, 2, N)
SLIDES = pd.DataFrame({"specimen": [f"{n:04}" for n in range(N)], "patient": [f"P{n * 2 // 3}" for n in range(N)]})
SLIDES = SLIDES.assign(drawer=np.arange(N) // 100, old=expit(LOGITS).round(5), new=expit(LOGITS + 0.01).round(5))
ARCHIVE = SLIDES.drop(columns="new").rename(columns={"old": "score"}).assign(scanner="old")
RULES = {"reference": "old", "cutoff": 0.5, "seed": 1}


@pytest.fixture
def no_report(monkeypatch):
    """Drawing a record takes most of the time."""
    monkeypatch.setattr(accepting, "write_record", lambda tables, provenance, *_: Outcome(tables, provenance))


@pytest.fixture
def folder(tmp_path, no_report):
    ARCHIVE.to_csv(tmp_path / "archive.csv", index=False)
    scanshift.draw(tmp_path / "archive.csv", tmp_path / "drawn", **RULES)
    return tmp_path / "drawn"


def listed(folder):
    return pd.read_csv(folder / "to_rescan.csv", dtype=str)["specimen"].tolist()


def rescans(specimens, slides=SLIDES):
    return slides.loc[slides["specimen"].isin(specimens), ["specimen", "new"]]


def to_the_end(folder, table=rescans, done=(), **options):
    done = list(done)
    while True:
        done += listed(folder)
        outcome = scanshift.accept(table(done), drawn=folder, **options)
        if not listed(folder):
            return outcome, done


def row(outcome):
    return outcome.tables["acceptance"].iloc[0]


def test_from_an_archive_to_a_record_on_the_command_line(tmp_path):
    ARCHIVE.to_csv(tmp_path / "archive.csv", index=False)
    folder, table = tmp_path / "drawn", tmp_path / "rescans.csv"
    words = ["--reference", "old", "--cutoff", "0.5", "--seed", "1", "--batch", "150", "--out", folder]
    ran = command("draw", tmp_path / "archive.csv", *words)
    first = pd.read_csv(folder / "to_rescan.csv", dtype=str)
    assert ran.status == 0 and list(first)[:3] == ["specimen", "patient", "drawer"] and 150 <= len(first) <= 151
    rescans(first["specimen"]).rename(columns={"new": "score"}).assign(scanner="new").to_csv(table, index=False)
    ran = command("accept", table, "--drawn", folder)
    assert ran.status == 0 and "weighted back" in " ".join(ran.output.split()) and listed(folder) == []
    assert "It was fixed on" in (folder / "report.html").read_text()
    assert pd.read_csv(folder / "tables/rounds.csv")[["round", "n_listed", "verdict"]].to_numpy().tolist() == [
        [1, len(first), "pass"]
    ]


def test_rounds_go_on_to_a_pass_that_replays_in_a_moved_folder(folder, tmp_path):
    outcome, done = to_the_end(folder)
    assert outcome.exit_status == 0 and len(outcome.tables["rounds"]) > 1 and len(set(done)) == len(done) < 200
    assert SLIDES["specimen"].isin(done).groupby(SLIDES["patient"]).nunique().max() == 1
    moved = shutil.copytree(folder, tmp_path / "else/where")
    again = scanshift.accept(rescans(done)[::-1], drawn=moved)
    pd.testing.assert_frame_equal(again.tables["acceptance_criteria"], outcome.tables["acceptance_criteria"])


def test_the_list_follows_the_seed_and_not_the_order_of_the_rows(folder, tmp_path):
    turned = scanshift.draw(ARCHIVE[::-1], tmp_path / "turned", **RULES).to_rescan["specimen"]
    other = scanshift.draw(ARCHIVE, tmp_path / "other", **RULES | {"seed": 2}).to_rescan["specimen"]
    assert set(turned) == set(listed(folder)) != set(other)


def test_an_absent_slide_holds_the_round_open_and_one_not_found_does_not(folder):
    first = listed(folder)
    outcome = scanshift.accept(rescans(first[1:]), drawn=folder)
    assert outcome.exit_status == 4 and row(outcome)["next_step"] == "round_open" and listed(folder) == first[:1]
    table = rescans(first).astype(object)
    table.iloc[0, 1], table.iloc[1, 1] = "Not Found", None
    outcome = scanshift.accept(table, drawn=folder, missing="failed")
    assert outcome.tables["rounds"][["n_not_found", "n_failed"]].to_numpy().tolist() == [[1, 1]]
    assert outcome.tables["left_out"]["specimen"].tolist() == first[:1] and not set(listed(folder)) & set(first)


def test_what_was_fixed_cannot_change(folder, tmp_path):
    first = listed(folder)
    table = rescans(first)
    scanshift.accept(table, drawn=folder)
    before = (folder / "draw.json").read_text()

    def refused(message, table=table, **options):
        with pytest.raises(InputError, match=message):
            scanshift.accept(table, drawn=folder, **options)

    refused(
        f"the scores of '{first[0]}' differ", table.assign(new=table["new"].mask(table["specimen"] == first[0], 0.123))
    )
    refused(f"lacks '{first[0]}'", table[1:])
    refused("--cutoff is 0.4", cutoff=0.4)
    refused("--max-changed is 0.2", max_changed=0.2)
    refused("--tolerance is not in", tolerance=0.3)
    edits = {
        folder / "protocol.yaml": ("cutoff", "# cutoff", "protocol.yaml has changed"),
        tmp_path / "archive.csv": ("0001", "x", "archive.csv has changed"),
        folder / "draw.json": ('"seed": 1', '"seed": 2', "replay of round 1"),
    }
    for file, (old, new, message) in edits.items():
        kept = file.read_text()
        file.write_text(kept.replace(old, new))
        refused(message)
        file.write_text(kept)
    with pytest.raises(InputError, match="already holds a draw"):
        scanshift.draw(ARCHIVE, folder, **RULES)
    assert (folder / "draw.json").read_text() == before
    (folder / "draw.json").write_text(json.dumps(json.loads(before) | {"draw_format": 2}))
    refused("Upgrade")


def test_rescans_that_were_known_before_their_round_are_named(folder):
    outcome = scanshift.accept(rescans(SLIDES["specimen"]), drawn=folder)
    assert outcome.verdict == "pass" and outcome.provenance["drawn"]["known_before"][0] == 2
    assert "not listed are not used" in " ".join(outcome.tables["notes"]["text"])


def test_a_used_up_archive_is_extended_as_the_advice_says(tmp_path, no_report):
    file, folder = tmp_path / "archive.csv", tmp_path / "drawn"
    ARCHIVE[:60].to_csv(file, index=False)
    assert "cannot give a pass" in " ".join(str(scanshift.draw(file, folder, **RULES)).split())
    outcome, done = to_the_end(folder)
    assert row(outcome)["next_step"] == "archive_used_up" and len(done) == 60 and "--extend" in str(outcome)
    with pytest.raises(InputError, match="old scores of '0000'"):
        scanshift.draw(ARCHIVE.assign(score=ARCHIVE["score"] / 2), folder, extend=True)
    ARCHIVE[: 60 + 3 * int(row(outcome)["more_needed"])].to_csv(file, index=False)
    scanshift.draw(file, folder, extend=True)
    assert to_the_end(folder, done=done)[0].verdict == "pass"


def test_models_and_scanners_share_one_list_and_get_a_verdict_each(tmp_path, no_report):
    archive = pd.concat([ARCHIVE.assign(model="a"), ARCHIVE.assign(model="b", score=1 - ARCHIVE["score"])])
    assert scanshift.draw(archive, tmp_path, **RULES).to_rescan["specimen"].is_unique

    def table(done):
        own = rescans(done)
        a = own.assign(model="a", bad=own["new"] ** 0.2)
        return pd.concat([a, own.assign(model="b", new=1 - own["new"], bad=1 - own["new"])])

    outcome, _ = to_the_end(tmp_path, table)
    verdicts = outcome.tables["acceptance"].set_index(["model", "target"])["verdict"].to_dict()
    assert verdicts == {("a", "new"): "pass", ("a", "bad"): "fail", ("b", "new"): "pass", ("b", "bad"): "pass"}


def test_grades_in_a_laboratorys_own_export(tmp_path, no_report):
    names = np.array(["benign", "low", "high"])
    export = pd.DataFrame({"Accession": SLIDES["specimen"], "MRN": SLIDES["patient"], "Site": SLIDES["drawer"] % 2})
    export = export.assign(Device="old", Grade=names[np.digitize(LOGITS, [-1, 1])])
    protocol = {"reference": "old", "grades": list(names), "major_boundaries": ["low"], "subgroups": ["Site"]}
    protocol["columns"] = {"specimen": "Accession", "patient": "MRN", "scanner": "Device", "score": "Grade"}
    scanshift.draw(export, tmp_path, protocol=protocol | {"call_of": "patient"}, seed=1)
    new = export.drop(columns=["MRN", "Site"]).assign(Device="new")
    new["Grade"] = new["Grade"].mask((new["Grade"] == "high") & (new.index % 2 == 0), "benign")
    outcome, _ = to_the_end(tmp_path, lambda done: new[new["Accession"].isin(done)])
    criteria = outcome.tables["acceptance_criteria"].set_index("criterion")
    assert outcome.verdict == criteria.loc["major", "verdict"] == "fail"


def test_patients_that_a_correction_was_fitted_on_are_never_drawn(tmp_path, no_report):
    shifted = SLIDES.assign(new=expit(LOGITS + 1 + np.random.default_rng(1).normal(0, 0.01, N)))
    scanshift.correct(shifted[:150].drop(columns="drawer"), tmp_path / "mended", reference="old", cutoff=0.5)
    scanshift.draw(ARCHIVE, tmp_path / "drawn", correction=tmp_path / "mended/correction", **RULES)
    outcome, done = to_the_end(tmp_path / "drawn", lambda done: rescans(done, shifted))
    assert outcome.verdict == "pass" and min(done) >= "0150" and outcome.provenance["correction"]["n_left_out"] == 100


def test_feature_files_behind_a_model(tmp_path, no_report):
    features, model, folder = tmp_path / "features", tmp_path / "model.onnx", tmp_path / "drawn"
    examples.write_features(features)
    examples.write_model(model)
    scanshift.draw(features, folder, model=model, batch=100, **RULES)
    lost = listed(folder)[0]
    (features / "new" / f"{lost}.h5").unlink()
    outcome = scanshift.accept(features, drawn=folder, not_found=lost)
    assert outcome.verdict == "pass" and outcome.tables["left_out"]["specimen"].tolist() == [lost]
    model.write_bytes(model.read_bytes().replace(b"attention", b"Attention"))
    with pytest.raises(InputError, match="not the one that scored the archive"):
        scanshift.accept(features, drawn=folder)


def test_a_users_text_is_no_formula_in_the_list(tmp_path):
    scanshift.draw(ARCHIVE.assign(drawer="=1+1", score=LOGITS), tmp_path, **RULES)
    written = pd.read_csv(tmp_path / "to_rescan.csv")
    assert set(written["drawer"]) == {"'=1+1"} and written["score"].min() < 0


def test_plan_sets_drawn_beside_consecutive_rescans(monkeypatch):
    monkeypatch.setattr("scanshift.commands.plan.TRIALS", 40)
    planned = scanshift.plan(archive=ARCHIVE, reference="old", cutoff=0.5, expected_changed=0.02)
    assert planned.drawn_power > 0.85 and planned.power > 0.6 and 150 < planned.n < 400
    rare = scanshift.plan(archive=ARCHIVE, reference="old", cutoff=0.95, expected_changed=0.03)
    assert rare.n is None and "for the call 'positive'" in str(rare)


def test_plan_is_honest_about_a_rare_call():
    """Noise changes as many calls each way, so half of all changes fall on the 5% of positives."""
    planned = scanshift.plan(expected_changed=0.005, positive_share=0.05)
    rng = np.random.default_rng(0)
    positives = rng.binomial(planned.n, 0.05, 150)
    passes = [
        scanshift.stats.acceptance_test(old, old ^ (rng.random(planned.n) < np.where(old, 0.05, 0.0026)), cutoff=0.5)
        for old in (np.arange(planned.n) < count for count in positives)
    ]
    assert np.mean([own.verdict == "pass" for own in passes]) == pytest.approx(planned.power, abs=0.09)
    assert scanshift.plan(expected_changed=0.02, positive_share=0.05).n is None
    gaining = scanshift.plan(expected_changed=0.02, positive_share=0.05, expected_changed_positive=0.02)
    assert gaining.n is None and "27.9% of the new scanner's 'positive' calls" in str(gaining)


def test_plan_for_grades_takes_its_margins_from_a_protocol():
    options = {"expected_changed": 0.05, "grade_shares": [0.5, 0.3, 0.2], "grades": ["a", "b", "c"]}
    assert scanshift.plan(**options).n == 299  # no major change in n patients rules out 1% from 299 on
    assert scanshift.plan(**options, protocol={"max_major": 0.02}).n == 149
    assert scanshift.plan(**options, protocol={"grades": ["a", "b", "c"], "major_boundaries": ["b"]}).n is None


RESCANNED = {"expected_changed": 0.01, "positive_share": 0.3}
LABELLED = {"sensitivity": 0.9, "specificity": 0.9, "positive_share": 0.3}


@pytest.mark.parametrize(
    ("design", "more", "said"),
    [
        (RESCANNED, {"model": "m.onnx"}, "--model has no effect without --archive"),
        (RESCANNED, {"batch": 10}, "--batch has no effect without --archive"),
        (RESCANNED, {"protocol": {"max_major": 0.02}}, "--max-major (`max_major`) has no effect: there are no grades"),
        (RESCANNED, {"protocol": {"beyond_repeats": True}}, "`beyond_repeats`, which may take more and cannot be"),
        (LABELLED, {"protocol": {"max_to_negative": 0.02}}, "--max-to-negative (`max_to_negative`) has no effect"),
        (LABELLED, {"protocol": {"must_pass": {"site": "a"}}}, "leaves out `must_pass`"),
    ],
)
def test_plan_names_what_it_was_given_and_did_not_count(design, more, said):
    plain, planned = scanshift.plan(**design), scanshift.plan(**design, **more)
    assert planned.lines[:-1] == plain.lines and said in planned.lines[-1]


@pytest.mark.parametrize(
    "options", [RESCANNED | {"protocol": {"other_cases": True}}, LABELLED | {"grade_shares": [0.5, 0.5]}]
)
def test_plan_refuses_a_mix_of_designs(options):
    with pytest.raises(InputError, match="Plan one design"):
        scanshift.plan(**options)


def test_a_margin_without_effect_is_named_before_any_slide_is_rescanned(tmp_path):
    drawn = scanshift.draw(ARCHIVE, tmp_path / "drawn", **RULES, protocol={"max_major": 0.02, "max_changed": 0.1})
    assert "(`max_major`) has no effect" in str(drawn) and "max_changed" not in str(drawn)


@pytest.mark.parametrize(
    ("beyond_repeats", "offset", "verdict"), [(False, 0, "fail"), (True, 0, "pass"), (True, 1.5, "fail")]
)
def test_beyond_repeats_a_draw_excuses_the_references_own_noise_and_no_more(
    tmp_path, no_report, beyond_repeats, offset, verdict
):
    """Any second scan changes about 15% of these calls. The new scanner's differ from the repeats by `offset`."""
    noise = np.random.default_rng(1).normal(0, 1, N)
    slides = SLIDES.assign(old=expit(LOGITS + noise), new=expit(LOGITS + noise + offset))
    scanshift.draw(ARCHIVE, tmp_path / "drawn", **RULES, batch=150, max_changed=0.08, beyond_repeats=beyond_repeats)

    def table(done):
        return slides.loc[slides["specimen"].isin(done), ["specimen", "old", "new"]]

    assert row(to_the_end(tmp_path / "drawn", table)[0])["verdict"] == verdict
