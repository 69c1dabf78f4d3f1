"""`scanshift draw`: fix a protocol, and pick the first slides to rescan from an archive of old scores."""

import secrets
import shlex
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from scanshift.base.digests import sha256
from scanshift.base.errors import InputError, listing
from scanshift.base.storage import whole
from scanshift.commands.judging import Scored, open_scores
from scanshift.commands.publishing import require_own_folder
from scanshift.report.criterion_words import counted
from scanshift.report.drawn_words import too_rare
from scanshift.report.wording import wrapped
from scanshift.scores.exports import read_export
from scanshift.scores.identities import ids
from scanshift.scores.scans import ScoreTable
from scanshift.scores.table_files import as_text
from scanshift.stats.calls import Cutoff
from scanshift.stats.drawing import BATCH
from scanshift.stats.sequential import require_batch
from scanshift.study.protocol import FIXED, Protocol, ProtocolSource, flag_of, read_protocol, settle
from scanshift.study.protocol_text import commented
from scanshift.validation.drawn_folder import (
    LIST,
    PROTOCOL,
    START_ANEW,
    STATE,
    Draw,
    add_export,
    read_archive_copy,
    read_draw,
    save_draw,
    write_list,
)
from scanshift.validation.drawn_walk import Walk

# A later table may be laid out otherwise. No other key may differ from the protocol that was fixed.
READING_KEYS = ("score", "columns", "no_result", "values", "missing", "aggregate", "date_order", "targets")


@dataclass(frozen=True, repr=False)
class Drawn:
    """What `draw` wrote. Printing it says what to do next."""

    folder: Path
    to_rescan: pd.DataFrame
    seed: int
    lines: list[str]

    def __repr__(self) -> str:
        return "\n".join(self.lines)


def with_fixed(fixed: Protocol, given: Protocol) -> Protocol:
    """The folder's protocol, with flags that only say how to read a table."""
    flags = {key: own for key, own in given.given().items() if key != "format"}
    if added := [key for key in flags if getattr(fixed, key) is None and key not in (*READING_KEYS, *FIXED)]:
        where = fixed.file["path"] if fixed.file else "the protocol"
        raise InputError(f"{flag_of(added[0])} is not in {where}, which was fixed before the rescans. {START_ANEW}")
    return settle(fixed, **flags)


def stored_archive(folder: Path, state: Draw, protocol: Protocol) -> tuple[Scored, pd.DataFrame]:
    """The folder's copy of the archive, and what the list shows of each specimen."""
    table, shown = read_archive_copy(folder, state)
    return Scored(folder, protocol, table, str(protocol.reference), state.targets or [], state.name, None, {}), shown


def walk_of(archive: Scored, state: Draw) -> Walk:
    return Walk(state, archive.models, {name: archive.rules_of(name) for name in archive.models}, archive.reference)


def model_digests(scored: Scored) -> list[str]:
    """Of the files of the model that scored feature files."""
    assert scored.sheet
    read = scored.inputs()
    return [own["sha256"] for own in read if own["input"] != str(scored.sheet.sheet) and Path(own["input"]).is_file()]


def _shown(scored: Scored) -> pd.DataFrame:
    """The archive's own columns, by which to find the glass. Those that vary within a specimen are left out."""
    if scored.sheet:
        frame = scored.sheet.scorer.rows.drop(columns=["file", "unit", "n_patches"])
        frame = frame.loc[:, frame.fillna("").astype(str).ne("").any()]
    else:
        frame = read_export(scored.source, scored.protocol)
    if "scanner" in frame:
        frame = frame[ids(frame["scanner"]) == scored.reference]
    frame = frame.apply(as_text).set_index(ids(frame["specimen"]).to_numpy()).drop(columns="specimen")
    by_specimen = frame.mask(frame == "").groupby(level=0, sort=False)
    return by_specimen.first().loc[:, by_specimen.nunique().max() <= 1].fillna("").astype(str)


def _unfitted(scored: Scored) -> tuple[ScoreTable, int]:
    """The archive without the patients that its correction was fitted on, and their number."""
    table, stored, about = scored.table, scored.correction, scored.table.about
    fitted = np.zeros(len(about), bool)
    for scanner in stored.fits if stored else ():
        if stored and scanner in (scored.protocol.targets or stored.fits):
            known = stored.fitted_on(scanner, about["unit"], about["specimen"])
            fitted |= False if known is None else known
    units = about["unit"][fitted].unique()
    if (left_out := about["unit"].isin(units).to_numpy()).all():
        raise InputError(f"The correction was fitted on every patient of {table.name}. Give an archive with others.")
    return table[~left_out], len(units)


