"""`scanshift predict`: a trained patch or slide-level model on new slides."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import rc_context
from PIL import ImageColor
from scipy.special import softmax
from torch import nn

from scanshift.base.digests import slug
from scanshift.base.errors import InputError, listing
from scanshift.base.palette import class_colour
from scanshift.base.spreadsheets import defuse
from scanshift.base.storage import read_json, whole, write_frame
from scanshift.calibration import patients
from scanshift.correction.deployment import InUse, put_in_use
from scanshift.models.backbones import Backbone
from scanshift.models.classifier import Classifier, load_classifier
from scanshift.models.device import Device, claim, validated_in
from scanshift.models.inference import run
from scanshift.models.separation import separate
from scanshift.models.slide_level.bags import PLACE, Bag, Reader, joined, read_feature_file
from scanshift.models.slide_level.models import SlideModel, is_slide_model, load_slide_model
from scanshift.models.slide_level.outputs import Output
from scanshift.models.slide_level.pictures import attention_map
from scanshift.models.weights import DESCRIPTION, load_backbone
from scanshift.report.drawing import STYLE, legend, pictures
from scanshift.slides.grid import is_precut
from scanshift.slides.pictures import heat_map
from scanshift.slides.reader import SlideReader
from scanshift.slides.scanning import Scan
from scanshift.stats.calls import calls_of
from scanshift.study.calibration import Filter
from scanshift.study.config import Compute
from scanshift.study.hardware import Request, command_threads
from scanshift.study.settings import Patches
from scanshift.study.sheet import Slide, require_plausible
from scanshift.study.stored_features import is_feature_file
from scanshift.transforms.base import Level

MAP_SIDE = 1200
ALL_TISSUE = Filter(min_sharpness=0, max_pen_share=1)
SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])


def encoder_of(description: Mapping[str, Any], folder: Path) -> Backbone:
    """The frozen encoder that the model in `folder` was trained on."""
    wanted = description["encoder"]
    path = folder / wanted["folder"]
    if not (path / DESCRIPTION).is_file() or read_json(path / DESCRIPTION)["sha256"] != wanted["sha256"]:
        raise InputError(f"{folder} needs the encoder that it was trained on, at {os.path.normpath(path)}.")
    return load_backbone(path, description["scaling"])


def require_scale(slide: Slide, patches: Patches) -> None:
    with SlideReader(slide.file, mpp=slide.mpp) as reader:
        if patches.mpp and not reader.mpp and not is_precut(reader, patches):
            raise InputError(f"The slide {slide.path} states no believable µm per pixel. Give it with --mpp.")


def tiles(cells: pd.DataFrame, properties: Iterable[Mapping[str, Any]], origin: tuple[int, int]) -> dict[str, Any]:
    """GeoJSON for QuPath, which counts from a slide's bounds."""
    features = [
        {
            "type": "Feature",
            "geometry": {"type": "Polygon", "coordinates": [(cell[:2] - origin + cell[2] * SQUARE).tolist()]},
            "properties": {"objectType": "tile", **own},
        }
        for cell, own in zip(cells[["x", "y", "extent"]].to_numpy(), properties, strict=True)
    ]
    return {"type": "FeatureCollection", "features": features}


def write_call(patient: str, called: str, method: str, scores: Mapping[str, float], out: Path) -> None:
    about = {"patient": defuse(patient), "predicted": defuse(called), "method": method}
    rows = [about | {"class": defuse(name), "score": score} for name, score in scores.items()]
    with whole(out / f"{slug(patient)}.patient.csv") as scratch:
        pd.DataFrame(rows).to_csv(scratch, index=False)


def _reader(model: SlideModel, folder: Path, slides: Sequence[Slide], use: InUse, device: Device) -> Reader:
    if all(is_feature_file(slide.file) for slide in slides):
        if any(slide.mask or slide.mpp for slide in slides):
            raise InputError("--mask and --mpp apply to slides, and these are feature files.")
        return read_feature_file
    if any(is_feature_file(slide.file) for slide in slides):
        raise InputError("Give either slides or feature files, and not both.")
    if "encoder" not in model.description:
        raise InputError(
            f"{folder} comes from a study of feature files, and has no encoder. Give the slides' feature files, made "
            "with the same tool and settings."
        )
    encoder, patches = encoder_of(model.description, folder), _patches(model)

    def read(slide: Slide) -> Bag:
        require_scale(slide, patches)
        with use.before(encoder, device):
            cells, found = Scan(patches, ALL_TISSUE).score([slide], {"": lambda pixels: run(encoder, pixels, device)})
        return Bag(found[""], cells[["path", *PLACE]])

    return read


