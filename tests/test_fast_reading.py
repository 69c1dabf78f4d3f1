"""Resamplers, shared tiles, DICOM's frames and reading ahead. Speeds are in benchmarks/slide_reading.py."""

import hashlib
from collections import Counter
from contextlib import contextmanager
from typing import get_args

import cv2
import imagecodecs
import numpy as np
import openslide
import pandas as pd
import pydicom
import pytest
import tifffile
from cykooz_resizer import CpuExtensions, Resizer
from PIL import Image
from vendors import write_dicom, write_dicom_frames

from scanshift.base.errors import DamagedSlides, UnreadableSlide
from scanshift.slides import read_ahead, resampling, tile_cache
from scanshift.slides.pixels import SlidePixels, pixel_settings, read_patches
from scanshift.slides.reader import SlideReader
from scanshift.slides.streaming import Stream
from scanshift.slides.tiff_tiles import Tiles
from scanshift.study.cohort import Cohort
from scanshift.study.settings import Patches, Resampler
from scanshift.study.sheet import Slide

NOISE = np.random.default_rng(0).integers(256, size=(384, 512, 3), dtype=np.uint8)
PIXELS = cv2.GaussianBlur(NOISE, (0, 0), 1.2)
TILES = [(x, y) for y in range(0, 384, 64) for x in range(0, 512, 64)]


@pytest.fixture
def slide(tmp_path):
    tifffile.imwrite(tmp_path / "slide.tif", PIXELS, photometric="rgb", tile=(64, 64))
    return tmp_path / "slide.tif"


def patch_of(path, resampler, x=100, y=70, extent=111, size=56):
    with SlideReader(path, Patches(resampler=resampler)) as reader:
        return next(read_patches(reader, pd.DataFrame({"x": [x], "y": [y], "extent": [extent]}), size))


@pytest.mark.parametrize("name", ["lanczos", "bicubic", "bilinear"])
@pytest.mark.parametrize("extent", [30, 111, 250])
def test_a_fast_filter_is_pillows_to_two_grey_levels_and_without_bias(slide, name, extent):
    box = (100, 70, 100 + extent, 70 + extent)
    wanted = np.asarray(Image.fromarray(PIXELS).resize((56, 56), Image.Resampling[name.upper()], box=box))
    difference = patch_of(slide, name, extent=extent).astype(int) - wanted
    assert np.abs(difference).max() <= 2 and abs(difference.mean()) < 0.05


@pytest.mark.parametrize("name", ["area", "cubic", "linear", "nearest"])
def test_a_filter_of_opencv_is_its_resize_of_the_crop(slide, name):
    wanted = cv2.resize(PIXELS[70:181, 100:211], (56, 56), interpolation=getattr(cv2, f"INTER_{name.upper()}"))
    assert np.array_equal(patch_of(slide, f"opencv_{name}"), wanted)


def test_the_default_is_the_fast_lanczos_and_a_model_of_the_release_keeps_pillows(slide):
    pillows = np.asarray(Image.fromarray(PIXELS).resize((56, 56), Image.Resampling.LANCZOS, box=(100, 70, 211, 181)))
    assert np.array_equal(patch_of(slide, Patches.stored({"size": 56}).resampler), pillows)
    assert np.array_equal(patch_of(slide, "auto"), patch_of(slide, "lanczos"))
    assert not np.array_equal(patch_of(slide, "auto"), pillows)
    assert Patches.stored(Patches(resampler="bilinear").model_dump()).filter == "bilinear"
    assert pixel_settings(Patches.stored({})) == {"size": 224, "icc": "ignore", "pyramid": True}
    assert set(get_args(Resampler)) == {"auto", *resampling.RESAMPLERS}


@pytest.mark.parametrize("extensions", [Resizer().cpu_extensions, CpuExtensions.none])
def test_the_fast_lanczos_gives_the_pinned_pixels_on_any_processor(extensions, monkeypatch):
    """If these change, raise the stage `pixels` in base/keys.py."""
    resizer = Resizer()
    resizer.cpu_extensions = extensions
    monkeypatch.setattr(resampling, "Resizer", lambda: resizer)
    (patch,) = resampling.RESAMPLERS["lanczos"](NOISE, [(10.25, 20.5)], 111.5, 56)
    assert hashlib.sha256(patch).hexdigest()[:12] == "39374fc40c0d"


@pytest.mark.parametrize("corner", [(-5, -9), (470, 350), (600, 20), (-80, -80)])
def test_beyond_its_edge_a_slide_repeats_it(slide, corner):
    rows, columns = (
        np.arange(start, start + 56).clip(0, side - 1) for start, side in zip(corner[::-1], (384, 512), strict=True)
    )
    assert np.array_equal(patch_of(slide, "auto", *corner, extent=56), PIXELS[np.ix_(rows, columns)])


def stream_of(path):
    cells = [(x, y, 31, (x + y) % 8) for y in range(0, 354, 31) for x in range(0, 482, 31)]
    index = pd.DataFrame(cells, columns=["x", "y", "extent", "turn"]).assign(path="slide", specimen="one")
    cohort = Cohort("scanner", (Slide("slide", str(path), "scanner", "one", "one", "test"),), None, "")
    return SlidePixels(index, cohort, Patches(size=16))


def read(stream, threads):
    ((_, chunks),) = stream.apply(stream.parts(), lambda _, pixels: pixels, "reading", threads)
    return np.concatenate(chunks)


