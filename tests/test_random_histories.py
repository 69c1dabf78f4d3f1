"""Whatever happens to a study's files and folder, one run then gives the tables of a run from scratch.

The suite walks one seeded history. `SCANSHIFT_HISTORIES=20` walks more.
"""

import json
import os
import random
import shutil
import sys
import time
from contextlib import chdir
from pathlib import Path

import in_process
import numpy as np
import pandas as pd
import pytest
import tifffile
import yaml
from lab import tables_in
from safetensors.numpy import load_file, save_file

from scanshift.base import file_identity, records
from scanshift.demo.tissue import section

FACTORY = """import torch


class Colours(torch.nn.Module):
    def forward(self, patches):
        return torch.cat([patches.mean((2, 3)), patches.std((2, 3)) * {}], 1)


def classifier():
    return torch.nn.Sequential(Colours(), torch.nn.Linear(6, 64), torch.nn.Linear(64, 2))
"""
STUDY = {
    "slides": "slides.csv",
    "reference": "a",
    "classes": {"benign": [], "tumor": []},
    "patches": {"size": 16, "mpp": 4.0, "min_tissue_share": 0},
    "encoders": {"colours": {"factory": "history_nets:Colours"}},
    "models": {
        "own": {"factory": "history_nets:classifier", "checkpoint": "own.safetensors"},
        "pixels": {"network": "mlp", "hidden": 2, "epochs": 1, "restarts": 1, "input_size": 4},
    },
    "n_resamples": 19,
    "bbsd": {"draws": 1},
    "mmd": {"patch_resamples": 19},
    "pad": {"extractors": []},
    "matching": {"enabled": False},
    "correction": {"enabled": False},
}
SPLITS = ["train", "train", "val", "val", "test", "test", "test", "test"]


