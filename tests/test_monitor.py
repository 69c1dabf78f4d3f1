import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from attention_models import write_features
from hypothesis import given
from hypothesis import strategies as st
from lab import DATA, ROOT, needs_data

from scanshift.base.errors import InputError
from scanshift.cli import main
from scanshift.commands.monitor import monitor
from scanshift.demo.scores import START, as_table, routine
from scanshift.monitoring.scans import DatedScans, date_text
from scanshift.monitoring.watching import Promise, watch
from scanshift.scores.dates import read_dates

DAYS, LATER = 100, 200  # at five cases a day: a baseline of 500, and a horizon of 1,000
UNTIL = START + DAYS - 1
WEEKLY_CONTROLS = {"controls": 4, "control_every": 7}
EXAMPLE = ROOT / "examples" / "routine.csv"


def generated(rng, named=False, **options):
    scans = routine(rng, np.full(DAYS + LATER, 5), **options)
    return scans if named else replace(scans, batches=np.full(len(scans), ""))


def trials(count, **options):
    rng = np.random.default_rng(0)
    return [
        watch(generated(rng, **options), UNTIL, Promise(), are_features="features" in options) for _ in range(count)
    ]


def cases_to_alarm(watched):
    return 5 * (np.datetime64(watched.alarms[0]["date"]).astype(int) - UNTIL) if watched.alarms else np.inf


def findings(watched):
    return pd.Series([str(own.summary["finding"]) for own in watched]).value_counts(normalize=True)


def jump(size):
    return lambda days: size * (days >= DAYS)


@pytest.mark.parametrize(
    ("count", "options"),
    [
        (200, {}),
        (150, {"day_effect": 0.7}),
        (150, {"batch_effect": 0.7, "named": True}),
        (150, {"batch_effect": 0.7}),
        (150, {"batch_effect": 0.7, "batch_days": 3}),
        (100, {"day_effect": 0.3, **WEEKLY_CONTROLS}),
        (30, {"features": 16, "day_effect": 0.4}),
    ],
    ids=["independent", "days", "named batches", "unnamed batches", "short batches", "controls", "features"],
)
def test_false_alarms_stay_within_the_promise(count, options):
    found = findings(trials(count, **options))
    unwatched = found.get("not watched", 0)  # a baseline whose months differ by chance is taken as too short
    assert unwatched <= 0.05 and 1 - found["no alarm"] / (1 - unwatched) <= 0.05 + 2 * np.sqrt(0.05 * 0.95 / count)


