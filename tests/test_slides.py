import resource
import shutil
from dataclasses import replace

import cv2
import numpy as np
import openslide
import pytest
import tifffile
from hypothesis import given
from hypothesis import strategies as st
from lab import DATA, needs_data
from PIL import Image, ImageCms
from test_annotations import CLASSES, asap, box, qupath
from vendors import write_mrxs, write_ndpi

from scanshift.base.errors import InputError
from scanshift.demo.cohort import write_pyramid
from scanshift.demo.scanners import SCANNERS
from scanshift.demo.tissue import section
from scanshift.shift.appearance import odd_slides
from scanshift.slides import backends
from scanshift.slides.appearance import measure_all
from scanshift.slides.arrays import PixelStore
from scanshift.slides.grid import grid
from scanshift.slides.pixels import write_pixels
from scanshift.slides.reader import SlideReader
from scanshift.slides.tiling import tile_cohort
from scanshift.study.cohort import Cohort, slide_stamps
from scanshift.study.settings import Patches
from scanshift.study.sheet import Slide

NATIVE = Patches(size=32, mpp=None)
SCENE = section("scene", 256, ["Dermis", "SCC"]).pixels
GREY = np.repeat(SCENE[..., 1:2], 3, axis=2)
CORNER = (320, 576)  # of an MRXS's scanned area
APERIO = "Aperio Image Library v12\n256x256 (64x64) RAW|MPP = 0.5"


def cohort_of(*paths, mpp=None):
    slides = [Slide(path.name, str(path), "a", f"s{i}", f"s{i}", "test", mpp=mpp) for i, path in enumerate(paths)]
    return Cohort("a", tuple(slides), None, "")


def cut(*paths, patches=NATIVE, mpp=None, threads=1):
    cohort, store = cohort_of(*paths, mpp=mpp), paths[0].with_name("store.npy")
    index, findings = tile_cohort(cohort, patches, {}, threads=threads)
    write_pixels(store, index, cohort, patches, threads)
    return index, np.load(store), findings["slides"]


def everything(path, **settings):
    with SlideReader(str(path), Patches(**settings)) as reader:
        return reader.thumbnail(1)[0]


def tiff(pixels=SCENE, **options):
    return lambda path: tifffile.imwrite(path, pixels, **options)


def pillow(image=None, **options):
    return lambda path: (image or Image.fromarray(SCENE)).save(path, **options)


PALETTE = Image.fromarray(SCENE).quantize(64)
FORMATS = {
    "pyramid.tif": (lambda path: write_pyramid(path, SCENE), SCENE),
    "aperio.svs": (tiff(tile=(64, 64), description=APERIO, metadata=None), SCENE),
    "plain.ndpi": (lambda path: write_pyramid(path, SCENE), SCENE),
    "rgb.ome.tif": (tiff(tile=(64, 64), compression="zstd"), SCENE),
    "channels.ome.tif": (tiff(np.moveaxis(SCENE, 2, 0), photometric="minisblack", metadata={"axes": "CYX"}), SCENE),
    "planar.tif": (tiff(np.moveaxis(SCENE, 2, 0), photometric="rgb", planarconfig="separate"), SCENE),
    "strips.tif": (tiff(rowsperstrip=23, compression="lzw"), SCENE),
    "deep.tif": (tiff(SCENE.astype(np.uint16) * 257), SCENE),
    "grey.tif": (tiff(GREY[..., 0]), GREY),
    "inverted.tif": (tiff(255 - GREY[..., 0], photometric="miniswhite"), GREY),
    "palette.tif": (pillow(PALETTE), np.asarray(PALETTE.convert("RGB"))),
    'it\'s a {slide} "é".png': (pillow(), SCENE),
    "alpha.png": (pillow(Image.fromarray(SCENE).convert("RGBA")), SCENE),
    "grey.png": (pillow(Image.fromarray(GREY[..., 0])), GREY),
    "deep.png": (pillow(Image.fromarray(GREY[..., 0].astype(np.uint16) * 257)), GREY),
    "palette.png": (pillow(PALETTE), np.asarray(PALETTE.convert("RGB"))),
}


@pytest.mark.parametrize("name", FORMATS)
def test_every_lossless_format_gives_the_same_patches(tmp_path, name):
    write, expected = FORMATS[name]
    write(tmp_path / name)
    index, patches, _ = cut(tmp_path / name)
    assert len(index) > 35
    assert np.array_equal(
        patches, [expected[y : y + 32, x : x + 32] for x, y in zip(index["x"], index["y"], strict=True)]
    )


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("a.jpg", pillow(quality=95)),
        ("a.tif", tiff(tile=(64, 64), compression="jpeg")),
        ("a.ndpi", lambda path: write_ndpi(path, SCENE, 0.5)),
    ],
)
def test_jpeg_keeps_its_colours(tmp_path, name, write):
    write(tmp_path / name)
    assert np.abs(everything(tmp_path / name) - SCENE.astype(int)).mean() < 3