def test_threads_decode_each_tile_once_and_give_the_pixels_of_one(slide, monkeypatch):
    stream, decoded, decode = stream_of(slide), Counter(), Tiles.decode
    alone = np.concatenate([stream[np.array([row])] for row in range(0, len(stream), 7)])
    monkeypatch.setattr(read_ahead, "MAX_CHUNK", 32)
    monkeypatch.setattr(read_ahead, "PIECE", 4)
    monkeypatch.setattr(Tiles, "decode", lambda tiles, index: decoded.update([index]) or decode(tiles, index))
    together = read(stream, 4)
    assert np.array_equal(together[::7], alone) and decoded == Counter(range(48))
    monkeypatch.setattr(tile_cache, "CACHE_BYTES", 3 * 64 * 64 * 3)
    assert np.array_equal(read(stream, 4), together) and decoded.total() > 2 * 48


class Numbered(Stream):
    """Each patch holds its row's number. Slides named `bad` cannot be read."""

    def __init__(self, paths):
        super().__init__(pd.DataFrame({"path": paths, "specimen": paths}), (len(paths), 1, 1, 3))
        self.events = []

    def describe(self, path, rows):
        return path

    @contextmanager
    def opened(self, path):
        if path.startswith("bad"):
            raise UnreadableSlide(path)
        self.events.append(("open", path))
        yield lambda rows: [(row % 256, row // 256, 0) for row in rows]
        self.events.append(("close", path))


@pytest.mark.parametrize("seed", range(8))
def test_the_ring_gives_every_row_once_in_full_chunks_from_one_small_buffer(seed, monkeypatch):
    monkeypatch.setattr(read_ahead, "MAX_CHUNK", 16)
    monkeypatch.setattr(read_ahead, "PIECE", 4)
    counts, buffers = np.random.default_rng(seed).integers(2, 60, 20), []
    stream = Numbered(np.repeat([f"slide {number}" for number in range(20)], counts))
    groups = [part.rows for part in stream.parts()]
    with stream.read_ahead(groups, 3, lambda shape: buffers.append(shape) or np.zeros(shape, "u1")) as reading:
        for rows, chunks in zip(groups, reading, strict=True):
            found = [chunk.pixels[:, 0, 0] @ [1, 256, 0] for chunk in chunks]
            assert np.array_equal(np.concatenate(found), rows) and all(len(own) == 16 for own in found[:-1])
        assert Counter(stream.events) == {(event, path): 1 for event in ("open", "close") for path in stream.paths}
    assert buffers == [(48, 1, 1, 3)]


def test_damaged_slides_are_named_together_and_do_not_stop_the_others():
    stream, done = Numbered(np.repeat(["first", "bad 1", "second", "bad 2"], 600)), []
    with pytest.raises(DamagedSlides) as raised:
        done.extend(part.specimen for part, _ in stream.apply(stream.parts(), lambda *_: None, "reading", 2))
    assert done == ["first", "second"] and list(raised.value.problems) == ["bad 1", "bad 2"]


def frames(encode=imagecodecs.jpeg8_encode, corners=TILES):
    return [encode(np.ascontiguousarray(PIXELS[y : y + 64, x : x + 64])) for x, y in corners]


def jpeg_2000(tile):
    return imagecodecs.jpeg2k_encode(tile, codecformat="j2k", reversible=True, mct=True)


SPARSE = TILES[::-1][3:]
DICOMS = {
    "raw": lambda path: write_dicom(path, PIXELS, 1),
    "jpeg": lambda path: write_dicom_frames(path, frames(), (500, 380), 64),
    "no table": lambda path: write_dicom_frames(path, frames(), (500, 380), 64, table=False),
    "sparse": lambda path: write_dicom_frames(path, frames(corners=SPARSE), (500, 380), 64, corners=SPARSE),
    "jpeg 2000": lambda path: write_dicom_frames(
        path, frames(jpeg_2000), (500, 380), 64, syntax=pydicom.uid.JPEG2000Lossless, colours="YBR_RCT"
    ),
}


@pytest.mark.parametrize("kind", DICOMS)
def test_dicom_frames_are_decoded_directly_and_as_openslide_does(kind, tmp_path):
    DICOMS[kind](path := tmp_path / "level.dcm")
    with SlideReader(path) as fast, SlideReader(path, Patches(resampler="pillow_lanczos")) as kept:
        assert (fast.decoder, kept.decoder) == ("imagecodecs", "openslide")
        assert np.abs(fast.thumbnail(1)[0].astype(int) - kept.thumbnail(1)[0]).max() <= 1


def test_an_uneven_dicom_level_is_read_as_stored(tmp_path):
    write_dicom(tmp_path / "0.dcm", PIXELS[:, :509], 1)
    write_dicom(tmp_path / "1.dcm", NOISE[:96, :127], 1, mpp=2.0)
    assert not openslide.OpenSlide(tmp_path / "0.dcm").level_downsamples[1].is_integer()
    with SlideReader(tmp_path / "0.dcm") as reader:
        assert not reader.interpolates(4)
        assert np.array_equal(reader.read_row([240], 160, 128, 32)[0], NOISE[40:72, 60:92])


def test_a_dicom_frame_that_was_cut_off_is_damage(tmp_path):
    damaged = frames()
    damaged[0] = damaged[0][:900]
    write_dicom_frames(tmp_path / "level.dcm", damaged, (512, 384), 64)
    with SlideReader(tmp_path / "level.dcm") as reader, pytest.raises(UnreadableSlide, match=r"frame 1 of level\.dcm"):
        reader.read_row([0], 0, 32, 32)
