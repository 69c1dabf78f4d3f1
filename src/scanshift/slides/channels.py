"""What a TIFF's metadata says of an image: its scale, its channels and its depth."""

import re
from dataclasses import dataclass, field
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
from defusedxml import ElementTree

MICRONS_IN = {
    **dict.fromkeys(("µm", "\N{GREEK SMALL LETTER MU}m", "\\u00B5m", "um", "micron", "microns"), 1.0),
    **{"nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6},
}
PRIMARIES = {"r": 0, "red": 0, "g": 1, "green": 1, "b": 2, "blue": 2}
FLUORESCENT = re.compile(
    r"\b(dapi|hoechst|fitc|tritc|texas ?red|txred|cy ?\d|af ?\d{3}|alexa|opal|atto ?\d|e?[gyrc]fp|mcherry|cd\d+)", re.I
)
BRIGHTFIELD = re.compile(r"bright|\bbf\b|transmitted", re.I)


@dataclass
class Channel:
    name: str = ""
    colour: tuple[int, ...] | None = None  # in which a viewer shows it
    excited: bool = False


@dataclass
class Stated:
    name: str = ""
    mpp: tuple[float, float] | None = None
    channels: list[Channel] = field(default_factory=list)
    n_channels: int | None = None
    bits: int | None = None  # that the camera filled


def _ome_channel(element: Element) -> Channel:
    colour = element.get("Color")  # red, green, blue and alpha, as one signed integer
    return Channel(
        name=element.get("Name") or element.get("Fluor") or "",
        colour=tuple((int(colour) % 2**32).to_bytes(4)[:3]) if colour else None,
        excited=element.get("IlluminationType") == "Epifluorescence" or element.get("ContrastMethod") == "Fluorescence",
    )


def _number(text: str) -> float:
    """Also with a decimal comma. A scale that is no number is 0, and so unknown."""
    try:
        return float(text.replace(",", "."))
    except ValueError:
        return 0


def _from_ome(xml: str, name: str, size: tuple[int, int]) -> Stated:
    try:
        root = ElementTree.fromstring(xml)
    except ElementTree.ParseError as error:
        raise ValueError(f"its OME description is damaged ({error}), so its channels are unknown") from None
    images = [
        (image.get("Name", ""), pixels)
        for image in root.iterfind("{*}Image")
        for pixels in image.iterfind("{*}Pixels")
        if (pixels.get("SizeX"), pixels.get("SizeY")) == tuple(map(str, size))
    ]
    if not images:
        return Stated(name)
    pixels = next((pixels for own, pixels in images if own == name), images[0][1])
    x, y = (
        _number(pixels.get(f"PhysicalSize{axis}", "")) * MICRONS_IN.get(pixels.get(f"PhysicalSize{axis}Unit", "µm"), 0)
        for axis in "XY"
    )
    return Stated(
        name=name,
        mpp=(x, y) if {"PhysicalSizeX", "PhysicalSizeY"} <= pixels.attrib.keys() else None,
        channels=[_ome_channel(element) for element in pixels.iterfind("{*}Channel")],
        n_channels=int(pixels.get("SizeC", 1)),
        bits=int(pixels.get("SignificantBits", 0)) or None,
    )


def _from_imagej(metadata: dict[str, Any]) -> Stated:
    channels = [Channel() for _ in range(metadata.get("channels", 0))]
    for channel, label in zip(channels, np.atleast_1d(metadata.get("Labels", [])), strict=False):
        channel.name = str(label).split("\n")[0]
    for channel, table in zip(channels, np.reshape(metadata.get("LUTs", []), (-1, 3, 256)), strict=False):
        channel.colour = tuple(table[:, -1].tolist())
    return Stated(channels=channels)


def stated(file: Any, series: Any) -> Stated:
    """Of one series of a `tifffile.TiffFile`."""
    if file.is_ome:
        return _from_ome(file.ome_metadata, series.name, (series.keyframe.imagewidth, series.keyframe.imagelength))
    if file.is_imagej:
        return _from_imagej(file.imagej_metadata)
    if file.is_qpi and series.keyframe.samplesperpixel == 1:  # Akoya stores brightfield as one RGB page
        names = (re.search(r"<Name>(.*?)</Name>", page.description) for page in series.pages)
        return Stated(series.name, channels=[Channel(name[1] if name else "", excited=True) for name in names])
    return Stated(series.name)


def refuse_fluorescence(channels: list[Channel], *, stored_as_rgb: bool) -> None:
    names = [channel.name for channel in channels]
    if any(map(BRIGHTFIELD.search, names)) and not any(map(FLUORESCENT.search, names)):
        return
    if any(FLUORESCENT.search(channel.name) or (channel.excited and not stored_as_rgb) for channel in channels):
        named = f" ({', '.join(names)})" if any(names) else ""
        raise ValueError(f"its channels{named} are fluorescence, and only brightfield slides are read")


def rgb_order(channels: list[Channel]) -> list[int] | None:
    """Where red, green and blue lie among three channels, by their names or else their colours. None: as stored."""
    if len(channels) != 3:
        return None
    words = [re.findall(r"[^\W\d_]+", channel.name.lower()) for channel in channels]
    by_name = [next((PRIMARIES[word] for word in own if word in PRIMARIES), -1) for own in words]
    if sorted(by_name) == [0, 1, 2]:
        return np.argsort(by_name).tolist()
    if len({tuple(own) for own in words if own}) > 1:  # names that differ by more than a number
        names = ", ".join(channel.name for channel in channels)
        raise ValueError(f"its channels ({names}) are not red, green and blue; export 8-bit RGB")
    colours = [channel.colour or () for channel in channels]
    by_colour = [int(np.argmax(colour)) if np.count_nonzero(colour) == 1 else -1 for colour in colours]
    return np.argsort(by_colour).tolist() if sorted(by_colour) == [0, 1, 2] else None