class History:
    """A study in `folder`, with its results in `folder/out`. Each edit keeps the file's size, and most its time."""

    def __init__(self, folder, seed):
        self.folder, self.rng = folder, random.Random(seed)
        (folder / "out/.snakemake").mkdir(parents=True)
        self.rows = [
            {"path": f"{scanner}{number}.tif", "scanner": scanner, "specimen": f"s{number}", "split": split}
            | {"annotation": f"{scanner}{number}.geojson"}
            for scanner in "ab"
            for number, split in enumerate(SPLITS)
        ]
        for row in self.rows:
            pixels = section(row["path"], 96, ["Dermis"]).pixels[32:64, 32:64]
            tags = {"resolution": (2500, 2500), "resolutionunit": "centimeter"}
            tifffile.imwrite(folder / row["path"], pixels, photometric="rgb", **tags)
            self.annotate(row, ["benign", "tumor "])
        (folder / "history_nets.py").write_text(FACTORY.format(1))
        shapes = {"1.weight": (64, 6), "1.bias": 64, "2.weight": (2, 64), "2.bias": 2}
        weights = {name: np.random.default_rng(0).normal(0, 0.2, shape).astype("f4") for name, shape in shapes.items()}
        save_file(weights, folder / "own.safetensors")
        (folder / "study.yaml").write_text(yaml.safe_dump(STUDY))

    def annotate(self, row, names):
        shapes = [
            {
                "type": "Feature",
                "properties": {"classification": {"name": name}},
                "geometry": {"type": "Polygon", "coordinates": [[[x, 0], [x + 16, 0], [x + 16, 32], [x, 32], [x, 0]]]},
            }
            for x, name in zip((0, 16), names, strict=True)
        ]
        (self.folder / row["annotation"]).write_text(json.dumps({"type": "FeatureCollection", "features": shapes}))

    def tested(self):
        return self.rng.choice([row for row in self.rows if row["split"] == "test"])

    def keeping_its_time(self, name, edit):
        before = (self.folder / name).stat()
        edit(self.folder / name)
        os.utime(self.folder / name, ns=(before.st_atime_ns, before.st_mtime_ns))

    def paint_on_a_slide(self):
        """Between two of the sampled blocks."""
        path = self.folder / self.tested()["path"]
        stored, before = bytearray(path.read_bytes()), file_identity.sample(path)
        start = (len(stored) - file_identity.BLOCK) * self.rng.randrange(10, 25) // (file_identity.BLOCKS - 1) + 10
        stored[start : start + 60] = self.rng.randbytes(60)
        path.write_bytes(stored)
        assert file_identity.sample(path) == before

    def swap_labels(self):
        row = self.tested()
        shapes = json.loads((self.folder / row["annotation"]).read_text())["features"]
        names = [shape["properties"]["classification"]["name"] for shape in shapes]
        self.keeping_its_time(row["annotation"], lambda _: self.annotate(row, names[::-1]))

    def retrain_the_head(self):
        weights = load_file(self.folder / "own.safetensors")
        weights["2.bias"] = weights["2.bias"] + np.float32([1, 0])
        self.keeping_its_time("own.safetensors", lambda path: save_file(weights, path))

    def edit_the_factory(self):
        code = FACTORY.format(self.rng.randrange(2, 10))
        self.keeping_its_time("history_nets.py", lambda path: path.write_text(code))

    def remove_a_slide(self):
        self.rows.remove(self.tested())

    def move(self):
        self.folder = self.folder.rename(f"{self.folder}m")

    def copy(self):
        self.folder = shutil.copytree(self.folder, Path(f"{self.folder}c"))

    def date_results_ahead(self):
        for path in (self.folder / "out").rglob("*"):
            os.utime(path, (time.time() + self.rng.uniform(0, 10**6),) * 2)

    def damage(self, *patterns):
        """Two files for each pattern: emptied, cut short, with a bit flipped, or deleted."""
        for pattern in patterns:
            files = sorted(file for file in (self.folder / "out").glob(pattern) if file.is_file())
            for file in self.rng.sample(files, min(2, len(files))):
                stored = bytearray(file.read_bytes() or b"?")
                place, kind = self.rng.randrange(len(stored)), self.rng.randrange(5)
                stored[place] ^= 1 << self.rng.randrange(8)
                file.write_bytes([b"", stored[:place], stored, stored, b""][kind])
                if kind == 4:
                    file.unlink()

    def damage_bookkeeping(self):
        self.damage("results/.records/*.json", "results/.records/*/**/*", ".snakemake/scanshift/**/*")

    def damage_the_cache(self):
        self.damage(*(f"results/cache/{kind}/*/*" for kind in ("outputs", "tiles", "appearance", "layers", "stores")))
        self.damage("results/features/*/*")

    def damage_results(self):
        self.damage("results/patches/*.npy", "results/shards/**/*", "results/models/**/*", "results/tables/*.csv")

    def run(self, out):
        pd.DataFrame(self.rows).to_csv(self.folder / "slides.csv", index=False)
        sys.modules.pop("history_nets", None)
        with chdir(out):
            ran = in_process.run(in_process.start(self.folder / "study.yaml")[0])
        return ran, tables_in(out)


EDITS = ["paint_on_a_slide", "swap_labels", "retrain_the_head", "edit_the_factory", "remove_a_slide"]
ACCIDENTS = ["move", "copy", "date_results_ahead", "damage_bookkeeping", "damage_the_cache", "damage_results"]


@pytest.mark.parametrize("seed", range(int(os.getenv("SCANSHIFT_HISTORIES", 1))))
def test_after_random_edits_moves_and_damage_one_run_gives_the_tables_of_a_fresh_one(tmp_path, monkeypatch, seed):
    # These small files count as large ones, of which a sample misses most.
    for module, name, value in ((file_identity, "BLOCK", 4), (file_identity, "WHOLE", 128), (records, "WHOLE", 128)):
        monkeypatch.setattr(module, name, value)
    monkeypatch.setattr(file_identity, "LARGE_SLIDE", 128)
    monkeypatch.setattr(sys, "path", list(sys.path))
    history = History(tmp_path / "study", seed)
    _, fresh = history.run(history.folder / "out")
    events = [*EDITS, *ACCIDENTS, *ACCIDENTS[3:]]
    history.rng.shuffle(events)
    while events:
        happened = [events.pop() for _ in range(min(len(events), history.rng.randint(1, 3)))]
        for event in happened:
            getattr(history, event)()
        _, tables = history.run(history.folder / "out")
        if set(happened) & set(EDITS):
            (elsewhere := tmp_path / f"fresh{len(events)}").mkdir()
            before, (_, fresh) = fresh, history.run(elsewhere)
            assert fresh != before, f"{happened} changed no table"
        assert [name for name in fresh if tables[name] != fresh[name]] == [], happened
    history.copy()
    assert history.run(history.folder / "out")[0] == set()
