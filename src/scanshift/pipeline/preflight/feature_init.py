"""`scanshift init` on a folder of feature files."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from scanshift.base.errors import InputError, listing
from scanshift.pipeline.preflight import draft as drafting
from scanshift.pipeline.preflight.draft import Draft, deal_splits, resamples_for
from scanshift.pipeline.preflight.file_names import compiled, identify, reconcile
from scanshift.pipeline.preflight.inventory import Inventory, Reason
from scanshift.scores.feature_files import holds_features
from scanshift.scores.feature_folders import chosen_files, locate
from scanshift.study.sheet import Row
from scanshift.study.stored_features import HDF5_SUFFIXES, is_feature_file

COLUMNS = ("path", "scanner", "specimen", "patient", "split", "label", "organ")
PREVIEW_SUFFIXES = (".jpg", ".jpeg", ".png")  # the tools leave such pictures beside their features


def _feature_files(found: Inventory) -> list[Path]:
    """Relative to the folder. The inventory of slides has left them out."""
    unknown = [path for path, (reason, _) in found.left_out.items() if reason is Reason.UNKNOWN]
    return sorted(path.relative_to(found.folder) for path in unknown if is_feature_file(path))


def _identify(file: Path, pattern: str | None) -> Row | None:
    """A pattern may spell out the tool's folders or leave them out."""
    regex, own = compiled(pattern) if pattern else None, locate(file).own
    return identify(own, regex, file.stem) or (identify(file, regex) if regex else None)


def has_features(found: Inventory, pattern: str | None) -> bool:
    """Of two scanners at least, so that a stray checkpoint does not count."""
    rows = (_identify(file, pattern) for file in _feature_files(found))
    return len({row["scanner"] for row in rows if row}) > 1


def has_only_features(found: Inventory, pattern: str | None) -> bool:
    if not found.images:
        return bool(_feature_files(found))
    return all(path.suffix.lower() in PREVIEW_SUFFIXES for path in found.images) and has_features(found, pattern)


def _placed(found: Inventory, pattern: str | None, wanted: str | None) -> dict[Path, Row]:
    """One file for each slide. All else is accounted for in `found`."""
    files = _feature_files(found)
    for path in (*found.images, *found.annotations):
        found.leave_out(path, Reason.NOT_FEATURES)
    for file in files:
        found.leave_out(found.folder / file, Reason.NOT_FEATURES)
    files = [file for file in files if holds_features(found.folder / file)]
    for file in files:
        found.leave_out(found.folder / file, Reason.OTHER_FEATURES)
    rows, first_of = {}, dict[tuple[str, ...], Path]()
    for file in sorted(chosen_files(files, wanted), key=lambda file: file.suffix.lower() not in HDF5_SUFFIXES):
        if not (row := _identify(file, pattern)):
            found.leave_out(found.folder / file, Reason.UNPLACED)
        elif (first := first_of.setdefault((*row.values(), file.stem), file)) == file:
            rows[found.folder / file] = row
            del found.left_out[found.folder / file]
        elif first.suffix == file.suffix or locate(first).run != locate(file).run:
            raise InputError(
                f"{first} and {file} are features of one slide, as from two encoders or patch sizes. Choose one "
                "folder with --features NAME, or tell the slides apart with --pattern."
            )
    return dict(sorted(rows.items()))


def init_from_features(
    found: Inventory,
    out: Path,
    pattern: str | None,
    *,
    wanted: str | None,
    reference: str | None,
    model: Mapping[str, Any] | None,
) -> Iterator[str]:
    """As `init`. `wanted` names the folder of one encoder, where the slides have features from several."""
    rows = _placed(found, pattern, wanted)
    notes = list(reconcile(rows.values()))
    scanners = Counter(row["scanner"] for row in rows.values())
    if len(scanners) < 2:
        problem = (
            f"{len(rows)} feature files in {found.folder} have a scanner ({listing(scanners)}), and two scanners are "
            "needed. Keep each scanner's output in a folder of its own, or give --pattern '{specimen}_{scanner}.h5'."
        )
        raise InputError("\n".join([problem, *found.account()]))
    deal_splits(rows, {path: [(row["scanner"], row.get("label", "").casefold())] for path, row in rows.items()})
    for path, row in rows.items():
        row["path"] = os.path.relpath(path, out)
    names = drafting.class_names([row["label"]] for row in rows.values() if "label" in row)
    draft = Draft(None, names, drafting.USUAL_SIZE, None, resamples_for(len(scanners)), models=len(names) > 1)
    draft.reference, draft.from_features = reference, True
    if model:
        draft.test_only({"level": "slide", **model}, rows, out)
        notes.append("Every slide is a test specimen. Set `split` to `train` for any that your model has seen.")
    elif len(names) < 2:
        notes.append("To train a slide-level model, fill in the sheet's `label` column and uncomment `models`.")
    notes += draft.settle(out, COLUMNS, rows)

    yield from found.account()
    yield draft.write(out, COLUMNS, rows)
    yield from drafting.write_left_out(out, found)
    tools = sorted({tool for path in rows if (tool := locate(path.relative_to(found.folder)).tool)})
    counts = ", ".join(f"{count} of {scanner}" for scanner, count in scanners.items())
    yield f"Feature files{' from ' if tools else ''}{' and '.join(tools)}: {counts}. Nothing will be tiled or encoded."
    yield from notes
    yield f"Next: scanshift check {out / drafting.STUDY}"
