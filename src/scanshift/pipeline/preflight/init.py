"""`scanshift init`: a first sheet and study from a folder of slides."""

import os
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path
from typing import Any

from scanshift.base.errors import InputError, listing
from scanshift.pipeline.preflight import draft as drafting
from scanshift.pipeline.preflight.annotation_files import attach
from scanshift.pipeline.preflight.draft import Draft, deal_splits, resamples_for
from scanshift.pipeline.preflight.feature_init import has_features, has_only_features, init_from_features
from scanshift.pipeline.preflight.file_names import compiled, identify, reconcile
from scanshift.pipeline.preflight.inventory import Inventory, Reason, take_inventory
from scanshift.pipeline.preflight.memo import Memo
from scanshift.pipeline.preflight.pixel_checks import interpolation, pyramids
from scanshift.pipeline.preflight.previews import non_slides, words
from scanshift.pipeline.preflight.probes import NAME_SEPARATOR, Probe, probe_pixels
from scanshift.slides.shapes import UNNAMED
from scanshift.study.settings import is_program
from scanshift.study.sheet import MAX_SCANNERS, Row, Slide

COLUMNS = ("path", "scanner", "specimen", "patient", "split", "annotation", "label", "mpp", "organ")


def _placed(found: Inventory, pattern: str | None) -> dict[Path, Row]:
    regex, rows, seen = compiled(pattern) if pattern else None, {}, set()
    for path in sorted(found.images, key=Path.is_symlink):
        row = identify(path.relative_to(found.folder), regex, found.specimens.get(path))
        if not row:
            found.leave_out(path, Reason.UNPLACED)
        elif (same := (row["scanner"], path.resolve())) in seen:
            found.leave_out(path, Reason.TWICE)
        else:
            rows[path] = row
            seen.add(same)
    return dict(sorted(rows.items()))


def _as_slides(rows: Mapping[Path, Row]) -> dict[Path, Slide]:
    return {path: Slide(str(path), str(path), row["scanner"], row["specimen"], "", "") for path, row in rows.items()}


def _slides_among(found: Inventory, rows: Mapping[Path, Row], pattern: str | None, memo: Memo) -> dict[Path, Probe]:
    """Leaves out the images that are no slides, or cannot be read."""
    by_file = probe_pixels(list(_as_slides(rows).values()), memo, drafting.may_be_cut)
    probes = {path: by_file[str(path)] for path in rows}
    spelt = re.sub(r"\{\w+\}", " ", pattern or "")
    meant = {path: words(f"{spelt} {row.get('label', '')}") for path, row in rows.items()}
    for path, probe in probes.items():
        if probe.damage:
            found.leave_out(path, Reason.UNREADABLE, probe.damage)
    for path, reason in non_slides(probes, found.folder, meant):
        found.leave_out(path, reason)
    return {path: probe for path, probe in probes.items() if path not in found.left_out}


def _require_scanners(found: Inventory, rows: Mapping[Path, Row]) -> None:
    scanners = dict.fromkeys(row["scanner"] for row in rows.values())
    if not 2 <= len(scanners) <= MAX_SCANNERS:
        needed = "two scanners are needed" if len(scanners) < 2 else f"the limit is {MAX_SCANNERS} scanners"
        problem = (
            f"Of {len(found.images)} images in {found.folder}, {len(rows)} are slides with a scanner "
            f"({listing(scanners)}), and {needed}. Keep each scanner's slides in a folder of its own, or give "
            "--pattern '{specimen}_{scanner}.tif'."
        )
        raise InputError("\n".join([problem, *found.account()]))


def _shown(row: Row, probe: Probe) -> list[str]:
    """The class names on a slide."""
    names = [names.split(NAME_SEPARATOR)[0] for names in probe.areas]
    return [name for name in (row.get("label"), *names) if name and name != UNNAMED]


def _traits(row: Row, probe: Probe) -> list[tuple[str, ...]]:
    return [(row["scanner"],), *((row["scanner"], name.casefold()) for name in _shown(row, probe))]


def _scanner_named(name: str, scanners: Collection[str]) -> str:
    name = unicodedata.normalize("NFC", name)
    if name not in scanners:
        raise InputError(f"--reference is '{name}', and the scanners are {listing(scanners)}.")
    return name


def _test_only(draft: Draft, rows: Mapping[Path, Row], model: Mapping[str, Any], out: Path) -> Iterator[str]:
    draft.test_only(model, rows, out)
    yield "No model is trained, so every slide is a test specimen. Set `split` to `train` for any that yours has seen."
    yield "Set `patches.size` and `patches.mpp` to those that your model was trained with."
    if draft.names and set(draft.names) != set(model["classes"]):
        yield f"To measure losses, list {listing(draft.names)} under `classes`, each under one of the model's."
        draft.names = {}


def _settle(draft: Draft, rows: Mapping[Path, Row], out: Path, memo: Memo) -> Iterator[str]:
    facts = yield from draft.settle(out, COLUMNS, rows, memo)
    if any(pyramids(facts)) or any(interpolation(facts)):
        draft.pyramid = False
        yield "The scanners' files have unlike pyramids, so the study reads level 0 (`patches.pyramid`)."


