"""`scanshift predict`: a trained model on new slides."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rc_context
from PIL import ImageColor
from scipy.special import softmax

from scanshift.base.digests import slug
from scanshift.base.errors import InputError, listing
from scanshift.base.palette import class_colour
from scanshift.base.storage import whole, write_frame
from scanshift.calibration import patients
from scanshift.commands.predict_slide_level import predict_slide_level
from scanshift.commands.predictions import ALL_TISSUE, MAP_SIDE, encoder_of, require_scale, tiles, write_call
from scanshift.correction.deployment import InUse, put_in_use
from scanshift.models.classifier import Classifier, load_classifier
from scanshift.models.device import Device, claim
from scanshift.models.inference import run
from scanshift.models.precision import validated_in
from scanshift.models.slide_level.models import is_slide_model, load_slide_model
from scanshift.report.drawing import STYLE, legend, pictures
from scanshift.slides.pictures import heat_map
from scanshift.slides.reader import SlideReader
from scanshift.slides.scanning import Scan
from scanshift.study.calibration import Filter
from scanshift.study.config import Compute
from scanshift.study.hardware import Request
from scanshift.study.settings import Patches
from scanshift.study.sheet import Slide, require_plausible
from scanshift.study.stored_features import is_feature_file


def _scorer(classifier: Classifier, folder: Path, use: InUse, device: Device) -> Callable[[np.ndarray], np.ndarray]:
    encoder = encoder_of(classifier.description, folder) if classifier.description.get("encoder") else None

    def score(pixels: np.ndarray) -> np.ndarray:
        with use.before(encoder or classifier, device):
            inputs = use.features(run(encoder, pixels, device)) if encoder else pixels
            return use.logits(run(classifier, inputs, device), classifier.classes)

    return score


def geojson(cells: pd.DataFrame, scores: np.ndarray, classes: Sequence[str], origin: tuple[int, int]) -> dict[str, Any]:
    properties = [
        {
            "classification": {"name": classes[own.argmax()], "color": ImageColor.getrgb(class_colour(own.argmax()))},
            "measurements": dict(zip(classes, own.round(4).tolist(), strict=True)),
        }
        for own in scores
    ]
    return tiles(cells, properties, origin)


def _write_slide(
    scan: Scan, slide: Slide, cells: pd.DataFrame, logits: np.ndarray, classes: list[str], out: Path
) -> None:
    scores, stem = softmax(logits.astype(float), axis=1), slug(slide.specimen)
    table = cells[["path", "x", "y", "extent"]].assign(predicted=np.array(classes)[scores.argmax(axis=1)])
    write_frame(out / f"{stem}.parquet", table.join(pd.DataFrame(scores, columns=classes).add_prefix("score_")))
    with SlideReader(slide.file) as reader, whole(out / f"{stem}.scores.geojson") as scratch:
        scratch.write_text(json.dumps(geojson(cells, scores, classes, reader.origin)))
    if slide.path in scan.thumbnails:  # a patch that is already cut has no map
        image = heat_map(*scan.thumbnails[slide.path], cells, logits)
        with rc_context(STYLE), whole(out / f"{stem}.heat_map.png") as scratch:
            figure = legend(
                pictures(pd.DataFrame([{"slide": slide.specimen, "image": image}]), ["slide"], 8), classes, "class"
            )
            assert figure
            figure.savefig(scratch, format="png", dpi=150)


def _write_patient(name: str, logits: np.ndarray, classes: list[str], model: Path, out: Path) -> str:
    if (model / patients.FOLDER).is_dir():
        own = patients.patient_logits(load_classifier(model / patients.FOLDER), {name: logits})[name]
        method, scores = "histogram network", softmax(own)
    else:
        method, scores = "mean of patch scores", softmax(logits, axis=1).mean(axis=0)
    best = classes[scores.argmax()]
    write_call(name, best, method, dict(zip(classes, scores, strict=True)), out)
    return f"{name}: {best} ({scores.max():.2f} by the {method}, on {len(logits)} patches)"


def _slides(files: Sequence[Path], patient: str | None, mpp: float | None, masks: Sequence[Path] | None) -> list[Slide]:
    stems = [file.stem.casefold() for file in files]
    if twice := [file for file, stem in zip(files, stems, strict=True) if stems.count(stem) > 1]:
        raise InputError(f"{listing(twice)} would write files of one name. Give each another --out.")
    if absent := [file for file in [*files, *(masks or [])] if not file.is_file()]:
        raise InputError(f"No such files: {listing(absent)}.")
    if masks and len(masks) != len(files):
        raise InputError(f"Give --mask once for each slide, in their order; found {len(masks)} for {len(files)}.")
    require_plausible(mpp)
    mask_of = dict(zip(files, map(str, masks or []), strict=False))
    return [
        Slide(str(file), str(file), "", file.stem, patient or file.stem, "test", mpp=mpp, mask=mask_of.get(file))
        for file in files
    ]


def predict(
    model: Path,
    files: Sequence[Path],
    out: Path,
    *,
    patient: str | None = None,
    mpp: float | None = None,
    mask: Sequence[Path] | None = None,
    keep_artefacts: bool = False,
    cutoff: float | None = None,
    correction: Path | None = None,
    scanner: str | None = None,
) -> Iterator[str]:
    """Yields a line for each patient. A slide that fails does not stop other patients' slides."""
    slides = _slides(files, patient, mpp, mask)
    request = Request(Compute(precision=validated_in(model), threads=min(8, os.cpu_count() or 1)))
    if is_slide_model(model):
        slide_model = load_slide_model(model)
        use = put_in_use(correction, scanner, model, slide_model.description)
        yield from use.notes
        with claim(request) as device:
            yield from predict_slide_level(slide_model, model, slides, out, cutoff, device, use)
        return
    classifier = load_classifier(model)
    if cutoff is not None or any(map(is_feature_file, files)):
        raise InputError(f"{model} classifies patches. Only a slide-level model takes --cutoff or feature files.")
    if "patches" not in classifier.description:
        raise InputError(f"{model} takes no patches of slides. Give a patch model from a study of slides.")
    patches = Patches.model_validate(classifier.description["patches"])
    limits = Filter.model_validate(classifier.description.get("filter", {}))  # the one that the study tested with
    if keep_artefacts:
        limits = ALL_TISSUE
    use = put_in_use(correction, scanner, model, classifier.description)
    yield from use.notes
    problems, seen = [], []
    with claim(request) as device:
        score = _scorer(classifier, model, use, device)
        for slide in slides:
            scan = Scan(patches, limits, pictured=1, side=MAP_SIDE)
            try:
                use.check(Path(slide.file))
                require_scale(slide, patches)
                cells, logits = scan.score([slide], {"model": score})
            except InputError as error:
                problems.append(str(error))
                continue
            _write_slide(scan, slide, cells, logits["model"], classifier.classes, out)
            if patient:
                seen.append(logits["model"])
            else:
                yield _write_patient(slide.unit, logits["model"], classifier.classes, model, out)
    if problems:
        raise InputError(*problems)
    if patient:
        yield _write_patient(patient, np.concatenate(seen), classifier.classes, model, out)
    yield f"Patch scores, GeoJSON for QuPath and heat maps are in {out.absolute()}"
