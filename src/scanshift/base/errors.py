"""The one error that users see without a traceback."""

from collections.abc import Iterable

MAX_LISTED = 12


class InputError(ValueError):
    """One or more mistakes in a user's files or settings, each worded so that it can be acted on."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = list(problems)

    def __str__(self) -> str:
        if len(self.problems) == 1:
            return self.problems[0]
        return "\n  - ".join([f"{len(self.problems)} problems:", *self.problems])


class UnreadableSlide(InputError):
    """A slide's file cannot be opened or decoded."""


class DamagedSlides(InputError):
    """Slides that cannot be read, a problem each."""

    def __str__(self) -> str:
        return f"{super().__str__()}\nReplace what is damaged, or go on without it: `damaged_slides: skip`."


def listing(names: Iterable[object]) -> str:
    """Quote names for a message, without letting a long list bury the rest of it."""
    quoted = [f"'{name}'" for name in names]
    rest = f" and {len(quoted) - MAX_LISTED} more" if len(quoted) > MAX_LISTED else ""
    return (", ".join(quoted[:MAX_LISTED]) or "none") + rest
