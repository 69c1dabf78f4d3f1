"""What `monitor` can find. The values stand in its tables."""

from enum import StrEnum


class State(StrEnum):
    """Of a scanner, the gravest first."""

    SCANNER = "scanner changed"
    UNCLEAR = "scanner or cases changed"
    CASES = "cases changed"
    NOT_WATCHED = "not watched"
    NO_ALARM = "no alarm"


class Controls(StrEnum):
    """What the control slides say of an alarm."""

    MOVED = "moved"
    STEADY = "steady"
    UNSURE = "unsure"
    NONE = "none"


class Grouping(StrEnum):
    """What counts as independent."""

    DAY = "day"
    BATCH = "batch"
    WEEK = "week"
    FOUR_WEEKS = "four weeks"
