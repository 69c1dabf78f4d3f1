import threading

import numpy as np
import pytest
import timm
import torch
import transformers
from safetensors.torch import save_file

from scanshift.base.errors import InputError
from scanshift.calibration.inspection import grad_cam
from scanshift.demo.scanners import SCANNERS
from scanshift.demo.tissue import section
from scanshift.models.classifier import load_classifier, save_classifier
from scanshift.models.device import CPU, Device, claim, first_free
from scanshift.models.feeding import Feeder
from scanshift.models.inference import recording, run
from scanshift.models.training import Examples, balanced_steps, fit, new_classifier
from scanshift.models.weights import fetch, load_backbone
from scanshift.slides.arrays import PixelStore
from scanshift.stats import mmd_test
from scanshift.study.config import Compute
from scanshift.study.hardware import Request
from scanshift.study.settings import Encoder, Trainable

PATCHES = np.random.default_rng(0).integers(256, size=(70, 32, 32, 3), dtype=np.uint8)
IMAGES = torch.tensor(PATCHES).permute(0, 3, 1, 2).float()
HALF = {"mean": (0.5,) * 3, "std": (0.5,) * 3}


@pytest.fixture
def store(tmp_path):
    np.save(tmp_path / "a.npy", PATCHES)
    return PixelStore(tmp_path / "a.npy")


@pytest.mark.parametrize("scaling", ["normalised", "raw"])
@pytest.mark.parametrize(
    ("name", "options"),
    [("vit_base_patch16_224.dino", {"depth": 2, "embed_dim": 24}), ("resnext50_32x4d.a1h_in1k", {"layers": [1] * 4})],
)
def test_the_papers_architectures_load_from_a_file_and_give_timms_features(tmp_path, name, options, scaling):
    original = timm.create_model(name, num_classes=0, **options, **{"img_size": 32} if "vit" in name else {}).eval()
    save_file(original.state_dict(), tmp_path / "w.safetensors")
    encoder = Encoder(
        weights=str(tmp_path / "w.safetensors"), architecture=name, options=options, input_size=32, **HALF
    )
    fetch(encoder, 32, tmp_path / "stored")
    with torch.no_grad():
        expected = original(IMAGES[:4] / 127.5 - 1 if scaling == "normalised" else IMAGES[:4]).numpy()
    assert run(load_backbone(tmp_path / "stored", scaling), PATCHES[:4], CPU) == pytest.approx(
        expected, rel=1e-3, abs=1e-3
    )


def test_a_hugging_face_folder_gives_its_class_token_its_layers_and_grad_cam(tmp_path):
    config = transformers.Dinov2Config(
        hidden_size=16, num_hidden_layers=2, num_attention_heads=2, image_size=32, patch_size=8
    )
    (original := transformers.Dinov2Model(config).eval()).save_pretrained(tmp_path / "own")
    fetch(Encoder(weights=str(tmp_path / "own"), **HALF), 32, tmp_path / "stored")
    backbone = load_backbone(tmp_path / "stored", "normalised")
    with recording(backbone, np.array([1, 68])) as layers, torch.no_grad():
        features, expected = run(backbone, PATCHES, CPU), original(IMAGES / 127.5 - 1, output_hidden_states=True)
    assert features == pytest.approx(expected.last_hidden_state[:, 0].numpy(), abs=1e-4)
    assert next(iter(layers.values())) == pytest.approx(
        expected.hidden_states[1][[1, 68], 1:].mean(dim=1).numpy(), abs=1e-4
    )
    classifier = new_classifier(Trainable(), PATCHES.shape, ["a", "b"], "normalised", tmp_path / "stored", 0)
    cams = grad_cam(classifier, PATCHES[:5], CPU)
    assert cams.shape == (5, 4, 4) and cams.max() == 1


