"""What slide-level models' scores on two scanners tell. No network runs here."""

from collections.abc import Mapping

import pandas as pd

from scanshift.base.digests import derive_seed
from scanshift.base.errors import listing
from scanshift.base.storage import Findings, merge, note, tagged
from scanshift.base.tables import matrix, select
from scanshift.models.slide_level.outputs import TAKEN_FOR_SIGMOIDS, Output, caution_about
from scanshift.scores.calls import scores_of
from scanshift.shift.bbsd import compare_outputs
from scanshift.study.acceptance import Acceptance, HeldOutSpecimen, Judged
from scanshift.validation.acceptance import acceptance_findings, score_rows
from scanshift.validation.cases import in_subgroups
from scanshift.validation.rescans import slide_cases


def rows_of_model(predictions: pd.DataFrame, model: str) -> pd.DataFrame:
    """Without the logits that only other models, of more classes, have."""
    rows = select(predictions, model=model).reset_index(drop=True)
    logits = rows.filter(regex=r"^logit_\d+$")
    return rows.drop(columns=logits.columns[logits.isna().all()])


def _for_plain_scores(findings: Findings, tested: pd.DataFrame) -> None:
    """A score on its own scale is no probability, so what rests on one is taken out."""
    findings.pop("estimates", None)
    for row in findings.get("performance", []):
        row.pop("calibration_error", None)
    for point in findings["score_quantiles"]:
        point["score"] = tested["score_0"].quantile(point["quantile"])


def compare_slides(
    home: pd.DataFrame, away: pd.DataFrame, model: str, judged: Judged, *, draws: int, n_resamples: int, seed: int
) -> Findings:
    """One model's scores, performance and BBSD, from `predict_slides` on its source (`home`) and on a target."""
    home, away = rows_of_model(home, model), rows_of_model(away, model)
    classes, cutoff = judged.classes, judged.cutoff
    tested, output = select(away, split="test"), Output(away["output"][0])
    options = {"draws": draws, "n_resamples": n_resamples, "seed": derive_seed(seed, model)}
    home, away = (rows[rows["n_patches"] > 0].reset_index(drop=True) for rows in (home, away))
    found = compare_outputs(home, away, classes, cutoff=cutoff, **options)
    if output == Output.SCORE and cutoff is not None:
        _for_plain_scores(found, tested)
    logits = matrix(tested, "logit")
    scores = tested[["score_0"]].to_numpy() if logits.shape[1] == 2 else scores_of(logits, None)
    parts: list[Findings] = [found, {"slide_scores": score_rows(tested, scores, classes)}]
    if caution := caution_about(model, output, [] if cutoff is None else [cutoff]):
        parts.append(note(f"{caution} set its `output` to `logits`."))
    if output == Output.SIGMOIDS:
        parts.append(note(f"{model} {TAKEN_FOR_SIGMOIDS} If they are logits, say so in its `output`.", warning=False))
    if len(empty := select(tested, n_patches=0)):
        parts.append(
            note(
                f"The scans of {listing(empty['specimen'])} on '{empty['scanner'].iloc[0]}' hold no tissue. "
                "Slide-level models have no score for them, so performance and BBSD leave them out."
            )
        )
    return tagged(merge(parts), model=model)


def accept_slides(
    home: pd.DataFrame,
    away: pd.DataFrame,
    model: str,
    judged: Judged,
    margins: Acceptance,
    scanned: Mapping[str, HeldOutSpecimen],
) -> Findings:
    """One model's acceptance tables. `scanned` are the target's test specimens."""
    home, away = rows_of_model(home, model), rows_of_model(away, model)
    cases = in_subgroups(slide_cases(home, away, judged.classes, judged.cutoff, scanned), judged.subgroups)
    source, target = home["scanner"][0], away["scanner"][0]
    return acceptance_findings(cases, judged.rules(margins), model=model, source=source, target=target)
