"""What in a table cannot be what a command takes it for: codes among its scores, unlike scales, flags without effect.

Where a verdict would be meaningless, the doubt is a question. All others are warnings.
"""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import date, timedelta
from itertools import combinations

import numpy as np
import pandas as pd

from scanshift.base.errors import InputError, listing
from scanshift.scores.dates import needs_order, read_dates
from scanshift.scores.scans import ScoreTable
from scanshift.scores.table_files import as_text

# What registers, statistics packages and integer types write for no result.
CODE = re.compile(r"-?9+[5-9]|-?(88+|77+)|-?9+\.9+|-[1-9]|9|-1000*|255|-?3276[78]|65535|-?214748364[78]")
LONG_CODE = re.compile(r"-\d\d.*|9\d\d.*|\d{4,}")
FEWEST = 10  # scores, from which their usual range is known
FAR = 10  # times the range of all other scores
UNLIKE = 20  # between two scanners' typical scores
SHEET_ROWS = (65_536, 1_048_576)  # the most that old and new spreadsheets hold
NO_RESULT = "If it means no result, empty those cells, or list it under `no_result` in a protocol (--no-result)."


def _place(table: ScoreTable, rows: np.ndarray) -> str:
    first = table.about[rows].iloc[0]
    return f"{rows.sum():,} scans, such as '{first['specimen']}' on '{first['scanner']}'"


def _is_fractional(scores: np.ndarray) -> bool:
    return bool(len(scores) and scores.min() >= 0 and scores.max() <= 1 and (scores % 1).any())


def codes_among(scores: np.ndarray) -> list[float]:
    """Values such as -999 that lie apart from all real scores.

    >>> codes_among(np.array([*np.linspace(0, 1, 20), -999])), codes_among(np.arange(100.0))
    ([-999.0], [])
    """
    scores = scores[np.isfinite(scores)]
    distinct = np.unique(scores)
    round_ones = distinct[np.round(distinct, 3) == distinct]
    suspects = [value for value in round_ones.tolist() if CODE.fullmatch(f"{value:.12g}")]
    if sum(-10 < value < 0 for value in suspects) > 3:  # whole numbers on both sides of 0
        suspects = [value for value in suspects if abs(value) > 10]
    rest = scores[~np.isin(scores, suspects)]
    if len(rest) < FEWEST or not np.ptp(rest):
        return []
    low, high = rest.min(), rest.max()
    return [value for value in suspects if value < 0 <= low or max(low - value, value - high) >= high - low]


def _apart(scores: np.ndarray) -> np.ndarray:
    """Which scores lie beyond a gap that is many times as wide as all the others' range."""
    ordered = np.sort(scores[np.isfinite(scores)])
    middle, apart = len(ordered) // 2, np.zeros(len(scores), bool)
    if len(ordered) < FEWEST:
        return apart
    for sign, rising in ((1, ordered), (-1, -ordered[::-1])):
        spans, gaps = rising[middle:-1] - rising[0], np.diff(rising[middle:])
        varied = np.cumsum(np.diff(rising, prepend=-np.inf) > 0)[middle:-1] >= FEWEST
        if len(beyond := np.flatnonzero(varied & (gaps > FAR * spans))):
            apart |= sign * scores > rising[middle + beyond[0]]
    return apart


def _odd_values(table: ScoreTable) -> Iterator[str]:
    scores, codes = table.scores, codes_among(table.scores)
    for code in codes:
        yield f"The score {code:g} lies apart from all others ({_place(table, scores == code)}). {NO_RESULT}"
    if (apart := _apart(np.where(np.isin(scores, codes), np.nan, scores))).any():
        yield (
            f"The score {scores[apart][0]:g} lies far from the others ({_place(table, apart)}). A spreadsheet may have "
            f"dropped its decimal mark, or made a date of it. {NO_RESULT}"
        )


def _by_scanner(table: ScoreTable) -> dict[str, pd.Series]:
    """First scans with a real score, by specimen."""
    about = table.about.assign(score=table.scores)
    kept = about[~table.failed & ~np.isin(table.scores, codes_among(table.scores)) & (about["scan"] == 0)]
    keys = [key for key in ("specimen", "part") if key in about]
    found = {str(name): rows.set_index(keys)["score"] for name, rows in kept.groupby("scanner", sort=False)}
    return {name: own for name, own in found.items() if len(own) >= FEWEST}


def _range(scores: pd.Series) -> str:
    return f"{scores.min():.3g} to {scores.max():.3g}"


def _on_unlike_scales(a: pd.Series, b: pd.Series) -> bool:
    low, high = sorted(own.abs().quantile(0.9) for own in (a, b))
    outside = [((own < -0.5) | (own > 1.5)).mean() for own in (a, b)]
    leaves_fractions = any(_is_fractional(own.to_numpy()) for own in (a, b)) and max(outside) > 0.25
    return bool(leaves_fractions or (low and high > UNLIKE * low and high > 1))


def _is_varied(scores: pd.Series) -> bool:
    return scores.nunique() >= max(FEWEST, len(scores) / 2)


