"""Dates as spreadsheets and laboratory systems write them. Day and month are never guessed."""

import re
import unicodedata
from datetime import UTC, date, datetime, timedelta

import pandas as pd
from dateutil.parser import parse, parserinfo

from scanshift.base.errors import InputError, listing
from scanshift.scores.table_files import as_text

# Dates in numbers alone are held to formats: dateutil would swap a day and a month that do not fit.
ORDERS = {"dmy": ("%d/%m/%Y", "%d/%m/%y"), "mdy": ("%m/%d/%Y", "%m/%d/%y"), "ymd": ("%y/%m/%d",)}
PLAIN_FORMATS = ("%Y/%m/%d",)
THREE_NUMBERS = re.compile(r"\d{1,2}/\d{1,2}/(\d{2}|\d{4})")
LEADING_NUMBERS = re.compile(r"(\d{1,4})\s?[-/.:_ 年년]\s?(\d{1,2})\s?[-/.:_ 月월]\s?(\d{1,4})(?:\D.*)?")
COMPACT = re.compile(r"((?:19|20)\d\d)(\d\d)(\d\d)(?:[T_ -]?\d\d[\d:.]*\s?(?:Z|[-+][\d:]+)?|[-+]\d{4})?")  # HL7, DICOM
UNIX_TIME = re.compile(r"1[0-8]\d{8}(\d{3}|\.\d+)?")
TIME_OF_DAY = re.compile(r"(?:[T:]|,? +(?:at )?)\d{1,2}(?:[:.]\d\d){1,2}(?:[.,:]\d+)?(?: ?(?i:[ap]m))?( ?[-+A-Z]\S*)*")
WEEKDAY = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*,? +", re.I)
SEPARATORS = re.compile(r"(?: de(?= )|[-/., ])+")
SERIAL, SERIAL_ZERO = re.compile(r"[3-6]\d{4}([.,]\d+)?"), date(1899, 12, 30)  # a date that lost its format in Excel
YEARS = range(1980, 2100)
LONGEST_TABLE = timedelta(10 * 365)
# Without accents: German, Dutch, French, Italian, Spanish, Portuguese and Swedish.
OTHER_MONTHS = (
    "januar januari janv janvier gen gennaio ene enero janeiro",
    "februar februari fev fevr fevrier febbraio febrero fevereiro",
    "mrz marz mrt maart mars marzo marco",
    "avr avril aprile abr abril",
    "mai mei mag maggio mayo maio maj",
    "juni juin giu giugno junio junho",
    "juli juil juillet lug luglio julio julho",
    "augustus aout ago agosto augusti",
    "septembre set settembre septiembre setembro",
    "okt oktober octobre ott ottobre octubre out outubro",
    "novembre noviembre novembro",
    "dez dezember decembre dic dicembre diciembre dezembro",
)


class _Months(parserinfo):
    MONTHS = [(*own, *others.split()) for own, others in zip(parserinfo.MONTHS, OTHER_MONTHS, strict=True)]  # noqa: RUF012


MONTHS = _Months()


def _slashed(text: str) -> str:
    """The date alone, with a slash between its parts."""
    text = WEEKDAY.sub("", text)
    if found := COMPACT.fullmatch(text) or LEADING_NUMBERS.fullmatch(text):
        return "/".join(found.groups())
    return SEPARATORS.sub("/", TIME_OF_DAY.sub("", text)).strip("/")


def _by_formats(text: str, formats: tuple[str, ...]) -> date | None:
    for form in formats:
        try:
            day = datetime.strptime(text, form).date()
        except ValueError:
            continue
        if day.year in YEARS:
            return day
    return None


def _with_named_month(text: str, order: str | None) -> date | None:
    """dateutil fills in what a text lacks, which two different defaults bring to light."""
    words = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().replace("/", " ")
    if not any(map(MONTHS.month, re.findall(r"[A-Za-z]+", words))):
        return None
    defaults = datetime(2000, 1, 1), datetime(2004, 3, 3)
    try:
        days = {parse(words, MONTHS, default=own, yearfirst=order == "ymd").date() for own in defaults}
    except (ValueError, OverflowError):
        return None
    day = days.pop()
    return day if not days and day.year in YEARS else None


