"""A file that is newer than every result. Given as an input, it has Snakemake run a job whose record is outdated."""

from uuid import uuid4

from scanshift.base import lookups

TRIGGER = lookups.FOLDER / "trigger"


def renew_trigger() -> None:
    """With new content, since Snakemake passes over a newer input whose checksum it knows."""
    TRIGGER.parent.mkdir(parents=True, exist_ok=True)
    TRIGGER.write_text(uuid4().hex)
