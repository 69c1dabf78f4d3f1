"""What an encoding job decodes, what it asks for, and what it says of its time."""

import os
import subprocess
from dataclasses import replace

import in_process
import numpy as np
import pytest
import staged_study
import torch
from lab import ROOT, rows_of
from test_fast_reading import Numbered

from scanshift.base import keys
from scanshift.base.errors import InputError
from scanshift.base.pace import Pace
from scanshift.base.slide_cache import SlideCache
from scanshift.demo.examples import write_model
from scanshift.models import encoding
from scanshift.models.device import CPU, claim
from scanshift.models.runner import Runner
from scanshift.pipeline import slurm_watch
from scanshift.pipeline.pace import paces_since, starvation
from scanshift.pipeline.planning import cardless, resources
from scanshift.pipeline.planning.encoding import Encode, EncodeSample
from scanshift.pipeline.planning.patches import Pixels, TileJob
from scanshift.pipeline.planning.planner import Planner
from scanshift.pipeline.planning.resources import Needs
from scanshift.pipeline.planning.scale import settled
from scanshift.pipeline.planning.sources import DownloadWeights, GenerateCohort
from scanshift.shift.result_warnings import require_one_precision
from scanshift.slides.appearance import colour_moments
from scanshift.slides.pixels import SlidePixels, open_patches
from scanshift.study.hardware import Request
from scanshift.study.plan import load_study


def planner_of(lab):
    study = load_study([lab.write().file])
    return Planner(study, ROOT / "scripts", Request(study.config.compute, True, "results/.records/precision.json"))


@pytest.mark.parametrize(
    ("begun_by", "named", "wanted"),
    [
        ("0.1.0", "auto", None),
        ("0.2.0", "auto", "lanczos"),
        ("0.1.0", "bilinear", "bilinear"),
        ("0.2.0", "pillow_lanczos", None),
    ],
)
def test_a_study_keeps_the_resampler_that_it_began_with_unless_it_names_one(
    cold_lab, monkeypatch, begun_by, named, wanted
):
    planner = planner_of(cold_lab(rows_of(["a", "b"]), patches={"size": 32, "mpp": 4.0, "resampler": named}))
    monkeypatch.setattr(keys.study_keys(), "begun_by", begun_by)
    assert settled(planner.study).resampler == wanted
    assert {job.patches.resampler for job in planner.possible_jobs([TileJob, Encode])} == {wanted}


