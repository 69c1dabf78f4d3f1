"""A small study in a folder, as a user would keep one."""

import contextlib
import copy
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import pandas as pd
import pytest
import snakemake
import yaml

from scanshift.base.tables import read_tables
from scanshift.cli.run import snakemake_arguments
from scanshift.demo.cohort import generate
from scanshift.pipeline.warm.launch import ADDRESSES
from scanshift.pipeline.warm.servers import LAUNCHER
from scanshift.study.sheet import read_sheet

ROOT = Path(__file__).parents[1]
DATA = ROOT.parent / "shared" / "data"
SNAKEMAKE = str(Path(snakemake.__file__).with_name("__main__.py"))
needs_data = pytest.mark.skipif(not DATA.is_dir(), reason="the real images are not beside the checkout")

TINY = {"weights": "test_resnet", "random_weights": True}
STUDY = {
    "slides": "slides.csv",
    "annotations": "shapes.json",
    "classes": {"normal": ["Dermis", "Epidermis"], "tumor": ["SCC"]},
    "patches": {"size": 32, "mpp": 4.0},
    "encoders": {"tiny": TINY},
    "models": {
        "tuned": {"network": "test_resnet", "random_weights": True, "epochs": 1},
        "head": {"network": "mlp", "encoder": "tiny", "epochs": 2, "hidden": 8},
    },
    "n_resamples": 499,
    "bbsd": {"draws": 3},
    "mmd": {"patch_resamples": 49},
    "pad": {"epochs": 1, "hidden": 8},
    "matching": {"max_per_specimen": 3},
    "correction": {"methods": ["line", "quantile", "mean_shift", "ridge", "affine_colour", "colour_and_spectrum"]},
}
SPLITS = ["train"] * 3 + ["val"] + ["test"] * 4


def rows_of(scanners, splits=SPLITS):
    return [
        {"path": f"s{number}_{scanner}.tif", "scanner": scanner, "specimen": f"s{number}", "split": split}
        for scanner in scanners
        for number, split in enumerate(splits)
    ]


def tables_in(folder):
    return {path.name: path.read_text() for path in sorted(Path(folder, "results/tables").glob("*.csv"))}


def jobs_in(log):
    """The jobs that Snakemake's log announces, each as its rule and wildcards."""
    jobs = set()
    for rule, details in re.findall(r"^(?:local)?rule (\w+):\n((?:    .*\n)+)", log, re.MULTILINE):
        wildcards = "".join(re.findall(r"^    wildcards: (.*)", details, re.MULTILINE))
        values = [value for key, value in re.findall(r"(\w+)=([^,]+)", wildcards) if key != "root"]
        jobs.add(" ".join([rule, *values]))
    return jobs - {"all", "tables"}


def wait_for(condition, run):
    while not condition():
        assert run.poll() is None, "the run ended first"
        time.sleep(0.01)


class Lab:
    def __init__(self, folder, address, rows=(), base=STUDY, **settings):
        self.folder, self.address = Path(folder), address
        self.rows, self.study, self.log = list(rows), copy.deepcopy(base | settings), ""
        self.file, self.results = self.folder / "study.yaml", self.folder / "results"

    def write(self):
        pd.DataFrame(self.rows).to_csv(self.folder / "slides.csv", index=False)
        self.file.write_text(yaml.safe_dump(self.study, sort_keys=False))
        return self

    def generate(self, side=128):
        generate(read_sheet(self.write().folder / "slides.csv").slides, side, str(self.folder / "shapes.json"))
        return self

    def edit_coco(self, change):
        path = self.folder / "shapes.json"
        coco = json.loads(path.read_text())
        change(coco)
        path.write_text(json.dumps(coco))

    def copy_scanner(self, scanner, name, prefix="copy"):
        own = [row for row in self.rows if row["scanner"] == scanner]
        for row in own:
            shutil.copy(self.folder / row["path"], self.folder / f"{prefix}_{row['path']}")
        self.rows += [row | {"scanner": name, "path": f"{prefix}_{row['path']}"} for row in own]

        def change(coco):
            ids = {i["id"]: f"{prefix}{i['id']}" for i in coco["images"] if i["file_name"] in [r["path"] for r in own]}
            images = [i for i in coco["images"] if i["id"] in ids]
            coco["images"] += [{"id": ids[i["id"]], "file_name": f"{prefix}_{i['file_name']}"} for i in images]
            coco["annotations"] += [
                a | {"image_id": ids[a["image_id"]]} for a in coco["annotations"] if a["image_id"] in ids
            ]

        self.edit_coco(change)

    def run(self, *arguments, fails=False, where=None):
        """The jobs that ran, each as its rule and wildcards."""
        if self.rows:
            self.write()
        words = snakemake_arguments(self.file, [*map(str, arguments), "--cores", "2"])
        done = subprocess.run(
            [*LAUNCHER, sys.executable, SNAKEMAKE, *words],
            cwd=where or self.folder,
            env=os.environ | {ADDRESSES: self.address},
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        self.log = done.stdout
        outline = [line[:200] for line in self.log.splitlines() if not line.startswith(("    ", "["))]
        assert bool(done.returncode) == fails, "\n".join(outline[-50:])
        return jobs_in(self.log)

    @contextlib.contextmanager
    def start(self, *arguments):
        """The real command, in a process group and with job servers of its own. The block must make it end."""
        command = [sys.executable, "-m", "scanshift", "run", self.write().file, *arguments, "--cores", "2"]
        with (self.folder / "started.log").open("w") as log:
            # A shell starts background commands with Ctrl-C ignored, and their children inherit that.
            heeding = ["env", "--default-signal=INT", *command]
            run = subprocess.Popen(heeding, cwd=self.folder, start_new_session=True, stdout=log, stderr=log)
        try:
            yield run
            run.wait(120)
        except BaseException:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(run.pid, signal.SIGKILL)
            raise

    def encoded(self):
        """The cache's entries of features: one for each slide and encoder that was ever encoded."""
        return set(self.results.glob("cache/outputs/*/*.npz"))

    def table(self, name):
        return read_tables([self.results / "tables" / f"{name}.csv"])[name]

    def from_scratch(self):
        with tempfile.TemporaryDirectory() as elsewhere:
            self.run("tables", where=elsewhere)
            return tables_in(elsewhere)
