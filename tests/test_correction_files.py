"""Corrections outside the tool: their folder, slides, `.cube` files, and the module in front of a network."""

import json
import tracemalloc

import cv2
import numpy as np
import openslide
import pytest
import tifffile
import torch
from scipy.interpolate import RegularGridInterpolator
from test_corrections import blurred, gap, textures, toned

from scanshift.base.errors import InputError
from scanshift.correction import slide_files
from scanshift.correction.folder import Fit, FittedFor, load_corrections, save_corrections
from scanshift.correction.generator import ReverseGenerator
from scanshift.correction.pixel_module import ColourTable, PixelModule, in_front_of
from scanshift.correction.slide_files import correct_slide, write_pyramid
from scanshift.models.cyclegan import Generator, save_generator
from scanshift.slides.reader import SlideReader
from scanshift.study.calibration import Gan
from scanshift.transforms.pixels import ColourAndSpectrum

ORIGIN = FittedFor(model="m", reference="old", patch_size=48, mpp=2.0)


@pytest.fixture(scope="module")
def fitted():
    patches = textures(30)
    return ColourAndSpectrum().fit(toned(blurred(patches)), patches)


def stored(folder, correction, origin=ORIGIN, scanner="new", **fit):
    about = Fit(method=correction.name, **{"paired": True, "n_units": 9, "verdict": "undecided"} | fit)
    save_corrections(folder, origin, {scanner: (correction, about)})
    return folder


def slide(path, image, mpp):
    tifffile.imwrite(path, image, tile=(128, 128), resolution=(1e4 / mpp, 1e4 / mpp), resolutionunit="CENTIMETER")
    return path


def test_a_stored_correction_is_the_same_and_its_cube_gives_its_colours(tmp_path, fitted):
    patches = textures(2, seed=3)
    again = load_corrections(stored(tmp_path / "c", fitted)).corrections["new"]
    assert (again.transform(patches) == fitted.transform(patches)).all()

    lines = (tmp_path / "c" / "new.cube").read_text().splitlines()
    assert lines[1] == "LUT_3D_SIZE 33"
    table = np.loadtxt(lines[2:]).reshape(33, 33, 33, 3)  # red runs fastest
    interpolated = RegularGridInterpolator([np.linspace(0, 255, 33)] * 3, 255 * table)(patches[..., ::-1])
    colours_alone = ColourAndSpectrum({"table": fitted.state["table"]}).transform(patches)
    assert np.abs(interpolated - colours_alone).max() < 0.6


def test_a_folder_refuses_what_it_is_not_for(tmp_path, fitted):
    folder = stored(tmp_path / "c", fitted, devices=["aperio SS1"])
    with pytest.raises(InputError, match="does not correct 'old'"):
        load_corrections(folder).scanner("old")
    with pytest.raises(InputError, match="comes from 'hamamatsu'"):
        load_corrections(folder).check_device("new", tmp_path / "a.ndpi", "hamamatsu")
    with pytest.raises(InputError, match=r"not a correction.s folder\. Give"):
        load_corrections(tmp_path)
    with pytest.raises(InputError, match="would be replaced"):
        stored(tmp_path, fitted)
    (folder / "new.safetensors").write_bytes(b"cut")
    with pytest.raises(InputError, match="damaged"):
        load_corrections(folder)
    (folder / "correction.json").write_text(json.dumps({"format": 99}))
    with pytest.raises(InputError, match="has format 99"):
        load_corrections(folder)


def test_the_module_equals_numpy_even_under_autocast(fitted):
    patches, network = toned(textures(3, seed=3)), torch.nn.Identity()
    with in_front_of(network, fitted, torch.device("cpu")), torch.autocast("cpu", torch.bfloat16):
        seen = network(torch.tensor(patches)).numpy()
    assert seen.dtype == np.uint8
    assert gap(seen, fitted.transform(patches)) < 0.2
    assert (network(torch.tensor(patches)).numpy() == patches).all()


def test_the_table_on_a_card_equals_that_on_the_cpu(fitted):
    patches, table = torch.tensor(toned(textures(3, seed=3))), ColourTable(fitted.state["table"])
    assert (table.interpolated(patches.float()) - table(patches)).abs().max() < 0.7


