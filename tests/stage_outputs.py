"""What each costly stage gives for the small studies. Run this file after raising a number in `STAGES`."""

import json
import os
import tempfile
from collections import defaultdict
from contextlib import chdir
from pathlib import Path

import in_process
import numpy as np
import pandas as pd
import staged_study
import tifffile
from safetensors.numpy import load_file

from scanshift.base.digests import digest
from scanshift.base.keys import FIRST_VERSION, STAGES, StudyKeys, foundations
from scanshift.pipeline.planning.encoding import Encode, EncodeTissue
from scanshift.pipeline.planning.explain import MeasureAppearance
from scanshift.pipeline.versions import STAGES_OF

PINNED = Path(__file__).with_name("stage_outputs.json")
KINDS = (*in_process.COSTLY, MeasureAppearance)
TRAINED = {"train", "slide_train", "translator", "classifier"}  # whose rounding grows with each step


def arrays_in(file):
    """The numbers and labels of a stored file, by name. Pictures, timings and descriptions are left out."""
    if file.suffix in (".parquet", ".csv"):
        frame = pd.read_parquet(file) if file.suffix == ".parquet" else pd.read_csv(file)
        return {name: frame[name].to_numpy() for name in frame if "second" not in name}
    if file.suffix == ".json":
        tables = json.loads(file.read_text())
        rows = pd.DataFrame([row for table in ("slides", "registration") for row in tables.get(table, [])])
        return {name: rows[name].to_numpy() for name in rows}
    readers = {
        ".npy": lambda: {"": np.load(file)},
        ".tif": lambda: {"": tifffile.imread(file)},
        ".npz": lambda: dict(np.load(file)),
        ".safetensors": lambda: load_file(file),
    }
    return readers.get(file.suffix, dict)()


def summary(files):
    """A digest of names, shapes and labels, then the length of all numbers and three random projections of them."""
    arrays = {f"{file} {name}": own for file in sorted(files) for name, own in sorted(arrays_in(file).items())}
    # Some biases have no gradient but rounding, which Adam turns into full steps.
    steady = [own for name, own in arrays.items() if "bias" not in name]
    numeric = [own.astype(float).ravel() for own in steady if own.dtype.kind in "biuf" and own.size]
    layout = [(name, own.shape, own.dtype.kind in "biuf" or list(map(str, own))) for name, own in arrays.items()]
    values = np.nan_to_num(np.concatenate([own / max(1, np.abs(np.nan_to_num(own)).max()) for own in numeric]))
    projections = np.random.default_rng(0).normal(size=(3, len(values))) @ values
    return [digest(layout), *np.round([np.linalg.norm(values), *projections], 6).tolist()]


def outputs_in(folder):
    """The summary of each job of a study that has run, by stage."""
    found = defaultdict(dict)
    with chdir(folder):
        planner, _ = in_process.start()
        for job in planner.jobs(set(KINDS) - {Encode, EncodeTissue}):  # `features` gathers what those left
            stage = "features" if job.rule == "features" else STAGES_OF.get(job.script_name(), "appearance")
            files = [file for path in job.all_outputs() for file in (Path(path), *Path(path).rglob("*"))]
            if files := [file for file in files if file.is_file() and arrays_in(file)]:
                found[stage][f"{folder.name} {job.all_outputs()[0]}"] = summary(files)
        if slides := list(Path().glob("*.tif")):
            found["synthetic"]["slides"] = summary(slides)
    return found


def outputs_under(root):
    found = defaultdict(dict)
    for name in ("slides", "features"):
        for stage, jobs in outputs_in(root / name).items():
            found[stage] |= dict(sorted(jobs.items()))
    return found


def compute(root):
    for name, write in (("slides", staged_study.write), ("features", staged_study.write_features)):
        (root / name).mkdir()
        write(root / name)
        with chdir(root / name):
            StudyKeys(begun_by=FIRST_VERSION).save()  # tests/test_resampling.py pins the resampler of later studies
            in_process.run(in_process.start()[0], KINDS)
    return outputs_under(root)


def differences(stage, then, now):
    """The jobs whose outputs are not the same to rounding."""
    share = 1e-3 if stage in TRAINED or stage == "encoding" else 2e-4

    def same(a, b):
        return a and b and a[0] == b[0] and np.allclose(a[1:], b[1:], rtol=0, atol=share * a[1])

    return [job for job in sorted(then.keys() | now.keys()) if not same(then.get(job), now.get(job))]


def version(stage):
    return [STAGES[name] for name in foundations(stage)]


if __name__ == "__main__":
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    pinned = json.loads(PINNED.read_text()) if PINNED.exists() else {}
    with tempfile.TemporaryDirectory() as scratch:
        computed = compute(Path(scratch))
    if all(pinned.get(stage, {}).get("version") == version(stage) for stage in STAGES):
        raise SystemExit("No stage has a new version. Raise that of the stage whose output changed.")
    for stage, jobs in computed.items():
        old = pinned.get(stage, {})
        if old.get("version") != version(stage) or differences(stage, old["outputs"], jobs):
            print(f"Pinned {stage}.")  # which may only have had other inputs
            pinned[stage] = {"version": version(stage), "outputs": jobs}
    lines = [f" {json.dumps(stage)}: {json.dumps(pinned[stage])}" for stage in STAGES]
    PINNED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
