"""`scanshift accept --drawn`: judge the rounds that are complete, and list the next."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from scanshift.base.errors import InputError, listing
from scanshift.base.storage import Findings, note
from scanshift.commands.draw import require_same_model, scoring_of, stored_archive, walk_of, with_fixed
from scanshift.commands.judging import Scored, open_scores
from scanshift.scores.exports import read_export, translated
from scanshift.scores.identities import ids
from scanshift.scores.scans import FITTED_ON, ScoreTable
from scanshift.scores.score_columns import numeric_columns
from scanshift.scores.table_files import as_text
from scanshift.study.protocol import Protocol
from scanshift.validation.drawn_folder import (
    LIST,
    START_ANEW,
    Draw,
    Rescan,
    Rescans,
    Score,
    read_draw,
    require_same_archive,
    save_draw,
    write_list,
)
from scanshift.validation.drawn_walk import UNNAMED, Walk

NOT_FOUND = "not found"
ROUNDING = 1e-6  # by which a score may differ from its earlier self, as a share of it
ROUNDING_OF_A_MODEL = 1e-3  # on another machine


def _for_rescans(protocol: Protocol) -> Protocol:
    """Patients and subgroups are the archive's, so a table of rescans needs no columns for them."""
    bare = {"subgroups": None, "must_pass": None}
    described = ("patient", "split", "batch", *protocol.subgroup_columns)
    columns = {ours: header for ours, header in (protocol.columns or {}).items() if ours not in described}
    models = {name: own.model_copy(update=bare) for name, own in (protocol.models or {}).items()}
    no_result = [*(protocol.no_result or ()), NOT_FOUND]
    return protocol.model_copy(
        update=bare | {"columns": columns, "models": models, "no_result": no_result, "targets": None}
    )


def _open_rescans(
    table: str | Path | pd.DataFrame, protocol: Protocol, state: Draw, scoring: dict[str, Any], listed: pd.Index
) -> tuple[Scored, set[str]]:
    """The new scans, and the slides whose score is `not found`. The table may have the `listed` columns too."""
    reading, targets = _for_rescans(protocol), state.targets or protocol.targets
    if state.model and not isinstance(table, pd.DataFrame):
        from scanshift.scores.feature_sheets import lists_feature_files  # imports h5py

        if Path(table).is_dir() or lists_feature_files(read_export(table, reading)):
            scoring = scoring_of(state, scoring)
    if scoring["model"] or scoring["factory"]:
        return open_scores(table, reading, **scoring, sides="new"), set()
    frame, source = read_export(table, reading), table
    if "scanner" not in frame and "score" in frame and len(targets or ()) < 2:
        source = frame.assign(scanner=(targets or [UNNAMED])[0])
    elif "scanner" not in frame:
        own = targets or numeric_columns(translated(frame, reading)[0].drop(columns=listed, errors="ignore"))
        wanted = [*own, *([str(protocol.reference)] if protocol.beyond_repeats else [])]
        reading = reading.model_copy(update={"targets": [name for name in wanted if name in frame] or targets})
    scored = open_scores(source, reading, **scoring, sides="new")
    cells = frame[[column for column in scored.table.columns if column in frame]].apply(as_text)
    lost = cells.map(lambda text: "".join(text.casefold().split()) == NOT_FOUND.replace(" ", "")).any(axis="columns")
    return replace(scored, source=table), set(ids(frame["specimen"])[lost])


def _by_model(scored: Scored, archive: Scored) -> dict[str, ScoreTable]:
    """The rescans, by the names that the archive's models have."""
    found, named = scored.table.by_model(), archive.table.about["model"].iloc[0]
    if scored.table.classes != archive.table.classes:
        given, had = (listing(own.table.classes or ["one score"]) for own in (scored, archive))
        raise InputError(f"{scored.table.name} has {given}, and the archive has {had}. Export both alike.")
    if len(archive.models) == 1 and len(found) == 1 and (not named or next(iter(found)) in ("", named)):
        return {archive.name: scored.table}
    if strangers := [name for name in found if name not in archive.models]:
        raise InputError(
            f"{scored.table.name} needs a column `model` with the archive's models, {listing(archive.models)}; "
            f"found {listing(filter(None, strangers))}."
        )
    return found


