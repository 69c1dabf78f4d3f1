"""A file that marks a run's start. As an input, it has Snakemake run a job whose record is outdated."""

from pathlib import Path
from uuid import uuid4

from scanshift.base import lookups

TRIGGER = lookups.FOLDER / "trigger"
LOGS = ("results/logs", "results/seeds")
MARK = "Error: "  # as `logs.logged` writes a user's mistake


def renew_trigger() -> None:
    """With new content, since Snakemake passes over a newer input whose checksum it knows."""
    TRIGGER.parent.mkdir(parents=True, exist_ok=True)
    TRIGGER.write_text(uuid4().hex)


def errors_since(start: float) -> list[str]:
    """The errors in the logs that were written after the time `start`, each once."""
    logs = sorted(path for folder in LOGS for path in Path(folder).rglob("*.log") if path.stat().st_mtime >= start)
    texts = ("\n" + path.read_text(encoding="utf-8", errors="replace") for path in logs)
    errors = (text.partition(f"\n{MARK}")[2].strip() for text in texts)
    return list(dict.fromkeys(filter(None, errors)))
