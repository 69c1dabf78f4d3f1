"""Why a model's calls change."""

from typing import Annotated, TypedDict

from scanshift.base.rows.common import Cell, Units


class ModelCause(Cell, total=False):
    """What undoing each difference between two scanners does to one model's calls, on matched test patches."""

    cause: Annotated[
        str | None,
        "Colour, sharpness, scale or orientation, several joined by `and` with the strongest first, or "
        "`unexplained`. Empty where too few calls change to tell",
    ]
    n_patches: Annotated[int, "The matched patches that were tried"]
    n_units: Units
    n_changed: Annotated[int, "Those whose call differs between the scanners, each as it scans them"]
    removed_by_colour: Annotated[
        float, "The share by which the changed calls fall once colour is undone. Negative if they rise"
    ]
    removed_by_sharpness: Annotated[float, "The same for sharpness"]
    removed_by_scale: Annotated[float, "The same for the field of view. Empty where that is equal"]
    removed_by_orientation: Annotated[float, "The same for turns and mirroring. Empty where the scans lie alike"]
    removed_together: Annotated[float, "The same for all at once. Tried only where none alone removes enough"]


class CauseTables(TypedDict, total=False):
    model_causes: list[ModelCause]
