"""One table of scans gives one verdict, whether `accept`, `compare` or a study judges it."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, logit

from scanshift.base.errors import InputError
from scanshift.base.tables import as_table, with_matrix
from scanshift.commands.accept import accept
from scanshift.commands.compare import compare_scanners
from scanshift.pipeline.patch_acceptance import PatchOutputs, cases_of_model
from scanshift.pipeline.slide_findings import accept_slides
from scanshift.scores.scans import scan_ids
from scanshift.scores.tables import read_scores
from scanshift.study.acceptance import Acceptance, HeldOutSpecimen, Judged
from scanshift.validation.acceptance import acceptance_findings

CUTOFF = 0.4
JUDGED = Judged(["negative", "positive"], CUTOFF)
SAME = ["verdict", "n_units", "n_cases", "n_changed", "n_failed", "changed", "changed_high", "more_needed", "level"]


def random_table(rng, regions, new_repeats):
    """All scans in a random order, and the first scans alone. Repeats are far noisier, so that using them shows."""
    n, by_date = rng.choice([30, 150]), rng.random() < 0.5
    slides = pd.DataFrame({"specimen": [f"s{i}" for i in range(n)], "patient": rng.integers(2 * n, size=n).astype(str)})
    rows = slides.assign(odds=rng.normal(0, 3, n)).merge(pd.DataFrame({"region": range(regions)}), "cross")
    rows["odds"] += rng.normal(0, 0.5, len(rows))

    def scanned(scanner, scan, share, noise):
        own = rows[rows["specimen"].isin(slides["specimen"][rng.random(n) < share])]
        when = {"date": ["28/02/2026 09:00", "01/03/2026"][scan]} if by_date else {"scan": scan + 1}
        return own.assign(scanner=scanner, score=expit(own["odds"] + rng.normal(0, noise, len(own))), **when)

    old, new = scanned("old", 0, 0.95, 0), scanned("new", 0, 0.9, rng.choice([0.01, 0.01, 3]))
    new.loc[new["specimen"].isin(slides["specimen"][rng.random(n) < rng.choice([0.005, 0.04])]), "score"] = np.nan
    first = pd.concat([old, new])
    later = pd.concat([scanned("old", 1, 0.5, 2), scanned("new", 1, 0.3 * new_repeats, 2)]).merge(
        first[["scanner", "specimen"]][::regions]
    )
    return pd.concat([first, later]).drop(columns="odds").sample(frac=1, random_state=rng), first


def predictions(rows):
    """As a study's jobs store them."""
    about = rows.assign(unit=rows["patient"], model="m", split="test", label=None, path=rows["specimen"])
    odds = logit(rows["score"].to_numpy())
    return with_matrix(about.assign(score_0=rows["score"]), "logit", np.column_stack([0 * odds, odds]))


def by_study(first, patches):
    if not patches:
        first = first.groupby(["scanner", "specimen", "patient"], as_index=False)["score"].mean()
    old, new = (predictions(first[first["scanner"] == scanner]) for scanner in ("old", "new"))
    scanned = {row.specimen: HeldOutSpecimen(row.unit) for row in new.itertuples()}
    new = new.dropna(subset="score").reset_index(drop=True)  # a scan that fails gives no output
    if not patches:
        return accept_slides(old, new, "m", JUDGED, Acceptance(), scanned)
    rescans = new[["specimen", "region", "logit_0", "logit_1"]].rename(columns=lambda c: c.replace("logit", "target"))
    matched = old.rename(columns=lambda name: name.replace("logit", "source")).merge(rescans).assign(source="old")
    cases = cases_of_model(PatchOutputs("old", "new", old, new, matched, scanned), "m", JUDGED, per_specimen=100)
    return acceptance_findings(cases, Acceptance().rules(CUTOFF), model="m", source="old", target="new")


def test_accept_compare_and_a_study_give_one_verdict():
    seen, failed = set(), 0
    for seed in range(12):
        regions, joining = [(1, {}), (3, {"aggregate": "mean"}), (3, {"match": "region"})][seed % 3]
        new_repeats = seed % 4 == 3  # these are checked for harm, and a study has none
        table, first = random_table(np.random.default_rng(seed), regions, new_repeats)
        accepted = accept(table, reference="old", targets="new", cutoff=CUTOFF, **joining).tables["acceptance"]
        compared = compare_scanners(table, source="old", cutoff=CUTOFF, n_resamples=99, **joining).tables["acceptance"]
        studied = as_table("acceptance", by_study(first, "match" in joining)["acceptance"])
        for other in [compared] if new_repeats else [compared, studied]:
            pd.testing.assert_frame_equal(accepted[SAME], other[SAME], obj=f"seed {seed}")
        assert accepted["repeats_changed"][0] == pytest.approx(compared["repeats_changed"][0])
        seen, failed = seen | {accepted["verdict"][0]}, failed + accepted["n_failed"][0]
    assert seen == {"pass", "fail", "undecided"} and failed


def test_a_day_tells_scans_apart_and_a_time_does_not():
    dates = ["2026-03-02 10:00", "2026-03-01 09:00", "2026-03-01 09:05", "2026-03-02T10:05:00"]
    rows = pd.DataFrame({"scanner": "old", "specimen": "a", "date": dates, "score": [0.8, 0.1, 0.3, 0.6]})
    table = read_scores(rows, aggregate="mean")
    assert dict(zip(table.about["scan"], table.scores, strict=True)) == {0: 0.2, 1: 0.7}
    assert scan_ids(rows).tolist() == [0, 1, 1, 0]


def test_dates_are_read_only_where_they_put_scans_in_order():
    rows = pd.DataFrame({"scanner": "old", "specimen": ["a", "b"], "date": ["03/04/2026", "04/03/2026"], "score": 0.5})
    assert read_scores(rows.assign(date="spring")).about["scan"].tolist() == [0, 0]
    with pytest.raises(InputError, match="--date-order"):
        read_scores(rows.assign(specimen="a"))
    assert read_scores(rows.assign(specimen="a"), date_order="dmy").about["scan"].tolist() == [1, 0]
