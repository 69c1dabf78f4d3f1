"""The file in which a person closes alarms: a table with a row for each closure."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from datetime import date

import pandas as pd

from scanshift.base.errors import InputError, listing
from scanshift.base.monitoring_terms import Sequel
from scanshift.base.spreadsheets import column_name
from scanshift.monitoring.scans import date_text, day_number
from scanshift.scores.dates import read_dates
from scanshift.scores.identities import ids
from scanshift.scores.table_files import Source, table_parts

FORMAT = 1
REQUIRED = ("scanner", "date", "reason", "action")
OPTIONAL = ("model", "by", "then", "baseline_until", "format")


@dataclass(frozen=True)
class Closure:
    scanner: str
    day: int  # alarms up to this one are closed
    reason: str
    action: str
    then: Sequel = Sequel.SAME_BASELINE
    model: str = ""  # "" for all
    by: str = ""
    baseline_until: int | None = None  # of a new baseline, which starts on the next day

    def covers(self, scanner: str, model: str) -> bool:
        return self.scanner == scanner and self.model in ("", model)


def _days(column: pd.Series, name: str, order: str | None) -> dict[int, int]:
    given = column[column != ""]
    return {row: day_number(day) for row, day in read_dates(given, name, order).items()} if len(given) else {}


def _problems(cells: pd.Series, watched: Collection[tuple[str, str]]) -> Iterator[str]:
    if cells["format"] not in ("", str(FORMAT)):
        yield f"its format is '{cells['format']}', and this scanshift reads {FORMAT}."
    for column in REQUIRED:
        if not cells[column]:
            yield f"`{column}` is empty. A closure says which scanner, when, what was found and what was done."
    if cells["then"] not in list(Sequel):
        yield f"`then` is '{cells['then']}'. Leave it empty, or write one of {listing(Sequel)}."
    if cells["baseline_until"] and cells["then"] != Sequel.NEW_BASELINE:
        yield f"`baseline_until` is for a row whose `then` is '{Sequel.NEW_BASELINE}'."
    models = [model for scanner, model in watched if scanner == cells["scanner"]]
    if models and cells["model"] not in ("", *models):
        yield f"'{cells['scanner']}' has no model '{cells['model']}'; found {listing(filter(None, models))}."


def read_closures(
    source: Source, watched: Collection[tuple[str, str]], latest: int, date_order: str | None = None
) -> tuple[list[Closure], list[str]]:
    """The closures by date, and warnings. `watched` are the scans' scanners and models, and `latest` their last day."""
    name = "The table of closures" if isinstance(source, pd.DataFrame) else str(source)
    parts = [part for part in table_parts(source, REQUIRED) if len(part)]
    if not parts:  # a header alone, kept ready
        return [], []
    frame = pd.concat(parts).rename(columns=lambda column: column_name(column).replace(" ", "_"))
    texts = pd.DataFrame({own: ids(frame[own]) if own in frame else "" for own in (*REQUIRED, *OPTIONAL)})
    texts["then"] = texts["then"].str.lower().str.replace("[_-]", " ", regex=True).replace("", Sequel.SAME_BASELINE)
    days, ends = (_days(texts[column], name, date_order) for column in ("date", "baseline_until"))

    problems = [f"{name}, row {row}: {text}" for row, cells in texts.iterrows() for text in _problems(cells, watched)]
    for row, day in days.items():
        if day > max(latest, day_number(date.today()) + 1):  # time zones differ by a day
            problems.append(f"{name}, row {row}: {date_text(day)} is in the future, and would close alarms unseen.")
        if ends.get(row, day + 1) <= day:
            problems.append(f"{name}, row {row}: the new baseline starts after {date_text(day)}, and must end later.")
    if problems:
        raise InputError(*problems)

    closures = [
        Closure(
            row.scanner,
            days[row.Index],
            row.reason,
            row.action,
            Sequel(row.then),
            row.model,
            row.by,
            ends.get(row.Index),
        )
        for row in texts.itertuples()
    ]
    warnings = []
    if strange := sorted(set(texts["scanner"]) - {scanner for scanner, _ in watched}):
        warnings.append(f"{name} names the scanners {listing(strange)}, which the table of scans does not have.")
    if unused := [column for column in frame if column not in texts]:
        warnings.append(f"{name}: the columns {listing(unused)} are not used. It may have {listing(OPTIONAL)}.")
    return sorted(closures, key=lambda closure: closure.day), warnings
