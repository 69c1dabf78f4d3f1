"""`scanshift compare`: the study's tests on numbers that the user already has. It never imports torch."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import wraps
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from scanshift.base.columns import SHIFT_TABLES
from scanshift.base.digests import derive_seed
from scanshift.base.errors import InputError, listing
from scanshift.base.logs import progress
from scanshift.base.names import as_names
from scanshift.base.storage import Findings, merge, note, tagged, write_json
from scanshift.base.tables import Tables, off_diagonal, read_tables, select, with_matrix, write_tables
from scanshift.commands.publishing import digests_of, require_own_folder
from scanshift.pipeline.conclusions import conclude
from scanshift.pipeline.provenance import record
from scanshift.report.outcomes import verdicts_text
from scanshift.report.page import write_report
from scanshift.report.wording import note_lines
from scanshift.scores.column_families import EMBEDDINGS, PROBABILITIES
from scanshift.scores.scans import models_in, numbered_scans, scan_ids
from scanshift.scores.score_columns import CLASS_PREFIX as CLASS_PREFIX
from scanshift.scores.score_columns import SUM_TOLERANCE as SUM_TOLERANCE
from scanshift.scores.score_columns import classified
from scanshift.scores.vectors import Vectors, read_vectors
from scanshift.shift.bbsd import compare_outputs
from scanshift.shift.layers import project_features
from scanshift.shift.mmd import compare_features
from scanshift.shift.result_warnings import out_of_reach
from scanshift.stats.calls import Cutoff, Rules
from scanshift.stats.permutation import SHIFT, TOO_FEW
from scanshift.study.config import Config, Mmd
from scanshift.study.config_files import validate
from scanshift.study.splits import SHARES, hashed_split
from scanshift.validation.table_rescans import Scans, judge_table

GATE = {SHIFT: 3, TOO_FEW: 4}
ASSUMED_CUTOFF = 0.5
MAX_UNITS, MAX_ROWS = 20_000, 40_000  # of embeddings, for one pair of scanners


def gate_status(tests: pd.DataFrame) -> int:
    return next((status for verdict, status in GATE.items() if verdict in set(tests["verdict"])), 0)


@dataclass(frozen=True, repr=False)
class Compared:
    """What `compare` found. Printing it gives the tests, and for probabilities each verdict on the model's calls."""

    tables: Tables  # by name, as they are written
    provenance: dict[str, Any]

    @property
    def tests(self) -> pd.DataFrame:
        """Whether the distributions differ: a row for each pair of scanners."""
        return off_diagonal(self.tables["mmd" if self.provenance["config"]["kind"] == EMBEDDINGS else "bbsd"])

    @property
    def exit_status(self) -> int:
        """That of `--gate`."""
        return gate_status(self.tests)

    def __repr__(self) -> str:
        lines = note_lines(self.tables["notes"])
        several = ["model"] if "model" in self.tests and self.tests["model"].nunique() > 1 else []
        lines.append(
            self.tests[[*several, "source", "target", "distance", "p_adjusted", "verdict"]].to_string(index=False)
        )
        if len(self.tables["acceptance"]):
            lines.append(f"\n{verdicts_text(self.tables, self.provenance)}\n")
        return "\n".join(lines)


def _sides(frame: pd.DataFrame) -> dict[str, pd.DataFrame]:
    return {str(name): rows.reset_index(drop=True) for name, rows in frame.groupby("scanner")}


def _within_reach(a: pd.DataFrame, b: pd.DataFrame, settings: Mmd) -> Mmd:
    """MMD's time grows with the square of the rows, and of the patients. Rows are thinned, and no patient is."""
    if (count := len({*a["unit"], *b["unit"]})) > MAX_UNITS:
        raise InputError(
            f"'{a['scanner'][0]}' and '{b['scanner'][0]}' have {count:,} patients or specimens, and the limit for "
            f"embeddings is {MAX_UNITS:,}. Compare a random sample of them: far fewer show any shift that matters."
        )
    sizes = np.concatenate([side["specimen"].value_counts().to_numpy() for side in (a, b)])
    caps = range(settings.max_per_specimen or sizes.max(), 0, -1)
    cap = next((cap for cap in caps if np.minimum(sizes, cap).sum() <= MAX_ROWS), None)
    if cap is None:
        raise InputError(f"The limit for embeddings is {MAX_ROWS:,} scans of two scanners. Compare a random sample.")
    return settings.model_copy(update={"max_per_specimen": cap})