def test_a_network_that_cannot_be_loaded_is_an_error_and_never_random(tmp_path):
    save_file({"other": torch.zeros(1)}, tmp_path / "w.safetensors")
    for encoder in (
        Encoder(weights="no_such_net"),
        Encoder(weights=str(tmp_path / "w.safetensors"), architecture="test_resnet"),
    ):
        with pytest.raises(InputError, match="cannot be loaded"):
            fetch(encoder, 32, tmp_path / "stored")
    assert not (tmp_path / "stored").exists()


def test_batches_are_class_balanced_and_come_from_the_training_rows():
    labels = (np.arange(4000) % 20 == 0).astype(int)
    steps = balanced_steps(labels, np.arange(3200), 64, np.random.default_rng(0))
    assert steps.shape == (50, 64) and steps.max() < 3200 and labels[steps].mean() == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("device", [CPU, Device(torch.device("cpu"), bf16=True)], ids=["fp32", "bf16"])
def test_training_learns_keeps_the_best_restart_and_survives_storage(tmp_path, device):
    inputs = np.random.default_rng(0).normal(size=(600, 2)).astype(np.float32)
    labels, settings = (
        (inputs.prod(axis=1) > 0).astype(int),
        Trainable(hidden=6, restarts=4, epochs=25, learning_rate=0.02),
    )
    classifier = new_classifier(settings, inputs.shape, ["a", "b"], "normalised", None, 0)
    history = fit(classifier, Examples(inputs, labels, np.arange(400), np.arange(400, 600)), settings, device, 0)
    last = history[history["epoch"] == 25]
    assert last["f1"].nunique() > 1 and last["f1"][last["kept"]].item() == last["f1"].max() > 0.9
    save_classifier(classifier, tmp_path / "model")
    predicted = run(load_classifier(tmp_path / "model"), inputs[400:], device).argmax(axis=1)
    assert np.mean([np.mean(predicted[labels[400:] == k] == k) for k in (0, 1)]) == pytest.approx(
        last["accuracy"][last["kept"]].item()
    )


def test_bf16_inference_moves_mmd_by_less_than_a_hundredth(tmp_path):
    fetch(Encoder(weights="resnet18.a1_in1k"), 48, tmp_path / "stored")
    pixels = section("a", 700, ["Dermis", "SCC"]).pixels[158:542, 158:542]
    patches = pixels.reshape(8, 48, 8, 48, 3).swapaxes(1, 2).reshape(-1, 48, 48, 3)
    encoder, sides = load_backbone(tmp_path / "stored", "normalised"), [patches, SCANNERS["gt450"].recolour(patches)]
    exact, rounded = (
        mmd_test(*(run(encoder, side, Device(CPU.where, bf16)) for side in sides), n_resamples=1).statistic
        for bf16 in (False, True)
    )
    assert exact > 0.05 and 0 < abs(exact - rounded) < 0.01


@pytest.mark.parametrize("resident", [True, False])
def test_resident_and_streamed_batches_are_the_same(store, resident):
    steps = [np.array([5, 5, 69]), np.array([0, 3])]
    for batch, rows in zip(Feeder(store, CPU, resident=resident).batches(steps), steps, strict=True):
        assert np.array_equal(batch.numpy(), PATCHES[rows])


def test_a_missing_gpu_is_a_warning_or_an_error():
    with claim(Request(Compute(), asked_for_gpu=True)) as device:
        assert device.findings("job")["jobs"][0]["missed_gpu"]
    with pytest.raises(InputError, match="found no GPU"), claim(Request(Compute(gpu="required"))):
        pass


def test_jobs_spread_over_cards_and_wait_for_a_free_one(tmp_path):
    got = []

    def third():
        with first_free(["a", "b"], tmp_path) as card:
            got.append(card)

    waiting = threading.Thread(target=third)
    with first_free(["a", "b"], tmp_path) as first:
        with first_free(["a", "b"], tmp_path) as second:
            waiting.start()
            waiting.join(0.5)
            assert (first, second, got) == (0, 1, [])
        waiting.join()
    assert got == [1]