class Sizes(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.sizes = []

    def forward(self, patches):
        self.sizes.append(len(patches))
        return patches.flatten(1).float()


def test_batches_are_full_across_chunks_and_never_span_two_slides(tmp_path):
    runner = Runner(Numbered(np.repeat(["first", "second"], [1100, 70])), CPU, SlideCache(tmp_path), threads=2)
    network = runner.register(Sizes(), tmp_path)
    assert np.array_equal(runner.outputs(network) @ [1, 256, 0], np.arange(1170))
    assert network.sizes == [64] * 17 + [12, 64, 6]
    assert runner.pace.patches == 1170 and 0 <= runner.pace.waited < runner.pace.seconds


def test_the_sample_takes_its_colours_from_the_encoding_and_the_job_tells_its_pace(tmp_path, monkeypatch):
    staged_study.write(tmp_path)
    monkeypatch.chdir(tmp_path)
    planner, _ = in_process.start()
    in_process.run(planner, (GenerateCohort, DownloadWeights, TileJob, Pixels, Encode))
    job = next(planner.jobs([EncodeSample]))
    index, pixels = open_patches(replace(job.patches, stored=None))
    wanted = colour_moments(pixels.batches())
    monkeypatch.setattr(SlidePixels, "opened", pytest.fail)
    found = encoding._moments(np.arange(len(index)), Runner(pixels, CPU, SlideCache(tmp_path / "results/cache")))
    assert np.allclose(found[0], wanted[0], atol=1e-12) and np.allclose(found[1], wanted[1], atol=1e-12)
    assert sum(pace.patches for pace in paces_since(0)) > len(index) and not paces_since(2e10)
    log = next((tmp_path / "results/logs/encode").rglob("*.log")).read_text()
    assert "patches a second" in log and "waiting for pixels from 1 reader." in log


def test_a_run_gives_advice_only_if_a_card_waited_long():
    starved = Pace(readers=4, on_a_card=True, patches=200_000, seconds=100, waited=50)
    advice = starvation([starved])
    assert "50% of the time" in advice and "2,000 patches a second" in advice and "compute: {readers: 10}" in advice
    for fed in ({"on_a_card": False}, {"seconds": 1000}, {"seconds": 10, "waited": 5}):
        assert starvation([replace(starved, **fed)]) is None
    assert starvation([]) is None


def test_a_job_asks_for_the_readers_that_its_encoders_can_use(cold_lab, monkeypatch):
    def readers(weights_mb, slides_mb=1e5, cores=None, **compute):
        planner = planner_of(cold_lab(rows_of(["a", "b"]), compute=compute))
        monkeypatch.setattr(
            resources, "megabytes", lambda paths: weights_mb if "weights" in next(iter(paths)) else slides_mb
        )
        return Needs(planner.study).card_readers(next(planner.possible_jobs([Encode])), cores)

    assert [readers(45), readers(1200), readers(4500), readers(45, slides_mb=10)] == [16, 9, 4, 1]
    assert [readers(1200, cores=48), readers(1200, readers=24)] == [48, 24]


def test_onnx_without_cuda_asks_for_no_card_gets_a_cpus_time_and_says_so(cold_lab, tmp_path, monkeypatch, caplog):
    write_model(tmp_path / "model.onnx")
    onnx = {"weights": str(tmp_path / "model.onnx"), "mean": [0] * 3, "std": [1] * 3}
    tiny = {"weights": "test_resnet", "random_weights": True}
    monkeypatch.setattr(resources, "_most_patches", lambda *_: 100_000)
    monkeypatch.chdir(tmp_path)

    def planned(has_cuda, **encoders):
        monkeypatch.setattr(cardless, "has_onnx_for_cards", lambda: has_cuda)
        planner = planner_of(cold_lab(rows_of(["a", "b"]), encoders=encoders, models={}, compute={"gpu": "required"}))
        needs, job = Needs(planner.study), next(planner.possible_jobs([Encode]))
        return job.request, "gpu" in needs.placement(job), needs.encoding_minutes(job, 1)

    assert planned(True, own=onnx)[1:] == (True, 15) and planned(False, own=onnx, tiny=tiny)[1:] == (True, 57)
    request, *asked = planned(False, own=onnx)
    with claim(request) as device:
        rows = [*device.findings("features", "a")["jobs"], {"job": "head", "scanner": "a", "precision": "bf16"}]
    assert asked == [False, 57] and rows[0]["device"] == "CPU" and "pip install onnxruntime-gpu" in caplog.text
    assert not os.path.exists(request.precision_record) and require_one_precision(rows) is None


def test_a_card_with_a_dash_is_asked_for_and_other_requests_get_a_way_round(cold_lab):
    def asked(**cluster):
        return Needs(planner_of(cold_lab(rows_of(["a", "b"]), cluster=cluster)).study).on_gpu

    assert asked(gpu_type="a100-80gb") == {"slurm_extra": "--gpus-per-node=a100-80gb:1"}
    for gres, advice in {
        "gpu:a100-80gb:1": "gpu_type: a100-80gb",
        "gpu:1,scratch:50": "SBATCH_GRES",
        "x": "NAME",
    }.items():
        with pytest.raises(InputError, match=advice):
            asked(gres=gres)


def test_a_job_in_a_hidden_partition_or_on_another_cluster_is_not_taken_for_finished(tmp_path, monkeypatch):
    squeue = """[ -z "$SQUEUE_PARTITION" ] || exit 0
case "$*" in *--all*--clusters=west*) printf 'CLUSTER: west\\n8|PENDING\\n';; *--all*) echo "7|RUNNING";; esac"""
    for name, body in {"sbatch": 'echo "$1"', "squeue": squeue}.items():
        (tmp_path / name).write_text(f"#!/bin/sh\n{body}\n")
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    monkeypatch.setenv("PATH", slurm_watch.install(tmp_path / "watch"))
    monkeypatch.setenv("SQUEUE_PARTITION", "other")
    for reply in ("7", "8;west", "9;west"):
        subprocess.run(["sbatch", reply], check=True, capture_output=True)
    listed = subprocess.check_output(["squeue", slurm_watch.STATUS_FORMAT], text=True)
    assert listed.split() == ["7|RUNNING", "8|PENDING", "9|UNKNOWN"]
