"""A file that marks a run's start by the clock of the file system."""

from uuid import uuid4

from scanshift.base import lookups

TRIGGER = lookups.FOLDER / "trigger"


def renew_trigger() -> None:
    TRIGGER.parent.mkdir(parents=True, exist_ok=True)
    TRIGGER.write_text(uuid4().hex)
