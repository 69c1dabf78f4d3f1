"""The errors that a run's jobs have logged."""

from pathlib import Path

LOGS = ("results/logs", "results/seeds")
MARK = "Error: "  # as `logs.logged` writes a user's mistake


def errors_since(start: float) -> list[str]:
    """The errors in the logs that were written after the time `start`, each once."""
    logs = sorted(path for folder in LOGS for path in Path(folder).rglob("*.log") if path.stat().st_ctime >= start)
    texts = ("\n" + path.read_text(encoding="utf-8", errors="replace") for path in logs)
    errors = (text.partition(f"\n{MARK}")[2].strip() for text in texts)
    return list(dict.fromkeys(filter(None, errors)))
