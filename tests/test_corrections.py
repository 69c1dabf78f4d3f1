"""Each correction undoes the kind of change that it is made for, and leaves a copy alone."""

import cv2
import numpy as np
import pytest
from PIL import ImageCms
from scipy.special import expit, logit, softmax

from scanshift.base.errors import InputError
from scanshift.correction.features import MeanShift, Ridge
from scanshift.correction.scores import Line, QuantileMap
from scanshift.correction.stain_maps import Macenko, Reinhard
from scanshift.transforms import spectrum
from scanshift.transforms.pixels import AffineColour, ColourAndSpectrum, CubicColour, IccProfile, Spectrum
from scanshift.transforms.stains import normaliser

MIXING = np.array([[0.8, 0.1, 0.0], [0.05, 0.7, 0.1], [0.0, 0.15, 0.75]])


def textures(count, side=48, seed=0):
    """Two stains and a little of a third colour, with detail at every scale."""
    rng = np.random.default_rng(seed)
    noise = rng.normal(size=(count, side, side, 3)).astype(np.float32)
    fields = np.stack([sum(s * cv2.GaussianBlur(own, (0, 0), s) for s in (0.6, 2, 6)) for own in noise])
    stains = np.array([[0.65, 0.7, 0.29], [0.07, 0.99, 0.11], [0.1, 0.0, 0.2]])
    return levels(245 * np.exp(-0.9 * expit(2 * fields - 0.7) @ stains))


def levels(values):
    return np.rint(values).clip(0, 255).astype(np.uint8)


def tinted(patches):
    return levels(patches @ MIXING.T + [20, 10, 25])


def toned(patches):
    return levels(255 * (tinted(patches) / 255) ** [1.7, 0.6, 1.4])


def blurred(patches):
    return np.stack([cv2.GaussianBlur(patch, (0, 0), 0.7) for patch in patches])


def gap(a, b):
    return np.abs(a.astype(float) - b).mean()


def left_by(correction, scanner, paired=True):
    """The mean error in levels on patches that the fit has not seen."""
    fitted_on, held_out = textures(40), textures(8, seed=1)
    new = scanner(fitted_on if paired else textures(40, seed=2))
    return gap(correction.fit(new, fitted_on, paired=paired).transform(scanner(held_out)), held_out)


@pytest.mark.parametrize("kind", [AffineColour, CubicColour, Spectrum, ColourAndSpectrum])
def test_a_copy_keeps_its_pixels(kind):
    assert left_by(kind(), lambda patches: patches) < 0.02


def test_colour_maps_undo_their_kind_of_scanner():
    assert left_by(AffineColour(), tinted) < 0.5
    assert left_by(CubicColour(), toned) < left_by(AffineColour(), toned) / 2


@pytest.mark.parametrize("kind", [AffineColour, CubicColour])
def test_a_template_of_other_tissue_undoes_most_of_a_tint(kind):
    assert left_by(kind(), tinted, paired=False) < gap(tinted(textures(8)), textures(8)) / 2


def test_the_filter_undoes_blur_and_leaves_contrast_alone():
    patches = textures(40)
    assert left_by(Spectrum(), blurred) < gap(blurred(patches), patches) / 2
    pale = levels(0.6 * patches + 90)
    assert gap(Spectrum().fit(pale, patches).transform(pale), pale) < 0.2


def test_colour_and_blur_are_undone_together():
    def scanner(patches):
        return toned(blurred(patches))

    assert left_by(ColourAndSpectrum(), scanner) < left_by(CubicColour(), scanner) / 2


def test_the_false_colours_that_coarse_chroma_gives_a_colour_map_are_undone():
    def scanner(patches):
        grey = patches.mean(axis=3, keepdims=True)
        chroma = np.stack([cv2.GaussianBlur(own, (0, 0), 1.5) for own in patches - grey])
        return levels(grey + chroma)

    assert left_by(ColourAndSpectrum(), scanner) < 0.75 * min(
        left_by(CubicColour(), scanner), gap(scanner(textures(8)), textures(8))
    )


