"""From a slide's pixels to patches of another scale, by the filter that a study names."""

from collections.abc import Callable, Sequence
from functools import partial

import cv2
import numpy as np
from cykooz_resizer import CropBox, FilterType, ImageData, PixelType, ResizeAlg, ResizeOptions, Resizer
from PIL import Image

Corner = tuple[float, float]
# RGB pixels, the corners of squares in them, the squares' side, and the side of a patch.
Resample = Callable[[np.ndarray, Sequence[Corner], float, int], list[np.ndarray]]


def _simd(kind: FilterType, pixels: np.ndarray, corners: Sequence[Corner], side: float, size: int) -> list[np.ndarray]:
    """Pillow's filters, in whole numbers of 16 bits and with the processor's vector instructions."""
    source = ImageData(pixels.shape[1], pixels.shape[0], PixelType.U8x3, pixels.tobytes())
    resizer, target, patches = Resizer(), ImageData(size, size, PixelType.U8x3), []
    for left, top in corners:
        options = ResizeOptions(ResizeAlg.convolution(kind), crop_box=CropBox(left, top, side, side))
        resizer.resize(source, target, options)
        patches.append(np.frombuffer(target.get_buffer(), np.uint8, 3 * size**2).reshape(size, size, 3))
    return patches


def _pillow(kind: int, pixels: np.ndarray, corners: Sequence[Corner], side: float, size: int) -> list[np.ndarray]:
    image = Image.fromarray(np.ascontiguousarray(pixels))
    boxes = [(left, top, left + side, top + side) for left, top in corners]
    return [np.asarray(image.resize((size, size), kind, box=box)) for box in boxes]


def _opencv(kind: int, pixels: np.ndarray, corners: Sequence[Corner], side: float, size: int) -> list[np.ndarray]:
    """Of a crop in whole pixels, as pipelines that call `cv2.resize` take it."""
    crops = (pixels[round(top) :, round(left) :][: round(side), : round(side)] for left, top in corners)
    return [cv2.resize(crop, (size, size), interpolation=kind) for crop in crops]


RESAMPLERS: dict[str, Resample] = {
    "lanczos": partial(_simd, FilterType.lanczos3),
    "bicubic": partial(_simd, FilterType.catmull_rom),
    "bilinear": partial(_simd, FilterType.bilinear),
    "pillow_lanczos": partial(_pillow, Image.Resampling.LANCZOS),
    "opencv_area": partial(_opencv, cv2.INTER_AREA),
    "opencv_cubic": partial(_opencv, cv2.INTER_CUBIC),
    "opencv_linear": partial(_opencv, cv2.INTER_LINEAR),
    "opencv_nearest": partial(_opencv, cv2.INTER_NEAREST),
}