def _embeddings(about: pd.DataFrame, values: np.ndarray, name: str, config: Config) -> Findings:
    from scanshift.shift.ranking import rank_encoder  # scikit-learn takes a second to import

    hashed = about["unit"].map({unit: hashed_split(unit, config.split_seed) for unit in about["unit"].unique()})
    sides = _sides(about.assign(split=about["split"].where(about["split"] != "", hashed), position=range(len(about))))
    if few := [scanner for scanner, rows in sides.items() if len(rows) < 2]:
        raise InputError(f"The scanners {listing(few)} have one row, and MMD needs two.")
    pairs = {(a, b): _within_reach(sides[a], sides[b], config.mmd) for a, b in combinations(sides, 2)}
    parts = []
    if (cap := min(own.max_per_specimen or 0 for own in pairs.values())) != config.mmd.max_per_specimen:
        told = f"MMD takes up to {MAX_ROWS:,} rows of two scanners: every specimen, and {cap} or more of its patches."
        parts.append(note(told, warning=False))
    for (a, b), settings in progress(pairs.items(), "MMD"):
        seed = derive_seed(config.seed[0], a, b)
        found = compare_features(
            sides[a], sides[b], settings=settings, n_resamples=config.n_resamples, seed=seed, values=values
        )
        parts.append(tagged({"mmd": found["mmd"], "mmd_equal_mix": found.get("mmd_equal_mix", [])}, source=a, target=b))
    parts.append(rank_encoder(sides, sorted(about["label"].dropna().unique()), config.ranking, config.seed[0], values))
    return tagged(merge(parts), encoder=name) | tagged(project_features(sides.values(), values), network=name)


def _calls(vectors: Vectors, classes: list[str], rules: Rules, match: Sequence[str]) -> tuple[Rules, Findings]:
    """The rules with the cut-off that will be used, and a note that says how calls are made."""
    untested = [column for column in vectors.others if column not in vectors.names]
    if unknown := [column for column in match if column not in untested]:
        raise InputError(f"--match: {listing(unknown)} is not among the columns {listing(untested)}.")
    if rules.cutoff is None and len(vectors.names) > 1:
        return rules, note("A call is the likeliest class.", warning=False)
    if rules.cutoff is None:
        text = f"No cut-off was given, so calls are made at {ASSUMED_CUTOFF}. Give the model's own with --cutoff."
        return replace(rules, cutoff=ASSUMED_CUTOFF), note(text)
    if len(classes) > 2:
        raise InputError(f"--cutoff applies to one of two classes, and there are {listing(classes)}.")
    if len(rules.cutoffs) > 1 or not 0 < rules.cutoffs[0] < 1:
        raise InputError("--cutoff must be one probability between 0 and 1. `scanshift accept` takes any scale.")
    text = f"A call is positive where the probability of '{classes[1]}' is {rules.cutoffs[0]:g} or more."
    return rules, note(text + (" --positive names the other class." if len(vectors.names) > 1 else ""), warning=False)


def _described(vectors: Vectors) -> pd.DataFrame:
    return vectors.others.assign(**{key: vectors.about[key].to_numpy() for key in ("scanner", "specimen")})


def _by_model(vectors: Vectors, name: str, source: str) -> dict[str, Vectors]:
    """A column `model` is never pooled. Without several models, the table's `name` is the model's."""
    models = models_in(_described(vectors)).to_numpy()
    if len(names := pd.unique(models)) == 1:
        return {names[0] or name: vectors}
    found = {}
    for own in names:
        rows = models == own
        found[own] = replace(
            vectors, about=vectors.about[rows], others=vectors.others[rows], values=vectors.values[rows]
        )
        if not own or source not in set(found[own].about["scanner"]):
            raise InputError(f"Each row needs a `model` that has scores on '{source}', and '{own}' has none.")
    return found


