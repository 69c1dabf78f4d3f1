"""The frames of one level of a DICOM slide, decoded without OpenSlide. Any unusual layout is a `ValueError`."""

import os
import re
import struct
from pathlib import Path
from typing import Any, BinaryIO

import imagecodecs
import numpy as np
from pydicom import encaps, uid
from pydicom.filereader import read_partial

PER_FRAME_GROUPS = 0x52009230
PIXEL_DATA = re.compile(rb"\xe0\x7f\x10\x00O[BW]\0\0....", re.DOTALL)  # its tag, type and length
# A frame's column and row in the whole image, counted from 1.
POSITION = re.compile(rb"\x48\0\x1e\x02SL\x04\0(....)\x48\0\x1f\x02SL\x04\0(....)", re.DOTALL)
BLOCK = 2**20
JPEG_COLOURS = {"RGB": "RGB", "YBR_FULL": "YCbCr", "YBR_FULL_422": "YCbCr"}
JPEG_2000 = (uid.JPEG2000Lossless, uid.JPEG2000)


def _up_to_pixels(stream: BinaryIO) -> bytes:
    """Reads on to the first byte of the pixel data. Parsing a list of every frame would take longer than decoding."""
    start, passed = stream.tell(), bytearray()
    while block := stream.read(BLOCK):
        passed += block
        if found := PIXEL_DATA.search(passed, max(0, len(passed) - len(block) - 12)):
            stream.seek(start + found.end())
            return bytes(passed[: found.start()])
    raise ValueError("it has no pixel data")


class Frames:
    def __init__(self, path: Path) -> None:
        self._file = path.open("rb")
        try:
            self._describe(read_partial(self._file, stop_when=lambda tag, *_: tag >= PER_FRAME_GROUPS))
        except Exception as error:  # a header can be incomplete in many ways
            self.close()
            raise ValueError(f"its frames are laid out in an unusual way ({error})") from error

    def _describe(self, header: Any) -> None:
        self._syntax, self._colours = header.file_meta.TransferSyntaxUID, header.PhotometricInterpretation
        is_jpeg = self._syntax == uid.JPEGBaseline8Bit and self._colours in JPEG_COLOURS
        is_jpeg_2000 = self._syntax in JPEG_2000 and self._colours in ("RGB", "YBR_ICT", "YBR_RCT")
        is_raw = self._syntax == uid.ExplicitVRLittleEndian and self._colours == "RGB"
        samples = header.BitsAllocated, header.SamplesPerPixel, header.PlanarConfiguration
        if not (is_jpeg or is_jpeg_2000 or is_raw) or samples != (8, 3, 0) or "ConcatenationUID" in header:
            raise ValueError(f"{self._syntax.name}, {self._colours}")
        self.step, count = (int(header.Columns), int(header.Rows)), int(header.NumberOfFrames)
        self.across = -(-header.TotalPixelMatrixColumns // self.step[0])
        tiles = self.across * -(-header.TotalPixelMatrixRows // self.step[1])
        between = _up_to_pixels(self._file)
        is_full = header.get("DimensionOrganizationType") == "TILED_FULL"
        indices = np.arange(tiles) if is_full else self._indices(between)
        if len(indices) != count or len(set(indices.tolist())) != count or indices.min() < 0:
            raise ValueError("several frames lie on one place")
        self._frame_at = np.full(tiles, -1)
        self._frame_at[indices] = np.arange(count)
        first = self._file.tell()
        self._bounds = first + np.arange(count + 1) * 3 * np.prod(self.step) if is_raw else self._item_bounds(count)

    def _indices(self, groups: bytes) -> np.ndarray:
        """Of the tile that each frame of a sparse level is."""
        corners = np.frombuffer(b"".join(map(b"".join, POSITION.findall(groups))), "<i4").reshape(-1, 2) - 1
        if (corners % self.step).any():
            raise ValueError("its frames lie off the grid")
        columns, rows = (corners // self.step).T
        return rows * self.across + columns

    def _item_bounds(self, count: int) -> np.ndarray:
        """Where each compressed frame starts in the file, and where the last one ends."""
        table = encaps.parse_basic_offsets(self._file)
        first = self._file.tell()
        self._file.seek(first + table[-1] if table else first)
        _, items = encaps.parse_fragments(self._file)  # without a table, of all frames
        starts = [first + offset for offset in table] or items
        if len(starts) != count:
            raise ValueError("its frames are cut into fragments")
        _, length = struct.unpack("<II", os.pread(self._file.fileno(), 8, items[-1]))
        return np.array([*starts, items[-1] + 8 + length])

    def busiest(self) -> int:
        """The tile that takes the most bytes, and so is seldom blank. Without compression, one in the middle."""
        sizes = np.diff(self._bounds)
        frame = sizes.argmax() if np.ptp(sizes) else len(sizes) // 2
        return int(np.flatnonzero(self._frame_at == frame)[0])

    def decode(self, index: int) -> np.ndarray:
        shape, frame = (self.step[1], self.step[0], 3), self._frame_at[index]
        if frame < 0:  # never scanned
            return np.full(shape, 255, np.uint8)
        start, end = self._bounds[frame : frame + 2].tolist()
        data = os.pread(self._file.fileno(), end - start, start)
        if len(data) != end - start:
            raise ValueError("the file is truncated")
        if self._syntax == uid.ExplicitVRLittleEndian:
            return np.frombuffer(data, np.uint8).reshape(shape)
        data = b"".join(encaps.generate_fragments(data))
        if self._syntax in JPEG_2000:
            return imagecodecs.jpeg2k_decode(data).reshape(shape)
        if not data.rstrip(b"\0\xff").endswith(b"\xff\xd9"):  # the decoder would fill it with grey, and report nothing
            raise ValueError(f"frame {frame + 1} of {Path(self._file.name).name} is corrupt")
        decoded = imagecodecs.jpeg8_decode(data, colorspace=JPEG_COLOURS[self._colours], outcolorspace="RGB")
        return decoded.reshape(shape)

    def close(self) -> None:
        self._file.close()
