"""Why each model's calls change, in a sentence and in a table."""

from collections.abc import Callable, Iterator

import pandas as pd

from scanshift.base.tables import select
from scanshift.base.terms import Cause, split_causes
from scanshift.report.blocks import MISSING, Block, Results, Row, table

UNDONE = (Cause.COLOUR, Cause.SHARPNESS, Cause.SCALE, Cause.ORIENTATION)


def _sentence(row: Row) -> str:
    causes = split_causes(row["cause"])
    changed = f"the {row['n_changed']:,.0f} changed calls on {row['n_patches']:,.0f} matched patches"
    if not causes:
        return f"No cause is named: {changed} are too few to tell." if row["n_changed"] else ""
    if causes == [Cause.UNEXPLAINED]:
        return f"The cause is unexplained: undoing colour, sharpness, scale and orientation leaves most of {changed}."
    if pd.notna(row["removed_together"]):
        jointly = "together" if len(causes) > 1 else "together with other differences"
        return (
            f"The cause is {row['cause']} {jointly}: undoing one difference is not enough, but undoing all removes "
            f"{row['removed_together']:.0%} of {changed}."
        )
    first, *others = causes
    further = "".join(f", and undoing {cause} {row[f'removed_by_{cause}']:.0%}" for cause in others)
    return (
        f"The cause is {row['cause']}: undoing {first if others else 'it'} removes "
        f"{row[f'removed_by_{first}']:.0%} of {changed}{further}."
    )


def cause_sentence(results: Results, model: str, source: str, target: str) -> str:
    """The model's own cause with its evidence. It is empty where none was looked for, or no call changed."""
    rows = select(results["model_causes"], model=model, source=source, target=target)
    return " ".join(_sentence(row) for row in rows.to_dict("records"))


def _percent(column: str) -> Callable[[Row], str]:
    return lambda row: MISSING if pd.isna(row[column]) else f"{row[column]:z.0%}"


def model_causes(results: Results) -> Iterator[Block]:
    rows = results["model_causes"]
    if rows.empty:
        return
    yield table(
        "Why each model's calls change. Each difference between the scanners is undone alone on matched test "
        "patches, and its column gives the share of changed calls that this removes. A dash means that the scans do "
        "not differ in it, or that too few calls change to try",
        rows.iloc[(-rows["n_changed"] / rows["n_patches"]).argsort(kind="stable")],
        "model",
        ("trained on", "source"),
        ("scanner", "target"),
        ("changed calls", lambda row: f"{row['n_changed']:,.0f} of {row['n_patches']:,.0f}"),
        "cause",
        *((str(cause), _percent(f"removed_by_{cause}")) for cause in UNDONE),
        ("all at once", _percent("removed_together")),
    )
