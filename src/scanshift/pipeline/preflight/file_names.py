"""The scanner and specimen of each file, from its path, which may hold folders of CLAM, TRIDENT or STAMP."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from scanshift.base.errors import InputError, listing
from scanshift.pipeline.preflight.inventory import SLIDE_SUFFIX
from scanshift.study.sheet import Row

FIELDS = ("scanner", "specimen", "patient", "label", "organ")
CLAM = ("h5_files", "pt_files")  # the same features twice; the first has their coordinates
TRIDENT = re.compile(r"[\d.]+x_\d+px_\d+px_overlap")  # holds a folder for each encoder
TRIDENT_SLIDE_VECTORS = "slide_features_"
STAMP = re.compile(r".+-[0-9a-f]{8}")  # the encoder, and a hash of STAMP's code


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
    bare = re.sub(rf"^{re.escape(scanner)}[_ -]|[_ -]{re.escape(scanner)}$", "", name, flags=re.I)
    return {"scanner": scanner, "specimen": bare or name}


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


@dataclass(frozen=True)
class Located:
    """A feature file's path, split into the user's own part and the tool's."""

    own: Path
    run: str  # the tool's folders that name an encoder and its settings; empty for CLAM's
    tool: str | None


def locate(relative: Path) -> Located:
    """
    >>> locate(Path("old/20x_256px_0px_overlap/features_uni_v1/case_12.h5")).own.as_posix()
    'old/case_12.h5'
    """
    own, run, tool = list[str](), list[str](), None
    folders = iter(relative.parts[:-1])
    for name in folders:
        if name in CLAM:
            tool = "CLAM"
        elif TRIDENT.fullmatch(name):
            tool, run = "TRIDENT", [*run, name, next(folders, "")]
        elif STAMP.fullmatch(name) and not name.rpartition("-")[2].isdecimal():  # eight digits are a date
            tool, run = "STAMP", [*run, name]
        else:
            own.append(name)
    return Located(Path(*own, relative.name), "/".join(run), tool)


def chosen_files(files: Sequence[Path], wanted: str | None) -> list[Path]:
    """Of relative paths, those with a folder named like `wanted`. Without it, TRIDENT's slide vectors come last."""
    if not wanted:
        return [file for file in files if TRIDENT_SLIDE_VECTORS not in locate(file).run] or list(files)
    chosen = [file for file in files if f"/{wanted.strip('/')}/" in f"/{file.as_posix()}"]
    chosen = chosen or [file for file in files if wanted in file.parent.as_posix()]
    if not chosen:
        folders = sorted({locate(file).run or file.parent.name for file in files})
        raise InputError(f"No folder of features is named like '{wanted}'; found {listing(folders)}.")
    return chosen
