"""A figure as a PNG file, and as the copy that the page carries."""

import base64
import io
from dataclasses import dataclass
from pathlib import Path

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from scanshift.report.panel_sheet import DPI

CSS_DPI = 96


@dataclass(frozen=True)
class EncodedFigure:
    address: str  # a `data:` URL
    width: int  # in CSS pixels


def save_figure(figure: Figure, path: Path) -> EncodedFigure:
    """The figure is drawn once. The page's copy is compact, so that a report can be sent by mail."""
    figure.set_dpi(DPI)
    pixels, size = FigureCanvasAgg(figure).print_to_buffer()
    image = Image.frombytes("RGBA", size, pixels).convert("RGB")
    image.save(path, "PNG", compress_level=1, dpi=(DPI, DPI))
    stream = io.BytesIO()
    if figure.get_gid() == "photograph":
        image.save(stream, "JPEG", quality=82, subsampling=0)
    else:
        image.save(stream, "WEBP", lossless=True, quality=0, method=0)
    kind = "jpeg" if figure.get_gid() == "photograph" else "webp"
    data = base64.b64encode(stream.getvalue()).decode()
    return EncodedFigure(f"data:image/{kind};base64,{data}", round(image.width * CSS_DPI / DPI))
