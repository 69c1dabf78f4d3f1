"""Measure, explain and correct scanner shift in pathology models.

`protocol` says what a validation asks, `plan` sizes it, `draw` picks its slides and `accept` judges it. `correct` and
`apply` mend a model, `monitor` watches scanners over time, and `compare` tests whether they differ. Each is imported
when it is first asked for.
"""

from importlib import import_module
from importlib.util import find_spec
from typing import TYPE_CHECKING

from scanshift import moved
from scanshift.base.errors import InputError
from scanshift.base.release import __version__

__all__ = ["InputError", "__version__", "accept", "apply", "compare", "correct", "draw", "monitor", "plan", "protocol"]

if TYPE_CHECKING:
    from scanshift.commands.accept import accept
    from scanshift.commands.apply import apply_correction as apply
    from scanshift.commands.compare import compare_scanners as compare
    from scanshift.commands.correct import correct
    from scanshift.commands.draw import draw
    from scanshift.commands.monitor import monitor
    from scanshift.commands.plan import plan
    from scanshift.commands.protocol import draft_protocol as protocol
else:
    # In their own modules, `apply` is a generator, `compare` returns a bare table, and `protocol` is a parameter.
    _OWN_NAMES = {"apply": "apply_correction", "compare": "compare_scanners", "protocol": "draft_protocol"}

    def __getattr__(name: str) -> object:
        """A public function, or a module such as `stats` by any name that it has had."""
        if name in __all__:
            return getattr(import_module(f"scanshift.commands.{name}"), _OWN_NAMES.get(name, name))
        if name.isidentifier() and not name.startswith("_") and find_spec(f"scanshift.{name}"):
            return import_module(f"scanshift.{name}")
        raise AttributeError(f"module 'scanshift' has no attribute {name!r}")

    def __dir__() -> list[str]:
        return [*__all__, "stats"]


moved.install()
