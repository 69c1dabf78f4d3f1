"""The least of an MRXS, an NDPI and a DICOM file that OpenSlide opens as such."""

import configparser
import io
import struct

import numpy as np
import pydicom
from PIL import Image

SHORT, LONG, RATIONAL, SIGNED, FLOAT = 3, 4, 5, 9, 11


def _encoded(image, kind, **options):
    image.save(stream := io.BytesIO(), kind, **options)
    return stream.getvalue()


def _mrxs_tiles(pixels, origin, tile, factor):
    """One level's stored images, by the level-0 column and row of their corner."""
    step = tile * factor
    (left, top), (height, width) = origin, pixels.shape[:2]
    scene = Image.fromarray(pixels)
    for y in range(top - top % step, top + height, step):
        for x in range(left - left % step, left + width, step):
            image = Image.new("RGB", (step, step), "white")
            image.paste(scene, (left - x, top - y))
            yield x // tile, y // tile, _encoded(image.reduce(factor), "PNG")


def write_mrxs(path, pixels, origin, canvas, mpp, tile=64, levels=3):
    """Only `pixels`, at `origin`, were scanned of the `canvas`. All three are whole numbers of tiles."""
    folder, name = path.with_suffix(""), "0" * 32
    folder.mkdir(exist_ok=True)
    path.write_bytes(_encoded(Image.fromarray(pixels[::8, ::8]), "JPEG"))
    across, down = np.array(canvas) // tile

    header = b"01.02" + name.encode()
    roots = len(header) + 8
    data, pointers, pages = b"", [], b""
    for level in range(levels):
        entries = []
        for column, row, image in _mrxs_tiles(pixels, origin, tile, 2**level):
            entries.append(struct.pack("<4i", row * across + column, len(data), len(image), 0))
            data += image
        pointers.append(start := roots + 4 * levels + len(pages))
        pages += struct.pack("<4i", 0, start + 8, len(entries), 0) + b"".join(entries)  # an empty page comes first
    (folder / "Index.dat").write_bytes(header + struct.pack(f"<{2 + levels}i", roots, roots, *pointers) + pages)
    (folder / "Data0000.dat").write_bytes(data)

    ini = configparser.ConfigParser()
    ini.optionxform = str
    ini["GENERAL"] = {"SLIDE_VERSION": "1.9", "SLIDE_ID": name, "OBJECTIVE_MAGNIFICATION": 20}
    ini["GENERAL"].update(IMAGENUMBER_X=str(across), IMAGENUMBER_Y=str(down))
    ini["DATAFILE"] = {"FILE_COUNT": 1, "FILE_0": "Data0000.dat"}
    ini["HIERARCHICAL"] = {"HIER_COUNT": 1, "NONHIER_COUNT": 0, "INDEXFILE": "Index.dat"}
    ini["HIERARCHICAL"].update(HIER_0_NAME="Slide zoom level", HIER_0_COUNT=str(levels))
    for level in range(levels):
        ini["HIERARCHICAL"][f"HIER_0_VAL_{level}_SECTION"] = f"LEVEL_{level}"
        ini[f"LEVEL_{level}"] = {
            "IMAGE_CONCAT_FACTOR": int(level > 0),
            "IMAGE_FORMAT": "PNG",
            "IMAGE_FILL_COLOR_BGR": 0xFFFFFF,
            **dict.fromkeys(("OVERLAP_X", "OVERLAP_Y"), 0),
            **dict.fromkeys(("DIGITIZER_WIDTH", "DIGITIZER_HEIGHT"), tile),
            **dict.fromkeys(("MICROMETER_PER_PIXEL_X", "MICROMETER_PER_PIXEL_Y"), mpp * 2**level),
        }
    with (folder / "Slidedat.ini").open("w") as stream:
        ini.write(stream)


