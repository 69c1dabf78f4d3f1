"""No patch passes an encoder twice, and what is reused is what a second pass would give."""

import shutil
from contextlib import chdir
from types import SimpleNamespace

import in_process
import numpy as np
import pandas as pd
import pytest
from lab import STUDY, TINY, Lab, rows_of

from scanshift.base.sampling import subset
from scanshift.base.slide_cache import STUDY_CACHE, Entry, SlideCache
from scanshift.base.storage import read_findings
from scanshift.base.tables import read_layers
from scanshift.models import runner as runners
from scanshift.models.backbones import Backbone
from scanshift.models.device import CPU
from scanshift.models.inference import recording, run
from scanshift.models.loaders import open_network
from scanshift.models.runner import Runner
from scanshift.models.weights import load_backbone
from scanshift.pipeline.planning.causes import FindCauses
from scanshift.pipeline.planning.encoding import EncodeSample
from scanshift.pipeline.planning.explain import ScoreMatched
from scanshift.shift.matched_networks import FirstSideKnown
from scanshift.slides import read_ahead
from scanshift.slides.matched_pixels import open_pairs
from scanshift.slides.pixels import open_patches
from scanshift.slides.recutting import held_out_as_scanned
from scanshift.slides.streaming import Stream
from scanshift.study.settings import Encoder


@pytest.fixture(scope="module")
def counted(tmp_path_factory):
    """A study of a resampled scanner and a turned one, and each patch that its encoder saw, with the rule."""
    folder, seen = tmp_path_factory.mktemp("once"), []
    settings = {"models": {"head": STUDY["models"]["head"]}, "matching": {"max_per_specimen": 6}}
    settings["encoders"] = {"other": TINY | {"weights": "test_efficientnet"}, "tiny": TINY}
    Lab(folder, "", rows_of(["gt450", "p1000"]), **settings).generate()
    forward = Backbone.forward

    def counting(encoder, patches):
        seen.extend((rule, patch.numpy().tobytes()) for patch in patches)
        return forward(encoder, patches)

    with chdir(folder), pytest.MonkeyPatch.context() as patched:
        patched.setattr(Backbone, "forward", counting)
        planner, _ = in_process.start()
        for kind in dict.fromkeys(type(job) for job in in_process.due(planner)):
            rule = kind.rule
            in_process.run(planner, [kind])
    return folder, planner, pd.DataFrame(seen, columns=["rule", "patch"])


@pytest.fixture
def study(counted, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(counted[0], tmp_path / "study"))
    return counted[1]


def weights_of(job, encoder="tiny"):
    return load_backbone(f"results/weights/encoders/{encoder}", job.scaling)


def test_later_jobs_encode_no_patch_that_an_earlier_one_did(counted, study):
    seen = counted[2].groupby("rule")["patch"].agg(set)
    pairs = open_pairs(next(study.jobs([ScoreMatched])).pairs)[1]
    firsts, matches = ({patch.tobytes() for patch in pairs[np.arange(side, len(pairs), 2)]} for side in (0, 1))
    assert seen["encode_sample"].isdisjoint(seen["encode"])
    assert firsts <= seen["encode"] - seen["score_matched"] - seen["find_causes"]
    assert matches <= seen["score_matched"]


def test_the_layers_that_the_encoding_took_are_those_of_a_pass_of_their_own(study):
    for job in study.jobs([EncodeSample]):
        pixels, encoder = open_patches(job.patches)[1], weights_of(job, job.encoder)
        with recording(encoder, np.arange(len(pixels))) as wanted:
            run(encoder, pixels, CPU)
        found = read_layers(job.output("layers"))["encoder"]
        assert list(found) == list(wanted) != []
        for stage, values in wanted.items():
            np.testing.assert_allclose(found[stage], values, rtol=1e-4, atol=1e-6)


def test_matched_features_are_those_of_a_pass_over_both_sides(study):
    job = next(study.jobs([ScoreMatched]))
    index, pairs = open_pairs(job.pairs)
    for pixels in (pairs, held_out_as_scanned(pairs, index)[1]):
        encoder, runner = weights_of(job), Runner(pixels, CPU, STUDY_CACHE)
        found = runner.outputs(runner.register(encoder, job.encoders["tiny"], job.scaling))
        assert not runner.pace.patches
        np.testing.assert_allclose(found, run(encoder, pixels, CPU), rtol=1e-4, atol=1e-6)


def test_a_match_with_the_same_pixels_gets_the_very_same_features():
    known = SimpleNamespace(rows_at=lambda _: np.array([5, 6, 7]), read=lambda rows: rows[:, None] * 1.0)
    batch = np.array([10, 10, 20, 21, 30, 30])[:, None]
    found = FirstSideKnown(None, known).find(np.arange(6), batch, lambda patches: -patches)
    assert found[:, 0].tolist() == [5, 5, 6, -21, 7, 7]


def test_causes_are_the_same_without_the_cached_features(study):
    jobs = list(study.jobs([FindCauses]))
    before = [read_findings(job.output("findings"))["model_causes"] for job in jobs]
    shutil.rmtree("results/cache/outputs")
    shutil.rmtree("results/causes")
    assert in_process.run(in_process.start()[0], [FindCauses]) == {"find_causes"}
    assert [read_findings(job.output("findings"))["model_causes"] for job in jobs] == before


class Noise(Stream):
    patches = np.random.default_rng(0).integers(256, size=(48, 32, 32, 3), dtype=np.uint8)

    def describe(self, path, rows):
        return path, rows.tolist()

    def decode(self, path, rows):
        return iter(self.patches[rows])


@pytest.fixture
def sampling(tmp_path, monkeypatch):
    """A runner over two slides that come in several chunks, its encoder, and the sizes of the batches that ran."""
    monkeypatch.setattr(read_ahead, "MAX_CHUNK", 8)
    monkeypatch.setattr(runners, "MAX_ACTIVATIONS", 12)
    paths = np.repeat(["first", "second"], [30, 18])
    slides = Noise(pd.DataFrame({"path": paths, "specimen": paths}), Noise.patches.shape)
    runner, batches = Runner(slides, CPU, SlideCache(tmp_path / "cache")), []
    encoder = runner.register(open_network(Encoder(**TINY)), tmp_path / "weights")
    encoder.register_forward_pre_hook(lambda _, inputs: batches.append(len(inputs[0])))
    return runner, encoder, batches


@pytest.mark.parametrize(("announced", "computed_again"), [(np.arange(48), 0), (np.arange(0), 12)])
def test_layers_cost_a_second_pass_only_if_the_first_did_not_know_of_them(sampling, announced, computed_again):
    runner, encoder, batches = sampling
    runner.outputs(encoder, layers_of=announced)
    found, again = runner.layers(encoder, np.arange(48)), runner.layers(encoder, np.arange(48))
    assert sum(batches) == 48 + computed_again
    with recording(encoder, subset(np.arange(48), 12)) as wanted:
        run(encoder, runner.pixels, CPU)
    for stage, values in wanted.items():
        np.testing.assert_allclose(found[stage], values, rtol=1e-4, atol=1e-6)
        assert np.array_equal(found[stage], again[stage])


def test_layers_that_a_release_kept_whole_are_not_computed_again(sampling):
    runner, encoder, batches = sampling
    name = runner.name("layers", encoder, runner.pixels.key(subset(np.arange(48), 12)))
    runner.cache.put(name, Entry({"stages": ["stem"]}, {"stage_0": np.eye(12)}))
    assert np.array_equal(runner.layers(encoder, np.arange(48))["stem"], np.eye(12)) and not batches
