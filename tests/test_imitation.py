"""The imitated scanners do what their numbers say."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter

from scanshift.demo.cohort import scan
from scanshift.demo.scanners import PIVOT, SCANNERS, Scanner, bend_tones, saturate_by_hue, sharpen
from scanshift.demo.tissue import section

OTHERS = [name for name in SCANNERS if name != "cs2"]


def noise_image(seed=0):
    return np.random.default_rng(seed).integers(256, size=(48, 40, 3), dtype=np.uint8)


def test_the_reference_changes_nothing():
    image = noise_image()
    assert np.array_equal(SCANNERS["cs2"].imitate(image, np.random.default_rng(0)), image)


@pytest.mark.parametrize("name", OTHERS)
def test_the_colour_that_the_map_was_measured_on_keeps_its_measured_rendering(name):
    flat = np.full((64, 64, 3), PIVOT, dtype=np.uint8)
    seen = SCANNERS[name].imitate(flat, np.random.default_rng(0))
    assert seen.mean(axis=(0, 1)) == pytest.approx(SCANNERS[name].recolour(flat)[0, 0], abs=1.5)


@pytest.mark.parametrize("name", OTHERS)
def test_no_affine_map_gives_a_scanners_colours(name):
    colours = np.random.default_rng(0).uniform((110, 70, 110), (210, 170, 210), (40, 40, 3))
    seen = replace(SCANNERS[name], sharpening=0, noise=0, jpeg_quality=None).imitate(colours, None)
    design = np.column_stack([colours.reshape(-1, 3), np.ones(1600)])
    errors = design @ np.linalg.lstsq(design, seen.reshape(-1, 3))[0] - seen.reshape(-1, 3)
    assert errors.std() > 2 * np.sqrt(1 / 12)  # twice the error of rounding


def test_a_sharpening_of_minus_one_is_a_gaussian_blur():
    image = noise_image().astype(np.float32)
    assert sharpen(image, -1) == pytest.approx(gaussian_filter(image, (1, 1, 0), mode="mirror"), abs=0.05)


def test_a_gamma_of_two_is_a_parabola_through_the_pivot():
    assert bend_tones(np.array([0 * PIVOT, PIVOT]), (2, 2, 2)) == pytest.approx(np.array([PIVOT / 2, PIVOT]))


def test_saturation_gains_most_at_the_peak_hue_and_grey_stays():
    colours = np.array([[150, 100, 100], [100, 150, 150], [120, 120, 120]], dtype=np.float32)
    red, cyan, grey = np.ptp(saturate_by_hue(colours, 0.2, 0), axis=1)
    assert red / cyan == pytest.approx(np.exp(0.4), rel=1e-4) and grey == 0


def test_noise_has_its_sd_and_follows_the_generator():
    flat, scanner = np.full((64, 64, 3), 128, dtype=np.uint8), Scanner(4, noise=3)
    first, again, other = (scanner.imitate(flat, np.random.default_rng(seed)) for seed in (0, 0, 1))
    assert first.std() == pytest.approx(3, rel=0.05)
    assert np.array_equal(first, again) and not np.array_equal(first, other)


def test_a_lower_jpeg_quality_loses_more():
    grey = noise_image()[..., [0, 0, 0]]
    rough, fine = (np.abs(Scanner(4, jpeg_quality=q).imitate(grey, None) - grey.astype(int)).mean() for q in (50, 95))
    assert rough > 3 * fine > 0


def test_generated_slides_take_the_full_imitation_only_on_request():
    """What an affine map leaves of the way from the reference's scan to another's is noise, unless more is asked."""
    tissue, scanner = section("a", 96, ["Dermis", "SCC"]), replace(SCANNERS["nz210"], mpp=SCANNERS["cs2"].mpp)

    def beyond_affine(**options):
        pixels, affine = scan(tissue, scanner, np.random.default_rng(0), **options)
        left, top = affine[:, 2].astype(int)
        return np.abs(pixels[top : top + 96, left : left + 96] - scanner.recolour(tissue.pixels).astype(float)).mean()

    assert beyond_affine() < 1 and beyond_affine(affine_only=False) > 2
