"""Writes the studies behind docs/results.md: python benchmarks/real_studies.py DATA OUT

That page says what DATA holds. Each study goes into a folder of its own under OUT.
"""

import sys
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import yaml
from PIL import Image

from scanshift.base.digests import derive_seed
from scanshift.demo.scanners import SCANNERS
from scanshift.study.splits import stratified_splits

SIDE = 64  # the colon photographs are reduced to this, so that one core trains a network in a minute or two
CLASSES = ["polyp", "low_grade_in", "high_grade_in", "adenocarcinoma"]
TEMPLATE = "serrated_adenoma"
SOURCES, TARGETS_ONLY = ("cs2", "gt450"), ("nz210", "p1000")
RESNET = {"network": "resnet18.a1_in1k", "epochs": 5, "batch_size": 32, "learning_rate": 0.0005}
HEAD = {"network": "mlp", "epochs": 30, "learning_rate": 0.001}


def write(folder: Path, sheet: pd.DataFrame | Path, **study: Any) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if isinstance(sheet, pd.DataFrame):
        sheet.to_csv(folder / "slides.csv", index=False)
    slides = str(sheet) if isinstance(sheet, Path) else "slides.csv"
    (folder / "study.yaml").write_text(yaml.safe_dump({"slides": slides, **study}, sort_keys=False))


def rendered(images: pd.DataFrame, scanner: str, folder: Path, seen_by: str | None = None) -> pd.DataFrame:
    """Real photographs through an imitated scanner."""
    paths = [folder / scanner / f"{Path(path).parent.name}_{Path(path).stem}.png" for path in images["path"]]
    (folder / scanner).mkdir(parents=True, exist_ok=True)
    for source, path in zip(images["path"], paths, strict=True):
        if not path.exists():
            small = Image.open(source).convert("RGB").resize((SIDE, SIDE), Image.Resampling.LANCZOS)
            rng = np.random.default_rng(derive_seed(path.name, scanner))
            Image.fromarray(SCANNERS[seen_by or scanner].imitate(np.asarray(small), rng)).save(path)
    return images.assign(path=paths, scanner=scanner)


def colon(data: Path, out: Path) -> None:
    images = pd.read_csv(data / "colon" / "images.csv", dtype=str)
    images["path"] = [data / "colon" / path for path in images["path"]]
    template = images[images["label"] == TEMPLATE].assign(label=None, organ="template")
    task = images[images["label"].isin(CLASSES) & ~images["specimen"].isin(template["specimen"])]
    splits = stratified_splits(task.groupby("specimen")["label"].max().to_dict(), seed=0)
    task = task.assign(split=task["specimen"].map(splits), organ="colon")
    views = {scanner: rendered(task, scanner, out / "images") for scanner in SOURCES}
    views |= {scanner: rendered(task[task["split"] == "test"], scanner, out / "images") for scanner in TARGETS_ONLY}
    common = {"classes": {name: [] for name in CLASSES}, "patches": {"size": SIDE, "mpp": None}}

    pair, sites = (
        [views["cs2"], views["gt450"]],
        {"source": "cs2", "target": "gt450", "template_organ": "template"},
    )
    arms = {"arms": ["none", "cross_organ", "reinhard", "macenko", "ceiling"], "max_compared": 300}
    sheet = pd.concat([*pair, rendered(template, "gt450", out / "images")])
    calibrated = {**common, "matching": {"enabled": False}, "cause": {"max_per_specimen": 2}, "pad": {"extractors": []}}
    write(
        out / "colon",
        sheet,
        **calibrated,
        calibration=sites | arms | {"classifier": RESNET, "gan": {"max_steps": 1500}},
        seed=[0, 1, 2],
    )

    oral = pd.DataFrame({"path": sorted((data / "oral").glob("*.jpg")), "specimen": "oral", "organ": "template"})
    sheet = pd.concat([*pair, rendered(oral, "gt450", out / "images", seen_by="cs2")]).assign(label=None)
    write(out / "oral", sheet, **calibrated | {"classes": {}}, calibration=sites | {"arms": ["reinhard"]})

    few = [view[view["specimen"].isin(task["specimen"].unique()[::2])] for view in pair]
    write(
        out / "corrected",
        pd.concat(few),
        **common,
        encoders={"resnet18": {"weights": "resnet18.a1_in1k"}},
        models={"head": HEAD | {"encoder": "resnet18"}},
        reference="cs2",
    )

    # Only the test specimens keep one name on all scanners, so that no time goes into matching the others.
    sheet = pd.concat(views.values())
    sheet["specimen"] = np.where(sheet["split"] == "test", sheet["specimen"], sheet["specimen"] + sheet["scanner"])
    write(
        out / "estimates",
        sheet,
        **common,
        encoders={"dinov2": {"weights": "facebook/dinov2-small", "input_size": 70, "as_published": False}},
        models={"fragile": RESNET | {"schedule": "cosine"}, "robust": HEAD | {"encoder": "dinov2"}},
        matching={"max_per_specimen": 100},
        pad={"extractors": []},
        cause={"max_per_specimen": 2, "max_patches": 100},
    )


def midog(data: Path, out: Path) -> None:
    sheet, patches = data / "midog21" / "slides.csv", {"size": 128, "mpp": None}
    encoders: dict[str, Any] = {name: {"weights": f"{name}.a1_in1k"} for name in ("resnet18", "resnet50")}
    encoders["dinov2_small"] = {"weights": "facebook/dinov2-small", "input_size": 126, "as_published": False}
    write(out / "midog", sheet, patches=patches, encoders=encoders, cause={"max_per_specimen": 4})

    rows = pd.read_csv(sheet, dtype=str).query("scanner != 'hamamatsu_s360'").drop(columns="label")
    rows["path"] = [sheet.parent / path for path in rows["path"]]
    cases = sorted(rows.loc[rows["scanner"] == "hamamatsu_xr", "specimen"].unique())
    held_out = rows["specimen"].isin(cases[::3])
    rows["organ"] = np.where(held_out, "held out", "breast")
    rows["split"] = np.where((rows["scanner"] == "hamamatsu_xr") & ~held_out, "test", "")
    sites = {"source": "aperio_cs2", "target": "hamamatsu_xr", "template_organ": "held out"}
    arms = {"arms": ["cross_organ", "reinhard", "macenko"], "max_compared": 200, "gan": {"max_steps": 1000}}
    write(
        out / "midog_calibration",
        rows,
        patches=patches,
        cause={"max_per_specimen": 4},
        calibration=sites | arms,
    )


if __name__ == "__main__":
    data, out = (Path(word).absolute() for word in sys.argv[1:])
    colon(data, out)
    midog(data, out)
    write(
        out / "cytology",
        data / "cytology" / "slides.csv",
        patches={"size": 224, "mpp": None, "max_per_slide": 30},
        cause={"max_per_specimen": 8},
        matching={"max_per_specimen": 8},
    )
