"""`scanshift monitor`: has a scanner changed since its baseline? It keeps no state, and imports no torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from scanshift.base.columns import tables_of
from scanshift.base.errors import InputError, listing
from scanshift.base.monitoring_terms import State
from scanshift.base.names import as_names
from scanshift.base.rows.monitoring import MonitoringTables
from scanshift.base.storage import Findings, merge, note, tagged
from scanshift.base.tables import Tables, as_tables, select
from scanshift.commands.publishing import digests_of, publish, require_own_folder
from scanshift.monitoring.charting import Promise
from scanshift.monitoring.closures import Closure, read_closures
from scanshift.monitoring.history import Baseline, ScanSeries, follow
from scanshift.monitoring.reading import Routine, read_routine
from scanshift.monitoring.scans import date_text, day_number
from scanshift.pipeline.provenance import record
from scanshift.report.monitoring_status import require_own_status, status_of, stays_current, write_status
from scanshift.report.monitoring_words import in_full, name_of
from scanshift.report.wording import note_lines
from scanshift.scores.dates import plain_date
from scanshift.scores.table_files import Source
from scanshift.study.protocol import Protocol, ProtocolSource, settle

ALARM, NOT_WATCHED = 3, 4
FALSE_ALARMS, HORIZONS, DAYS = (1e-4, 0.5), (10, 10_000_000), (1, 10_000)
DETACHED = 21  # days without a scan, after which a date in the future is taken for a slip


@dataclass(frozen=True, repr=False)
class Monitoring:
    """What `monitor` found. Printing it gives each scanner's state and the next step."""

    tables: Tables  # `alarms`, `monitored`, `control_charts`, `odd_days`, `closures` and `notes`
    as_of: str | None = None  # the day that was judged

    @property
    def exit_status(self) -> int:
        """3 for an open alarm, and else 4 if a scanner has new scans that could not be watched."""
        if self.tables["alarms"]["closed"].isna().any():
            return ALARM
        unwatched = select(self.tables["monitored"], finding=State.NOT_WATCHED)
        return NOT_WATCHED if unwatched["n_since"].any() else 0

    @property
    def status(self) -> dict[str, Any]:
        """As `status.json` holds it."""
        return status_of(self.tables, self.exit_status, self.as_of)

    def __repr__(self) -> str:
        return "\n".join([*note_lines(self.tables["notes"]), *in_full(self.tables)])


def _day(given: str | date, flag: str) -> int:
    text = str(given).strip()
    day = date.today() if text.lower() == "today" else plain_date(text)
    if day is None:
        raise InputError(f"Write {flag} as year, month and day, such as 2026-03-31; found '{given}'.")
    return day_number(day)


def _require_between(flag: str, value: float | None, limits: tuple[float, float]) -> None:
    if value is not None and not limits[0] <= value <= limits[1]:
        raise InputError(f"{flag} must lie between {limits[0]:,} and {limits[1]:,}; found {value}.")


def _baseline(first: str | date | None, last: str | date) -> Baseline:
    since, until = _day(first, "--baseline-from") if first else 0, _day(last, "--baseline-until")
    if since > until:
        raise InputError(f"--baseline-from {date_text(since)} is after --baseline-until {date_text(until)}.")
    return Baseline(since, until)


def _source(table: str | Path | pd.DataFrame) -> Source:
    return table if isinstance(table, pd.DataFrame) else Path(table)


def _last_day(routine: Routine) -> int:
    """Of the table. One mistyped year must not make every scanner look silent."""
    days = np.unique(np.concatenate([own.attempts()[0] for own in routine.series.values()]))
    ahead = days > day_number(date.today()) + 1  # time zones differ by a day
    if (slips := np.flatnonzero(ahead[1:] & (np.diff(days) > DETACHED))).size:
        days, left_out = np.split(days, [slips[0] + 1])
        dates = listing(map(date_text, left_out))
        routine.warnings.append(f"Scans dated {dates} lie in the future, and are left out. Mend their dates.")
    if ahead[len(days) - 1]:
        routine.warnings.append(f"The table runs up to {date_text(days[-1])}, which is in the future.")
    return int(days[-1])


def _chosen(routine: Routine, scanners: list[str], protocol: Protocol) -> dict[tuple[str, str], ScanSeries]:
    present, models = (list(dict.fromkeys(names)) for names in zip(*routine.series, strict=True))
    if absent := [scanner for scanner in scanners if scanner not in present]:
        raise InputError(f"The table has no scanner {listing(absent)}; found {listing(present)}.")
    if protocol.name and len(models) > 1:
        if protocol.name not in models:
            raise InputError(f"The protocol is for the model '{protocol.name}', and the table has {listing(models)}.")
        others = listing(model for model in models if model != protocol.name)
        routine.warnings.append(f"The protocol is for '{protocol.name}' alone, so {others} are not watched.")
        models = [protocol.name]
    return {key: own for key, own in routine.series.items() if key[0] in (scanners or present) and key[1] in models}


def _findings(
    chosen: Mapping[tuple[str, str], ScanSeries],
    baseline: Baseline,
    as_of: int,
    promise: Promise,
    closures: Sequence[Closure],
    max_silence: int | None,
) -> Findings:
    parts = []
    for (scanner, model), series in chosen.items():
        own = [closure for closure in closures if closure.covers(scanner, model)]
        watched, closed = follow(series, baseline, as_of, promise, own, max_silence)
        found: Findings = {"alarms": watched.alarms, "monitored": [watched.summary], "control_charts": watched.charts}
        found |= {"odd_days": watched.odd_days, "closures": closed}
        about = {"scanner": scanner, "model": model or None}
        parts += [tagged(found, **about), *(note(f"On {name_of(about)}, {text}") for text in watched.warnings)]
    return merge(parts)