def _probabilities(
    vectors: Vectors, model: str, source: str, config: Config, asked: Rules, reading: dict[str, Any]
) -> Findings:
    """Distributions and performance are those of the scans that are judged: the first, where they have a score."""
    about, positive = vectors.about.reset_index(drop=True), reading["positive"]
    pairing = {key: reading[key] for key in ("match", "aggregate")}
    values, classes, labels = classified(vectors.values, vectors.names, about["label"], positive, config.slides)
    rules, how_called = _calls(vectors, classes, asked, reading["match"])
    cutoff = None if rules.cutoff is None else float(rules.cutoffs[0])
    scans, doubts = numbered_scans(_described(vectors), config.slides, reading["date_order"])
    about = about.assign(label=labels, split=about["split"].replace("", "test"), position=range(len(about)))
    about["scan"] = scans["scan"].to_numpy()
    if cutoff is not None:
        about["score_0"] = values[:, 1]  # as it was given, so that a score at the cut-off stays there
    outputs = with_matrix(about, "logit", np.log(np.maximum(values, np.finfo(float).tiny)))
    sides, first = _sides(outputs), _sides(select(outputs[~np.isnan(values).any(axis=1)], scan=0))
    if untested := [own for own in sides if own not in first or select(first[own], split="test").empty]:
        raise InputError(f"The scanners {listing(untested)} have no score in a row whose split is `test` or empty.")
    parts, draws, n_resamples = [how_called, *map(note, doubts)], config.bbsd.draws, config.n_resamples
    for target, rows in progress(sides.items(), "BBSD"):
        move, seed = {"model": model, "source": source, "target": target}, derive_seed(config.seed[0], target)
        if target != source:
            both, assumed = Scans(sides[source], rows, vectors.others), rules.cutoff != asked.cutoff
            parts.append(judge_table(both, classes, rules, move, **pairing, assumed_cutoff=assumed))
        found = compare_outputs(
            first[source], first[target], classes, draws=draws, n_resamples=n_resamples, seed=seed, cutoff=cutoff
        )
        parts.append(tagged(found, **move))
    return merge(parts)


def _design(about: pd.DataFrame) -> Findings:
    shared = about.groupby("unit")["scanner"].transform("nunique") > 1
    rows: list[Any] = [
        {"scanner": scanner, "specimens": own["specimen"].nunique(), "units": own["unit"].nunique()}
        | {"shared_units": own["unit"][shared[own.index]].nunique()}
        | {split: select(own, split=split)["unit"].nunique() or None for split in SHARES}
        for scanner, own in about.groupby("scanner")
    ]
    return {"design": rows}


def _digests(table: Path | pd.DataFrame, vectors: Vectors) -> list[dict[str, str]]:
    """Feature files can take hours to read whole, so only what was read of them is digested."""
    if not vectors.files or isinstance(table, pd.DataFrame):
        return digests_of(table)
    read = {
        "input": f"the features read of {len(vectors.files)} files",
        "sha256": hashlib.sha256(vectors.values.data).hexdigest(),
    }
    return [read] if table.is_dir() else [*digests_of(table), read]


