"""The study that `scanshift init` drafts: its first settings, and its files."""

import csv
import json
import os
import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from math import ceil, comb
from pathlib import Path
from statistics import median
from typing import Any

from jinja2 import Environment, PackageLoader

from scanshift.base.errors import InputError, listing
from scanshift.base.spreadsheets import defuse
from scanshift.pipeline.preflight.check import find_errors
from scanshift.pipeline.preflight.facts import StudyFacts
from scanshift.pipeline.preflight.inventory import Inventory
from scanshift.pipeline.preflight.memo import Memo
from scanshift.pipeline.preflight.probes import Probe, Size
from scanshift.study.config import Config
from scanshift.study.plan import load_study
from scanshift.study.sheet import Row
from scanshift.study.splits import balanced_splits

USUAL_SIZE, CUT_SIZES = 224, range(16, 513)
NORMAL = re.compile(
    r"(normal|benign|healthy|negative|background|stroma|control)\b|no[nt]?[ _-]|non(tumo|neo|mal|can)", re.I
)
STUDY, SHEET, LEFT_OUT = "study.yaml", "slides.csv", "left_out.csv"
LEFT_OUT_HEADER = "file,left out since such files,detail"


def refuse_to_overwrite(out: Path) -> None:
    if existing := [str(out / name) for name in (STUDY, SHEET) if os.path.lexists(out / name)]:
        raise InputError(f"{listing(existing)} would be overwritten. Choose another folder with --out.")


def render(template: str, **values: Any) -> str:
    """A study's text, from a template in this package. Its filter `quoted` keeps a user's name text in YAML."""
    templates = Environment(
        loader=PackageLoader("scanshift.pipeline.preflight", "."), trim_blocks=True, keep_trailing_newline=True
    )
    templates.filters["quoted"] = lambda text: json.dumps(text, ensure_ascii=False)
    return templates.get_template(template).render(**values)


def write_study(out: Path, text: str, columns: Sequence[str], rows: Iterable[Mapping[str, str]]) -> str:
    """Writes the study and its sheet, and says so."""
    out.mkdir(parents=True, exist_ok=True)
    with (out / SHEET).open("x", newline="", encoding="utf-8-sig") as stream:
        writer = csv.DictWriter(stream, columns)
        writer.writeheader()
        writer.writerows({key: defuse(value) for key, value in row.items()} for row in rows)
    with (out / STUDY).open("x", encoding="utf-8") as stream:
        stream.write(text)
    return f"Wrote {out / SHEET} and {out / STUDY}."


def write_left_out(out: Path, found: Inventory) -> Iterator[str]:
    """The whole list, of which messages name only the first files. It replaces an earlier one, and nothing else."""
    path = out / LEFT_OUT
    if path.is_file() and path.read_bytes().startswith(LEFT_OUT_HEADER.encode("utf-8-sig")):
        path.unlink()
    if not found.left_out:
        return
    if os.path.lexists(path):
        yield f"{path} is not scanshift's, so the list of what was left out is not written."
        return
    with path.open("x", newline="", encoding="utf-8-sig", errors="backslashreplace") as stream:
        writer = csv.writer(stream)
        writer.writerow(LEFT_OUT_HEADER.split(","))
        writer.writerows(map(defuse, (found.name(file), *why)) for file, why in sorted(found.left_out.items()))
    yield f"{path} lists all that was left out."


