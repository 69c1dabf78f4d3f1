"""The monitor at a laboratory's volumes: odd days, calls, failed scans, silence, closures and the status file."""

import json
import re

import numpy as np
import pandas as pd
import printed
import pytest
from lab import DATA, needs_data
from scipy.special import expit, logit, ndtr, ndtri
from scipy.stats import chi2_contingency

from scanshift import InputError, monitor
from scanshift.demo.working_days import Laboratory
from scanshift.monitoring.calls import Calls
from scanshift.monitoring.charting import Promise
from scanshift.monitoring.history import Baseline, ScanSeries, follow
from scanshift.stats.charts import Noise

UNTIL, CHANGE, LAST = "2025-01-31", "2025-03-03", "2025-06-27"
WEEKDAYS = pd.bdate_range("2025-01-06", LAST)
CUTOFF = float(expit(ndtri(0.76)))  # of standard normal logits, 24% reach it


def scans(scanner="a", a_day=25, days=WEEKDAYS, shift=0.0, seed=0):
    """Standard normal logits, which move by `shift` on the day `CHANGE`."""
    dates = pd.DatetimeIndex(days).repeat(a_day)
    logits = np.random.default_rng(seed).normal(size=len(dates)) + shift * (dates >= CHANGE)
    specimens = [f"{scanner}{number}" for number in range(len(dates))]
    return pd.DataFrame({"scanner": scanner, "specimen": specimens, "date": dates, "score": expit(logits)})


def with_controls(table):
    days = table["date"].unique().repeat(4)
    logits = np.resize([-1.0, -0.3, 0.3, 1.0], len(days)) + np.random.default_rng(1).normal(0, 0.05, len(days))
    controls = {"scanner": "a", "specimen": np.resize(list("pqrs"), len(days)), "date": days, "score": expit(logits)}
    return pd.concat([table, pd.DataFrame(controls)], ignore_index=True)


def watched(table, **options):
    return monitor(table, **{"baseline_until": UNTIL} | options)


def findings(found):
    return found.tables["monitored"]["finding"].tolist()


def said(found):
    return " ".join(str(found).split())


def closure(date, scanner="a", **more):
    return {"scanner": scanner, "date": date, "reason": "An update", "action": "Validated again", **more}


def closed(*rows):
    return pd.DataFrame(rows)


def outcomes(laboratory, logits, count):
    rng, found = np.random.default_rng(0), []
    for _ in range(count):
        scored, failed, until = laboratory.scans(rng, logits)
        series = ScanSeries(scored, failed, Calls([float(expit(np.quantile(logits[:, 0], 0.76)))]))
        found.append(follow(series, Baseline(0, until), scored.days[-1], Promise())[0].summary["finding"])
    return pd.Series(found)


@pytest.mark.parametrize(("a_day", "count"), [(5, 40), (25, 60), (200, 20)])
def test_holidays_odd_days_and_bad_control_scans_stay_within_the_promise(a_day, count):
    logits = np.random.default_rng(0).normal(size=(2000, 1)).repeat(2, axis=1)
    found = outcomes(Laboratory(a_day, weekends=True, odd_days=True, noisy_controls=True), logits, count)
    assert "not watched" not in set(found) and (found != "no alarm").mean() <= 0.05


@needs_data
def test_the_real_update_is_found_after_a_baseline_of_four_weeks_with_odd_days():
    scores = pd.read_csv(DATA / "scores" / "update.csv").pivot_table("score", "specimen", "scanner", "mean")
    found = outcomes(Laboratory(25, odd_days=True), logit(scores[["before", "after"]].to_numpy()), 100)
    assert (found == "scanner or cases changed").mean() >= 0.99


def test_a_shares_statistic_is_the_g_test_of_its_counts():
    noise = Noise(0.02, np.sqrt(0.02 * 0.98 / 500), 0.02 * 0.98, 0, 0, 25, 20, is_share=True)
    oracle = chi2_contingency([[10, 490], [9, 91]], correction=False, lambda_="log-likelihood").statistic
    assert noise.deviance(np.array(0.07), np.array(100 / noise.of_case)) == pytest.approx(oracle)


@pytest.mark.parametrize(("length", "status"), [(1, 0), (2, 0), (3, 3)])
def test_one_or_two_wild_days_are_shown_as_odd_and_three_are_a_change(length, status):
    table, days = scans(a_day=200), pd.bdate_range(CHANGE, periods=length)
    table.loc[table["date"].isin(days), "score"] = 0.999
    found = watched(table, cutoff=CUTOFF)
    assert found.exit_status == status
    if status:
        assert set(found.tables["alarms"]["change_date"]) == {CHANGE}
    else:
        assert set(days.strftime("%Y-%m-%d")) <= set(found.tables["odd_days"]["date"]) and "Odd days" in said(found)


