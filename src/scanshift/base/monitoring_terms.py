"""What `monitor` can find. The values stand in its tables."""

from enum import StrEnum


class State(StrEnum):
    """Of a scanner, the gravest first."""

    SCANNER = "scanner changed"
    UNCLEAR = "scanner or cases changed"
    FAILING = "scans failing"
    SILENT = "silent"
    CASES = "cases changed"
    FEWER = "fewer scans"
    NOT_WATCHED = "not watched"
    NEW_BASELINE = "new baseline"
    CLOSED = "alarm closed"
    NO_ALARM = "no alarm"
    RETIRED = "retired"


class Sequel(StrEnum):
    """What follows the closing of an alarm."""

    SAME_BASELINE = "same baseline"
    NEW_BASELINE = "new baseline"
    RETIRED = "retired"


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