def _only_new(table: ScoreTable, earlier: ScoreTable) -> ScoreTable:
    """The patients that a later export adds. What both have must agree."""
    if table.classes != earlier.classes or set(table.about["model"]) != set(earlier.about["model"]):
        raise InputError(f"{table.name} has other models or classes than the archive that was drawn from.")
    keys = ["model", "specimen", "scan"]
    both = table.about.reset_index().merge(earlier.about.reset_index(), on=keys)
    alike = np.isclose(table.scores[both["index_x"]], earlier.scores[both["index_y"]], rtol=1e-4, equal_nan=True)
    if len(changed := both["specimen"][~alike.all(axis=tuple(range(1, alike.ndim)))].unique()):
        raise InputError(f"{table.name}: the old scores of {listing(changed)} differ from those that were drawn from.")
    known = table.about["unit"].isin(earlier.about["unit"]) | table.about["specimen"].isin(earlier.about["specimen"])
    return table[~known.to_numpy()]


def _write_protocol(protocol: Protocol, file: Path) -> None:
    """The user's own file is copied, with its comments, if that says the same from this folder."""
    own = Path(protocol.file["path"]) if protocol.file else None
    same = own is not None and read_protocol(own).given() == protocol.given()
    if file.exists():
        if read_protocol(file).given() != protocol.given():
            raise InputError(f"{file} exists, and says something else. Choose another folder with --out.")
        return
    with whole(file) as scratch:
        if own and same and not protocol.correction:
            shutil.copyfile(own, scratch)
        else:
            scratch.write_text(commented(protocol), encoding="utf-8")


def _begin(scored: Scored, folder: Path, seed: int | None, batch: int) -> Draw:
    protocol, table, options = scored.protocol, scored.table, None
    if protocol.other_cases or (protocol.looks or 1) > 1:
        raise InputError(
            "Drawn slides are rescans, and are judged after every round. Leave out --other-cases and --looks."
        )
    if scored.sheet:
        file = scored.sheet.file and str(Path(scored.sheet.file).resolve())
        options = {"options": scored.sheet.settings() | {"model": file}, "sha256": model_digests(scored)}
        if not protocol.cutoffs and scored.rules.cutoff is not None:
            protocol = protocol.model_copy(update={"cutoff": scored.rules.cutoffs.tolist()})
    seed, correction = secrets.randbelow(10**9) if seed is None else int(seed), scored.correction
    state = Draw(
        seed,
        int(batch),
        date.today().isoformat(),
        "",
        scored.name,
        table.classes,
        table.positive_known,
        protocol.targets,
        correction.sha256 if correction else None,
        model=options,
    )
    trial = replace(scored, protocol=protocol, table=replace(table, about=table.about.assign(export=0)), sheet=None)
    walk_of(trial, state)  # nothing is written unless it can be drawn from
    _write_protocol(protocol, folder / PROTOCOL)
    return replace(state, protocol_sha256=sha256(folder / PROTOCOL))


def _told(scored: Scored, state: Draw, walk: Walk, folder: Path) -> Iterator[str]:
    for row in scored.notes.get("notes", []):
        yield wrapped(f"Warning: {row['text']}" if row["level"] == "warning" else row["text"], "")
    for model in walk.cases:
        test = next(test for pair, test in walk.tests.items() if pair[0] == model)
        name = f" ({model})" if len(walk.cases) > 1 else ""
        yield from (wrapped(f"Warning{name}: {text}", "") for text in too_rare(test, state.classes))
    if state.n_fitted_on:
        yield f"{counted(state.n_fitted_on, 'patient', 'patients')} on whom the correction was fitted are left out."
    yield (
        f"The archive has {counted(len(walk.places), 'slide', 'slides')} of "
        f"{counted(len(walk.patients), 'patient', 'patients')}. The seed is {state.seed}."
    )
    yield f"The protocol is fixed in {folder / PROTOCOL}. Do not edit it, or the archive."
    command = f"  scanshift accept RESCANS --drawn {shlex.quote(folder.as_posix())}"
    if not walk.listed:
        yield from ("\nNo slide is left to rescan. For the verdict, run:", command)
        return
    yield f"\nNext: rescan the {counted(len(walk.listed), 'slide', 'slides')} in {folder / LIST}."
    if state.model:
        yield "Put their feature files in a subfolder named after the new scanner, and give RESCANS as its parent:"
    else:
        yield "Put their new scores in a table RESCANS, with the columns `scanner`, `specimen` and `score`. Then run:"
    yield command


