"""Slides as scanners and converters write them. Layouts follow files from bfconvert 6.7 and libvips 8.14."""

import shlex
import shutil
import subprocess
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from folders import GRAINY, TISSUE, averaged, picture, slide, text
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageOps
from vendors import write_dicom, write_mrxs

from scanshift.base.errors import InputError
from scanshift.slides import backends
from scanshift.slides.levels import level_scale
from scanshift.slides.masks import placed_mask
from scanshift.slides.reader import SlideReader
from scanshift.slides.scanning import Scan
from scanshift.study.calibration import Filter
from scanshift.study.settings import Patches
from scanshift.study.sheet import Slide

WIDE = TISSUE[64:192]
PLANES = np.moveaxis(TISSUE, 2, 0)
SCALE = {"PhysicalSizeX": 0.5, "PhysicalSizeY": 0.5}
OME = (
    '<?xml version="1.0" encoding="UTF-8"?><OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06">'
    '<Image ID="Image:0"><Pixels DimensionOrder="XYCZT" ID="Pixels:0" SizeC="3" SizeT="1" SizeX="256" SizeY="256" '
    'SizeZ="1" Type="uint8"></Pixels></Image></OME>'
)


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def read(path, downsample=1):
    with SlideReader(path) as reader:
        return reader.thumbnail(downsample)[0]


def ome(*images):
    """Each image is its pixels and its metadata."""
    with tifffile.TiffWriter("a.ome.tif") as writer:
        for pixels, metadata in images:
            writer.write(np.ascontiguousarray(pixels), tile=(64, 64), metadata=metadata)
    return "a.ome.tif"


def channels(planes, **about):
    tifffile.imwrite("a.ome.tif", planes, photometric="minisblack", metadata={"axes": "CYX", "Channel": about})
    return "a.ome.tif"


@pytest.mark.parametrize("orientation", range(1, 9))
def test_an_orientation_tag_is_honoured_as_pillow_does_for_exif(orientation):
    exif = Image.Exif()
    exif[274] = orientation
    picture("a.png", WIDE, exif=exif)
    slide("a.tif", WIDE, [averaged(WIDE, 2)], extratags=[(274, "H", 1, orientation)])
    expected = np.asarray(ImageOps.exif_transpose(Image.open("a.png")))
    for path in ("a.png", "a.tif"):
        with SlideReader(path) as reader:
            assert reader.size == expected.shape[1::-1]
            assert np.array_equal(reader.read_row([10], 70, 40, 40)[0], expected[70:110, 10:50])
    assert np.array_equal(read("a.tif", 2), averaged(expected, 2))


@pytest.mark.parametrize(
    "about",
    [
        {"Name": ["B", "G", "R"]},
        {"Name": ["Brightfield Blue", "Brightfield Green", "Brightfield Red"]},
        {"Color": [0x0000FFFF, 0x00FF00FF, 0xFF0000FF - 2**32]},
    ],
)
def test_planes_are_ordered_by_their_names_or_colours(about):
    assert np.array_equal(read(channels(PLANES[::-1], **about)), TISSUE)


@pytest.mark.parametrize(
    ("about", "cause"),
    [
        ({"Name": ["DAPI", "FITC", "Cy3"]}, r"\(DAPI, FITC, Cy3\) are fluorescence"),
        ({"IlluminationType": ["Epifluorescence"] * 3}, "fluorescence"),
        ({"Name": ["Hematoxylin", "Eosin", "Residual"]}, "not red, green and blue"),
    ],
)
def test_channels_that_are_no_colours_are_refused(about, cause):
    with pytest.raises(InputError, match=cause):
        read(channels(PLANES, **about))


@pytest.mark.parametrize("second", [TISSUE[::-1], TISSUE[:128, :128], TISSUE[:64, :48]], ids=["alike", "half", "small"])
def test_further_scenes_do_not_vanish(second):
    with pytest.raises(InputError, match=r"2 scenes.*bfconvert"):
        read(ome((TISSUE, SCALE), (second, SCALE)))


def test_levels_and_previews_that_bfconvert_saves_as_images_are_no_scenes():
    thumbnail = np.asarray(Image.fromarray(TISSUE).resize((70, 70), Image.Resampling.BOX))
    path = ome((TISSUE, SCALE), (GRAINY[::4, ::4], SCALE), (thumbnail, SCALE), (TISSUE[:40, :90], {}))
    with SlideReader(path) as reader:
        assert (reader.mpp, reader.downsamples) == (0.5, [1, 4])
    assert np.array_equal(read(path), TISSUE) and np.array_equal(read(path, 4), GRAINY[::4, ::4])


def test_an_overview_is_not_the_slide_even_if_it_is_larger():
    assert np.array_equal(read(ome((TISSUE, {"Name": "macro image"}), (WIDE, {"Name": "20x"}))), WIDE)
    with pytest.raises(InputError, match="the label image of a slide"):
        read(ome((TISSUE, {"Name": "label image"})))


def test_bfconverts_grey_jpeg_planes_under_a_ycbcr_tag_keep_their_colours():
    tiles = (imagecodecs.jpeg8_encode(np.ascontiguousarray(plane), level=95) for plane in PLANES)
    layout = {"shape": PLANES.shape, "dtype": "u1", "tile": (256, 256), "planarconfig": "separate"}
    tifffile.imwrite("a.ome.tif", tiles, compression="jpeg", photometric="rgb", **layout)
    with tifffile.TiffFile("a.ome.tif", mode="r+") as file:
        file.pages[0].tags["PhotometricInterpretation"].overwrite(tifffile.PHOTOMETRIC.YCBCR)
    assert np.abs(read("a.ome.tif") - TISSUE.astype(int)).mean() < 2


