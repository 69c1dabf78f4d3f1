"""A drawn validation, replayed from its archive, its seed and the rescans of its rounds."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from scanshift.base.acceptance_terms import Decision, Design, LeftOut, Step
from scanshift.base.digests import derive_seed
from scanshift.base.errors import InputError, listing
from scanshift.base.rows.drawn import RoundRow
from scanshift.base.storage import Findings, merge, note
from scanshift.scores.scans import ScoreTable
from scanshift.stats.acceptance import cohort_of
from scanshift.stats.calls import Rules, changed_calls, failed_scans
from scanshift.stats.drawing import Round, next_round, play_round
from scanshift.stats.sequential import DrawnTest
from scanshift.stats.stakes import Archive
from scanshift.validation.acceptance import findings_of, findings_without_cases, with_usable_labels
from scanshift.validation.cases import Cases, cases_of
from scanshift.validation.drawn_folder import Draw, Rescan, Rescans, StoredRound

Pair = tuple[str, str]  # a model and a new scanner
UNNAMED = "new"  # stands for the new scanners until the first rescans name them
MANY_NOT_FOUND = 0.1


def archived_cases(table: ScoreTable, reference: str, rules: Rules) -> Cases:
    """The slides that may be drawn, each paired with itself."""
    if "part" in table.about:
        raise InputError("Slides are drawn by one score each. Join a slide's rows with --aggregate, and not --match.")
    return with_usable_labels(cases_of(replace(table, columns=[]), reference, reference), rules)


def archive_of(cases: Cases, rules: Rules, patients: pd.Index) -> Archive:
    slides = replace(cohort_of(cases.reference, None, cases.labels, rules), subgroups=cases.subgroups)
    return Archive.of(slides, rules, patients.get_indexer(pd.Index(cases.units)), len(patients))


class Walk:
    """All models and new scanners share one order of the patients, and one random number for each.

    Both follow from the seed and the patient's name, so the order of the archive's rows does not matter. The patients
    of a later export come after all earlier ones.
    """

    def __init__(
        self, draw: Draw, models: Mapping[str, ScoreTable], rules: Mapping[str, Rules], reference: str
    ) -> None:
        self.draw, self.reference = draw, reference
        self.cases = {name: archived_cases(table, reference, rules[name]) for name, table in models.items()}
        about = pd.concat(
            own.about[own.about["specimen"].isin(self.cases[name].specimens)] for name, own in models.items()
        )
        exports = about.groupby("unit")["export"].min()
        order = sorted(exports.items(), key=lambda item: (item[1], derive_seed("order", draw.seed, item[0])))
        self.patients = pd.Index([unit for unit, _ in order], dtype=object)
        self.coins = np.array([derive_seed("coin", draw.seed, unit) / 2**63 for unit in self.patients])
        self.ends = np.bincount(exports).cumsum()
        slides = about.drop_duplicates("specimen").set_index("specimen")["unit"]
        self.places = pd.Series(self.patients.get_indexer(pd.Index(slides)), slides.index)  # of each slide's patient
        self.tests = {
            (name, target): DrawnTest(archive_of(cases, rules[name], self.patients), cases.repeat)
            for name, cases in self.cases.items()
            for target in draw.targets or [UNNAMED]
        }
        self.games = [test.game for test in self.tests.values()]
        self.rows: list[RoundRow] = []
        self.rescans: dict[Pair, dict[str, Rescan]] = {pair: {} for pair in self.tests}
        self._replay()

    def _replay(self) -> None:
        complete = [stored for stored in self.draw.rounds if "rescans" in stored]
        self._enter([stored["rescans"] for stored in complete])
        self._advance()
        for number, stored in enumerate(self.draw.rounds, 1):
            if stored["specimens"] != self.listed:
                raise InputError(
                    f"A replay of round {number} lists other slides than {listing(stored['specimens'])}. The folder's "
                    "draw.json was edited, or a later export brought a new kind of case."
                )
            if "rescans" in stored:
                self._play(number, stored)

    def _advance(self) -> None:
        """To the next round that lists a slide, or to None."""
        slides = np.bincount(self.places)
        self.round: Round | None = None
        for end in self.ends:
            while drawn := next_round(self.games, self.coins, slides, self.draw.batch, end):
                if len(drawn.rows):
                    self.round = drawn
                    return
                play_round(self.games, drawn, self._changes)

    def _enter(self, rounds: Sequence[Rescans]) -> None:
        for (model, target), test in self.tests.items():
            rows = {specimen: row for row, specimen in enumerate(self.cases[model].specimens)}
            for rescans in rounds:
                self.rescans[model, target] |= (found := rescans.get(model, {}).get(target, {}))
                for specimen, rescan in found.items():
                    _fill(test, rows[specimen], rescan)
        self._changes = [test.changes() for test in self.tests.values()]

    def _play(self, number: int, stored: StoredRound) -> None:
        drawn, pairs = self.round, self.open_pairs
        assert drawn
        play_round(self.games, drawn, self._changes)
        for (model, target), test in ((pair, self.tests[pair]) for pair in pairs):
            listed = np.isin(test.archive.patients, drawn.rows)
            changed = changed_calls(test.archive.cases.scores[listed], test.new[listed], test.archive.rules)
            row = RoundRow(
                model=model, source=self.reference, target=target, round=number, listed_on=stored["listed_on"]
            )
            row |= RoundRow(n_walked=drawn.stop - drawn.start, n_patients=len(drawn.rows), n_listed=int(listed.sum()))
            row |= RoundRow(n_not_found=int(test.not_found[listed].sum()), n_changed=int(changed.sum()))
            self.rows.append(
                row | RoundRow(n_failed=int(failed_scans(test.new[listed]).sum()), verdict=test.game.verdict)
            )
        self._advance()

    def complete(self, rescans: Rescans) -> None:
        """Store the open round's rescans, and judge them."""
        self.draw.rounds[-1]["rescans"] = rescans
        self._enter([rescans])
        self._play(len(self.draw.rounds), self.draw.rounds[-1])

    def list_next(self, today: str) -> None:
        """Store the next round, unless one is open or none is left."""
        if self.round and all("rescans" in stored for stored in self.draw.rounds):
            self.draw.rounds.append(StoredRound(listed_on=today, specimens=self.listed))

    @property
    def listed(self) -> list[str]:
        """The open round's slides, in the archive's order."""
        return list(self.places.index[self.places.isin(self.round.rows)]) if self.round else []

    @property
    def open_pairs(self) -> list[Pair]:
        return [pair for pair, test in self.tests.items() if test.game.verdict == Decision.UNDECIDED]

    def wanted(self) -> Iterator[tuple[str, str, str]]:
        """Each model, scanner and slide that the open round needs a score of."""
        for model, target in self.open_pairs:
            specimens = set(self.cases[model].specimens)
            yield from ((model, target, specimen) for specimen in self.listed if specimen in specimens)

    def findings(self, model: str, target: str, *, round_is_open: bool) -> Findings:
        """`round_is_open` if some of the last list's slides are still absent."""
        test, cases, rescans = self.tests[model, target], self.cases[model], self.rescans[model, target]
        move: dict[str, Any] = {"model": model, "source": self.reference, "target": target}
        result, rules, seen = test.result(used_up=self.round is None), test.archive.rules, test.weights > 0
        if round_is_open and result.next_step == Step.NEXT_ROUND:
            result = replace(result, next_step=Step.ROUND_OPEN)
        left_out = cases.left_out | {name: LeftOut.NOT_FOUND for name, own in rescans.items() if "not_found" in own}
        left_out |= {name: LeftOut.FITTED_ON for name, own in rescans.items() if "fitted_on" in own}
        rounds: Findings = {"rounds": [row for row in self.rows if (row["model"], row["target"]) == (model, target)]}
        if not seen.any():
            found = findings_without_cases(left_out, rules, **move)
            found["acceptance"][0].update({"design": Design.DRAWN, "next_step": result.next_step})
            return merge([found, rounds])
        rescanned = Cases(cases.reference[seen], test.new[seen], cases.specimens[seen], cases.units[seen])
        rescanned.labels = None if cases.labels is None else cases.labels[seen]
        rescanned.repeat = None if failed_scans(test.repeat[seen]).all() else test.repeat[seen]
        rescanned = replace(rescanned, classes=cases.classes, left_out=left_out, warnings=cases.warnings)
        rescanned.weights = test.weights[seen]
        return merge([findings_of(result, rescanned, rules, None, **move), rounds, *self._cautions(model, target)])

    def _cautions(self, model: str, target: str) -> Iterator[Findings]:
        if early := [str(number) for number, own in enumerate(self.draw.rounds, 1) if own.get("known_before")]:
            yield note(
                f"The rescans of round {', '.join(early)} were in the table before the round was listed. The verdict "
                "holds only if the seed and the protocol were chosen without looking at them."
            )
        rescans = self.rescans[model, target]
        if (lost := sum("not_found" in own for own in rescans.values())) > MANY_NOT_FOUND * len(rescans):
            yield note(
                f"{lost:,} of {len(rescans):,} slides were not found for '{target}'. The verdict says nothing of such "
                "slides. A slide that was found and could not be scanned is a failed scan: leave its score empty."
            )


def _fill(test: DrawnTest, row: int, rescan: Rescan) -> None:
    if "score" not in rescan:
        test.not_found[row] = True
        return
    test.new[row] = np.array(rescan["score"], float)
    if "second" in rescan:
        test.new_repeats[:, row] = test.new[row], np.array(rescan["second"], float)
    if "repeat" in rescan:
        test.repeat[row] = np.array(rescan["repeat"], float)
