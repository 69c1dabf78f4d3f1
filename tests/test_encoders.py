"""Published encoders, judged by stand-ins: the real weights are gated."""

import json

import httpx2
import huggingface_hub
import numpy as np
import pytest
import timm
import torch
from huggingface_hub import errors
from safetensors.torch import load_file
from stand_ins import PUBLISHED, SMALL, saved, stirred, textured

from scanshift.base.errors import InputError
from scanshift.models.device import CPU
from scanshift.models.inference import run
from scanshift.models.loaders import open_network
from scanshift.models.weights import fetch, load_backbone
from scanshift.study.config_files import merge_layers, validate
from scanshift.study.presets import PRESETS
from scanshift.study.settings import Encoder, Trainable

PATCHES = textured(2, 256)
ROUNDING = 0.006  # Pillow rounds a resized patch to whole levels


def features(encoder, folder, patches=PATCHES):
    fetch(encoder, patches.shape[1], folder / "stored")
    return run(load_backbone(folder / "stored", "normalised"), patches, CPU)


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A folder that stands for the hub."""

    def download(repository, name, revision=None):
        path = tmp_path / "hub" / repository / name
        if not path.exists():
            raise errors.EntryNotFoundError(name)
        return str(path)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return tmp_path / "hub"


def test_every_preset_has_a_stand_in():
    assert PRESETS.keys() == {*PUBLISHED, "clam-resnet50"}  # which test_deployed_models.py has


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_preset_gives_the_publishers_embedding_by_id_from_a_folder_and_from_a_file(name, hub, tmp_path):
    published = PUBLISHED[name]
    network, folder = published.build(), hub / published.repository
    file = published.publish(network, folder)
    by_id = features(Encoder(weights=f"hf-hub:{published.repository}"), tmp_path)
    assert relative_error(by_id, published.embedding(network, PATCHES)) < ROUNDING
    seen = load_backbone(tmp_path / "stored", "normalised").preprocess(torch.tensor(PATCHES))
    levels = (seen - published.images(PATCHES)).abs() * 255 * torch.tensor(published.normalise.std).view(3, 1, 1)
    assert levels.mean() < 0.4  # embeddings alone would hardly show another way of resizing
    in_folder = Encoder(weights=str(folder), preset=name)
    as_file = Encoder(weights=str(file), preset=name, options=published.small)
    for encoder in (in_folder, as_file):
        assert run(open_network(encoder), PATCHES, CPU) == pytest.approx(by_id, abs=1e-5)


@pytest.mark.parametrize("name", ["uni2-h", "h0-mini", "hibou-l"])
def test_a_preset_at_full_size_has_the_published_number_of_parameters(name):
    published = {"uni2-h": 681, "h0-mini": 86, "hibou-l": 304}
    with torch.device("meta"):
        body = open_network(Encoder(preset=name, random_weights=True)).body
    millions = sum(parameter.numel() for parameter in body.parameters()) / 1e6
    assert millions == pytest.approx(published[name], abs=1) and published[name] == PRESETS[name].parameters


def test_hibous_file_in_the_layout_of_dinov2_keeps_its_registers(tmp_path):
    hibou = PUBLISHED["hibou-b"]
    network = hibou.build()
    own = hibou.publish(network, tmp_path / "hibou")

    given, block = load_file(own), "encoder.layer.0."
    names = {
        "embeddings.position_embeddings": "pos_embed",
        "embeddings.patch_embeddings.projection": "patch_embed.proj",
        "embeddings.": "",
        "attention.output.dense": "attn.proj",
        "layer_scale1.lambda1": "ls1.gamma",
        "layer_scale2.lambda1": "ls2.gamma",
        "weights_in": "w12",
        "weights_out": "w3",
        "layernorm": "norm",
        block: "blocks.0.",
    }
    tensors = {}
    for kind in ("weight", "bias"):
        parts = [given.pop(f"{block}attention.attention.{part}.{kind}") for part in ("query", "key", "value")]
        tensors[f"blocks.0.attn.qkv.{kind}"] = torch.cat(parts)
    for name, tensor in given.items():
        for old, new in names.items():
            name = name.replace(old, new)
        tensors[name] = tensor
    torch.save(tensors, tmp_path / "hibou-b.pth")
    found = features(Encoder(weights=str(tmp_path / "hibou-b.pth"), preset="hibou-b", options=SMALL), tmp_path)
    assert relative_error(found, hibou.embedding(network, PATCHES)) < ROUNDING


def test_settings_override_a_preset_and_a_mean_leaves_out_registers(tmp_path):
    virchow = PUBLISHED["virchow2"]
    network, patches = virchow.build(), textured(2, 224)
    virchow.publish(network, tmp_path / "v")
    with torch.no_grad():
        tokens = network(torch.tensor(patches).permute(0, 3, 1, 2) / 127.5 - 1).numpy()
    own = {"weights": str(tmp_path / "v"), "preset": "Virchow2", "mean": [0.5] * 3, "std": [0.5] * 3}
    for pooling, expected in (("class_token", tokens[:, 0]), ("mean", tokens[:, 5:].mean(axis=1))):
        assert run(open_network(Encoder(**own, pooling=pooling)), patches, CPU) == pytest.approx(expected, abs=1e-4)


def test_uni2_can_be_spelt_out_in_yaml(tmp_path):
    uni2 = PUBLISHED["uni2-h"]
    network = uni2.build()
    torch.save({"model": network.state_dict()}, tmp_path / "uni2")
    (tmp_path / "study.yaml").write_text(
        "slides: s.csv\nencoders:\n  e:\n    weights: uni2\n    architecture: vit_giant_patch14_224\n"
        "    mean: [0.485, 0.456, 0.406]\n    std: [0.229, 0.224, 0.225]\n"
        "    options: {embed_dim: 24, depth: 1, num_heads: 2, init_values: 1e-5, mlp_ratio: 5.33334, reg_tokens: 8,\n"
        "      no_embed_class: true, mlp_layer: timm.layers.SwiGLUPacked, act_layer: torch.nn.SiLU}\n"
    )
    encoder = validate(merge_layers([tmp_path / "study.yaml"]), "study").encoders["e"]
    assert encoder.options["init_values"] == 1e-5
    patches = textured(2, 224)
    assert features(encoder, tmp_path, patches) == pytest.approx(uni2.embedding(network, patches), abs=1e-4)


@pytest.mark.parametrize(
    ("name", "architecture", "cause"),
    [
        ("uni", "vit_large_patch16_224", "LayerScale"),
        ("uni2-h", "vit_giant_patch14_224", "registers"),
        ("kaiko-vits8", "vit_small_patch16_224", "patch size"),
    ],
)
def test_a_file_without_its_recipe_is_refused_with_the_cause(name, architecture, cause, tmp_path):
    file = saved(PUBLISHED[name].build(), tmp_path / "w.safetensors")
    with pytest.raises(InputError, match=f"{cause}.*preset"):
        fetch(Encoder(weights=file, architecture=architecture, options=SMALL), 32, tmp_path / "stored")
    assert not (tmp_path / "stored").exists()


def test_registers_that_a_config_does_not_mention_are_not_dropped(tmp_path):
    PUBLISHED["hibou-l"].publish(PUBLISHED["hibou-l"].build(), tmp_path / "h")
    with pytest.raises(InputError, match="differ in registers"):
        open_network(Encoder(weights=str(tmp_path / "h"), mean=(0.5,) * 3, std=(0.5,) * 3))


def test_a_bare_file_runs_at_the_size_it_was_trained_at_and_its_mean_is_called_assumed(tmp_path, caplog, monkeypatch):
    monkeypatch.setattr("scanshift.base.logs.log.propagate", True)
    file = saved(PUBLISHED["h-optimus-0"].build(), tmp_path / "w.safetensors")
    fetch(Encoder(weights=file, architecture="vit_giant_patch14_reg4_dinov2", options=SMALL), 32, tmp_path / "stored")
    description = json.loads((tmp_path / "stored" / "model.json").read_text())["backbone"]
    assert (description["input_size"], description["preprocessing"]) == (224, "assumed")
    assert "was assumed: mean 0.485, 0.456, 0.406" in caplog.text


def test_a_timm_folder_brings_its_own_preprocessing_and_buffers_that_no_file_holds(tmp_path):
    arguments = {"embed_dim": 8, "depths": [2], "num_heads": [2], "img_size": 32, "window_size": 4}
    network = stirred(timm.create_model("swin_tiny_patch4_window7_224", **arguments))
    network.pretrained_cfg |= {"mean": (0.7, 0.6, 0.5), "std": (0.1, 0.2, 0.3)}
    timm.models.save_for_hf(network, tmp_path / "own", model_args=arguments, safe_serialization=True)
    patches = textured(2, 32)
    images = (torch.tensor(patches) / 255 - torch.tensor([0.7, 0.6, 0.5])) / torch.tensor([0.1, 0.2, 0.3])
    with torch.no_grad():
        expected = network.forward_head(network.forward_features(images.permute(0, 3, 1, 2)), pre_logits=True)
    assert features(Encoder(weights=str(tmp_path / "own"), crop=1), tmp_path, patches) == pytest.approx(
        expected, abs=1e-4
    )


def test_weights_in_shards_are_joined_and_a_missing_shard_is_named(tmp_path):
    phikon = PUBLISHED["phikon"]
    (network := phikon.build()).save_pretrained(tmp_path / "p", max_shard_size="200KB")
    shards = sorted((tmp_path / "p").glob("*.safetensors"))
    encoder = Encoder(weights=str(tmp_path / "p"), preset="phikon")
    assert (
        len(shards) > 1 and relative_error(features(encoder, tmp_path), phikon.embedding(network, PATCHES)) < ROUNDING
    )
    shards[-1].unlink()
    with pytest.raises(InputError, match=shards[-1].name):
        open_network(encoder)


def test_a_stored_copy_that_differs_is_never_left_for_jobs(tmp_path, monkeypatch):
    def damaged(tensors, path):
        saved(timm.create_model("test_resnet", num_classes=0), path)

    monkeypatch.setattr("scanshift.models.weights.save_tensors", damaged)
    with pytest.raises(InputError, match="stored copy gives other outputs"):
        fetch(Encoder(weights="test_resnet", random_weights=True), 32, tmp_path / "stored")
    assert not list(tmp_path.iterdir())


def test_a_gated_repository_says_how_to_get_access(monkeypatch):
    def refuse(*_, **__):
        response = httpx2.Response(401, request=httpx2.Request("GET", "https://example.invalid"))
        raise errors.GatedRepoError("restricted", response=response)

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", refuse)
    with pytest.raises(InputError, match=r"gated. Ask for access at \S+/MahmoodLab/UNI2-h.*hf auth login.*HF_TOKEN"):
        open_network(Encoder(preset="uni2-h"))


def test_a_misspelt_name_gets_the_nearest_one():
    with pytest.raises(InputError, match="Did you mean 'virchow2'"):
        validate({"slides": "s.csv", "encoders": {"e": {"preset": "virchov2"}}}, "study")
    with pytest.raises(InputError, match="Did you mean 'resnet18'"):
        open_network(Encoder(weights="resnt18"))


def test_a_preset_can_be_fine_tuned_from_a_file(tmp_path):
    file = saved(PUBLISHED["virchow"].build(), tmp_path / "w.safetensors")
    found = features(Trainable(preset="virchow", weights=file, options=SMALL).backbone, tmp_path)
    assert found.shape == (2, 2 * SMALL["embed_dim"])