def test_an_ome_tiff_of_a_page_for_each_channel_with_sub_levels_and_no_map_of_planes():
    with tifffile.TiffWriter("a.ome.tif", ome=False) as writer:
        for number, plane in enumerate(PLANES):
            writer.write(plane, tile=(64, 64), subifds=1, description=None if number else OME, metadata=None)
            writer.write(plane[::2, ::2], tile=(64, 64), subfiletype=1, metadata=None)
    assert np.array_equal(read("a.ome.tif"), TISSUE) and np.array_equal(read("a.ome.tif", 2), TISSUE[::2, ::2])


def test_twelve_bits_are_scaled_where_the_file_says_so():
    deep = np.rint(TISSUE * (4095 / 255)).astype(np.uint16)
    assert np.array_equal(read(ome((deep, {"SignificantBits": 12}))), TISSUE)


def test_levels_that_are_padded_to_whole_tiles_keep_their_true_scale():
    full = np.tile(TISSUE, (2, 2, 1))[:320, :320]
    levels = [averaged(full, 2**level) for level in range(3)]
    levels = [np.pad(one, ((0, -len(one) % 64),) * 2 + ((0, 0),), constant_values=255) for one in levels]
    slide("a.tif", full, levels[1:])
    for level, pixels in enumerate(levels):
        write_dicom(Path(f"a/{level}.dcm"), pixels, 1, mpp=0.5 * 2**level)
    for path, tolerance in (("a.tif", 0), ("a/0.dcm", 3)):  # OpenSlide interpolates such a level
        with SlideReader(path) as reader:
            assert reader.downsamples == [1, 2, 4]
            patch = reader.read_row([160], 160, 128, 32)[0].astype(int)
        assert np.abs(patch - levels[2][40:72, 40:72]).mean() <= tolerance


@given(st.integers(2000, 200_000), st.integers(2000, 200_000), st.sampled_from([2, 4]), st.integers(1, 3), st.data())
def test_a_levels_scale_survives_rounding_and_padding(width, height, step, level, data):
    factor = step**level
    shrink = data.draw(
        st.sampled_from([lambda n: n // factor, lambda n: -(-n // factor), lambda n: -(-(n // factor) // 256) * 256])
    )
    size = shrink(width), shrink(height)
    assert level_scale((width, height), size, (256, 256), stated=factor, finer=factor // step) == factor


@pytest.mark.parametrize(
    ("name", "command"),
    [
        ("a.vsi", "bfconvert"),
        ("a.czi", "bfconvert"),
        ("a.isyntax", "isyntax2raw"),
        ("a.ome.zarr/.zgroup", "raw2ometiff"),
        ("a.kfb", "Export it as SVS"),
    ],
)
def test_a_format_that_is_not_read_gets_a_way_to_convert_it(name, command):
    slide(name) if name == "a.vsi" else text(name, "ZISRAWFILE".ljust(200, "\0"))
    with pytest.raises(InputError, match=command):
        SlideReader(name.removesuffix("/.zgroup"))


def test_an_mrxs_without_its_folder_is_only_a_preview():
    write_mrxs(Path("a.mrxs"), TISSUE, (0, 0), (256, 256), 0.5)
    shutil.rmtree("a")
    with pytest.raises(InputError, match="only a preview"):
        SlideReader("a.mrxs")


@pytest.mark.skipif(not shutil.which("vips"), reason="libvips is not installed")
def test_the_advice_for_a_flat_image_gives_a_slide_that_is_read(monkeypatch):
    monkeypatch.setattr(backends, "MAX_FLAT_PIXELS", 20_000)
    picture("it's $(flat).png")
    with pytest.raises(InputError) as caught:
        read("it's $(flat).png")
    subprocess.run(shlex.split(str(caught.value).split("Convert it: ")[1]), check=True)
    assert np.array_equal(read("it's $(flat)_tiled.tif"), TISSUE)


@pytest.mark.parametrize("canvas", [(1024, 2048), (1024, 1024), (768, 768)])
@pytest.mark.parametrize("cropped", [True, False])
def test_a_mask_of_the_canvas_or_of_the_bounds_is_placed_rightly(canvas, cropped):
    write_mrxs(Path("a.mrxs"), TISSUE, (320, 448), canvas, 0.5)
    usable = np.zeros(canvas[::-1], np.uint8)
    usable[448 + 64 : 448 + 192, 320 + 128 : 320 + 192] = 255
    picture("mask.png", (usable[448:704, 320:576] if cropped else usable)[::16, ::16])
    scan = Scan(Patches(size=64, mpp=None), Filter())
    kept, _ = scan.score([Slide("a", "a.mrxs", "A", "a", "a", "test", mask="mask.png")], {"n": lambda batch: batch})
    assert kept[["x", "y"]].to_numpy().tolist() == [[448, 512], [448, 576]]


def test_a_mask_of_another_shape_is_refused():
    write_mrxs(Path("a.mrxs"), TISSUE, (320, 448), (1024, 2048), 0.5)
    picture("mask.png", np.ones((10, 30), np.uint8))
    with SlideReader("a.mrxs") as reader, pytest.raises(InputError, match=r"30 x 10 px.*2048 px.*256 x 256 px"):
        placed_mask("mask.png", reader.size, reader.scanned)