def _patches(model: SlideModel) -> Patches:
    return Patches.stored(model.description.get("patches", {}))


def _write_attention(model: SlideModel, slides: Sequence[Slide], bag: Bag, attention: np.ndarray, out: Path) -> None:
    cells = bag.cells[["path", *PLACE]].assign(attention=attention)
    for slide in slides:
        own, stem = cells[cells["path"] == slide.path], slug(slide.specimen)
        write_frame(out / f"{stem}.parquet", own)
        if not is_feature_file(slide.file):
            shares = [{"measurements": {"attention": float(share)}} for share in own["attention"]]
            with SlideReader(slide.file) as reader, whole(out / f"{stem}.attention.geojson") as scratch:
                scratch.write_text(json.dumps(tiles(own, shares, reader.origin)))
    if image := attention_map(slides, bag.cells, attention, _patches(model), MAP_SIDE):
        with whole(out / f"{slug(slides[0].unit)}.attention.png") as scratch:
            image.save(scratch, format="png")


def _write_call(name: str, model: SlideModel, values: np.ndarray, use: InUse, cutoff: float | None, out: Path) -> str:
    scores = use.scores(model.as_scores(values[None]), model.classes)
    if cutoff is not None:
        called = model.classes[calls_of(scores, cutoff)[0]]
    elif model.output == Output.SCORE:  # on its own scale, it makes no call without a cut-off
        called = ""
    else:
        called = model.classes[scores[0].argmax() if scores.ndim == 2 else int(scores[0] > 0.5)]
    if scores.ndim == 2:
        by_class = dict(zip(model.classes, scores[0], strict=True))
    else:
        by_class = {} if model.output == Output.SCORE else {model.classes[0]: 1 - scores[0]}
        by_class[model.classes[1]] = scores[0]
    write_call(name, called, "slide-level model", by_class, out)
    shown = called if scores.ndim == 2 else model.classes[1]
    return f"{name}: {called or 'no call without --cutoff'} ({by_class[shown]:.3g} for {shown}"


def predict_slide_level(
    model: SlideModel,
    folder: Path,
    slides: Sequence[Slide],
    out: Path,
    cutoff: float | None,
    device: Device,
    use: InUse,
) -> Iterator[str]:
    """Yields a line for each patient, whose slides form one bag. One that fails does not stop the others."""
    if cutoff is not None and len(model.classes) > 2:
        raise InputError(f"--cutoff needs a model of two classes, and {folder} has {len(model.classes)}.")
    read, problems = _reader(model, folder, slides, use, device), []
    for unit in dict.fromkeys(slide.unit for slide in slides):
        own = [slide for slide in slides if slide.unit == unit]
        try:
            for slide in own:
                use.check(Path(slide.file))
            bag = joined([read(slide) for slide in own])
            if not len(bag):
                raise InputError(f"{own[0].path} holds no patches.")
            values, attention = model.read(use.features(bag.features), device, own[0].path)
        except InputError as error:
            problems.append(str(error))
            continue
        if attention is not None:
            _write_attention(model, own, bag, attention, out)
        yield f"{_write_call(unit, model, values, use, cutoff, out)}, on {len(bag)} patches)"
    if problems:
        raise InputError(*problems)
    yield f"The results are in {out.absolute()}"


def _scorer(classifier: Classifier, folder: Path, use: InUse, device: Device) -> Callable[[np.ndarray], np.ndarray]:
    encoder: nn.Module | None = None
    if classifier.description.get("encoder"):
        encoder = encoder_of(classifier.description, folder)
    elif use.correction.level == Level.FEATURES:
        parts = separate(classifier, classifier.description["patches"]["size"])
        assert parts, "the correction was fitted on this model's features"
        encoder, classifier = parts.encoder, parts.head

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
    request = Request(Compute(precision=validated_in(model), threads=command_threads()))
    if is_slide_model(model):
        slide_model = load_slide_model(model)
        if keep_artefacts:
            yield "--keep-artefacts has no effect: a slide-level model always sees all tissue."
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
    patches = Patches.stored(classifier.description["patches"])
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