def test_a_slide_becomes_a_pyramid_with_its_scale_and_no_seam(tmp_path, fitted):
    image = np.tile(toned(textures(1, 400)[0]), (2, 3, 1))[:701, :1100]
    out = tmp_path / "a.ome.tif"
    assert correct_slide(slide(tmp_path / "a.tif", image, 2.0), out, fitted, ORIGIN) == []
    with tifffile.TiffFile(out) as written:
        assert written.is_ome
        levels = [level.asarray() for level in written.series[0].levels]
    assert [level.shape for level in levels] == [(701, 1100, 3), (351, 550, 3), (176, 275, 3)]
    whole = fitted.transform(image[None])[0]
    assert np.abs(levels[0].astype(int) - whole)[4:-4, 4:-4].max() <= 1
    assert gap(levels[2][:175], levels[0][:700].reshape(175, 4, 275, 4, 3).mean(axis=(1, 3))) < 0.5
    with SlideReader(str(out)) as reader, openslide.OpenSlide(out) as other:
        assert (reader.mpp, reader.downsamples, other.dimensions) == (2.0, [1, 2, 4], (1100, 701))
    with pytest.raises(InputError, match="corrected already"):
        correct_slide(out, tmp_path / "b.ome.tif", fitted, ORIGIN)


def test_a_finer_slide_is_corrected_as_its_patches_were(tmp_path, fitted):
    coarse = toned(blurred(textures(1, 150, seed=3)))
    fine = cv2.resize(coarse[0], None, fx=4, fy=4, interpolation=cv2.INTER_LANCZOS4)
    correct_slide(slide(tmp_path / "a.tif", fine, 0.5), tmp_path / "a.ome.tif", fitted, ORIGIN)
    as_read = []
    for name in ("a.tif", "a.ome.tif"):
        with SlideReader(str(tmp_path / name)) as reader:
            reader.downsamples = [1.0]
            as_read.append(reader.read_row([40], 40, 520, 130)[0][None])
    colours_alone = ColourAndSpectrum({"table": fitted.state["table"]}).transform(as_read[0])
    assert gap(as_read[1], fitted.transform(as_read[0])) < gap(as_read[1], colours_alone) / 2

    tifffile.imwrite(tmp_path / "bare.tif", fine)
    with pytest.raises(InputError, match="--mpp"):
        correct_slide(tmp_path / "bare.tif", tmp_path / "bare.ome.tif", fitted, ORIGIN)


def test_memory_does_not_grow_with_the_slide(tmp_path):
    def peak(across):
        tiles = (np.full((slide_files.TILE, slide_files.TILE, 3), 200, np.uint8) for _ in range(across**2))
        tracemalloc.start()
        write_pyramid(tmp_path / "a.ome.tif", tiles, (across * slide_files.TILE,) * 2, 0.5, about="<µ>")
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    assert peak(9) < 1.5 * peak(4)


def test_a_generator_leaves_no_seam_although_it_normalises_each_window(tmp_path):
    torch.manual_seed(0)
    (tmp_path / "g").mkdir()
    save_generator(Generator(Gan(width=4, blocks=1, downsamples=0, norm="instance", residual=False)), tmp_path / "g")
    correction = load_corrections(stored(tmp_path / "c", ReverseGenerator.from_folder(tmp_path / "g", 64)))
    correction = correction.corrections["new"]
    ramp = np.broadcast_to(np.linspace(0, 255, 1400)[None, :, None], (100, 1400, 3)).astype(np.uint8)
    notes = correct_slide(slide(tmp_path / "a.tif", ramp, 1.0), tmp_path / "a.ome.tif", correction, ORIGIN)
    assert "has 2 µm per pixel" in notes[0]
    steps = np.abs(np.diff(tifffile.imread(tmp_path / "a.ome.tif").astype(float), axis=1)).mean(axis=(0, 2))
    assert len(steps) == 699
    assert steps[511] <= steps[100:500].max()
    patches = textures(2)
    with torch.no_grad():
        assert gap(PixelModule(correction)(torch.tensor(patches)).numpy(), correction.transform(patches)) < 0.01