def _summary(draft: Draft, rows: Mapping[Path, Row], probes: Mapping[Path, Probe]) -> Iterator[str]:
    scanners = Counter(row["scanner"] for row in rows.values())
    yield "Slides: " + ", ".join(f"{count} of {scanner}" for scanner, count in scanners.items()) + "."
    images = Counter((row["scanner"], row["specimen"]) for row in rows.values())
    if several := sorted({specimen for (_, specimen), count in images.items() if count > 1}):
        yield f"Specimens with several images on one scanner: {listing(several)}. If they are not one, give --pattern."
    if draft.names or not draft.own_model:
        yield f"Class names found: {listing(draft.names)}."
    if len(draft.names) > 1:
        yield "That order is a guess from the names. A later class wins over an earlier one: check it under `classes`."
    if idle := [row["path"] for path, row in rows.items() if probes[path].annotated and not _shown({}, probes[path])]:
        yield f"Warning: the annotations of {listing(idle)} hold no named area that a person drew."
    if draft.mpp == "auto":
        unknown = dict.fromkeys(row["scanner"] for path, row in rows.items() if not probes[path].mpp)
        yield (
            f"Slides of {listing(unknown)} state no µm per pixel: fill in the sheet's `mpp` column. Until then, all "
            "slides are cut in their own pixels, and their fields of view may differ."
        )


def init(
    folder: Path,
    out: Path,
    pattern: str | None = None,
    *,
    reference: str | None = None,
    model: Mapping[str, Any] | None = None,
    features: str | None = None,
) -> Iterator[str]:
    """Writes a study and its sheet into `out`, and yields what there is to tell.

    Parameters
    ----------
    folder
        Holds a folder of slides for each scanner, or files that fit `pattern`. Each of its files is taken or is
        listed, with the reason, in `left_out.csv`.
    out
        Nothing is written there unless `scanshift check` would accept it.
    pattern
        A path's end, with `{scanner}`, `{specimen}` and optionally `{patient}`, `{label}`, `{organ}` and `*`.
    reference
        The scanner in use.
    model
        A trained model's keys in a study, with `checkpoint` and `classes`. Nothing is then trained, and every slide
        is a test specimen.
    features
        Start from the feature files of CLAM, TRIDENT or STAMP, as is done anyway where there are no slides. Any text
        but the empty one names the folder of one encoder.

    Examples
    --------
    >>> print(*init(Path("slides"), Path(), "{specimen}_{scanner}.tif"), sep="\\n")  # doctest: +SKIP
    """
    drafting.refuse_to_overwrite(out)
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder.")
    if model and not (reference and model.get("checkpoint") and model.get("classes")):
        raise InputError(
            "A trained model needs --checkpoint FILE, --classes in the order of its outputs, and --reference for the "
            "scanner that it is in use on."
        )
    found, memo = take_inventory(Path(os.path.abspath(folder))), Memo()
    from_features = features is not None or has_only_features(found, pattern)
    if model and model.get("network") and (from_features or is_program(str(model["checkpoint"]))):
        raise InputError("--network names the architecture of a patch model's bare checkpoint. Leave it out.")
    if from_features:
        yield from init_from_features(found, out, pattern, wanted=features, reference=reference, model=model)
        return
    if has_features(found, pattern):
        yield "There are feature files too. To start from those and not from the slides, give --features."
    placed = _placed(found, pattern)
    probes = _slides_among(found, placed, pattern, memo)
    rows = {path: placed[path] for path in probes}
    notes = list(reconcile(rows.values()))
    _require_scanners(found, rows)

    attached = attach(found, _as_slides(rows), probes, memo)
    probes |= attached.probes
    by_scanner = defaultdict(list)
    for path, row in rows.items():
        own = attached.files.get(path)
        row["path"] = os.path.relpath(path, out)
        row["annotation"] = os.path.relpath(own, out) if own and own != attached.coco else ""
        by_scanner[row["scanner"]].append(probes[path])
    deal_splits(rows, {path: _traits(row, probes[path]) for path, row in rows.items()})
    names = drafting.class_names(_shown(row, probes[path]) for path, row in rows.items())
    coco = os.path.relpath(attached.coco, out) if attached.coco else None
    size, mpp = drafting.patch_settings(by_scanner)
    draft = Draft(coco, names, size, mpp, resamples_for(len(by_scanner)), models=len(names) > 1)
    if reference:
        draft.reference = _scanner_named(reference, by_scanner)
    if model:
        notes += _test_only(draft, rows, model, out)

    yield from found.account()
    notes += _settle(draft, rows, out, memo)
    yield draft.write(out, COLUMNS, rows)
    yield from drafting.write_left_out(out, found)
    yield from _summary(draft, rows, probes)
    yield from notes
    yield f"Next: scanshift check {out / drafting.STUDY}"