@dataclass
class Draft:
    """The values of study.yaml.j2."""

    coco: str | None
    names: dict[str, int]  # in the classes' order, each with the number of slides that show it
    size: int
    mpp: float | str | None
    n_resamples: int | None  # where the default is too few
    models: bool
    pyramid: bool = True
    reference: str | None = None
    own_model: dict[str, Any] | None = None  # the settings of a trained checkpoint, which is then all that is tested
    from_features: bool = False

    def write(self, out: Path, columns: Sequence[str], rows: Mapping[Path, Row]) -> str:
        return write_study(out, render("study.yaml.j2", **vars(self)), columns, rows.values())

    def test_only(self, model: Mapping[str, Any], rows: Mapping[Path, Row], out: Path) -> None:
        """Turns the draft into a test of the user's own model."""
        self.models, self.own_model = False, {**model, "checkpoint": os.path.relpath(model["checkpoint"], out)}
        for row in rows.values():
            row["split"] = "test"

    def settle(
        self, out: Path, columns: Sequence[str], rows: Mapping[Path, Row], memo: Memo | None = None
    ) -> Generator[str, None, StudyFacts]:
        """Changes the draft until `check` accepts it, and says how. Nothing is written to `out`."""
        elsewhere: dict[str, Any] = {"folder": os.path.abspath(out)}
        if self.own_model:
            elsewhere["models"] = {"own": {"checkpoint": os.path.abspath(out / self.own_model["checkpoint"])}}
        with tempfile.TemporaryDirectory() as scratch:
            self.write(Path(scratch), columns, rows)
            facts = StudyFacts(load_study([Path(scratch, STUDY)], elsewhere), memo)
        errors = find_errors(facts)
        if not errors:
            return facts
        if not self.models:
            raise InputError("Nothing was written, since the study could not run.", *errors)
        self.models = False
        yield f"`models` is commented out, since none could be trained and tested. {errors[0]}"
        return (yield from self.settle(out, columns, rows, memo))


def deal_splits(rows: Mapping[Path, Row], traits: Mapping[Path, Iterable[tuple[str, ...]]]) -> None:
    """Gives each patient a split, such that every one of the files' `traits` is spread over the splits."""
    of_unit: dict[str, set[tuple[str, ...]]] = defaultdict(set)
    for path, row in rows.items():
        of_unit[row.get("patient", row["specimen"])].update(traits[path])
    splits = balanced_splits(of_unit, seed=0)
    for row in rows.values():
        row["split"] = splits[row.get("patient", row["specimen"])]


def may_be_cut(size: Size) -> bool:
    return size[0] == size[1] and size[0] in CUT_SIZES


def class_names(shown: Iterable[Iterable[str]]) -> dict[str, int]:
    """From each slide's names. Those that sound normal come first, since a later class wins over an earlier one."""
    spellings: dict[str, Counter[str]] = defaultdict(Counter)
    for names in shown:
        for name in sorted(set(names)):
            spellings[name.casefold()][name] += 1
    counts = {own.most_common(1)[0][0]: own.total() for own in spellings.values()}
    return {name: counts[name] for name in sorted(counts, key=lambda name: (not NORMAL.match(name), name.casefold()))}


def patch_settings(by_scanner: Mapping[str, list[Probe]]) -> tuple[int, float | str | None]:
    """Size and scale, such that every scanner gives patches."""
    probes = [probe for own in by_scanner.values() for probe in own]
    size, *other_sizes = {probe.size for probe in probes}
    if not other_sizes and may_be_cut(size) and not any(probe.annotated for probe in probes):
        return size[0], None
    mpp = None
    if all(probe.mpp for probe in probes):
        mpp = float(f"{max(median(probe.mpp or 0 for probe in own) for own in by_scanner.values()):.3g}")

    def side(probe: Probe) -> float:
        return min(probe.scanned) * (probe.mpp / mpp if mpp and probe.mpp else 1)

    room = min(median(map(side, own)) for own in by_scanner.values())
    # `auto` keeps native pixels until the sheet gives every slide's scale.
    return min(USUAL_SIZE, max(1, int(room // 16)) * 16), mpp or "auto"


def resamples_for(scanners: int) -> int | None:
    default, alpha = (Config.model_fields[key].default for key in ("n_resamples", "alpha"))
    needed = ceil(comb(scanners, 2) / alpha)
    return 2 * needed if needed > default else None
