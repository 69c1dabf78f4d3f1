"""Studies with several seeds"""

from typing import Annotated, TypedDict

from scanshift.base.rows.common import Source, Target


class Spread(TypedDict, total=False):
    """How results vary from seed to seed."""

    table: Annotated[str, "The table that the result comes from"]
    network: Annotated[str, "The model, extractor or arm"]
    source: Source
    target: Target
    detail: Annotated[str, "What else tells its rows apart"]
    metric: Annotated[str, "The column. `shift` is 1 for that verdict, so that its mean is a share of seeds"]
    mean: Annotated[float, "The mean over seeds"]
    sd: Annotated[float, "The standard deviation"]
    min: Annotated[float, "The least value"]
    max: Annotated[float, "The greatest value"]
    seeds: Annotated[int, "The number of seeds"]


class SeedTables(TypedDict, total=False):
    spread: list[Spread]
