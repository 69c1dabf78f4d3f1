"""The scanner and specimen of each file, from its path."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from pathlib import Path

from scanshift.base.errors import InputError, listing
from scanshift.pipeline.preflight.inventory import SLIDE_SUFFIX
from scanshift.scores.feature_folders import specimen_in
from scanshift.study.sheet import Row

FIELDS = ("scanner", "specimen", "patient", "label", "organ")


def compiled(pattern: str) -> re.Pattern[str]:
    names = re.findall(r"\{(\w*)\}", pattern)
    if set(names) - set(FIELDS) or not {"scanner", "specimen"} <= set(names):
        raise InputError(
            f"The pattern needs {{scanner}} and {{specimen}}, and may use {listing(FIELDS[2:])}; found "
            f"{listing(names)}."
        )
    expression, seen = "", set()
    for part in re.split(r"(\{\w+\}|\*)", pattern):
        if (name := part[1:-1]) in FIELDS and part == f"{{{name}}}":
            expression += f"(?P={name})" if name in seen else f"(?P<{name}>[^/]+)"
            seen.add(name)
        else:
            expression += "[^/]*" if part == "*" else re.escape(part)
    return re.compile(f"(?:.*/)?{expression}")


def _by_pattern(relative: Path, pattern: re.Pattern[str]) -> Row:
    name = relative.as_posix()
    # The `.ome` of `a_b.ome.tif` belongs to the suffix, and not to the last field.
    found = pattern.fullmatch(re.sub(r"\.ome(?=\.\w+$)", "", name)) or pattern.fullmatch(name)
    return found.groupdict() if found else {}


def _by_folders(relative: Path, specimen: str | None) -> Row:
    if len(relative.parts) < 2:
        return {}
    scanner = relative.parts[0]
    # Below a scanner's folder, a further folder is a specimen with several images.
    name = specimen or (relative.parts[1] if len(relative.parts) > 2 else SLIDE_SUFFIX.sub("", relative.name))
    return {"scanner": scanner, "specimen": specimen_in(name, scanner)}


def identify(relative: Path, pattern: re.Pattern[str] | None, specimen: str | None = None) -> Row | None:
    """The fields, as the sheet's reader will see them. Without a pattern, a known `specimen` wins over the path."""
    found = _by_pattern(relative, pattern) if pattern else _by_folders(relative, specimen)
    row = {key: unicodedata.normalize("NFC", value.strip()) for key, value in found.items()}
    return row if row and all(row.values()) else None


def reconcile(rows: Collection[Row]) -> Iterator[str]:
    """Mends in place what the sheet's reader would refuse, and says so."""
    for column in ("scanner", "label"):
        spellings: dict[str, Counter[str]] = defaultdict(Counter)
        for row in rows:
            spellings[row.get(column, "").casefold()][row.get(column, "")] += 1
        usual = {key: counts.most_common(1)[0][0] for key, counts in spellings.items() if len(counts) > 1}
        for key, name in usual.items():
            yield f"The {column}s {listing(spellings[key])} differ only in letter case, and are written as '{name}'."
        for row in rows:
            if (key := row.get(column, "").casefold()) in usual:
                row[column] = usual[key]
    patients = defaultdict(set)
    for row in rows:
        patients[row["specimen"]].add(row.get("patient"))
    if recurring := sorted(specimen for specimen, own in patients.items() if len(own) > 1):
        for row in rows:
            row["specimen"] = f"{row['patient']}/{row['specimen']}"
        yield f"Several patients have a specimen {listing(recurring)}, so each specimen's id starts with its patient."
