"""Folders of small slides, and what `init` and `check` make of them."""

import csv
from pathlib import Path

import numpy as np
import tifffile
import yaml
from PIL import Image

from scanshift.demo.tissue import section
from scanshift.pipeline.preflight.check import check
from scanshift.pipeline.preflight.init import init
from scanshift.pipeline.preflight.warnings import find_warnings
from scanshift.study.plan import load_study

TISSUE = section("folders", 256, ["Dermis", "SCC"]).pixels
# Fine grain, as real tissue has, which ways of reducing an image treat differently.
GRAINY = (TISSUE + np.random.default_rng(0).integers(-12, 13, (256, 256, 1))).clip(0, 255).astype(np.uint8)
APERIO = "Aperio Image Library v12\n256x256 (64x64) RAW|MPP = 0.5"


def placed(path):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    return Path(path)


def text(path, content=""):
    placed(path).write_text(content)


def picture(path, pixels=TISSUE, **options):
    Image.fromarray(pixels).save(placed(path), **options)


def slide(path, pixels=TISSUE, levels=(), mpp=0.5, **options):
    scale = {"resolution": (1e4 / mpp,) * 2, "resolutionunit": "centimeter"} if mpp else {}
    with tifffile.TiffWriter(placed(path)) as writer:
        writer.write(pixels, tile=(64, 64), metadata=None, **scale, **options)
        for level in levels:
            reduced = int("description" not in options)
            encoding = {key: options[key] for key in options.keys() & {"compression"}}
            writer.write(np.ascontiguousarray(level), tile=(64, 64), metadata=None, subfiletype=reduced, **encoding)


def averaged(pixels, factor):
    return np.asarray(Image.fromarray(pixels).reduce(factor))


def spoil(path):
    """Overwrites every tile's first bytes, and keeps the header."""
    with tifffile.TiffFile(path) as file:
        starts = file.pages[0].dataoffsets
    with open(path, "r+b") as stream:
        for start in starts:
            stream.seek(start)
            stream.write(bytes(20))


def rows_in(path):
    with open(path, encoding="utf-8-sig", newline="") as stream:
        return list(csv.DictReader(stream))


def begun(pattern=None):
    """Runs `init` on `slides`, and then `check`, which must accept it. Gives its words, the sheet and the study."""
    told = "\n".join(init(Path("slides"), Path(), pattern))
    check(load_study(["study.yaml"]))
    return told, rows_in("slides.csv"), yaml.safe_load(Path("study.yaml").read_text())


def checked(paths, columns=None, **settings):
    """The facts of a study in which each path's first folder is its scanner."""
    rows = [
        {"path": path, "scanner": Path(path).parts[0], "specimen": Path(path).stem, "split": "test"}
        | {column: values[number] for column, values in (columns or {}).items()}
        for number, path in enumerate(paths)
    ]
    with open("slides.csv", "w", newline="") as stream:
        writer = csv.DictWriter(stream, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    study = {"slides": "slides.csv", "patches": {"size": 32, "mpp": 0.5}} | settings
    Path("study.yaml").write_text(yaml.safe_dump(study, sort_keys=False))
    return check(load_study(["study.yaml"]))


def warned(*args, **settings):
    return "\n".join(find_warnings(checked(*args, **settings)))
