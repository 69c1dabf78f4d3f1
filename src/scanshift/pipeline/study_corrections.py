"""Trying corrections for all of a source's models on one new scanner, and storing the winners."""

from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from scanshift.base.digests import slug
from scanshift.base.rows.correction import CorrectionChoice
from scanshift.base.storage import Findings, merge, note, read_findings, read_frame, read_json, tagged
from scanshift.base.tables import with_matrix
from scanshift.correction.candidates import Candidate
from scanshift.correction.folder import FittedFor, model_digest, save_corrections
from scanshift.correction.inspection import inspect_corrections
from scanshift.correction.registry import CORRECTIONS
from scanshift.correction.rescoring import behind_pixels, patch_rescorer
from scanshift.correction.selection import FOLDS, Rescorer
from scanshift.correction.trial import Trial, is_worth_trying, try_corrections
from scanshift.models.device import Device
from scanshift.models.inference import run
from scanshift.models.weights import DESCRIPTION
from scanshift.pipeline.correction_inputs import CorrectionInputs, devices_of, inner_name
from scanshift.pipeline.patch_acceptance import PatchOutputs, cases_of_model
from scanshift.pipeline.planning.correction import Correct
from scanshift.pipeline.slide_findings import rows_of_model
from scanshift.scores.calls import scores_in, scores_of
from scanshift.transforms.base import Level
from scanshift.validation.cases import Cases, in_subgroups
from scanshift.validation.rescans import slide_cases, unmatched_paths

NOT_PAIRED = (
    "No correction of {model} was tried on '{target}': no test tissue could be paired with that of '{source}'. "
    "To try without rescans, set `correction: {{unpaired: true}}`."
)


def _rescorer(inputs: CorrectionInputs, name: str, cases: Cases) -> Rescorer:
    model, cutoff, device = inputs.job.models[name], inputs.job.judged[name].cutoff, inputs.device
    if cases.patches:
        head = inputs.classifier(name)
        if model.encoder:
            features = inputs.encodings(model.encoder, inputs.encoder(model.encoder))
        elif parts := inputs.separated(name):
            features, head = inputs.encodings(inner_name(name), parts.encoder), parts.head
        else:
            return patch_rescorer(behind_pixels(head, inputs.tested, device), lambda own: scores_of(own, cutoff))
        return patch_rescorer(features, lambda own: scores_of(run(head, own, device), cutoff))
    outputs = inputs.bag_outputs(model.encoder)
    network = outputs.models[name]

    def as_scores(values: np.ndarray) -> np.ndarray:
        frame = with_matrix(pd.DataFrame(), "logit", network.as_logits(values))
        return scores_in(with_matrix(frame, "score", network.as_scores(values).reshape(len(values), -1)), cutoff)

    return outputs.rescorer(name, cases.specimens if cases.new_specimens is None else cases.new_specimens, as_scores)


def _trial(inputs: CorrectionInputs, name: str, cases: Cases) -> Trial:
    job, encoder = inputs.job, inputs.job.models[name].encoder
    rules = job.judged[name].rules(job.margins)
    others = list[Candidate]()
    if is_worth_trying(cases, rules) and (inputs.scans or not cases.patches):
        others = inputs.candidates(encoder, None if cases.patches else cases, model=name)
    rescore = _rescorer(inputs, name, cases) if others else None
    folds = inputs.scans.folds if others and inputs.scans else FOLDS
    return try_corrections(cases, rules, others, rescore=rescore, methods=inputs.methods, folds=folds, seed=job.seed)


def _origin(inputs: CorrectionInputs, name: str, trial: Trial) -> FittedFor:
    job, cases = inputs.job, trial.cases
    model, patches = job.models[name], job.patches
    parts = inputs.separated(name) if trial.winner.level == Level.FEATURES else None
    about = read_json(Path(model.folder, DESCRIPTION))
    return FittedFor(
        model=name,
        reference=job.source,
        model_sha256=model_digest(model.folder),
        classes=job.judged[name].classes if cases.new.ndim == 2 else [],
        encoder=model.encoder if patches else None,
        encoder_sha256=(about.get("encoder") or {}).get("sha256"),
        n_features=parts.n_features if parts else about.get("n_in") if model.encoder else None,
        inner_features=bool(parts),
        patch_size=patches.size if patches else None,
        mpp=patches.mpp if patches and not isinstance(patches.mpp, str) else None,
        icc_applied=bool(patches and patches.icc == "apply"),
    )


def _fitted_patches(inputs: CorrectionInputs, trial: Trial) -> pd.DataFrame | None:
    """A correction of features or pixels is also fitted on patients outside the test split."""
    if trial.winner.level == Level.SCORES or not inputs.scans:
        return None
    return pd.concat([side.index[["unit", "specimen"]] for side in (inputs.scans.new, inputs.scans.reference)])


def _cases(inputs: CorrectionInputs) -> Iterator[tuple[str, Cases]]:
    """What acceptance judges of each model."""
    job = inputs.job
    if job.patch_logits:
        matched = job.matched
        outputs = PatchOutputs(
            source=job.source,
            target=job.target,
            on_source=read_frame(job.patch_logits[job.source]),
            on_target=read_frame(job.patch_logits[job.target]),
            matched=read_frame(matched.logits) if matched else None,
            scanned=job.scanned,
            failed_paths=unmatched_paths(read_findings(matched.registration)["registration"]) if matched else (),
        )
        for name in outputs.on_source["model"].unique():
            if name in job.models:
                yield name, cases_of_model(outputs, name, job.judged[name], job.per_specimen)
    if job.slide_logits:
        on_source, on_target = (read_frame(job.slide_logits[scanner]) for scanner in (job.source, job.target))
        for name in on_source["model"].unique():
            if name in job.models:
                before, after, judged = rows_of_model(on_source, name), rows_of_model(on_target, name), job.judged[name]
                cases = slide_cases(before, after, judged.classes, judged.cutoff, job.scanned)
                yield name, in_subgroups(cases, judged.subgroups)


def correct_scanner(job: Correct, device: Device, folder: Path) -> Findings:
    """Each model's winner goes into a folder of its name under `folder`."""
    folder.mkdir()
    target, parts, trials = job.cohorts[job.target], [], []
    example = next(slide for slide in target.slides if slide.split == "test")
    devices = devices_of(target) if job.patches else set()
    with TemporaryDirectory(dir=folder) as scratch:
        inputs = CorrectionInputs(job, device, Path(scratch))
        for name, cases in _cases(inputs):
            move = {"model": name, "source": job.source, "target": job.target}
            if not cases.paired and not job.settings.unpaired:
                parts.append(note(NOT_PAIRED.format(**move)))
                continue
            trials.append(trial := _trial(inputs, name, cases))
            fit = trial.fit(devices, _fitted_patches(inputs, trial))
            save_corrections(folder / slug(name), _origin(inputs, name, trial), {job.target: (trial.winner, fit)})
            stored = CorrectionChoice(
                folder=f"{job.output('folder')}/{slug(name)}",
                example=example.path,
                example_mpp=example.mpp,
                model_folder=job.models[name].folder,
            )
            parts.append(trial.findings(**move, stored=stored))
        on_pixels = [trial for trial in trials if any(CORRECTIONS[own].level == Level.PIXELS for own in trial.scores)]
        if on_pixels and inputs.scans:
            found = inspect_corrections(inputs.scans, on_pixels, job.target)
            parts.append(tagged(found, source=job.source, target=job.target))
    return merge([*parts, *map(note, inputs.warnings)])
