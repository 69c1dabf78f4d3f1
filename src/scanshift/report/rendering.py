"""From sections to one self-contained HTML file. It imports no section, so a command pays only for its own."""

import base64
import hashlib
import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from scanshift.base.columns import ATTACHMENTS
from scanshift.base.logs import progress
from scanshift.base.storage import whole
from scanshift.report.blocks import Block, Folded, Plot, Results, Section, Table, Warnings
from scanshift.report.drawing import STYLE, decoded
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
    kind = "jpeg" if figure.get_gid() == "photograph" else "webp"
    if kind == "jpeg":
        image.save(stream, "JPEG", quality=82, subsampling=0)
    else:
        image.save(stream, "WEBP", lossless=True, quality=0, method=0)
    data = base64.b64encode(stream.getvalue()).decode()
    return EncodedFigure(f"data:image/{kind};base64,{data}", round(image.width * CSS_DPI / DPI))


def picture_frame(pictures: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """For `Results`: the stored pictures, each with its decoded `image`."""
    frame = pd.DataFrame(pictures, columns=ATTACHMENTS["pictures"], dtype=object)
    frame["image"] = pd.Series([decoded(jpeg) for jpeg in frame["jpeg"]], dtype=object)
    return frame


def _rendered(blocks: Iterable[Block], folder: Path) -> Iterator[dict[str, Any]]:
    """Blocks for which the study has nothing are left out."""
    for block in blocks:
        match block:
            case Plot(figure=None) | Table(rows=[]) | Warnings(texts=[]):
                continue
            case str():
                yield {"kind": "Text", "text": block}
            case Plot(name=name, caption=caption, figure=Figure() as figure):
                yield {"kind": "Plot", "caption": caption, **vars(save_figure(figure, folder / f"{name}.png"))}
            case _:
                yield {"kind": type(block).__name__, **vars(block)}


def _with_commands(text: str) -> Markup:
    """Advice names a command between backticks, for the terminal. The page sets it as code."""
    return Markup(re.sub(r"`(scanshift [a-z]+)`", r"<code>\1</code>", str(escape(text))))


def _footer(results: Results) -> str:
    """Ties each printed page to its run, so that it cannot be taken for another record's."""
    digest = hashlib.sha256(json.dumps(results.provenance, default=str).encode()).hexdigest()
    return f"{results.config.get('date', '')} Run {digest[:10]}".strip()


def write_page(
    results: Results, sections: Mapping[str, Section], title: str, path: str | Path, figures: str | Path
) -> None:
    """Write the page to `path`, and its figures into the folder `figures`. A section without blocks is left out."""
    with matplotlib.rc_context(STYLE), whole(figures) as folder:
        folder.mkdir()
        built = {name: list(_rendered(build(results), folder)) for name, build in progress(sections.items(), "report")}
    environment = Environment(
        loader=PackageLoader("scanshift.report", "."), autoescape=True, undefined=StrictUndefined, trim_blocks=True
    )
    environment.filters["with_commands"] = _with_commands
    page = environment.get_template("page.html.j2").render(
        heading=title,
        footer=_footer(results),
        sections={name: blocks for name, blocks in built.items() if blocks},
        folded={name for name, build in sections.items() if isinstance(build, Folded)},
        synthetic=results.config.get("synthetic"),
    )
    with whole(path) as scratch:
        scratch.write_text(page, encoding="utf-8")
