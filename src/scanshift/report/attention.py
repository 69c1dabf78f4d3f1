"""Where slide-level models looked, on both scans of slides whose call changed."""

from collections.abc import Iterator, Sequence

import pandas as pd
from PIL import Image

from scanshift.base.digests import slug
from scanshift.base.tables import select
from scanshift.report.blocks import Block, Plot, Results
from scanshift.report.drawing import pictures

MAX_MOVES = 6  # of a model from one scanner to another
GAP = 24  # pixels between two scans
PANEL_WIDTH = 5


def _side_by_side(images: Sequence[Image.Image]) -> Image.Image:
    width, height = (max(image.size[axis] for image in images) for axis in (0, 1))
    pair = Image.new("RGB", (len(images) * (width + GAP), height), "white")
    for number, image in enumerate(images):
        pair.paste(image, (GAP // 2 + number * (width + GAP), 0))
    return pair


def _pairs(shown: pd.DataFrame, changed: pd.DataFrame) -> pd.DataFrame:
    rows = []
    for call in changed[changed["specimen"].isin(shown["specimen"])].to_dict("records"):
        images = select(shown, specimen=call["specimen"]).set_index("scanner")["image"]
        before, after = (f"{call[f'{side}_call']} ({call[f'{side}_score']:.3g})" for side in ("reference", "new"))
        pair = _side_by_side([images[call["source"]], images[call["target"]]])
        rows.append({"slide": f"{call['specimen']}: {before} to {after}", "image": pair})
    return pd.DataFrame(rows, columns=["slide", "image"])


def attention(results: Results) -> Iterator[Block]:
    moves = list(results.pictured("attention").groupby(["model", "source", "target"]))
    if not moves:
        return
    yield (
        "The slides whose call changed with the largest move in score. Red patches have at least four times an even "
        "share of the model's attention, grey ones an even share, and blue ones a quarter or less. If the attention "
        "stays where it was, the scanner changed how the same tissue is read. If it moves, look for other tissue, "
        "blur or marks there. Attention shows what the model weighed, and not why."
    )
    if len(moves) > MAX_MOVES:
        yield f"Of {len(moves)} moves between scanners, the {MAX_MOVES} with the most changed calls are shown."
    changed = {
        move: select(results["changed_calls"], model=move[0], source=move[1], target=move[2]) for move, _ in moves
    }
    for move, shown in sorted(moves, key=lambda item: -len(changed[item[0]]))[:MAX_MOVES]:
        model, source, target = map(str, move)
        yield Plot(
            "_".join(["attention", *map(slug, (model, source, target))]),
            f"Attention of {model} on {source} (left) and {target} (right), with each scan's call and score.",
            pictures(_pairs(shown, changed[move]), ["slide"], PANEL_WIDTH),
        )