def test_an_ndpi_has_its_scale_and_levels(tmp_path):
    write_ndpi(tmp_path / "a.ndpi", SCENE, 0.5)
    with SlideReader(str(tmp_path / "a.ndpi")) as reader:
        assert (reader.mpp, reader.downsamples[reader.level_for(4)]) == (0.5, 4)
        patch = reader.read_row([64], 128, 128, 32)[0].astype(int)
    assert np.abs(patch - np.asarray(Image.fromarray(SCENE[128:, 64:192]).reduce(4))).mean() < 1


@pytest.mark.parametrize(("file", "write", "start"), [("a.geojson", qupath, (0, 0)), ("a.xml", asap, CORNER)])
def test_an_mrxs_is_cut_labelled_and_pictured_as_its_scanned_area_alone(tmp_path, file, write, start):
    write_mrxs(tmp_path / "a.mrxs", SCENE, CORNER, (2048, 4096), 0.5)
    write_pyramid(tmp_path / "a.tif", SCENE, 0.5)
    patches, found = Patches(size=48, mpp=0.5), []
    for name, offset in (("a.tif", (0, 0)), ("a.mrxs", start)):
        shapes = [("Stroma", box(30, 30, 230, 200)), ("Tumor", box(60, 60, 140, 120))]
        (tmp_path / file).write_text(write([(kind, np.add(shape, offset).tolist()) for kind, shape in shapes]))
        slide = replace(cohort_of(tmp_path / name).slides[0], path="a", annotation=str(tmp_path / file))
        cohort = Cohort("a", (slide,), None, "")
        index, findings = tile_cohort(cohort, patches, CLASSES)
        write_pixels(tmp_path / "store.npy", index, cohort, patches)
        found.append((index, np.load(tmp_path / "store.npy"), findings))
    (plain, plain_pixels, plain_findings), (index, pixels, findings) = found
    assert set(index["label"]) == set(CLASSES) and index.equals(plain.assign(x=plain.x + 320, y=plain.y + 576))
    for own in (findings, plain_findings):
        del own["slides"][0]["decoder"]
    assert np.array_equal(pixels, plain_pixels) and findings == plain_findings


def test_an_mrxs_changes_with_the_files_in_its_folder(tmp_path):
    write_mrxs(tmp_path / "a.mrxs", SCENE, CORNER, (2048, 4096), 0.5)
    slide = cohort_of(tmp_path / "a.mrxs").slides[0]
    before = slide_stamps(slide)
    (tmp_path / "a/Data0000.dat").write_bytes(b"")
    assert slide_stamps(slide) != before
    with pytest.raises(InputError, match=r"a\.mrxs"):
        cut(tmp_path / "a.mrxs")


@needs_data
@pytest.mark.parametrize(
    ("name", "mpp"), [("cmu-1-small-region.svs", 0.499), ("OS-1-detail.ome.tif", None), ("sm_image.dcm", 0.499)]
)
def test_real_files_open_with_their_scale(name, mpp):
    with SlideReader(str(DATA / "slide_files" / name)) as reader:
        assert reader.thumbnail(1)[0].shape == (*reader.size[::-1], 3)
        assert reader.mpp == pytest.approx(mpp, abs=0.001) if mpp else 0.2 < reader.mpp < 2


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (tiff(SCENE.astype(np.uint16) * 16), "16-bit"),
        (tiff(SCENE.astype(np.float32), photometric="rgb"), "float32"),
        (tiff(np.stack([SCENE] * 5)), "axes"),
        (lambda path: path.write_text("not an image"), "cannot be read"),
    ],
)
def test_what_has_no_one_picture_is_refused_with_its_cause(tmp_path, write, cause):
    write(tmp_path / "odd.tif")
    with pytest.raises(InputError, match=f"odd.tif.*{cause}"):
        cut(tmp_path / "odd.tif")


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
def test_transparent_areas_are_white_and_never_tissue(tmp_path, name):
    pixels = np.dstack([SCENE, np.full((256, 256), 255, np.uint8)])
    pixels[:, 128:, 3] = 0
    Image.fromarray(pixels).save(tmp_path / name)
    assert (everything(tmp_path / name)[:, 128:] == 255).all()
    assert cut(tmp_path / name)[0]["x"].max() == 96


