"""`scanshift monitor`: has a scanner changed since its baseline? It keeps no state, and imports no torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import pandas as pd

from scanshift.base.columns import tables_of
from scanshift.base.errors import InputError, listing
from scanshift.base.monitoring_terms import State
from scanshift.base.names import as_names
from scanshift.base.rows.monitoring import MonitoringTables
from scanshift.base.storage import Findings, merge, note, tagged
from scanshift.base.tables import Tables, as_tables, select
from scanshift.commands.publishing import digests_of, publish, require_own_folder
from scanshift.monitoring.reading import read_dated
from scanshift.monitoring.scans import date_text, day_number
from scanshift.monitoring.watching import Promise, watch
from scanshift.pipeline.provenance import record
from scanshift.report.monitoring_words import next_step, reason, scanners_in
from scanshift.report.wording import note_lines, wrapped
from scanshift.scores.dates import plain_date

ALARM, NOT_WATCHED = 3, 4
FALSE_ALARMS, HORIZONS = (1e-4, 0.5), (10, 10_000_000)


@dataclass(frozen=True, repr=False)
class Monitoring:
    """What `monitor` found. Printing it gives each scanner's state and the next step."""

    tables: Tables  # `alarms`, `monitored`, `control_charts` and `notes`

    @property
    def exit_status(self) -> int:
        """3 for an alarm, and else 4 if a scanner has new scans that could not be watched."""
        if len(self.tables["alarms"]):
            return ALARM
        unwatched = select(self.tables["monitored"], finding=State.NOT_WATCHED)
        return NOT_WATCHED if unwatched["n_since"].any() else 0

    def __repr__(self) -> str:
        lines = note_lines(self.tables["notes"])
        for row, alarms in scanners_in(self.tables["monitored"], self.tables["alarms"]):
            lines.append(f"\n{row['finding'].upper()}: {row['scanner']}")
            lines += [wrapped(reason(row, alarms), "  "), wrapped(f"Next: {next_step(row, alarms)}", "  ")]
        return "\n".join(lines)


def _day(given: str | date, flag: str) -> int:
    day = plain_date(str(given).strip())
    if day is None:
        raise InputError(f"Write {flag} as year, month and day, such as 2026-03-31; found '{given}'.")
    return day_number(day)


def _promise(false_alarm: float, horizon: int) -> Promise:
    for flag, value, (low, high) in (("--false-alarm", false_alarm, FALSE_ALARMS), ("--horizon", horizon, HORIZONS)):
        if not low <= value <= high:
            raise InputError(f"{flag} must lie between {low:,} and {high:,}; found {value}.")
    return Promise(false_alarm, horizon)


def monitor(
    table: str | Path | pd.DataFrame,
    out: str | Path | None = None,
    *,
    baseline_until: str | date,
    baseline_from: str | date | None = None,
    scanners: str | Sequence[str] | None = None,
    false_alarm: float = 0.05,
    horizon: int = 1000,
    score: str | None = None,
    columns: str | None = None,
    positive: str | None = None,
    aggregate: str | None = None,
    missing: str | None = None,
    date_order: str | None = None,
) -> Monitoring:
    """Chart each scanner's scans since a baseline against that baseline.

    Parameters
    ----------
    table : `scanner`, `specimen` and `date`, with a `score`, class probabilities, embeddings, or the `path` of a
        feature file. A column `batch` names staining batches. A specimen that recurs on other dates is a control slide
    out : a folder for the tables and the report. Without it, nothing is written
    baseline_until, baseline_from : the baseline's last day, and its first. Earlier scans are left out
    scanners : watch only these
    false_alarm, horizon : the chance of any false alarm on a scanner, within each run of so many cases
    score, positive, aggregate, missing : how to read scores, as for `accept`
    columns, date_order : a pattern for the embeddings' columns, and `dmy`, `mdy` or `ymd` for dates such as 03/04/2026

    Examples
    --------
    >>> found = scanshift.monitor("examples/routine.csv", baseline_until="2026-03-31")
    >>> found.tables["monitored"][["scanner", "finding"]].values.tolist()
    [['east', 'no alarm'], ['west', 'scanner changed']]
    """
    promise, until = _promise(false_alarm, horizon), _day(baseline_until, "--baseline-until")
    since = _day(baseline_from, "--baseline-from") if baseline_from else 0
    if since > until:
        raise InputError(f"--baseline-from {date_text(since)} is after --baseline-until {date_text(until)}.")
    if out is not None:
        require_own_folder(Path(out), "monitor")
    reading = {"score": score, "columns": columns, "positive": positive, "aggregate": aggregate, "missing": missing}
    reading["date_order"] = date_order
    dated = read_dated(table if isinstance(table, pd.DataFrame) else Path(table), **reading)
    chosen = as_names(scanners) or list(dated.scans)
    if absent := [scanner for scanner in chosen if scanner not in dated.scans]:
        raise InputError(f"The table has no scanner {listing(absent)}; found {listing(dated.scans)}.")

    parts = [note(text, warning=False) for text in dated.notes] + [note(text) for text in dated.warnings]
    for scanner in chosen:
        scans = dated.scans[scanner]
        scans = scans[scans.count_until(since - 1) :]
        watched = watch(scans, until, promise, classes=dated.classes, are_features=dated.are_features)
        found: Findings = {"alarms": watched.alarms, "monitored": [watched.summary], "control_charts": watched.charts}
        parts += [tagged(found, scanner=scanner), *(note(f"On {scanner}, {text}") for text in watched.warnings)]
    tables = as_tables(merge(parts), [*tables_of(MonitoringTables), "notes"])
    if (tables["monitored"]["finding"] == State.NOT_WATCHED).all():
        told = [f"{row.scanner} cannot be watched. {row.reason}" for row in tables["monitored"].itertuples()]
        raise InputError(*(f"{text} The baseline ends on {date_text(until)}." for text in told))

    if out is not None:
        from scanshift.report.monitoring import SECTIONS

        config: dict[str, Any] = {"command": "monitor", "date": date.today().isoformat(), **reading, **vars(promise)}
        config |= {"baseline_until": date_text(until), "baseline_from": date_text(since) if since else None}
        provenance = record(config, inputs=digests_of(table))
        publish(tables, provenance, Path(out), sections=SECTIONS, title="Monitoring scanners")
    return Monitoring(tables)
