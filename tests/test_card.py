"""Every path that runs a network, on a pretend card. `make gpu-check` runs the same tests on a real one."""

import os
import warnings
from contextlib import contextmanager

import numpy as np
import pandas as pd
import pytest
import torch
from attention_models import WIDTH, bag, clam_like, export
from pretend_card import CUDA, pretend_card
from torch import nn

from scanshift.base.errors import InputError
from scanshift.base.slide_cache import SlideCache
from scanshift.base.storage import write_json
from scanshift.base.tables import with_matrix
from scanshift.calibration.arms import Augmentation
from scanshift.calibration.inspection import grad_cam
from scanshift.calibration.translator import Translator
from scanshift.correction.network import PixelNetwork
from scanshift.correction.pixel_module import in_front_of
from scanshift.demo.examples import write_model
from scanshift.models import cards
from scanshift.models.device import CPU, Device, claim, settled, validated_in
from scanshift.models.feeding import Feeder
from scanshift.models.inference import recording, run
from scanshift.models.loaders import open_network
from scanshift.models.programs import open_program
from scanshift.models.runner import Runner
from scanshift.models.slide_level.bags import Bag, Bags
from scanshift.models.slide_level.models import SlideModel, open_model
from scanshift.models.slide_level.training import train_attention
from scanshift.models.training import Examples, fit, new_classifier
from scanshift.models.weights import fetch
from scanshift.pipeline.conclusions import conclude
from scanshift.shift.discriminator import pad
from scanshift.shift.result_warnings import device_warnings
from scanshift.slides import read_ahead
from scanshift.slides.arrays import PixelStore
from scanshift.slides.streaming import Stream
from scanshift.study.calibration import Gan
from scanshift.study.config import Compute, Pad
from scanshift.study.hardware import Request, has_onnx_for_cards
from scanshift.study.settings import Encoder, Model, Trainable
from scanshift.study.sheet import Slide
from scanshift.transforms.pixels import ColourAndSpectrum

IS_REAL = bool(os.getenv("SCANSHIFT_REAL_CARD"))
LABELS = np.arange(48) % 2
PATCHES = (np.random.default_rng(0).integers(100, size=(48, 32, 32, 3)) + 120 * LABELS[:, None, None, None]).astype(
    "u1"
)
TINY = Encoder(weights="test_resnet", random_weights=True)
HALF = {"mean": (0.5,) * 3, "std": (0.5,) * 3}
both_precisions = pytest.mark.parametrize("bf16", [False, True], ids=["fp32", "bf16"])


@contextmanager
def card(bf16=False):
    if IS_REAL:
        with claim(Request(Compute(gpu="required", precision="bf16" if bf16 else "fp32"))) as device:
            yield device
    else:
        with pretend_card():
            yield Device(CUDA, bf16)


def assert_alike(found, wanted, bf16=False):
    assert np.abs(found - wanted).max() <= (0.1 if bf16 else 0.002) * np.abs(wanted).max()


@pytest.fixture
def store(tmp_path):
    np.save(tmp_path / "patches.npy", PATCHES)
    return PixelStore(tmp_path / "patches.npy")


def test_the_card_refuses_what_cuda_refuses():
    with card() as device:
        there = torch.ones(3, device=device.where)
        with pytest.raises(RuntimeError):
            there + torch.ones(3)
        with pytest.raises(TypeError):
            there.numpy()
        assert (there * 2).cpu().numpy().tolist() == [2, 2, 2]


@both_precisions
@pytest.mark.parametrize("name", ["test_resnet", "test_vit"])
def test_an_encoder_gives_the_cpus_features_and_layers(name, bf16, store):
    def encoded(device):
        encoder = open_network(Encoder(weights=name, random_weights=True))
        with recording(encoder, np.array([1, 40])) as layers:
            features = run(encoder, store, device)
        return features, np.hstack(list(layers.values()))

    wanted = encoded(CPU)
    with card(bf16) as device:
        found = encoded(device)
    for own, other in zip(found, wanted, strict=True):
        assert_alike(own, other, bf16)