def draw(
    archive: str | Path | pd.DataFrame,
    out: str | Path,
    *,
    protocol: ProtocolSource = None,
    reference: str | None = None,
    targets: str | Sequence[str] | None = None,
    name: str | None = None,
    seed: int | None = None,
    batch: int | None = None,
    extend: bool = False,
    model: str | Path | None = None,
    factory: str | None = None,
    output: str = "auto",
    classes: str | Sequence[str] = (),
    score: str | None = None,
    positive: str | None = None,
    aggregate: str | None = None,
    missing: str | None = None,
    correction: str | Path | None = None,
    cutoff: Cutoff = None,
    tolerance: float | None = None,
    max_changed: float | None = None,
    max_changed_per_call: float | None = None,
    max_loss: float | None = None,
    beyond_repeats: bool = False,
) -> Drawn:
    """Fix a protocol, and list the first slides to rescan. `accept(rescans, drawn=out)` then judges each round.

    Parameters
    ----------
    archive : the reference's scores of consecutive cases. With `model`, a sheet or folder of feature files
    out : the folder of this validation
    seed : by default a random one, which the folder keeps
    batch : the slides of one round (30)
    extend : add the new patients of a later export to the draw that `out` holds
    protocol and all others : as in `accept`

    Examples
    --------
    >>> len(scanshift.draw("examples/archive.csv", "drawn", reference="old", cutoff=0.31, seed=1).to_rescan) >= 30
    True
    """
    settled, folder = settle(**locals()), Path(out)
    scoring: dict[str, Any] = {"model": model, "factory": factory, "output": output, "classes": classes}
    require_own_folder(folder, "accept")
    if extend:
        state, fixed = read_draw(folder)
        if seed not in (None, state.seed) or batch not in (None, state.batch):
            raise InputError(f"{folder} keeps its seed and its size of round. Leave out --seed and --batch.")
        scored = open_scores(archive, with_fixed(fixed, settled), **scoring_of(state, scoring), sides="reference")
        require_same_model(state, scored)
    elif (folder / STATE).exists():
        raise InputError(
            f"{folder} already holds a draw. Rescan the slides in {folder / LIST}, add a later export with --extend, "
            "or choose another folder with --out."
        )
    else:
        require_batch(batch := BATCH if batch is None else batch)
        if not isinstance(seed, Integral | None):
            raise InputError(f"The seed is {seed!r}. It must be a whole number.")
        scored = open_scores(archive, settled, **scoring, sides="reference")
    table, n_fitted_on = _unfitted(scored)
    if extend:
        table = _only_new(table, read_archive_copy(folder, state)[0])
    else:
        state = _begin(replace(scored, table=table), folder, seed, batch or BATCH)
    state.n_fitted_on = max(state.n_fitted_on, n_fitted_on)
    file = None if scored.sheet or isinstance(archive, pd.DataFrame) else Path(archive)
    add_export(folder, state, table, _shown(scored), scored.inputs()[-1], file)
    stored, shown = stored_archive(folder, state, read_protocol(folder / PROTOCOL))
    walk = walk_of(stored, state)
    walk.list_next(date.today().isoformat())
    to_rescan = shown.loc[walk.listed].rename_axis("specimen").reset_index()
    write_list(folder, to_rescan)
    save_draw(folder, state)
    return Drawn(folder, to_rescan, state.seed, list(_told(scored, state, walk, folder)))


def scoring_of(state: Draw, given: dict[str, Any]) -> dict[str, Any]:
    """The model that scored the archive, unless one is given."""
    return given if given["model"] or given["factory"] or not state.model else state.model["options"]


def require_same_model(state: Draw, scored: Scored) -> None:
    if state.model and scored.sheet and model_digests(scored) != state.model["sha256"]:
        raise InputError(f"The model {scored.sheet.file} is not the one that scored the archive. {START_ANEW}")
    if scored.correction and scored.correction.sha256 != state.correction_sha256:
        raise InputError(f"The correction {scored.correction.folder} has changed since slides were drawn. {START_ANEW}")
