"""Names that a caller gives."""

import unicodedata
from collections.abc import Iterable


def as_names(given: str | Iterable[str] | None) -> list[str]:
    """One name or several, in the Unicode form that tables are read in, and each once."""
    names = [given] if isinstance(given, str) else [] if given is None else given
    return list(dict.fromkeys(unicodedata.normalize("NFC", str(name)) for name in names))
