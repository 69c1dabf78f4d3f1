"""Which scanshift this is."""

import subprocess
from functools import cache
from pathlib import Path

__version__ = "0.2.0"

CHECKOUT = Path(__file__).parents[3]


@cache
def commit() -> str | None:
    """That of the checkout which this code lies in, ending in `-dirty` if it was edited. None without one, or git."""
    words = ["git", f"--git-dir={CHECKOUT / '.git'}", "describe", "--always", "--abbrev=12", "--dirty", "--exclude=*"]
    try:
        return subprocess.run(words, cwd=CHECKOUT, capture_output=True, text=True, check=True).stdout.strip()
    except (OSError, subprocess.CalledProcessError):
        return None


def signature() -> str:
    """The version as records give it, such as `0.2.0+3f3063a1b2c4`."""
    return f"{__version__}+{commit()}" if commit() else __version__