@pytest.mark.parametrize(
    "write", [tiff(), tiff(resolution=(72, 72), resolutionunit="inch"), lambda p: write_pyramid(p, SCENE)]
)
def test_a_nonsense_scale_is_an_error_and_the_sheets_wins(tmp_path, write):
    write(tmp_path / "a.tif")
    with pytest.raises(InputError, match=r"a\.tif.*`mpp` column"):
        cut(tmp_path / "a.tif", patches=Patches(size=32, mpp=1))
    write_pyramid(tmp_path / "b.tif", SCENE, mpp=2)
    index = cut(tmp_path / "a.tif", tmp_path / "b.tif", patches=Patches(size=32, mpp=1), mpp=0.5)[0]
    assert set(index["extent"]) == {64}


def test_three_scales_give_equal_fields_of_view(tmp_path):
    seen = []
    for mpp in (0.5, 0.26, 0.23):
        side = round(256 * 0.5 / mpp)
        write_pyramid(tmp_path / "a.tif", np.asarray(Image.fromarray(SCENE).resize((side, side), Image.LANCZOS)), mpp)
        with SlideReader(str(tmp_path / "a.tif")) as reader:
            seen.append(reader.read_row([48 / reader.mpp], 48 / reader.mpp, 32 / reader.mpp, 64)[0].astype(int))
    assert max(np.abs(patch - SCENE[96:160, 96:160]).mean() for patch in seen) < 2.5


@pytest.mark.parametrize("description", [None, APERIO])
def test_a_level_of_downsample_just_over_four_serves_four(tmp_path, description):
    full, level = np.zeros((1027, 1027, 3), np.uint8), SCENE
    with tifffile.TiffWriter(tmp_path / "a.tif") as writer:
        writer.write(full, tile=(64, 64), description=description, metadata=None)
        writer.write(level, tile=(64, 64), subfiletype=int(not description), metadata=None)
    with SlideReader(str(tmp_path / "a.tif")) as reader:
        patch = reader.read_row([400], 240, 128, 32)[0]
    assert np.array_equal(patch, level[60:92, 100:132])


def without_a_tile(path):
    tiles = (
        None if number == 5 else tile
        for number, tile in enumerate(SCENE.reshape(4, 64, 4, 64, 3).swapaxes(1, 2).reshape(16, 64, 64, 3))
    )
    tifffile.imwrite(path, tiles, shape=SCENE.shape, dtype="u1", tile=(64, 64), description=APERIO, metadata=None)


def mislabelled(photometric, **options):
    """Tiles under another colour space's tag, which decoders settle differently."""

    def write(path):
        tiff(tile=(64, 64), description=APERIO, metadata=None, **options)(path)
        with tifffile.TiffFile(path, mode="r+") as file:
            file.pages[0].tags["PhotometricInterpretation"].overwrite(photometric)

    return write


@pytest.mark.parametrize(
    "write",
    [
        *(tiff(tile=(64, 64), compression=kind, description=APERIO, metadata=None) for kind in ("jpeg", 33005)),
        without_a_tile,
        mislabelled(tifffile.PHOTOMETRIC.RGB, compression="jpeg", subsampling=(1, 1)),
        mislabelled(tifffile.PHOTOMETRIC.YCBCR, compression=33005),
        pytest.param(lambda path: shutil.copy(DATA / "slide_files/cmu-1-small-region.svs", path), marks=needs_data),
    ],
)
def test_an_svs_has_openslides_colours(tmp_path, write):
    write(path := tmp_path / "a.svs")
    with openslide.OpenSlide(path) as slide:
        expected = np.asarray(slide.read_region((0, 0), 0, slide.dimensions))
    assert np.abs(everything(path).astype(int) - np.where(expected[..., 3:], expected[..., :3], 255)).mean() < 1


def test_an_icc_profile_is_applied_or_ignored_by_one_setting(tmp_path):
    profile = bytearray(ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes())
    red, blue = profile.index(b"rXYZ"), profile.index(b"bXYZ")
    profile[red], profile[blue] = b"br"  # a scanner whose red is sRGB's blue
    for name, write in (("a.png", pillow(icc_profile=bytes(profile))), ("a.tif", tiff(iccprofile=bytes(profile)))):
        write(tmp_path / name)
        assert np.array_equal(everything(tmp_path / name), SCENE)
        assert np.abs(everything(tmp_path / name, icc="apply") - SCENE[..., ::-1].astype(int)).max() <= 1
        _, patches, (facts,) = cut(tmp_path / name, patches=NATIVE.model_copy(update={"icc": "apply"}))
        assert facts["icc"] and patches[..., 2].mean() > patches[..., 0].mean()