@pytest.mark.parametrize("day", ["2025-01-15", CHANGE, LAST])
def test_one_bad_control_scan_is_named_and_no_alarm(day):
    table = with_controls(scans())
    table.loc[(table["specimen"] == "q") & (table["date"] == day), "score"] = 0.99
    found = watched(table)
    assert findings(found) == ["no alarm"] and f"'q' on {day}" in said(found)
    assert ("may be the start of a change" in said(found)) == (day == LAST)


def test_a_baseline_that_could_not_see_a_large_change_is_not_watched():
    found = watched(scans(a_day=5), baseline_from="2025-01-27", cutoff=CUTOFF)
    assert found.exit_status == 4 and "too short to see a large change: positives would have to rise" in said(found)


def test_sizes_are_said_in_calls():
    table = scans(shift=1.0)
    found, positive = watched(table, cutoff=CUTOFF), table["score"] >= CUTOFF
    before, since = positive[table["date"] <= UNTIL].mean(), positive[table["date"] >= CHANGE].mean()
    assert f"Positives rose from {before:.0%} to {since:.0%}" in said(found)
    assert "calls: positives" in set(found.tables["alarms"]["signal"])
    steady = watched(scans(), cutoff=CUTOFF)
    row = steady.tables["monitored"].iloc[0]
    assert row["detectable_share"] == pytest.approx(ndtr(ndtri(before) + row["detectable"]), abs=0.002)
    assert f"would have to rise from {before:.0%} to {row['detectable_share']:.0%}" in said(steady)
    assert "standard deviation" not in said(steady) + said(found) + said(watched(scans()))


def test_a_protocol_names_the_columns_the_grades_and_the_code_for_no_result():
    table, grades = scans(), ["benign", "low", "high"]
    table["score"] = pd.cut(table["score"], [0, 0.5, 0.8, 1], labels=grades).astype(str)
    table.loc[(table["date"] >= CHANGE) & (table["score"] == "high"), "score"] = "low"
    table.loc[2000, "score"] = "-999"
    headers = {"specimen": "Accession", "scanner": "Device", "date": "Scanned on", "score": "Grade"}
    found = watched(table.rename(columns=headers), protocol={"columns": headers, "grades": grades, "no_result": -999})
    alarm = found.tables["alarms"].set_index("signal").loc["calls: high"]
    assert alarm["finding"] == "scanner or cases changed" and found.tables["monitored"]["n_failed"].tolist() == [1]
    assert {f"calls: {grade}" for grade in grades} <= set(found.tables["control_charts"]["signal"])


def test_class_probabilities_are_charted_by_the_likeliest_class_and_may_fail():
    table = scans(shift=1.5)
    score = table.pop("score").mask(table.index == 2000)
    found = watched(table.assign(p_x=score, p_y=0.7 * (1 - score), p_z=0.3 * (1 - score)))
    assert "calls: x" in set(found.tables["alarms"]["signal"]) and "Scans without a score: 1." in said(found)


def test_each_model_has_its_own_line_and_cut_off():
    table = pd.concat([scans().assign(model="steady"), scans(shift=1.0).assign(model="moved")])
    found = watched(table, protocol={"cutoff": CUTOFF, "models": {"moved": {"cutoff": 0.5}}})
    rows = found.tables["monitored"].set_index("model")
    assert rows["finding"].to_dict() == {"steady": "no alarm", "moved": "scanner or cases changed"}
    assert rows["baseline_share"].to_dict() == pytest.approx({"steady": 0.24, "moved": 0.5}, abs=0.05)
    assert watched(table, closed=closed(closure(LAST, model="steady"))).exit_status == 3
    assert watched(table, closed=closed(closure(LAST, model="moved"))).exit_status == 0
    apart = pd.concat([scans().assign(model="m"), scans("b").assign(model="n")])
    assert watched(apart).tables["monitored"]["model"].tolist() == ["m", "n"]


def test_repeated_rows_change_nothing():
    table = scans().round({"score": 6})
    once, twice = (watched(own).tables for own in (table, pd.concat([table, table[400:700]])))
    pd.testing.assert_frame_equal(once["control_charts"], twice["control_charts"])


@pytest.mark.parametrize(("share", "days"), [(1.0, 4), (0.1, 21)])
def test_failing_scans_are_an_alarm(share, days):
    table = scans()
    table.loc[(table["date"] >= CHANGE) & (np.random.default_rng(0).random(len(table)) < share), "score"] = np.nan
    found = watched(table)
    assert found.exit_status == 3 and findings(found) == ["scans failing"] and "rose from 0% to" in said(found)
    assert pd.Timestamp(found.tables["alarms"]["date"][0]) - pd.Timestamp(CHANGE) <= pd.Timedelta(days=days)