class _Scans:
    """What the table of rescans says of each slide."""

    def __init__(self, scored: Scored, archive: Scored, not_found: set[str]) -> None:
        self.name, self.not_found, self.archive = scored.table.name, not_found, archive
        self.rounding = ROUNDING_OF_A_MODEL if scored.sheet else ROUNDING
        self.scores: dict[tuple[str, str, str], list[Score]] = {}  # by model, scanner and specimen, in their order
        self.marks: dict[tuple[str, str], str] = {}  # of a correction, by scanner and specimen
        for model, table in _by_model(scored, archive).items():
            scores = table.scores.astype(object)
            scores[np.isnan(table.scores)] = None  # which JSON can hold
            values = pd.Series(scores.tolist(), table.about.index, dtype=object)
            rows = table.about.assign(value=values, correction=table.about.get("correction", "")).sort_values("scan")
            for row in rows.to_dict("records"):
                self.scores.setdefault((model, row["scanner"], row["specimen"]), []).append(row["value"])
                self.marks.setdefault((row["scanner"], row["specimen"]), row["correction"])

    def of(self, model: str, scanner: str, specimen: str) -> Rescan | None:
        """None for a slide that is absent."""
        scans, mark = self.scores.get((model, scanner, specimen), []), self.marks.get((scanner, specimen), "")
        if specimen in self.not_found and np.isnan(np.array(scans, float)).all():
            return Rescan(not_found=True)
        if not scans:
            return None
        if mark.endswith(FITTED_ON):
            return Rescan(fitted_on=True)
        found = Rescan(score=scans[0])
        if len(scans) > 1:
            found["second"] = scans[1]
        on_reference = self.scores.get((model, self.archive.reference, specimen))
        if on_reference and self.archive.rules_of(model).beyond_repeats:
            found["repeat"] = on_reference[min(1, len(on_reference) - 1)]
        return found

    def _is_same(self, earlier: Rescan, now: Rescan | None) -> bool:
        if now is None or ("score" in earlier) != ("score" in now):
            return now is None and "not_found" in earlier
        scores = (np.array(own.get("score"), float) for own in (earlier, now))
        return bool(np.allclose(next(scores), next(scores), self.rounding, self.rounding**2, equal_nan=True))

    def compare(self, walk: Walk) -> Iterator[Findings]:
        """Refuse a table in which a score that was judged has changed or gone."""
        changed: list[str] = []
        gone: list[str] = []
        late: list[str] = []
        for (model, target), rescans in walk.rescans.items():
            for specimen, earlier in rescans.items():
                if not self._is_same(earlier, now := self.of(model, target, specimen)):
                    (changed if now else gone).append(specimen)
                elif now and now.keys() - earlier.keys():
                    late.append(specimen)
        if gone:
            raise InputError(f"{self.name} lacks {listing(dict.fromkeys(gone))}. Keep all rescans so far in one table.")
        if changed:
            raise InputError(
                f"{self.name}: the scores of {listing(dict.fromkeys(changed))} differ from those that an earlier round "
                f"was judged by. Put them back: a slide's first scan counts, even if it failed. {START_ANEW}"
            )
        if late:
            yield note(f"Repeated scans that came after their round are not used: {listing(dict.fromkeys(late))}.")

    def of_round(self, walk: Walk) -> tuple[Rescans, dict[str, list[str]]]:
        """The open round's rescans, and for each slide that is absent, the scanners that lack it."""
        found: Rescans = {}
        absent: dict[str, list[str]] = {}
        for model, target, specimen in walk.wanted():
            if rescan := self.of(model, target, specimen):
                found.setdefault(model, {}).setdefault(target, {})[specimen] = rescan
            elif target not in absent.setdefault(specimen, []):
                absent[specimen].append(target)
        return found, absent

    def unused(self, walk: Walk) -> Iterator[Findings]:
        listed = {specimen for stored in walk.draw.rounds for specimen in stored["specimens"]}
        targets = {target for _, target in walk.tests}
        scanned = dict.fromkeys(specimen for _, scanner, specimen in self.scores if scanner in targets)
        if others := [specimen for specimen in scanned if specimen not in listed]:
            yield note(f"Slides that were not listed are not used, {len(others):,} in all: {listing(others)}.")
        if late := sorted({scanner for _, scanner, _ in self.scores} - {*targets, walk.reference}):
            yield note(f"{listing(late)} had no part in the first round, and is not judged. Draw for it separately.")


