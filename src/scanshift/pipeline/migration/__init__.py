"""Taking over a results folder of the first release, which has no records of how its results were made.

Its features and models are set aside before any job runs. A job takes its own back if it finds the same settings and
the same inputs, and so only what is quick to compute, or would change, is computed again.
"""

from pathlib import Path

from scanshift.base.slide_cache import FOLDER

ASIDE = FOLDER / "format1"
FINGERPRINTS = ASIDE / "fingerprints.json"


def earlier(path: str) -> Path:
    """Where the first release's version of a result is kept."""
    return ASIDE / path.removeprefix("results/")