def test_one_day_on_which_all_scans_fail_is_odd_and_no_alarm():
    table = scans()
    found = watched(table.assign(score=table["score"].mask(table["date"] == CHANGE)))
    odd = found.tables["odd_days"].set_index("date")
    assert found.exit_status == 0 and odd.loc[CHANGE, "signal"] == "scans: failed"


@pytest.mark.parametrize(
    ("rhythm", "a_day", "patient", "silent"),
    [
        ("B", 25, "2025-07-13", "2025-07-14"),
        ("D", 25, "2025-07-11", "2025-07-12"),
        ("W-FRI", 60, "2025-07-17", "2025-07-18"),
    ],
)
def test_silence_is_judged_by_the_scanners_rhythm(rhythm, a_day, patient, silent):
    table = scans(a_day=a_day, days=pd.date_range("2024-10-01", LAST, freq=rhythm))
    assert findings(watched(table, as_of=patient)) == ["no alarm"]
    found = watched(table, as_of="2025-12-31")
    assert found.exit_status == 3 and findings(found) == ["silent"] and found.tables["alarms"]["date"][0] == silent
    assert findings(watched(table, as_of="2025-07-01", max_silence=3)) == ["silent"]


def test_silence_is_judged_up_to_the_tables_last_date_and_retiring_closes_it():
    table = pd.concat([scans(), scans("b").query("date < '2025-01-25'")])
    assert findings(watched(table)) == ["no alarm", "silent"]
    retired = closed(closure("2025-04-01", "b", then="Retired"))
    found = watched(table, closed=retired)
    assert found.exit_status == 0 and findings(found) == ["no alarm", "retired"]
    assert watched(pd.concat([scans(), scans("b", seed=1)]), closed=retired).exit_status == 4


def test_a_mistyped_year_is_named_and_silences_nobody():
    table = pd.concat([scans(), scans("b", seed=1)], ignore_index=True)
    table.loc[0, "date"] = pd.Timestamp("2095-01-06")
    found = watched(table)
    assert found.exit_status == 0 and found.as_of == LAST and "'2095-01-06' lie in the future" in said(found)


def test_a_lasting_fall_in_scans_is_an_alarm_and_a_holiday_is_none():
    table = scans()
    since, holiday = table["date"] >= CHANGE, table["date"].between("2025-03-05", "2025-03-18")
    for kept in (~holiday, ~holiday | (table.index % 10 == 0), table["date"].dt.month != 4):
        assert watched(table[kept]).exit_status == 0
    assert "no score came between 2025-03-31 and 2025-05-01" in said(watched(table[kept]))
    for kept in (table.index % 5 == 0, table["date"].dt.day_of_week == 0):
        found = watched(table[~since | kept])
        assert findings(found) == ["fewer scans"] and "Scans a week fell from 125 to" in said(found)


def test_a_closed_alarm_stays_in_the_history_and_returns_if_the_change_lasts():
    lasting, mended = scans(shift=1.0), scans(shift=1.0).where(lambda own: own["date"] < "2025-04-01", scans())
    assert watched(mended).exit_status == 3
    found = watched(mended, closed=closed(closure("2025-03-31")))
    assert found.exit_status == 0 and findings(found) == ["no alarm"]
    assert set(found.tables["alarms"]["closed"]) == {"2025-03-31"} and "An update; Validated again" in said(found)
    assert found.tables["alarms"]["date"][0] == watched(mended).tables["alarms"]["date"][0]
    assert watched(lasting, closed=closed(closure("2025-03-31"))).exit_status == 3
    assert findings(watched(lasting, closed=closed(closure("2025-06-30")))) == ["alarm closed"]
    assert watched(mended, closed=closed(closure("2025-03-31")), as_of="2025-03-28").exit_status == 3


def test_a_new_baseline_starts_at_a_closure_and_then_watches():
    table, anew = scans(shift=1.0), closed(closure("2025-03-31", then="new baseline"))
    gathering = watched(table, closed=anew, as_of="2025-04-15")
    assert gathering.exit_status == 0 and findings(gathering) == ["new baseline"]
    row = watched(table, closed=anew).tables["monitored"].iloc[0]
    assert row[["finding", "first_date", "baseline_until"]].tolist() == ["no alarm", "2025-04-01", "2025-04-28"]
    longer = watched(table, closed=anew.assign(baseline_until="2025-05-15"))
    assert longer.tables["monitored"]["n_baseline"].tolist() == [33 * 25]
    changed_back = table.where(table["date"] < "2025-05-15", scans())
    assert watched(changed_back, closed=anew).exit_status == 3
    failing = table.assign(score=table["score"].mask(table["date"] > "2025-04-02"))
    assert findings(watched(failing, closed=anew, as_of="2025-04-10")) == ["scans failing"]