def compare_scanners(
    table: str | Path | pd.DataFrame,
    out: str | Path | None = None,
    *,
    kind: str = "auto",
    source: str | None = None,
    columns: str | None = None,
    alpha: float = 0.05,
    n_resamples: int = 9999,
    seed: int = 0,
    positive: str | None = None,
    match: str | Sequence[str] = (),
    aggregate: str | None = None,
    date_order: str | None = None,
    cutoff: Cutoff = None,
    tolerance: float | None = None,
    max_changed: float | None = None,
    max_changed_per_call: float | None = None,
    max_loss: float | None = None,
    beyond_repeats: bool = False,
    looks: int | None = None,
) -> Compared:
    """Test whether embeddings or probabilities differ between scanners.

    Parameters
    ----------
    table : a table, or feature files, as `scanshift.scores.vectors.read_vectors` takes them with `kind` and `columns`
    out : a folder for the tables, the figures and the report. Without it, nothing is written
    source : of probabilities, the scanner that the model was trained on; by default the table's first
    alpha, n_resamples, seed : the verdicts' level, and the number and seed of the permutations
    positive : the class that a single score is of, or the positive one of two
    match : where a scan has several rows, the columns that mark the same image on both scanners
    aggregate : `mean` or `max`, to judge the calls of whole scans in their place
    date_order : `dmy`, `mdy` or `ymd`, for repeated scans with dates such as 03/04/2026
    cutoff, tolerance, max_changed, max_changed_per_call, max_loss, beyond_repeats, looks : for probabilities, as for
        `accept`

    Examples
    --------
    >>> scores = pd.DataFrame({"specimen": range(40), "score": np.linspace(0.1, 0.6, 40)})
    >>> table = pd.concat([scores.assign(scanner="old"), scores.assign(scanner="new", score=scores["score"] + 0.3)])
    >>> compare_scanners(table, cutoff=0.5, n_resamples=99).tests["verdict"].map(str).tolist()
    ['shift']
    """
    asked = Rules.given(**locals())
    reading = {"positive": positive, "match": as_names(match), "aggregate": aggregate, "date_order": date_order}
    if isinstance(table, pd.DataFrame):
        shown, name = "The table", "model"
    else:
        table = Path(table)
        shown, name = str(table), Path(table.absolute().name.removesuffix(".gz")).stem
    config = validate({"slides": shown, "alpha": alpha, "n_resamples": n_resamples, "seed": seed}, "compare")
    if cutoff is not None or asked != Rules() or match or aggregate:
        if kind == EMBEDDINGS:
            raise InputError("A cut-off, margins and --match are about a model's calls, and embeddings make none.")
        kind = PROBABILITIES
    if out is not None:
        require_own_folder(Path(out), "compare")
    vectors = read_vectors(table, columns=columns, kind=kind, cap=config.mmd.max_per_specimen, failed_scans=True)
    about, kind = vectors.about.reset_index(drop=True), vectors.kind
    scanners = list(about["scanner"].unique())
    if len(scanners) < 2:
        raise InputError(f"Two scanners are needed, and {shown} has only {listing(scanners)}.")
    if source not in (None, *scanners):
        raise InputError(f"--source is '{source}', and {shown} has the scanners {listing(scanners)}.")
    told = vectors.note
    if kind == EMBEDDINGS:
        flags = {"--source": source, "--positive": positive, "--date-order": date_order}
        if idle := [flag for flag, value in flags.items() if value]:
            vectors.warnings.append(f"{' and '.join(idle)}: no effect, since the numbers are read as embeddings.")
        findings = _embeddings(about, vectors.values, name, config)
    else:
        if source is None:
            source = scanners[0]
            told += f" '{source}' is taken as the model's own scanner; --source names another."
        models = _by_model(vectors, name, source)
        findings = merge([_probabilities(own, model, source, config, asked, reading) for model, own in models.items()])

    notes = [note(told, warning=False), *map(note, vectors.warnings)]
    concluded = conclude(merge([*notes, findings, _design(about)]), alpha)
    tests = "mmd" if kind == EMBEDDINGS else "bbsd"
    if reason := out_of_reach(off_diagonal(concluded[tests]), alpha, n_resamples):
        concluded["notes"] = pd.concat([concluded["notes"], pd.DataFrame(note(reason)["notes"])])
    used = config.model_dump(mode="json", include={"alpha", "n_resamples", "seed", "mmd", "bbsd", "ranking"})
    used |= (
        {"level": "patch" if pd.Series(scan_ids(_described(vectors))).duplicated().any() else "slide"}
        | reading
        | vars(asked)
    )
    provenance = record({"kind": kind, "source": source, "columns": columns, **used}, inputs=_digests(table, vectors))
    tables = {name: concluded[name] for name in SHIFT_TABLES}
    if out is not None:
        out = Path(out)
        (out / "report.html").unlink(missing_ok=True)
        write_json(out / "provenance.json", provenance)
        write_tables(tables, out / "tables")
        tables = read_tables(out / "tables" / f"{name}.csv" for name in SHIFT_TABLES)
        write_report(tables, [], provenance, out / "report.html", out / "figures")
    return Compared(tables, provenance)


@wraps(compare_scanners, assigned=())
def compare(*args: Any, **options: Any) -> pd.DataFrame:
    """The `tests` of `compare_scanners`, with the same parameters."""
    return compare_scanners(*args, **options).tests
