"""Slides of the reference that a new scanner lacks. An export may drop failed scans, and a tool write no file."""

from dataclasses import replace

import numpy as np
import pandas as pd

from scanshift.scores.scans import ScoreTable


def _absent(table: ScoreTable, reference: str, target: str) -> pd.DataFrame:
    """The reference's rows without a rescan, for each model that has any rescans."""
    about = table.about
    before = about[(about["scanner"] == reference) & (about["scan"] == 0) & ~table.failed]
    before = before[before["split"].isin(["", "test"])]
    after = pd.MultiIndex.from_frame(about.loc[about["scanner"] == target, ["model", "specimen"]])
    rescanned = pd.MultiIndex.from_frame(before[["model", "specimen"]]).isin(after)
    return before[~rescanned & before["model"].isin(before["model"][rescanned])]


def with_absent_scans(table: ScoreTable, reference: str, missing: str | None) -> ScoreTable:
    """With `missing` as `failed` they are failed scans. Left unsaid, they are left out, and the user is told."""
    for target in (scanner for scanner in table.scanners if scanner != reference):
        absent = _absent(table, reference, target)
        if absent.empty:
            continue
        lacking = f"{absent['specimen'].nunique():,} specimens of '{reference}' have no scan on '{target}'"
        if missing == "failed":
            about = pd.concat([table.about, absent.assign(scanner=target, correction="")], ignore_index=True)
            scores = np.concatenate([table.scores, np.full((len(absent), *table.scores.shape[1:]), np.nan)])
            told = f"{lacking}, and count as failed scans."
            table = replace(table, about=about, scores=scores, notes=[*table.notes, told])
        elif missing is None:
            table.warnings.append(
                f"{lacking}. Exports and feature extractors often drop the scans that failed, so give --missing failed "
                "if these were scanned, and --missing not-scanned if not."
            )
    return table
