"""Metadata that is not needed never refuses a slide, and a fluorescence scan never passes for brightfield."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from folders import TISSUE, slide, warned
from PIL import Image, ImageCms
from vendors import write_ndpi

from scanshift.base.errors import InputError
from scanshift.slides.reader import SlideReader
from scanshift.study.settings import Patches


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(name, profile=None, stated="MPP = 0.5"):
    if name.endswith((".png", ".jpg")):
        Image.fromarray(TISSUE).save(name, icc_profile=profile)
    else:
        description = f"Aperio Image Library v10\n256x256|{stated}" if name.endswith(".svs") else None
        tags = {"iccprofile": profile, "metadata": None, "description": description}
        tifffile.imwrite(name, TISSUE, tile=(64, 64), compression="jpeg", **tags)
    return name


def pixels(name, **settings):
    with SlideReader(name, Patches(**settings)) as reader:
        return reader.read_row([0], 0, 64, 64)[0]


@pytest.mark.parametrize("suffix", [".svs", ".tif", ".png", ".jpg"])
def test_a_damaged_profile_matters_only_where_it_is_to_be_applied(suffix):
    assert np.array_equal(pixels(write(f"a{suffix}", bytes(200))), pixels(write(f"b{suffix}")))
    with pytest.raises(InputError, match=r"its ICC profile is damaged.*icc: ignore"):
        pixels(f"a{suffix}", icc="apply")


def test_a_sound_profile_is_found_as_it_was_stored():
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    with SlideReader(write("a.svs", profile)) as own, SlideReader(write("b.svs")) as without:
        assert own.profile == profile and without.profile is None


def test_damaged_exif_tags_leave_an_image_as_it_is_stored():
    Image.fromarray(TISSUE).save("a.png", exif=b"Exif\0\0no tags at all")
    assert np.array_equal(pixels("a.png"), TISSUE[:64, :64])


@pytest.mark.parametrize(("stated", "mpp"), [(b'"0,5"', 0.5), (b'"n/a"', None)])
def test_an_ome_scale_with_a_comma_is_read_and_one_that_is_no_number_is_unknown(stated, mpp):
    tifffile.imwrite(file := Path("a.ome.tif"), TISSUE, metadata={"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5})
    file.write_bytes(file.read_bytes().replace(b'"0.5"', stated))
    with SlideReader(file) as reader:
        assert reader.mpp == mpp


def test_one_channel_of_a_fluorescence_scan_is_refused_by_its_filters_name():
    for name in ("DAPI", "Brightfield"):
        write_ndpi(Path(f"{name}.ndpi"), np.tile(TISSUE, (2, 2, 1))[:256, :256], 0.5, channel=name)
    for name in ("DAPI.ndpi", write("a.svs", stated="MPP = 0.5|Dye = DAPI")):
        with pytest.raises(InputError, match=r"\(DAPI\) are fluorescence"):
            pixels(name)
    assert pixels("Brightfield.ndpi").mean() > 60


def test_one_dark_slide_among_bright_ones_is_named():
    paths = [f"{scanner}/s{number}.tif" for scanner in "AB" for number in range(4)]
    for path in paths:
        slide(path, TISSUE // 6 if path == "B/s3.tif" else TISSUE)
    assert "'B/s3.tif' of B are nearly black" in warned(paths)
