"""A generated laboratory's exports: an archive to draw rescans from, prostate grades, and a Ki-67 index.

On all three, the scanner `new` differs from `old` only slightly, so that each can pass.
"""

from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from scanshift.base.errors import InputError, listing
from scanshift.base.storage import whole

ARCHIVE_PATIENTS, GRADED_PATIENTS, KI67_PATIENTS = 600, 360, 400
GRADES = ["benign", "ISUP 1", "ISUP 2", "ISUP 3", "ISUP 4", "ISUP 5"]
GRADE_SHARES = [0.34, 0.18, 0.16, 0.11, 0.11, 0.10]
NO_RESULT = "-999"


def _archived() -> pd.DataFrame:
    """With the scores that each slide has on both scanners. The model's cut-off is 0.31."""
    rng = np.random.default_rng(1)
    logits = rng.normal(np.where(rng.random(ARCHIVE_PATIENTS) < 0.3, 1.8, -3.0), 1.5)
    kinds = rng.choice(["biopsy", "resection"], ARCHIVE_PATIENTS, p=[0.7, 0.3])
    patients = np.repeat(np.arange(ARCHIVE_PATIENTS), 1 + (rng.random(ARCHIVE_PATIENTS) < 0.2))
    slides = logits[patients] + rng.normal(0, 0.5, len(patients))
    old, new = expit(slides + np.array([[0], [0.03]]) + rng.normal(0, 0.07, (2, len(slides)))).round(4)
    return pd.DataFrame(
        {
            "specimen": [f"EX-{number:04}" for number in range(1, len(slides) + 1)],
            "patient": [f"P{number + 1:03}" for number in patients],
            "kind": kinds[patients],
            "drawer": [f"D{number // 50 + 1:02}" for number in range(len(slides))],
            "old": old,
            "new": new,
        }
    )


def archive() -> pd.DataFrame:
    """Every case of a period, on the scanner in use alone."""
    slides = _archived().drop(columns="new").rename(columns={"old": "score"})
    return slides.assign(scanner="old")[["scanner", *slides]]


def rescan_listed(listed: Path, rescans: Path) -> int:
    """Play the new scanner: add the slides of a list that was drawn from `archive` to a table. Returns how many."""
    slides = _archived().set_index("specimen")
    wanted = pd.read_csv(listed, dtype=str)["specimen"].drop_duplicates()
    done = pd.read_csv(rescans, dtype=str, keep_default_na=False) if rescans.exists() else pd.DataFrame()
    if foreign := sorted({*wanted, *done.get("specimen", [])} - {*slides.index}):
        raise InputError(f"{listing(foreign)} are not slides of the example's archive.csv. Only those can be imitated.")
    wanted = wanted[~wanted.isin(done.get("specimen", []))]
    scanned = pd.DataFrame({"scanner": "new", "specimen": wanted, "score": wanted.map(slides["new"])})
    with whole(rescans) as scratch:
        pd.concat([done, scanned]).to_csv(scratch, index=False, lineterminator="\n")
    return len(scanned)


def _export(accessions: list[str], result: str, old: list[str], new: list[str]) -> pd.DataFrame:
    """One slide a patient, under a laboratory system's own headings."""
    cases = pd.DataFrame({"Accession": accessions, "MRN": [f"M{70001 + number}" for number in range(len(old))]})
    return pd.concat(cases.assign(Device=name, **{result: own}) for name, own in (("old", old), ("new", new)))


def grades() -> pd.DataFrame:
    """Consecutive biopsies on both scanners. Those near a boundary between two cancer grades often change by one."""
    rng = np.random.default_rng(2)
    steps = rng.choice(len(GRADES), GRADED_PATIENTS, p=GRADE_SHARES)
    tissue = np.where(steps == 0, -1, np.maximum(1, steps + rng.uniform(-0.5, 0.5, len(steps))))
    old, new = np.clip(np.round(tissue + rng.normal(0, 0.07, (2, len(steps)))), 0, len(GRADES) - 1).astype(int)
    accessions = [f"B26-{number:04}" for number in range(1, len(steps) + 1)]
    return _export(accessions, "Grade", [GRADES[step] for step in old], [GRADES[step] for step in new])


def ki67() -> pd.DataFrame:
    """Consecutive tumours on both scanners, in percent. Two had no result on the old one."""
    rng = np.random.default_rng(3)
    index = np.minimum(rng.gamma(1.1, 17, KI67_PATIENTS), 95)
    old, new = np.array([[1], [1.015]]) * index + rng.normal(0, 0.08 + 0.01 * index, (2, len(index)))
    before, after = (["<1%" if value < 1 else f"{value:.1f}%" for value in own] for own in (old, new))
    before[17] = before[150] = NO_RESULT
    return _export([f"K26-{number:04}" for number in range(1, len(index) + 1)], "Ki67", before, after)


EXPORTS = {"archive.csv": archive, "grades.csv": grades, "ki67.csv": ki67}