@pytest.mark.parametrize("zoom", [0.5, 2, 3.3, 16])
def test_a_rescaled_filter_has_the_same_gain_for_the_same_structure(zoom):
    def gain(kernel, frequency):
        offsets = np.arange(len(kernel)) - len(kernel) // 2
        return kernel.sum(axis=0) @ np.cos(2 * np.pi * frequency * offsets)

    kernels = Spectrum().fit(blurred(textures(20)), textures(20)).state["kernels"]
    for frequency in (0, 0.1, 0.2):
        found = gain(spectrum.rescaled(kernels, zoom)[1, 1], frequency / zoom)
        assert found == pytest.approx(gain(kernels[1, 1], frequency), rel=0.03)


def swapped_profile():
    """sRGB with its red and blue primaries exchanged."""
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    return srgb.replace(b"rXYZ", b"????").replace(b"bXYZ", b"rXYZ").replace(b"????", b"bXYZ")


def test_the_icc_correction_equals_littlecms():
    patches = textures(2)
    assert gap(IccProfile.between(swapped_profile(), None).transform(patches), patches[..., ::-1]) < 0.5
    assert gap(IccProfile.between(swapped_profile(), swapped_profile()).transform(patches), patches) < 0.1


def test_ridge_undoes_a_linear_map_that_a_shift_cannot():
    rng = np.random.default_rng(0)
    reference = rng.normal(size=(600, 12))
    new = reference @ (np.eye(12) + rng.normal(0, 0.1, (12, 12))) + 3
    shift, ridge = (kind().fit(new[:500], reference[:500], groups=np.arange(500) // 50) for kind in (MeanShift, Ridge))
    assert gap(ridge.transform(new[500:]), reference[500:]) < 0.01
    assert 0.2 < gap(shift.transform(new[500:]), reference[500:]) < 0.4


def test_ridge_shrinks_to_a_shift_where_patients_share_no_map():
    rng = np.random.default_rng(0)
    patients = np.arange(300) // 25
    new = rng.normal(size=(12, 40))[patients] + rng.normal(0, 0.3, (300, 40))
    reference = new + 1 + rng.normal(0, 0.5, (12, 40))[patients]
    by_patient, by_patch = (Ridge().fit(new, reference, groups=groups).state["slopes"] for groups in (patients, None))
    assert np.linalg.norm(by_patient) < np.linalg.norm(by_patch) / 3


def test_the_line_recovers_a_planted_one_on_either_scale():
    reference = np.random.default_rng(0).beta(2, 5, 50)
    new = expit(1.7 * logit(reference) + 0.8)
    assert Line().fit(new[:30], reference[:30]).transform(new[30:]) == pytest.approx(reference[30:])
    assert Line().fit(120 * reference - 4, 100 * reference).transform(np.array([56.0])) == pytest.approx([50])


def test_the_quantile_map_follows_a_curve_and_keeps_the_order():
    reference = np.random.default_rng(0).normal(size=2000)
    correction = QuantileMap().fit(np.exp(reference), reference)
    assert correction.transform(np.exp([-1.0, 0, 1])) == pytest.approx([-1, 0, 1], abs=0.01)
    assert (np.diff(correction.transform(np.linspace(-5, 90, 500))) > 0).all()


@pytest.mark.parametrize("kind", [Line, QuantileMap])
def test_score_maps_take_classes_rounded_scores_and_failed_scans(kind):
    logits = np.random.default_rng(0).normal(size=(200, 3))
    reference, new = softmax(logits, axis=1), softmax(2 * logits + [1, 0, -1], axis=1)
    assert kind().fit(new, reference).transform(new) == pytest.approx(reference)
    rounded = np.array([0, 0, 0.01, 0.2, 0.5, 0.9, 1, 1, np.nan])
    corrected = kind().fit(rounded, np.nan_to_num(rounded)).transform(rounded)
    assert corrected == pytest.approx(rounded, abs=0.006, nan_ok=True)
    with pytest.raises(InputError, match="from 0 to 1"):
        kind().fit(rounded, rounded).transform(np.array([31.0]))


@pytest.mark.parametrize("kind", [Reinhard, Macenko])
def test_a_stain_map_equals_its_method_on_the_tissues_colours(kind):
    reference, new = textures(8), tinted(textures(8))
    direct = normaliser(kind.name, new.reshape(-1, 3), reference.reshape(-1, 3))(new)
    assert gap(kind().fit(new, reference).transform(new), direct) < 0.5 < gap(new, direct)


def test_macenko_leaves_glass_alone():
    glass = np.full((2, 16, 16, 3), 250, np.uint8)
    assert (Macenko().fit(glass, glass).transform(glass) == glass).all()
