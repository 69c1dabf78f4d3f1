"""Where a slide-level model looked."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from PIL import Image, ImageDraw

from scanshift.base.rows.attachments import Picture, PictureAbout
from scanshift.models.device import CPU, Device
from scanshift.models.slide_level.bags import PLACE, Bags
from scanshift.models.slide_level.models import SlideModel
from scanshift.slides.maps import Area, with_cells
from scanshift.slides.pictures import SIDE, fitted, picture
from scanshift.slides.reader import SlideReader
from scanshift.study.settings import Patches
from scanshift.study.sheet import Slide
from scanshift.study.stored_features import is_feature_file

# Colours follow a patch's attention over an even share, so that they mean the same on every scan.
STRONGEST = 4
LOW, EVEN, HIGH = (33, 102, 172), (235, 235, 235), (178, 24, 43)
OPACITY = 170
MAX_IMAGES = 16  # of one bag
MAX_PICTURED = 4  # slides, for a model and a pair of scanners
GAP = 2


def colours(attention: np.ndarray) -> list[str]:
    """Blue at a quarter of an even share or less, grey at an even share, and red at four times that or more."""
    ratio = np.clip(attention * len(attention), 1 / STRONGEST, STRONGEST)
    position = np.log(ratio) / np.log(STRONGEST)
    channels = [np.interp(position, (-1, 0, 1), levels) for levels in zip(LOW, EVEN, HIGH, strict=True)]
    return [f"#{red:02x}{green:02x}{blue:02x}" for red, green, blue in np.rint(channels).astype(int).T]


def _blank(places: np.ndarray, side: int) -> tuple[Image.Image, Area]:
    low, high = places[:, :2].min(axis=0), (places[:, :2] + places[:, 2:]).max(axis=0)
    width, height = np.ceil(high - low).astype(int).tolist()
    factor = side / max(width, height)
    image = Image.new("RGB", (max(1, round(width * factor)), max(1, round(height * factor))), "white")
    return image, Area((int(low[0]), int(low[1])), (width, height))


def _thumbnail(slide: Slide, patches: Patches, side: int) -> tuple[Image.Image, Area]:
    with SlideReader(slide.file, patches, slide.mpp) as reader:
        pixels, _ = reader.thumbnail(max(1, max(reader.scanned.size) / side))
        return fitted(pixels, side), reader.scanned


def _captioned(image: Image.Image, share: float, colour: str) -> Image.Image:
    """An image that is one patch keeps its pixels in view, above a bar with its share of the attention."""
    height = max(12, image.height // 6)
    framed = Image.new("RGB", (image.width, image.height + height), colour)
    framed.paste(image)
    ink = "black" if framed.convert("L").getpixel((0, image.height)) > 140 else "white"  # type: ignore[operator]
    middle = image.width / 2, image.height + height / 2
    ImageDraw.Draw(framed).text(middle, f"{share:.0%}", ink, anchor="mm", font_size=0.85 * height)
    return framed


def _one_image(slide: Slide, cells: pd.DataFrame, patches: Patches, side: int) -> Image.Image:
    cells = cells.sort_values("attention", kind="stable")  # where patches overlap, the strongest shows
    places = cells[PLACE].to_numpy(float)
    if is_feature_file(slide.file):
        return with_cells(*_blank(places, side), places, cells["colour"] + "ff", outlined=False)
    image, shown = _thumbnail(slide, patches, side)
    if len(cells) == 1 and shown.size == (places[0, 2], places[0, 2]):
        return _captioned(image, cells["attention"].iloc[0], cells["colour"].iloc[0])
    return with_cells(image.convert("L"), shown, places, cells["colour"] + f"{OPACITY:02x}", outlined=False)


def attention_map(
    slides: Sequence[Slide], cells: pd.DataFrame, attention: np.ndarray, patches: Patches, side: int = SIDE
) -> Image.Image | None:
    """A bag's attention on its images, or on the coordinates in its feature files. None if they have none.

    `slides` are the bag's rows of the sheet. Of many, those with the most attention are shown, in the sheet's order.
    """
    if cells[PLACE].isna().any(axis=None):
        return None
    cells = cells.assign(attention=attention, colour=colours(attention))
    strongest = cells.groupby("path")["attention"].sum().nlargest(MAX_IMAGES).index
    shown = [slide for slide in slides if slide.path in strongest]
    across = int(np.ceil(np.sqrt(len(shown))))
    images = [_one_image(slide, cells[cells["path"] == slide.path], patches, side // across) for slide in shown]
    width, height = (max(image.size[axis] for image in images) + GAP for axis in (0, 1))
    down = -(-len(images) // across)
    sheet = Image.new("RGB", (across * width - GAP, down * height - GAP), "white")
    for number, image in enumerate(images):
        sheet.paste(image, (number % across * width, number // across * height))
    return sheet


def attention_pictures(
    name: str,
    model: SlideModel,
    specimens: Sequence[str],
    scans: Sequence[Bags],
    patches: Patches | None = None,
    device: Device = CPU,
) -> list[Picture]:
    """Attention on both scans of the first few `specimens`. `scans` are the source's bags and the target's."""
    source, target = (bags.scanner for bags in scans)
    pictures = []
    for specimen in specimens[:MAX_PICTURED]:
        images = {}
        for bags in scans:
            row = bags.row_of(specimen)
            bag = bags[row]
            attention = model.read(bag.features, device).attention
            if attention is None:
                return []
            if image := attention_map(bags.slides[row], bag.cells, attention, patches or Patches()):
                images[bags.scanner] = image
        if len(images) == len(scans):
            about: PictureAbout = {"model": name, "specimen": specimen, "source": source, "target": target}
            pictures += [picture("attention", image, **about | {"scanner": own}) for own, image in images.items()]
    return pictures