def _between_scanners(table: ScoreTable) -> Iterator[str]:
    sides = _by_scanner(table)
    for (first, a), (second, b) in combinations(sides.items(), 2):
        if _on_unlike_scales(a, b):
            yield (
                f"The scores run from {_range(a)} on '{first}', and from {_range(b)} on '{second}'. If those are "
                "different scales, such as fractions, percent or logits, the difference is not the scanner's."
            )
        before, after = a.align(b, join="inner")
        if _is_varied(before) and (before == after).all():
            yield (
                f"All {len(before):,} scores on '{second}' equal those on '{first}' to the last digit, which real "
                "rescans rarely do. Check that one is not a copy of the other."
            )
    for scanner, own in sides.items():
        value, count = next(own.value_counts().items())
        others = [other for name, other in sides.items() if name != scanner]
        is_rare = others and all(_is_varied(other) and (other == value).sum() <= 1 for other in others)
        if is_rare and count >= max(5, len(own) / 20):
            yield (
                f"{count:,} scans on '{scanner}' have the score {value:g}, which other scanners hardly give. Were they "
                f"rounded, or filled in? {NO_RESULT}"
            )


def _of_one_score(table: ScoreTable) -> list[ScoreTable]:
    """Each model's scans. Class probabilities are checked by their sums instead."""
    if table.classes:
        return []
    return list(replace(table, scores=table.scores.ravel()).by_model().values())


def about_values(table: ScoreTable, *, refuse: bool) -> list[str]:
    """Before rows are joined, since a mean would hide a code."""
    for own in _of_one_score(table) if refuse else []:
        _refuse_codes(own)
    return [text for own in _of_one_score(table) for text in _odd_values(own)]


def about_scanners(table: ScoreTable) -> list[str]:
    return [text for own in _of_one_score(table) for text in _between_scanners(own)]


def about_file(frame: pd.DataFrame, columns: Sequence[str]) -> Iterator[str]:
    """Of a table as `read_table` gives it, whose scores are in `columns`."""
    for column in columns:
        if not pd.api.types.is_numeric_dtype(frame[column]):
            text = as_text(frame[column])
            if len(percent := text[text.str.endswith("%")]):
                yield (
                    f"Cells such as '{percent.iloc[0]}' in '{column}' are read as fractions: 23% is 0.23. Give the "
                    "cut-off and the tolerance on that scale, or use a protocol, under which 23% is 23."
                )
                break
    if hidden := frame.attrs.get("hidden_rows"):
        yield f"{len(hidden):,} hidden or filtered rows, such as row {hidden[0]}, are read like all others."
    if frame.index[-1] in SHEET_ROWS:
        yield f"The table ends at row {frame.index[-1]:,}, where a spreadsheet cuts a longer file off."


def about_dates(frame: pd.DataFrame, order: str | None, name: str) -> Iterator[str]:
    """For a command that needs no dates, so one that cannot be read is no fault."""
    texts = as_text(frame["date"]).drop_duplicates() if "date" in frame else pd.Series(dtype=object)
    texts = texts[texts != ""]
    if order and not any(map(needs_order, texts)):
        yield "--date-order has no effect: no column `date` has a date such as 03/04/2026."
    with suppress(InputError):
        future = texts[(read_dates(texts, name, order) > pd.Timestamp(date.today() + timedelta(1))).to_numpy()]
        if len(future):
            yield f"The date '{future.iloc[0]}' in row {future.index[0]} lies in the future."


def _refuse_codes(table: ScoreTable) -> None:
    scores, codes = table.scores, codes_among(table.scores)
    rest = scores[~table.failed & ~np.isin(scores, codes)]
    for code in codes:
        if _is_fractional(rest) or LONG_CODE.fullmatch(f"{code:g}"):
            raise InputError(
                f"{table.name} has the score {code:g} ({_place(table, scores == code)}), and all others run from "
                f"{rest.min():.3g} to {rest.max():.3g}. {NO_RESULT} If it is real, state the protocol's `range`."
            )


def refuse_strangers(table: ScoreTable, reference: str) -> None:
    """Of a wide table whose new scanners were not named: a column such as `age` is none."""
    several = table.wide and len(table.scanners) > 2 and table.about["model"].nunique() == 1
    sides = _by_scanner(table) if several else {}
    if strangers := [name for name, own in sides.items() if _on_unlike_scales(sides.get(reference, own), own)]:
        raise InputError(
            f"{table.name}: the columns {listing(strangers)} are not on the scale of '{reference}', and may be no "
            "scanners. Name each new scanner with --target."
        )


def about_rules(table: ScoreTable, cutoffs: Sequence[float], tolerance: float | None, *, has_range: bool) -> list[str]:
    """Refuse rules under which no change in one model's scores could show. A stated range settles what the scale is."""
    scores = pd.Series(table.scores[~table.failed].ravel())
    if len(scores) < FEWEST:
        return []
    limits = {"--cutoff": min(cutoffs, default=None), "--tolerance": tolerance}
    for flag, limit in limits.items():
        if limit is not None and limit >= 1 and _is_fractional(scores.to_numpy()) and not has_range:
            raise InputError(
                f"{flag} is {limit:g}, and all scores of {table.name} run from {_range(scores)}, so no change could "
                f"show. A cell that shows 23% holds 0.23: if you mean percent, give {flag} {limit / 100:g}."
            )
    found = []
    if tolerance is not None and tolerance >= np.ptp(scores) > 0:
        found.append(f"The tolerance of {tolerance:g} spans all scores ({_range(scores)}), so no change could show.")
    if len(cutoffs) and not any(scores.min() < cutoff <= scores.max() for cutoff in cutoffs):
        found.append(f"The cut-off {cutoffs[0]:g} lies outside all scores ({_range(scores)}). Is it on their scale?")
    elif len(cutoffs) and 0 < min(cutoffs) <= max(cutoffs) < 1 and scores.min() >= 0 and scores.median() > 10:
        found.append(
            f"The cut-off {cutoffs[0]:g} looks like a fraction, and the scores ({_range(scores)}) like percent."
        )
    return found
