import time
from collections.abc import Callable
from typing import Any


def timed(function: Callable[..., Any], *args: Any, **options: Any) -> float:
    start = time.perf_counter()
    function(*args, **options)
    return time.perf_counter() - start
