"""The correction `network`: what it learns, its tiles, its stored form, and the nuclei behind it."""

import cv2
import numpy as np
import pytest
import torch
from lab import TINY
from test_correction_files import stored
from test_corrections import blurred, gap, levels, textures, tinted

from scanshift.base.slide_cache import SlideCache
from scanshift.correction import network_training
from scanshift.correction.candidates import Sample, candidates_for
from scanshift.correction.folder import load_corrections
from scanshift.correction.inspection import nuclei_rows
from scanshift.correction.network import REACH, PixelNetwork
from scanshift.correction.network_training import Guide, Trainer, passes_gradients
from scanshift.correction.pixel_module import in_front_of
from scanshift.correction.restorer import Restorer, sharpness
from scanshift.models.device import CPU
from scanshift.models.loaders import open_network
from scanshift.slides.offset_pixels import moved
from scanshift.study.settings import Encoder
from scanshift.transforms.base import Level
from scanshift.transforms.pixels import AffineColour


@pytest.fixture(scope="module")
def encoder():
    return open_network(Encoder(**TINY))


@pytest.fixture(scope="module")
def fitted(encoder):
    patches = textures(24, 32)
    return PixelNetwork.tuned_on([encoder], CPU, steps=80).fit(tinted(blurred(patches)), patches)


def test_it_undoes_blur_and_tint_in_patches_that_it_has_not_seen(fitted, encoder):
    fitted_on, patches = textures(24, 32), textures(6, 32, seed=1)
    colours = AffineColour().fit(tinted(blurred(fitted_on)), fitted_on)
    new = tinted(blurred(patches))
    assert gap(fitted.transform(new), patches) < 0.8 * gap(colours.transform(new), patches)
    assert all(values.grad is None for values in encoder.parameters())


def test_it_is_stored_as_safetensors_and_runs_in_front_of_a_network(fitted, tmp_path):
    patches, network = tinted(textures(2, seed=3)), torch.nn.Identity()
    again = load_corrections(stored(tmp_path / "c", fitted)).corrections["new"]
    with in_front_of(network, again, CPU.where), torch.autocast("cpu", torch.bfloat16):
        assert gap(network(torch.tensor(patches)).numpy(), fitted.transform(patches)) < 0.01


def test_a_kept_fit_serves_the_same_patches_and_key_and_no_others(encoder, tmp_path):
    def state(key, patches, steps):
        unfitted = PixelNetwork.tuned_on([encoder], CPU, steps=steps).kept_in(SlideCache(tmp_path), key)
        return np.hstack([values.ravel() for values in unfitted.fit(tinted(patches), patches).state.values()])

    first = state("key", textures(4, 32), steps=4)
    assert np.array_equal(state("key", textures(4, 32), steps=8), first)
    assert not np.array_equal(state("other", textures(4, 32), steps=8), first)
    assert not np.array_equal(state("key", textures(4, 32, seed=1), steps=4), first)


@pytest.mark.parametrize(("n_spare", "fitted_on"), [(20, [20]), (19, [19, 24])])
def test_with_enough_spare_patients_the_fit_that_was_judged_is_the_one_kept(monkeypatch, n_spare, fitted_on):
    sizes, tested = [], frozenset(range(5))
    monkeypatch.setattr(PixelNetwork, "learn", lambda _, new, *others: sizes.append(len(new)) or {})
    patches = textures(5 + n_spare, 16)
    sample = Sample(patches, patches, np.arange(len(patches)))
    candidate = candidates_for({Level.PIXELS: sample}, [PixelNetwork()], never_on=tested)[-1]
    judged, kept = candidate.fitted_without(frozenset([0])), candidate.fitted_on_all()
    assert sizes == fitted_on and (judged is kept) == (n_spare == 20)


def test_a_tile_equals_its_part_of_the_whole_image(fitted):
    image = tinted(textures(1, 2 * REACH + 60))
    tile = fitted.transform_tile(image[0, 20 : 2 * REACH + 40, 20 : 2 * REACH + 40])
    assert gap(tile, fitted.transform(image)[0, REACH + 20 : REACH + 40, REACH + 20 : REACH + 40]) < 0.002


def test_no_output_depends_on_a_pixel_beyond_the_reach():
    torch.manual_seed(0)
    network, image = Restorer(), torch.tensor(textures(1, 2 * REACH + 9)).float().requires_grad_()
    for values in network.parameters():
        torch.nn.init.normal_(values, std=0.1)
    network.spread.fill_(100)
    network(image)[0, REACH + 4, REACH + 4].sum().backward()
    distances = (image.grad[0].abs().sum(dim=2).nonzero() - REACH - 4).abs()
    assert REACH - 5 < distances.max() <= REACH


def test_sharpness_falls_with_blur_and_ignores_contrast():
    def measured(patches):
        return sharpness(torch.tensor(patches).permute(0, 3, 1, 2) / 255)[:, 0].mean().item()

    patches = textures(2)
    assert measured(blurred(patches)) < measured(patches) - 0.3
    assert measured(levels(0.7 * patches + 50)) == pytest.approx(measured(patches), abs=0.1)


def test_a_pair_is_aligned_and_glass_is_left_alone(encoder):
    patch, glass = blurred(textures(1, 64))[0], np.full((64, 64, 3), 240, np.uint8)
    new = np.stack([moved(patch, np.array([1.3, -0.6])), glass])
    aligned = Trainer([encoder], CPU).aligned(np.stack([patch, glass]), new)
    assert gap(aligned[0], new[0]) < gap(patch, new[0]) / 10 and (aligned[1] == glass).all()


def test_an_encoder_that_resizes_sees_tissue_at_its_own_scale():
    resizing, seen = open_network(Encoder(**TINY, input_size=64)), []
    resizing.register_forward_pre_hook(lambda _, inputs: seen.append(inputs[0]))
    crops = torch.rand(8, 3, network_training.CROP, network_training.CROP)
    assert len(Guide(resizing, 100, CPU).activations(crops)) == 3
    assert seen[0].shape == (2, 100, 100, 3)
    assert torch.equal(seen[0][1, 56:, :56], 255 * crops[6].permute(1, 2, 0)[:44])


def test_an_encoder_outside_the_graph_cannot_guide(encoder):
    closed = open_network(Encoder(**TINY)).requires_grad_(False)
    closed.preprocess.register_forward_hook(lambda _, inputs, output: output.detach())
    assert passes_gradients(encoder, 32, CPU) and not passes_gradients(closed, 32, CPU)


def test_invented_and_swollen_nuclei_fail_and_the_same_ones_pass():
    def drawn(count, radius):
        patch = np.full((96, 96, 3), (235, 190, 215), np.uint8)
        for number in range(count):
            cv2.circle(patch, (12 + 24 * (number % 4), 12 + 24 * (number // 4)), radius, (80, 50, 140), -1)
        return np.stack([patch] * 3)

    rows = nuclei_rows(drawn(8, 5), {"same": drawn(8, 5), "more": drawn(12, 5), "larger": drawn(8, 7)}, np.arange(3))
    failed = {(row["method"], row["measure"]): row["ratio"] for row in rows if row["verdict"] != "pass"}
    assert failed == {("more", "count"): pytest.approx(1.5), ("larger", "area"): pytest.approx(49 / 25, rel=0.1)}