def write_ndpi(path, pixels, mpp, channel=""):
    """A TIFF with 64-bit links, whose one strip is a JPEG that restart markers divide into tiles."""
    jpeg = _encoded(Image.fromarray(pixels), "JPEG", quality=95, subsampling=0, restart_marker_blocks=8)
    jpeg += bytes(len(jpeg) % 2)
    values = struct.pack("<3H2I", 8, 8, 8, round(1e4 / mpp), 1)
    name, values = 12 + len(values), values + channel.encode().ljust(32, b"\0")
    bits, resolution, strip = 12, 18, 12 + len(values)
    tags = [
        (256, LONG, 1, pixels.shape[1]),
        (257, LONG, 1, len(pixels)),
        (258, SHORT, 3, bits),
        (259, SHORT, 1, 7),  # JPEG
        (262, SHORT, 1, 6),  # YCbCr
        (273, LONG, 1, strip),
        (277, SHORT, 1, 3),
        (278, LONG, 1, len(pixels)),
        (279, LONG, 1, jpeg.rindex(b"\xff\xd9") + 2),
        (282, RATIONAL, 1, resolution),
        (283, RATIONAL, 1, resolution),
        (296, SHORT, 1, 3),  # centimetres
        (65420, LONG, 1, 1),  # marks the format
        (65421, FLOAT, 1, 20.0),  # magnification
        (65424, SIGNED, 1, 0),  # focal plane
        *([(65434, 2, len(channel) + 1, name)] if channel else []),  # the filter's name, of at least four letters
    ]
    entries = b"".join(struct.pack("<HHIf" if tag[1] == FLOAT else "<HHII", *tag) for tag in tags)
    directory = struct.pack("<H", len(tags)) + entries + bytes(8 + 4 * len(tags))
    path.write_bytes(b"II*\0" + struct.pack("<Q", strip + len(jpeg)) + values + jpeg + directory)


def _dataset(**values):
    dataset = pydicom.Dataset()
    for keyword, value in values.items():
        setattr(dataset, keyword, value)
    return dataset


def write_dicom(path, pixels, series, *, mpp=0.5, kind="VOLUME", container="", tile=64):
    """One uncompressed level, or with another `kind` a label or an overview."""
    height, width, _ = pixels.shape
    padded = np.pad(pixels, ((0, -height % tile), (0, -width % tile), (0, 0)), constant_values=255)
    frames = padded.reshape(-1, tile, padded.shape[1] // tile, tile, 3).swapaxes(1, 2).reshape(-1, tile, tile, 3)
    spacing = _dataset(PixelMeasuresSequence=[_dataset(PixelSpacing=[f"{mpp / 1000:g}"] * 2)])
    dataset = _dataset(
        ImageType=["ORIGINAL", "PRIMARY", kind, "NONE"],
        SOPClassUID=pydicom.uid.VLWholeSlideMicroscopyImageStorage,
        SeriesInstanceUID=f"2.25.{series}",
        ContainerIdentifier=container,
        DimensionOrganizationType="TILED_FULL",
        TotalPixelMatrixColumns=width,
        TotalPixelMatrixRows=height,
        SharedFunctionalGroupsSequence=[spacing],
    )
    dataset.set_pixel_data(frames if len(frames) > 1 else frames[0], "RGB", 8)
    dataset.NumberOfFrames = len(frames)
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)


def write_dicom_frames(
    path, frames, size, tile, *, mpp=0.5, syntax=pydicom.uid.JPEGBaseline8Bit, colours="YBR_FULL_422", **layout
):
    """One level of compressed `frames`. With `corners` it is sparse; `table` and `fragments` shape the pixel data."""
    spacing = _dataset(PixelMeasuresSequence=[_dataset(PixelSpacing=[f"{mpp / 1000:g}"] * 2)])
    dataset = _dataset(
        ImageType=["ORIGINAL", "PRIMARY", "VOLUME", "NONE"],
        SOPClassUID=pydicom.uid.VLWholeSlideMicroscopyImageStorage,
        SOPInstanceUID=pydicom.uid.generate_uid(),
        SeriesInstanceUID="2.25.1",
        DimensionOrganizationType="TILED_SPARSE" if "corners" in layout else "TILED_FULL",
        TotalPixelMatrixColumns=size[0],
        TotalPixelMatrixRows=size[1],
        SharedFunctionalGroupsSequence=[spacing],
        NumberOfFrames=len(frames),
        PhotometricInterpretation=colours,
        PixelData=pydicom.encaps.encapsulate(frames, layout.get("fragments", 1), layout.get("table", True)),
    )
    dataset.Rows = dataset.Columns = tile
    dataset.BitsAllocated, dataset.BitsStored, dataset.HighBit = 8, 8, 7
    dataset.SamplesPerPixel, dataset.PlanarConfiguration, dataset.PixelRepresentation = 3, 0, 0
    if "corners" in layout:
        places = [
            _dataset(ColumnPositionInTotalImagePixelMatrix=x + 1, RowPositionInTotalImagePixelMatrix=y + 1)
            for x, y in layout["corners"]
        ]
        dataset.PerFrameFunctionalGroupsSequence = [_dataset(PlanePositionSlideSequence=[own]) for own in places]
    dataset.file_meta = pydicom.dataset.FileMetaDataset()
    dataset.file_meta.TransferSyntaxUID = syntax
    path.parent.mkdir(parents=True, exist_ok=True)
    dataset.save_as(path, enforce_file_format=True)