@pytest.mark.parametrize(("compression", "description"), [("deflate", None), ("jpeg", None), ("jpeg", APERIO)])
def test_a_corrupt_tile_is_an_error_and_leaves_no_store(tmp_path, compression, description):
    path = tmp_path / "bad.tif"
    tifffile.imwrite(path, SCENE, tile=(64, 64), compression=compression, description=description, metadata=None)
    index = tile_cohort(cohort_of(path), NATIVE, {})[0]
    with tifffile.TiffFile(path) as file:
        start, length = file.pages[0].dataoffsets[5], file.pages[0].databytecounts[5]
    with path.open("r+b") as stream:
        stream.seek(start + length // 2)
        stream.write(bytes(length - length // 2))
    with pytest.raises(InputError, match=r"bad\.tif"):
        write_pixels(tmp_path / "store.npy", index, cohort_of(path), NATIVE)
    assert [file.name for file in tmp_path.iterdir()] == ["bad.tif"]


@pytest.mark.parametrize("name", ["pyramid.tif", "aperio.svs", "strips.tif", "alpha.png"])
def test_a_truncated_file_is_an_error(tmp_path, name):
    FORMATS[name][0](path := tmp_path / name)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=name):
        cut(path)


def test_blank_and_small_slides_are_counted_and_no_patch_at_all_is_an_error(tmp_path):
    paths = [tmp_path / f"{name}.png" for name in ("blank", "small", "good")]
    for path, pixels in zip(paths, (np.full_like(SCENE, 238), SCENE[:20, :20], SCENE), strict=True):
        Image.fromarray(pixels).save(path)
    facts = cut(*paths)[2]
    assert [(row["kept"] > 0, row["background"]) for row in facts[:2]] == [(False, 64), (False, 0)]
    with pytest.raises(InputError, match="left with no patches"):
        cut(*paths[:2])


def test_a_pale_scanner_keeps_the_same_tissue(tmp_path):
    write_pyramid(tmp_path / "a.tif", SCENE)
    write_pyramid(tmp_path / "b.tif", SCANNERS["gt450"].recolour(SCENE))
    dark, pale = (row["kept"] for row in cut(tmp_path / "a.tif", tmp_path / "b.tif")[2])
    assert abs(dark - pale) <= 2


def test_any_number_of_workers_gives_the_same_bytes(tmp_path):
    paths = [tmp_path / f"{i}.tif" for i in range(5)]
    for i, path in enumerate(paths):
        write_pyramid(path, np.roll(SCENE, 9 * i, axis=0), 0.9)
    patches = Patches(size=32, mpp=1, orientation="random", max_per_slide=20)
    one, four = (cut(*paths, patches=patches, threads=threads) for threads in (1, 4))
    assert one[0].equals(four[0]) and np.array_equal(one[1], four[1]) and len(one[1]) == 100
    rows = np.array([99, 3, 150])
    assert np.array_equal(PixelStore(*[tmp_path / "store.npy"] * 2)[rows], one[1][rows % 100])


def test_an_image_of_the_patch_size_is_one_patch_even_if_blank(tmp_path):
    Image.new("RGB", (32, 32), "white").save(tmp_path / "a.png")
    assert cut(tmp_path / "a.png", patches=Patches(size=32, mpp=4))[1].shape == (1, 32, 32, 3)


def test_a_flat_image_past_the_limit_is_refused_from_its_header(tmp_path, monkeypatch):
    monkeypatch.setattr(backends, "MAX_FLAT_PIXELS", 1000)
    pillow()(tmp_path / "a.png")
    with pytest.raises(InputError, match="pyramidal TIFF"):
        SlideReader(str(tmp_path / "a.png"))


@given(st.integers(1, 5000), st.integers(1, 600))
def test_the_grid_covers_the_slide_with_the_fewest_patches(length, extent):
    starts = grid(length, extent)
    covered = np.zeros(length + extent, bool)
    for start in starts:
        covered[start : start + extent] = True
    assert len(starts) == (-(-length // extent) if length >= extent else 0)
    assert not covered[length:].any() and (starts >= 0).all()
    assert covered[:length].all() or length < extent


def test_pale_and_blurred_slides_are_flagged():
    tissue = SCENE[96:160, 96:160]
    slides = dict.fromkeys("abc", tissue) | {
        "soft": cv2.GaussianBlur(tissue, (0, 0), 3),
        "faint": 255 - (255 - tissue) // 4,
    }
    values = measure_all([np.stack(list(slides.values()))]).assign(path=list(slides))
    assert list(odd_slides(values)) == [{"path": "soft", "flag": "blurred"}, {"path": "faint", "flag": "pale"}]


def test_a_full_disk_leaves_no_store(tmp_path):
    pillow()(tmp_path / "a.png")
    cohort, limits = cohort_of(tmp_path / "a.png"), resource.getrlimit(resource.RLIMIT_FSIZE)
    index = tile_cohort(cohort, NATIVE, {})[0]
    with pytest.raises(OSError, match="too large"):
        try:
            resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, limits[1]))
            write_pixels(tmp_path / "store.npy", index, cohort, NATIVE)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [file.name for file in tmp_path.iterdir()] == ["a.png"]
