"""One quantity has one estimate and one interval: the acceptance test's, in every table that holds that quantity."""

import pandas as pd

from scanshift.base.acceptance_terms import Measure
from scanshift.base.rows.common import CELL
from scanshift.base.tables import Tables, as_table, select

SENSITIVITY = Measure.SENSITIVITY, Measure.SENSITIVITY_LOSS
SPECIFICITY = Measure.SPECIFICITY, Measure.SPECIFICITY_LOSS


def judged_class_losses(tables: Tables) -> pd.DataFrame:
    """A class's right calls are its sensitivity. Of two classes, the first's are the second's specificity."""
    rows = tables["class_losses"].to_dict("records")
    for row in rows:
        cell = {column: row[column] for column in CELL}
        figures = select(tables["acceptance_measures"], **cell)
        classes = list(select(tables["predicted_shares"], **cell)["class"])
        right, lost = SPECIFICITY if len(classes) == 2 and row["class"] == classes[0] else SENSITIVITY
        if len(classes) > 2:
            figures = select(figures, call=row["class"])
        for loss in select(figures, measure=lost).itertuples():
            recall = select(figures, measure=right).set_index("scanner")["estimate"]
            row.update(source_recall=recall.get(row["source"]), target_recall=recall.get(row["target"]))
            row.update(loss=loss.estimate, loss_low=loss.low, loss_high=loss.high)
    return as_table("class_losses", rows)


def judged_agreement(tables: Tables) -> pd.DataFrame:
    """The calls that stay are the rest of those that change."""
    rows = tables["agreement"].to_dict("records")
    rescanned = tables["acceptance"].dropna(subset="changed")
    for row in rows:
        for test in select(rescanned, **{column: row[column] for column in CELL}).to_dict("records"):
            low, high = 1 - test["changed_high"], 1 - test["changed_low"]
            row.update(agreement=1 - test["changed"], agreement_low=low, agreement_high=high)
            row.update(accuracy_bound=test["changed_high"], n_patches=test["n_cases"], n_units=test["n_units"])
    return as_table("agreement", rows)
