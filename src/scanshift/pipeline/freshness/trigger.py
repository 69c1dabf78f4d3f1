"""A file that marks a run's start by the clock of the file system, and the errors that jobs have logged since."""

from pathlib import Path
from uuid import uuid4

from scanshift.base import lookups

TRIGGER = lookups.FOLDER / "trigger"
LOGS = ("results/logs", "results/seeds")
MARK = "Error: "  # as `logs.logged` writes a user's mistake


def renew_trigger() -> None:
    TRIGGER.parent.mkdir(parents=True, exist_ok=True)
    TRIGGER.write_text(uuid4().hex)


def errors_since(start: float) -> list[str]:
    """The errors in the logs that were written after the time `start`, each once."""
    logs = sorted(path for folder in LOGS for path in Path(folder).rglob("*.log") if path.stat().st_ctime >= start)
    texts = ("\n" + path.read_text(encoding="utf-8", errors="replace") for path in logs)
    errors = (text.partition(f"\n{MARK}")[2].strip() for text in texts)
    return list(dict.fromkeys(filter(None, errors)))