@both_precisions
@pytest.mark.parametrize("kind", ["tuned", "pixels", "features"])
def test_each_kind_of_classifier_learns(kind, bf16, store, tmp_path):
    weights, settings = None, Trainable(epochs=4, batch_size=16, hidden=8, learning_rate=0.003)
    if kind == "tuned":
        fetch(TINY, 32, weights := tmp_path / "weights")
        settings = settings.model_copy(update={"epochs": 10})
    inputs = (PATCHES[:, 0, :, 0] / 32 - 3).astype(np.float32) if kind == "features" else store
    classifier = new_classifier(settings, inputs.shape, ["a", "b"], "normalised", weights, 0)
    with card(bf16) as device:
        fit(classifier, Examples(inputs, LABELS, np.arange(40), np.arange(40, 48)), settings, device, 0)
        assert (run(classifier, inputs, device).argmax(axis=1) == LABELS).mean() > 0.9
        if kind == "tuned":
            assert np.isfinite(grad_cam(classifier, PATCHES[:2], device)).all()


def test_slides_stream_to_the_card_through_one_buffer_and_give_the_cpus_features(tmp_path, monkeypatch):
    class Slides(Stream):
        def describe(self, path, rows):
            return path, rows.tolist()

        def decode(self, path, rows):
            return iter(PATCHES[rows])

    monkeypatch.setattr(read_ahead, "MAX_CHUNK", 4)  # so that the buffer is written over several times
    paths = np.repeat(["a", "b"], [30, 18])
    slides, encoder = Slides(pd.DataFrame({"path": paths, "specimen": paths}), PATCHES.shape), open_network(TINY)
    sampled = np.array([1, 29, 40])
    with recording(encoder, sampled) as layers:
        wanted = run(encoder, PATCHES, CPU)
    with card() as device:
        runner = Runner(slides, device, SlideCache(tmp_path), threads=2)
        assert_alike(runner.outputs(runner.register(encoder, tmp_path), layers_of=sampled), wanted)
        assert_alike(np.hstack(list(runner.layers(encoder, sampled).values())), np.hstack(list(layers.values())))
        assert_alike(run(encoder, slides, device, threads=2), wanted)
    assert runner.pace.on_a_card and runner.pace.patches == 48


def test_onnx_runs_on_the_card_or_says_why_not(tmp_path, caplog):
    write_model(tmp_path / "model.onnx")
    program = open_program(tmp_path / "model.onnx")
    with card() as device:
        program(torch.ones(5, 16, device=device.where))
    assert program.is_on_a_card == (IS_REAL and has_onnx_for_cards())
    assert program.is_on_a_card != ("runs on the CPU" in caplog.text)


def test_augmentation_stays_on_the_card():
    with card() as device:
        augmented = Augmentation(0.1, True, device, 0)(torch.tensor(PATCHES, device=device.where))
        assert augmented.device == device.where and not np.array_equal(augmented.cpu().numpy(), PATCHES)


def test_the_discriminator_tells_two_scanners_apart():
    about = pd.DataFrame({"unit": np.arange(60).astype(str), "split": np.repeat(["train", "val", "test"], 20)})
    features = np.random.default_rng(0).normal(size=(60, 4)).astype(np.float32)
    frames = {name: with_matrix(about, "feature", features + shift) for name, shift in (("a", 0), ("b", 9))}
    with card(bf16=True) as device:
        found = pad(frames, Pad(epochs=10, hidden=8, learning_rate=0.02), device, 0)
    assert found["pad"][0]["pad"] > 0.9


@both_precisions
def test_the_cyclegan_trains_resumes_and_translates(bf16, store, tmp_path):
    sites = (store, np.arange(0, 48, 2)), (store, np.arange(1, 48, 2))
    small = {"width": 4, "blocks": 1, "discriminator_width": 4, "discriminator_layers": 1, "check_every": 2}
    for steps in (2, 4):
        with card(bf16) as device:
            translator = Translator(Gan(**small, min_steps=2, max_steps=steps), device, 0, tmp_path / "gan", "one")
            assert translator.fit(*sites).transform(PATCHES).shape == PATCHES.shape
    assert [row["step"] for row in translator.findings["calibration_training"]] == [2, 4]