def _facts(folder: Path, state: Draw, walk: Walk, n_next: int) -> dict[str, Any]:
    about: dict[str, Any] = {
        "folder": str(folder),
        "seed": state.seed,
        "batch": state.batch,
        "fixed_on": state.fixed_on,
    }
    about |= {"archive": state.exports[-1]["input"], "archive_sha256": state.exports[-1]["sha256"]}
    about |= {"n_archive_patients": len(walk.patients), "n_archive_slides": len(walk.places)}
    about["exports"] = [{"input": own["input"], "sha256": own["sha256"]} for own in state.exports]
    about["known_before"] = [number for number, own in enumerate(state.rounds, 1) if own.get("known_before")]
    return about | {"protocol_sha256": state.protocol_sha256, "n_next": n_next, "list": str(folder / LIST)}


def judge_drawn(
    table: str | Path | pd.DataFrame, folder: Path, given: Protocol, scoring: dict[str, Any], not_found: Sequence[str]
) -> tuple[Scored, list[Findings], dict[str, Any], dict[str, Any]]:
    """The rescans as they were read, the findings, and the settings and facts for the provenance."""
    state, fixed = read_draw(folder)
    require_same_archive(folder, state)
    protocol = with_fixed(fixed, given)
    archive, shown = stored_archive(folder, state, fixed)
    scored, lost = _open_rescans(table, protocol, state, scoring, shown.columns)
    require_same_model(state, scored)
    known_targets, state.targets = state.targets, state.targets or protocol.targets or scored.targets
    if protocol.targets and set(protocol.targets) != set(state.targets):
        raise InputError(f"{folder} validates {listing(state.targets)}. Leave out --target.")
    walk, scans = walk_of(archive, state), _Scans(scored, archive, lost | set(ids(pd.Series(not_found, dtype=object))))
    if strangers := [specimen for specimen in not_found if specimen not in shown.index]:
        raise InputError(f"--not-found: the archive has no slide {listing(strangers)}.")
    parts, n_listed = [scored.notes, *scans.compare(walk)], len(state.rounds)
    is_the_archive = not scored.sheet and scored.inputs()[-1]["sha256"] == state.exports[-1]["sha256"]

    rescans, absent = scans.of_round(walk)
    while walk.round and not absent:
        state.rounds[-1]["known_before"] = len(state.rounds) > n_listed or is_the_archive
        walk.complete(rescans)
        walk.list_next(date.today().isoformat())
        rescans, absent = scans.of_round(walk)
    parts += [walk.findings(*pair, round_is_open=len(state.rounds) == n_listed) for pair in walk.tests]
    parts += scans.unused(walk)

    to_rescan = shown.loc[[name for name in walk.listed if name in absent]].rename_axis("specimen").reset_index()
    if len(state.targets) > 1:
        to_rescan["rescan_on"] = [", ".join(absent[specimen]) for specimen in to_rescan["specimen"]]
    facts = scored.facts | {
        "protocol": fixed.model_dump(mode="json"),
        "drawn": _facts(folder, state, walk, len(absent)),
    }
    settings = archive.settings | (scored.sheet.settings() if scored.sheet else {})
    if facts["correction"]:
        facts["correction"]["n_left_out"] += state.n_fitted_on
    save_draw(folder, state if walk.rows else replace(state, targets=known_targets))
    write_list(folder, to_rescan)
    return replace(scored, name=archive.name), parts, settings, facts
