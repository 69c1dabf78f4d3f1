"""Dates as spreadsheets and laboratory systems write them. Day and month are never guessed."""

import re
from datetime import date, datetime, timedelta

import pandas as pd

from scanshift.base.errors import InputError, listing
from scanshift.scores.table_files import as_text

ORDERS = {"dmy": ("%d/%m/%Y", "%d/%m/%y"), "mdy": ("%m/%d/%Y", "%m/%d/%y"), "ymd": ("%y/%m/%d",)}
PLAIN_FORMATS = (
    "%Y/%m/%d",
    *(f"%d/{month}/{year}" for month in ("%b", "%B") for year in ("%Y", "%y")),
    *(f"{month}/%d/%Y" for month in ("%b", "%B")),
)
TIME_OF_DAY = re.compile(r"(T|,? +)\d{1,2}:\d\d.*")
WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +", re.I)
SEPARATORS = re.compile(r"[-/., ]+")
THREE_NUMBERS = re.compile(r"\d{1,2}/\d{1,2}/(\d{2}|\d{4})")
SERIAL, SERIAL_ZERO = re.compile(r"[3-6]\d{4}([.,]\d+)?"), date(1899, 12, 30)  # a date that lost its format in Excel
YEARS = range(1980, 2100)


def _without_time(text: str) -> str:
    return TIME_OF_DAY.sub("", WEEKDAY.sub("", text))


def _slashed(text: str) -> str:
    return SEPARATORS.sub("/", _without_time(text)).strip("/")


def _by_formats(text: str, formats: tuple[str, ...]) -> date | None:
    for form in formats:
        try:
            day = datetime.strptime(text, form).date()
        except ValueError:
            continue
        if day.year in YEARS:
            return day
    return None


def plain_date(text: str) -> date | None:
    """Of a form that can be read in one way alone, such as 2026-03-31, 20260331 or 31 Mar 2026."""
    if SERIAL.fullmatch(text):
        return SERIAL_ZERO + timedelta(int(text[:5]))
    if re.fullmatch(r"\d{8}(T?\d{6}Z?)?", text):
        return _by_formats(text[:8], ("%Y%m%d",))
    return _by_formats(_slashed(text), PLAIN_FORMATS)


def day_text(text: str) -> str:
    """The same text for all times of one day, also where day and month could be taken for each other."""
    return str(plain_date(text) or _slashed(text))


def _in_one_order(texts: pd.Series, order: str | None, path: str) -> dict[str, date]:
    """Dates of three numbers, the year last or short. All of them must fit exactly one order."""
    may_start_with_year = texts.map(_without_time).str.fullmatch(r"\d\d-\d\d-\d\d").all()
    orders = [order] if order else ["dmy", "mdy", *(["ymd"] if may_start_with_year else [])]
    readings = {own: [_by_formats(_slashed(text), ORDERS[own]) for text in texts] for own in orders}
    fitting = {own: days for own, days in readings.items() if all(days)}
    if not fitting:
        faults = {own: days.index(None) for own, days in readings.items()}
        told = [
            f"'{texts.iloc[at]}' in row {texts.index[at]} is no date in the order {own}" for own, at in faults.items()
        ]
        raise InputError(f"{path}: {', and '.join(told)}. Write all dates alike, best as 2026-03-31.")
    first, *others = fitting.values()
    for other in others:
        for row, text, one, another in zip(texts.index, texts, first, other, strict=True):
            if one != another:
                raise InputError(
                    f"{path}, row {row}: '{text}' may be {one:%d %B %Y} or {another:%d %B %Y}, and no other row "
                    f"settles it. Say which with --date-order, one of {listing(fitting)}."
                )
    return {text: day for text, day in zip(texts, first, strict=True) if day}


def read_dates(column: pd.Series, path: str, order: str | None = None) -> pd.Series:
    """Each row's day. The index holds the rows' numbers, and `order` is `dmy`, `mdy` or `ymd`.

    >>> read_dates(pd.Series(["03/04/2026", "13/04/2026 09:30"]), "scores.csv").dt.month.tolist()
    [4, 4]
    """
    texts = as_text(column)
    distinct = texts.drop_duplicates()
    in_numbers = distinct.map(lambda text: bool(THREE_NUMBERS.fullmatch(_slashed(text)))).to_numpy(bool)
    days = _in_one_order(distinct[in_numbers], order, path) if in_numbers.any() else {}
    for row, text in distinct[~in_numbers].items():
        day = plain_date(text)
        if day is None:
            found = f"'{text}' is not a date" if text else "`date` is empty"
            raise InputError(f"{path}, row {row}: {found}. Write the day of the scan, such as 2026-03-31.")
        days[text] = day
    return pd.to_datetime(texts.map(days))