def plain_date(text: str, order: str | None = None) -> date | None:
    """Of a form that can be read in one way alone, such as 2026-03-31, 20260331 or 31 Mar 2026.

    In 26-Mar-31 the day comes first, unless `order` is `ymd`.
    """
    if SERIAL.fullmatch(text):
        return SERIAL_ZERO + timedelta(int(text[:5]))
    if UNIX_TIME.fullmatch(text):
        return datetime.fromtimestamp(int(text[:10]), UTC).date()
    slashed = _slashed(text)
    return _by_formats(slashed, PLAIN_FORMATS) or _with_named_month(slashed, order)


def day_text(text: str) -> str:
    """The same text for all times of one day, also where day and month could be taken for each other."""
    return str(plain_date(text) or _slashed(text))


def _may_start_with_year(readings: dict[str, list[date]]) -> bool:
    """A day that is taken for a year spreads a few weeks of scans over decades."""
    spans = {order: max(days) - min(days) for order, days in readings.items()}
    if others := [span for order, span in spans.items() if order != "ymd"]:
        return spans["ymd"] <= 10 * min(others)
    return spans["ymd"] <= LONGEST_TABLE and max(readings["ymd"]).year <= date.today().year


def _in_one_order(texts: pd.Series, order: str | None, path: str) -> dict[str, date]:
    """Dates of three numbers, the year last or short. All of them must fit exactly one order."""
    slashed = texts.map(_slashed)
    readings = {}
    for own in [order] if order else ORDERS:
        known = {text: _by_formats(text, ORDERS[own]) for text in slashed.unique()}
        readings[own] = [known[text] for text in slashed]
    fitting = {own: [day for day in days if day] for own, days in readings.items() if all(days)}
    if not order and "ymd" in fitting and not _may_start_with_year(fitting):
        del fitting["ymd"]
    if not fitting:
        faults = {own: readings[own].index(None) for own in ([order] if order else ["dmy", "mdy"])}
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
    return dict(zip(texts, first, strict=True))


def _refuse_half_converted(in_numbers: pd.Series, plain: pd.Series, days: dict[str, date], path: str) -> None:
    """A spreadsheet of another country converts the dates that also fit its own order, and leaves the rest as text."""
    left, converted = ({days[text] for text in texts} for texts in (in_numbers, plain))
    if min(len(left), len(converted)) >= 3 and max(day.day for day in converted) <= 12 < min(day.day for day in left):
        raise InputError(
            f"{path}: dates up to the 12th are written like '{plain.iloc[0]}' (row {plain.index[0]}), and all later "
            f"ones like '{in_numbers.iloc[0]}' (row {in_numbers.index[0]}). A spreadsheet does that when it takes days "
            "for months, so the former are probably swapped. Use the export as it was before it was opened."
        )


def needs_order(text: str) -> bool:
    return bool(THREE_NUMBERS.fullmatch(_slashed(text)))


def read_dates(column: pd.Series, path: str, order: str | None = None) -> pd.Series:
    """Each row's day. The index holds the rows' numbers, and `order` is `dmy`, `mdy` or `ymd`.

    >>> read_dates(pd.Series(["03/04/2026", "13/04/2026 09:30"]), "scores.csv").dt.month.tolist()
    [4, 4]
    """
    texts = as_text(column)
    distinct = texts.drop_duplicates()
    in_numbers = distinct.map(needs_order).to_numpy(bool)
    days = _in_one_order(distinct[in_numbers], order, path) if in_numbers.any() else {}
    for row, text in distinct[~in_numbers].items():
        day = plain_date(text, order)
        if day is None:
            found = f"'{text}' is not a date" if text else "`date` is empty"
            raise InputError(f"{path}, row {row}: {found}. Write the day of the scan, such as 2026-03-31.")
        days[text] = day
    _refuse_half_converted(distinct[in_numbers], distinct[~in_numbers], days, path)
    return pd.to_datetime(texts.map(days))