def test_a_newcomer_gets_a_baseline_of_its_own():
    table = pd.concat([scans(), scans("b").query("date >= @CHANGE")])
    assert watched(table).exit_status == 4
    assert findings(watched(table, closed=closed(closure("2025-03-02", "b", then="new baseline")))) == ["no alarm"] * 2


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        ({"reason": " "}, "row 1: `reason` is empty"),
        ({"date": "2095-01-01"}, "would close alarms unseen"),
        ({"date": "soon"}, "'soon' is not a date"),
        ({"then": "ignore"}, "`then` is 'ignore'"),
        ({"model": "m"}, "has no model 'm'"),
        ({"baseline_until": LAST}, "is for a row whose `then`"),
        ({"then": "new baseline", "baseline_until": UNTIL}, "must end later"),
        ({"format": 2}, "its format is '2'"),
    ],
)
def test_a_closure_that_is_unclear_is_refused(cells, cause):
    with pytest.raises(InputError, match=cause):
        watched(scans(a_day=2), closed=closed(closure(CHANGE) | cells))


def test_the_status_file_follows_each_run_and_never_stays_stale(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    scans(shift=1.0).to_csv("t.csv", index=False)
    (tmp_path / "closed.csv").write_text("\ufeffScanner;Date;Reason;Action\n")

    def run(table="t.csv"):
        words = ["monitor", table, "--baseline-until", UNTIL, "--cutoff", CUTOFF, "--closed", "closed.csv"]
        ran, status = printed.scanshift(*words, "--out", "out"), json.loads((tmp_path / "out/status.json").read_text())
        assert status["format"] == 1 and status["exit_status"] == ran.status
        return status

    status = run()
    (line,) = status["scanners"]
    assert (status["status"], status["as_of"], line["scanner"], line["model"]) == ("alarm", LAST, "a", None)
    assert "Positives rose" in line["summary"] and line["open_alarms"][0]["change_date"] == CHANGE
    with open("closed.csv", "a") as file:
        file.write("a;27.06.2025;<b>Lamp</b>;=changed\n")
    status, page = run(), (tmp_path / "out/report.html").read_text()
    assert status["status"] == "no alarm" and not status["scanners"][0]["open_alarms"]
    assert "&lt;b&gt;Lamp" in page and line["open_alarms"][0]["date"] in page
    assert run("gone.csv")["status"] == "error"
    (tmp_path / "out/status.json").write_text("{}")
    with pytest.raises(InputError, match="of something else"):
        watched("t.csv", out="out")


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("seed", range(9))
def test_the_exit_status_agrees_with_the_states_on_ragged_tables(seed):
    rng = np.random.default_rng(seed)

    def day():
        return f"{rng.choice(WEEKDAYS).astype('datetime64[D]')}"

    parts = []
    for scanner in "abc":
        days = WEEKDAYS[slice(*sorted(rng.integers(len(WEEKDAYS), size=2) + np.array([-40, 40]).clip(0)))]
        days = WEEKDAYS if scanner == "a" else days[:: rng.choice([1, 1, 3, 10])]
        own = scans(scanner, rng.choice([1, 6]), days, shift=rng.choice([0, 2]), seed=seed).round({"score": seed % 4})
        failed = (own["date"] >= rng.choice([day(), "2025-01-01"])) & (rng.random(len(own)) < rng.choice([0, 0.3, 1]))
        recurs = rng.random(len(own)) < rng.choice([0, 0.2, 1])
        parts.append(own.assign(score=own["score"].mask(failed), specimen=own["specimen"].mask(recurs, "control")))
    rows = [closure(day(), rng.choice(list("abc")), then=rng.choice(["", "retired", "new baseline"])) for _ in range(4)]
    found = watched(
        pd.concat(parts), baseline_until=day(), cutoff=[None, 0.5, [0.3, 0.7]][seed % 3], closed=closed(*rows)
    )
    lines = json.loads(json.dumps(found.status, allow_nan=False))["scanners"]
    calm = ("not watched", "new baseline", "alarm closed", "no alarm", "retired")
    assert all(bool(line["open_alarms"]) == (line["finding"] not in calm) for line in lines)
    assert (found.exit_status == 3) == any(line["open_alarms"] for line in lines)
    assert not re.search(r"\b(nan|None)\b", str(found) + " ".join(line["summary"] for line in lines))
