"""From sections to one self-contained HTML file. It imports no section, so a command pays only for its own."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import matplotlib
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from scanshift.base.columns import ATTACHMENTS
from scanshift.base.logs import progress
from scanshift.base.storage import whole
from scanshift.report.blocks import Block, Folded, Plot, Results, Section, Table, Warnings
from scanshift.report.drawing import STYLE, decoded
from scanshift.report.figure_files import save_figure


def picture_frame(pictures: Sequence[Mapping[str, Any]]) -> pd.DataFrame:
    """For `Results`: the stored pictures, each with its decoded `image`."""
    frame = pd.DataFrame(pictures, columns=ATTACHMENTS["pictures"], dtype=object)
    frame["image"] = pd.Series([decoded(jpeg) for jpeg in frame["jpeg"]], dtype=object)
    return frame


def _saved(plot: Plot, folder: Path) -> dict[str, Any]:
    assert plot.figure
    return {"kind": "Plot", "caption": plot.caption, **vars(save_figure(plot.figure, folder / f"{plot.name}.png"))}


def _rendered(blocks: Iterable[Block], folder: Path) -> Iterator[dict[str, Any]]:
    """Blocks for which the study has nothing are left out."""
    for block in blocks:
        match block:
            case Plot(figure=None) | Table(rows=[]) | Warnings(texts=[]):
                continue
            case str():
                yield {"kind": "Text", "text": block}
            case Plot():
                yield _saved(block, folder)
            case _:
                yield {"kind": type(block).__name__, **vars(block)}


def _with_commands(text: str) -> Markup:
    """Advice names a command between backticks, for the terminal. The page sets it as code."""
    return Markup(re.sub(r"`(scanshift [a-z]+)`", r"<code>\1</code>", str(escape(text))))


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
        sections={name: blocks for name, blocks in built.items() if blocks},
        folded={name for name, build in sections.items() if isinstance(build, Folded)},
        synthetic=results.config.get("synthetic"),
    )
    with whole(path) as scratch:
        scratch.write_text(page, encoding="utf-8")
