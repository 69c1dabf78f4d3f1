"""Turning whatever a file stores into 8-bit RGB on white."""

import io

import numpy as np
from PIL import Image, ImageCms


def to_8_bit(pixels: np.ndarray, bits: int) -> np.ndarray:
    if pixels.dtype == bool:
        return pixels.astype(np.uint8) * 255
    return (
        pixels.astype(np.uint8, copy=False) if bits == 8 else np.rint(pixels * (255 / (2**bits - 1))).astype(np.uint8)
    )


def refuse_unused_range(brightest: int, bits: int) -> None:
    """12-bit values in a 16-bit file would read as nearly black, and the true scale cannot be told."""
    if bits == 16 and brightest < 2**14:
        raise ValueError(f"it is 16-bit but no value exceeds {brightest}, so its white is unknown; export 8-bit RGB")


def srgb_transform(profile: bytes) -> ImageCms.ImageCmsTransform:
    try:
        return ImageCms.buildTransform(io.BytesIO(profile), ImageCms.createProfile("sRGB"), "RGB", "RGB")  # type: ignore[arg-type]
    except ImageCms.PyCMSError as error:
        raise ValueError(
            f"its ICC profile is damaged, or not one for RGB ({error}); `patches: {{icc: ignore}}` reads it without"
        ) from None


def on_white(pixels: np.ndarray, transform: ImageCms.ImageCmsTransform | None) -> np.ndarray:
    """From grey or RGB, with or without alpha, to RGB. The profile comes first, so that white stays white."""
    channels = pixels.shape[2]
    rgb = pixels[..., :3] if channels >= 3 else np.repeat(pixels[..., :1], 3, axis=2)
    if transform:
        rgb = np.asarray(ImageCms.applyTransform(Image.fromarray(np.ascontiguousarray(rgb)), transform))
    if channels in (2, 4) and pixels[..., -1].min() < 255:
        alpha = pixels[..., -1:].astype(np.uint16)
        rgb = ((rgb * alpha + 255 * (255 - alpha) + 127) // 255).astype(np.uint8)
    return rgb