@both_precisions
def test_a_correction_of_pixels_runs_on_the_card_in_front_of_the_network(bf16):
    correction, encoder = ColourAndSpectrum().fit(PATCHES, PATCHES[..., ::-1] // 2 + 40), open_network(TINY)
    wanted = run(encoder, correction.transform(PATCHES), CPU)
    with card(bf16) as device, in_front_of(encoder, correction, device.where):
        assert_alike(run(encoder, PATCHES, device), wanted, bf16=True)  # levels are rounded twice


@both_precisions
def test_the_correction_network_trains_and_runs_on_the_card(bf16):
    encoder = open_network(TINY)
    with card(bf16) as device:
        fitted = PixelNetwork.tuned_on([encoder], device, steps=3).fit(PATCHES[:8], PATCHES[:8] // 2 + 40)
    wanted = fitted.transform(PATCHES[:8])
    with card(bf16) as device:
        fitted.network.to(device.where)
        assert np.abs(fitted.transform(PATCHES[:8]).astype(int) - wanted).max() <= 1
    assert np.abs(wanted.astype(int) - (PATCHES[:8] // 2 + 40)).mean() < 4


@pytest.mark.parametrize("suffix", ["pt2", "onnx"])
def test_users_programs_give_the_cpus_outputs(suffix, tmp_path):
    torch.manual_seed(0)
    network = nn.Sequential(nn.Conv2d(3, 4, 3), nn.AdaptiveAvgPool2d(1), nn.Flatten()).eval()
    on_patches = torch.export.export(network, (torch.zeros(4, 3, 32, 32),))
    torch.export.save(on_patches, tmp_path / "patch.pt2")
    on_slides = export(clam_like(), tmp_path / "mil.pt2", torch.ones(9, WIDTH))
    for name, program in (("patch", on_patches), ("mil", on_slides)) if suffix == "onnx" else ():
        torch.onnx.export(program, f=tmp_path / f"{name}.onnx", verbose=False)
    encoder = open_network(Encoder(weights=str(tmp_path / f"patch.{suffix}"), **HALF))
    model = open_model(tmp_path / f"mil.{suffix}", WIDTH)
    features, scores = run(encoder, PATCHES, CPU), model.scores([bag(1)])
    with card(bf16=True) as device:
        assert_alike(run(encoder, PATCHES, device), features)
        assert_alike(model.scores([bag(1)], device), scores)


def test_abmil_trains_and_attends():
    classes = {"normal": [], "tumor": []}
    slides = [Slide(str(n), "", "a", str(n), str(n), "train", label=list(classes)[n % 2]) for n in range(16)]
    bags = Bags(slides, lambda slide: Bag(bag(int(slide.path)), pd.DataFrame()), classes)
    settings = Model(network="abmil", hidden=8, epochs=8, learning_rate=0.02)
    with card(bf16=True) as device:
        model = SlideModel.of(train_attention(bags, list(classes), settings, device, 0)[0])
        normal, tumour = model.scores([bag(100), bag(101)], device)
        assert tumour > normal and model.read(bag(101), device).attention.sum() == pytest.approx(1)


class Hungry(nn.Module):
    """Takes `width` floats of memory for each patch, and notes the sizes of the batches that it completes."""

    def __init__(self, width):
        super().__init__()
        self.width, self.sizes = width, []

    def forward(self, patches):
        means = patches.flatten(1)[:, :1].float().repeat(1, self.width).mean(dim=1, keepdim=True)
        self.sizes.append(len(patches))
        return means


def test_batches_follow_the_network_and_the_card(store):
    def largest(width, memory):
        network = Hungry(width)
        with pretend_card(memory):
            run(network, store, Device(CUDA))
        return max(network.sizes[2:])  # after the trial

    assert [largest(2**16, 2**23), largest(2**17, 2**23), largest(2**16, 2**24)] == [8, 4, 16]


def test_batches_halve_when_memory_runs_out_and_lose_no_patch(store, caplog):
    network = Hungry(2**16)
    with pretend_card(2**25) as memory:
        memory.limit = 2**22
        found = run(network, store, Device(CUDA))
    assert found[:, 0].tolist() == PATCHES[:, 0, 0, 0].tolist() and network.sizes[2:] == [8] * 6
    assert "Batches now hold 8" in caplog.text


def test_training_in_pieces_gives_the_weights_of_whole_batches(caplog):
    inputs = np.random.default_rng(0).normal(size=(512, 2)).astype(np.float32)
    settings = Trainable(epochs=2, batch_size=256, hidden=1024, restarts=1)

    def trained(limit):
        classifier = new_classifier(settings, inputs.shape, ["a", "b"], "normalised", None, 0)
        with pretend_card(limit):
            examples = Examples(inputs, (inputs[:, 0] > 0).astype(int), np.arange(512), np.arange(8))
            fit(classifier, examples, settings, Device(CUDA), 0)
            return run(classifier, inputs[:8], Device(CUDA))

    whole = trained(2**30)
    assert "pieces" not in caplog.text
    assert_alike(trained(2**21), whole)
    assert "pieces" in caplog.text


def test_two_feeders_together_leave_half_of_the_card(store):
    with pretend_card(3 * PATCHES.nbytes):
        assert Feeder(store, Device(CUDA)).resident is not None
        assert Feeder(store, Device(CUDA), sharing=2).resident is None


@pytest.mark.parametrize(("capability", "runs"), [((6, 0), False), ((7, 0), False), ((7, 5), True), ((8, 9), True)])
def test_a_card_without_kernels_is_named(capability, runs, monkeypatch):
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120"])
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda card: capability)
    monkeypatch.setattr(torch.cuda, "get_device_name", lambda card: "V100")
    if runs:
        assert cards.require_kernels(CUDA) is None
    else:
        with pytest.raises(InputError, match=r"no kernels for the V100.*CUDA 12\.6"):
            cards.require_kernels(CUDA)


def test_an_old_driver_is_not_taken_for_a_missing_card(monkeypatch):
    def unavailable():
        warnings.warn("CUDA initialization: The NVIDIA driver is too old (found 12020). Please update", stacklevel=1)

    monkeypatch.setattr(torch.cuda, "is_available", unavailable)
    monkeypatch.setattr(cards, "count_gpus", lambda: 1)
    with pytest.raises(InputError, match=r"driver is too old \(found 12020\)\. Install"), claim(Request(Compute())):
        pass
    with claim(Request(Compute(gpu="never"))) as device:
        assert not device.is_cuda


def test_the_first_job_settles_the_precision_for_all(tmp_path):
    assert [settled(tmp_path / "on_a_cpu.json", best) for best in ("fp32", "bf16")] == ["fp32", "fp32"]
    record = tmp_path / "on_a_card.json"
    assert settled(record, "bf16") == "bf16"
    with pytest.raises(InputError, match="precision: fp32"), claim(Request(Compute(gpu="never"), False, str(record))):
        pass
    with claim(Request(Compute(gpu="never", precision="fp32"), False, str(record))) as device:
        assert not device.bf16
    assert sorted(path.name for path in tmp_path.iterdir()) == ["on_a_card.json", "on_a_cpu.json"]


def job(scanner, device="A100", precision="bf16"):
    return {"job": f"features on {scanner}", "scanner": scanner, "device": device, "precision": precision}


def test_two_precisions_are_refused_and_devices_that_go_with_the_scanner_are_named():
    with pytest.raises(InputError, match="features on old in bf16 and features on new in fp32"):
        conclude({"jobs": [job("old"), job("new", precision="fp32")]}, 0.05)
    assert not list(device_warnings([job(name, card) for name in ("old", "new") for card in ("A100", "H100")]))
    assert "new on 'H100'; old on 'A100'" in next(device_warnings([job("old"), job("new", "H100")]))


def test_a_model_is_applied_in_the_precision_that_it_was_judged_in(tmp_path):
    model = tmp_path / "results/models/net/old"
    assert validated_in(model) == "fp32"
    (tmp_path / "results/tables").mkdir(parents=True)
    write_json(tmp_path / "results/provenance.json", {"jobs": [job("old"), {"job": "training", "precision": "fp32"}]})
    assert validated_in(model) == "bf16"
