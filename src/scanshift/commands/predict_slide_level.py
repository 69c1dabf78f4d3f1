"""`scanshift predict` with a slide-level model: one score for all of a slide's tissue, and where the model looked."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from scanshift.base.digests import slug
from scanshift.base.errors import InputError
from scanshift.base.storage import whole, write_frame
from scanshift.commands.predictions import ALL_TISSUE, MAP_SIDE, encoder_of, require_scale, tiles, write_call
from scanshift.correction.deployment import InUse
from scanshift.models.device import Device
from scanshift.models.inference import run
from scanshift.models.slide_level.bags import PLACE, Bag, Reader, joined, read_feature_file
from scanshift.models.slide_level.models import SlideModel
from scanshift.models.slide_level.outputs import Output
from scanshift.models.slide_level.pictures import attention_map
from scanshift.slides.reader import SlideReader
from scanshift.slides.scanning import Scan
from scanshift.stats.calls import calls_of
from scanshift.study.settings import Patches
from scanshift.study.sheet import Slide
from scanshift.study.stored_features import is_feature_file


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
    return Patches.model_validate(model.description.get("patches", {}))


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