def _require_a_chart(monitored: pd.DataFrame, until: int) -> None:
    """A baseline that leaves nothing to chart on any scanner is a mistake in the command."""
    is_empty = monitored["detectable"].isna() | (monitored["n_since"] == 0)
    if ((monitored["finding"] == State.NOT_WATCHED) & is_empty).all():
        told = [f"{name_of(row)} cannot be watched. {row['reason']}" for row in monitored.to_dict("records")]
        raise InputError(*(f"{text} The baseline ends on {date_text(until)}." for text in told))


def monitor(
    table: str | Path | pd.DataFrame,
    out: str | Path | None = None,
    *,
    baseline_until: str | date,
    baseline_from: str | date | None = None,
    as_of: str | date | None = None,
    closed: str | Path | pd.DataFrame | None = None,
    scanners: str | Sequence[str] | None = None,
    protocol: ProtocolSource = None,
    cutoff: float | Sequence[float] | None = None,
    max_silence: int | None = None,
    false_alarm: float = 0.05,
    horizon: int = 1000,
    horizon_days: int = 90,
    score: str | None = None,
    columns: str | None = None,
    positive: str | None = None,
    aggregate: str | None = None,
    missing: str | None = None,
    date_order: str | None = None,
) -> Monitoring:
    """Chart each scanner's and model's scans since a baseline against that baseline.

    Parameters
    ----------
    table : `scanner`, `specimen` and `date`, with a `score`, class probabilities, embeddings, or the `path` of a
        feature file. It may have `model` and `batch`. A specimen that recurs on other dates is a control slide
    out : a folder for the tables, the report and `status.json`. Without it, nothing is written
    baseline_until, baseline_from : the baseline's last day, and its first. Earlier scans are left out
    as_of : the day to judge, or `today`. By default the table's last. Later scans and closures are left out
    closed : a table of closed alarms, with `scanner`, `date`, `reason` and `action`, and optionally `model`, `by`,
        `then` (`new baseline` or `retired`) and `baseline_until`
    scanners : watch only these
    protocol, cutoff : the export's column names and the model's calls, as for `accept`
    max_silence : the most days that may pass without a score. By default two weeks, or what the scanner's rhythm needs
    false_alarm, horizon, horizon_days : the chance of any false alarm on a scanner and model, within so many cases or
        so many days, whichever is longer
    score, positive, aggregate, missing : how to read scores, as for `accept`
    columns, date_order : a pattern for the embeddings' columns, and `dmy`, `mdy` or `ymd` for dates such as 03/04/2026

    Examples
    --------
    >>> found = scanshift.monitor("examples/routine.csv", baseline_until="2026-03-31", cutoff=0.5)
    >>> [(line["scanner"], line["finding"]) for line in found.status["scanners"]]
    [('west', 'scanner changed'), ('east', 'no alarm')]
    """
    folder = None if out is None else Path(out)
    if folder is not None:
        require_own_folder(folder, "monitor")
        require_own_status(folder)
    with stays_current(folder):
        _require_between("--false-alarm", false_alarm, FALSE_ALARMS)
        _require_between("--horizon", horizon, HORIZONS)
        _require_between("--horizon-days", horizon_days, DAYS)
        _require_between("--max-silence", max_silence, DAYS)
        promise, baseline = Promise(false_alarm, horizon, horizon_days), _baseline(baseline_from, baseline_until)
        reading = {"score": score, "positive": positive, "aggregate": aggregate, "missing": missing}
        settled = settle(protocol, cutoff=cutoff, date_order=date_order, **reading)
        routine = read_routine(_source(table), settled, columns)
        chosen, latest = _chosen(routine, as_names(scanners), settled), _last_day(routine)
        day = _day(as_of, "--as-of") if as_of else latest

        closures: list[Closure] = []
        if closed is not None:
            closures, doubts = read_closures(_source(closed), routine.series, max(day, latest), settled.date_order)
            closures = [closure for closure in closures if not as_of or closure.day <= day]
            routine.warnings += doubts
        notes = [note(text, warning=False) for text in routine.notes] + [note(text) for text in routine.warnings]
        findings = merge([*notes, _findings(chosen, baseline, day, promise, closures, max_silence)])
        found = Monitoring(as_tables(findings, [*tables_of(MonitoringTables), "notes"]), date_text(day))
        if not closures:
            _require_a_chart(found.tables["monitored"], baseline.until)

        if folder is not None:
            from scanshift.report.monitoring import SECTIONS

            config: dict[str, Any] = {"command": "monitor", "date": date.today().isoformat(), "as_of": found.as_of}
            config |= {"false_alarm": false_alarm, "horizon": horizon, "horizon_days": horizon_days}
            config |= {"baseline_until": date_text(baseline.until), "max_silence": max_silence, "columns": columns}
            config |= {"baseline_from": date_text(baseline.first) if baseline.first else None}
            config |= reading | {"date_order": date_order, "protocol": settled.given()}
            files = [table, closed, settled.file["path"] if settled.file else None]
            provenance = record(config, inputs=[entry for own in files if own is not None for entry in digests_of(own)])
            publish(found.tables, provenance, folder, sections=SECTIONS, title="Monitoring scanners")
            write_status(folder, found.status)
    return found