@needs_data
def test_the_real_update_is_found_after_a_median_of_sixty_cases():
    scores = pd.read_csv(DATA / "scores" / "update.csv").pivot_table("score", "specimen", "scanner", "mean")
    rng, delays = np.random.default_rng(0), []
    for _ in range(100):
        drawn = scores.iloc[rng.permutation(len(scores))[:1000]]
        values = np.concatenate([drawn["before"][:500], drawn["after"][500:]])[:, None]
        scans = DatedScans(START + np.arange(1000) // 5, drawn.index.to_numpy(object), np.full(1000, ""), values)
        delays.append(cases_to_alarm(watch(scans, UNTIL, Promise())))
    assert np.median(delays) <= 60


def test_a_slow_drift_is_found():
    watched = trials(40, drift=lambda days: np.maximum(days - DAYS, 0) / 100)
    assert max(map(cases_to_alarm, watched)) < 1000 and set(findings(watched).index) == {"scanner or cases changed"}


def test_a_jump_in_embeddings_is_found_and_dated():
    watched = trials(5, features=32, drift=lambda days: 2.0 * (days >= DAYS + 50))
    began = [np.datetime64(own.alarms[0]["change_date"]).astype(int) - UNTIL for own in watched]
    assert abs(np.median(began) - 51) <= 10


def test_control_slides_tell_the_cases_from_the_scanner():
    rarer = findings(trials(80, prevalence=lambda days: np.where(days < DAYS, 0.35, 0.1), **WEEKLY_CONTROLS))
    assert rarer["cases changed"] > 0.7 and rarer.get("scanner changed", 0) <= 0.05
    assert findings(trials(40, drift=jump(1.0), **WEEKLY_CONTROLS)).to_dict() == {"scanner changed": 1}


def test_an_alarm_keeps_its_date_as_the_table_grows_and_in_any_order_of_rows():
    table = as_table(generated(np.random.default_rng(1), drift=jump(1.5)), "a")
    first = monitor(table.sample(frac=1, random_state=0), baseline_until=date_text(UNTIL)).tables["alarms"]["date"][0]
    before, on_the_day = (
        monitor(table[rows], baseline_until=date_text(UNTIL))
        for rows in (table["date"] < first, table["date"] <= first)
    )
    assert before.exit_status == 0 and on_the_day.tables["alarms"]["date"].tolist() == [first]
    assert "cannot be told from one in the cases" in " ".join(repr(on_the_day).split())


def test_the_command_alarms_without_torch_and_draws_a_chart_for_each_scanner(tmp_path):
    code = "import sys\nfrom scanshift.cli import main\ntry: main()\nfinally: assert 'torch' not in sys.modules"
    words = ["monitor", EXAMPLE, "--baseline-until", "2026-03-31", "--out", tmp_path]
    done = subprocess.run([sys.executable, "-c", code, *words], capture_output=True, text=True)
    assert done.returncode == 3, done.stderr
    alarms = pd.read_csv(tmp_path / "tables/alarms.csv")
    assert list(alarms)[:3] == ["scanner", "date", "signal"] and set(alarms["scanner"]) == {"west"}
    assert set(alarms["change_date"]) == {"2026-05-11"} and len(list(tmp_path.glob("figures/*.png"))) == 2
    page = (tmp_path / "report.html").read_text()
    assert page.index("Rescan") < page.index("<code>scanshift accept</code>") < page.index("scanshift correct")
    main([*map(str, words), "--scanner", "east"])
    assert pd.read_csv(tmp_path / "tables/alarms.csv").empty


def test_a_scanner_that_cannot_be_watched_is_never_all_clear():
    table = pd.read_csv(EXAMPLE).query("scanner == 'east'")
    newcomer = table[table["date"] > "2026-05-01"].assign(scanner="other")
    found = monitor(pd.concat([table, newcomer]), baseline_until="2026-03-31")
    assert found.exit_status == 4 and "NOT WATCHED: other" in repr(found)
    for until, cause in (("2027-03-31", "no scan after the baseline"), ("2026-01-06", "needs at least 20")):
        with pytest.raises(InputError, match=cause):
            monitor(table, baseline_until=until)


def test_embeddings_patches_and_feature_files_give_the_same_charts(tmp_path):
    scans = routine(np.random.default_rng(0), np.full(50, 4), features=8, drift=lambda days: 9.0 * (days >= 40))
    table, until = as_table(scans, "a"), date_text(START + 39)
    columns = [f"f{i}" for i in range(8)]
    patches = pd.concat([table.assign(**{name: table[name] + step for name in columns}) for step in (-1, 1)])
    for row in table.itertuples():
        write_features(tmp_path / f"{row.specimen}.h5", patches.loc[row.Index, columns].to_numpy(np.float32))
    table.drop(columns=columns).assign(path=table["specimen"] + ".h5").to_csv(tmp_path / "sheet.csv", index=False)
    wanted, *others = (monitor(own, baseline_until=until).tables for own in (table, patches, tmp_path / "sheet.csv"))
    assert len(wanted["alarms"])
    for found in others:
        pd.testing.assert_frame_equal(found["control_charts"], wanted["control_charts"], atol=1e-3)


FORMS = ["%Y-%m-%d", "%Y/%m/%d %H:%M", "%Y%m%d", "%d.%m.%Y", "%m/%d/%y", "%d/%m/%Y %I:%M %p", "%d-%b-%y", "%B %d, %Y"]


@given(st.dates(pd.Timestamp("2001-01-01").date(), pd.Timestamp("2060-01-01").date()), st.sampled_from(FORMS))
def test_dates_are_read_as_spreadsheets_write_them(start, form):
    days = pd.Series(pd.date_range(start, periods=20))
    assert read_dates(days.dt.strftime(form), "t").tolist() == days.tolist()


def test_typed_dates_zones_and_serial_numbers_give_the_day_as_written():
    written = [pd.Timestamp("2026-03-31 23:30"), "2026-03-31T23:30:00-05:00", 46112, "46112.9", "Tue, 31 Mar 2026"]
    assert set(read_dates(pd.Series(written), "t")) == {pd.Timestamp("2026-03-31")}


@pytest.mark.parametrize(
    ("texts", "cause"),
    [
        (["01/01/2026", "03/04/2026"], "row 1: '03/04/2026' may be 03 April 2026 or 04 March 2026.*--date-order"),
        (["13/04/2026", "04/13/2026"], "'04/13/2026' in row 1 is no date in the order dmy"),
        (["26-04-13"], "may be 26 April 2013 or 13 April 2026"),
        (["2026-02-30"], "'2026-02-30' is not a date"),
        (["2026-02-03", ""], "row 1: `date` is empty"),
    ],
)
def test_an_ambiguous_or_impossible_date_is_a_message(texts, cause):
    with pytest.raises(InputError, match=cause):
        read_dates(pd.Series(texts), "t")
    assert read_dates(pd.Series(["03/04/2026"]), "t", "mdy")[0].month == 3
