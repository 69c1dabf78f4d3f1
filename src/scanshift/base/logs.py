"""Logging and progress for jobs and commands."""

import logging
import sys
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import TypeVar

from tqdm import tqdm

from scanshift.base.errors import InputError

log = logging.getLogger("scanshift")
PROGRESS_SECONDS = 20
INPUT_ERROR_STATUS = 2

T = TypeVar("T")


@contextmanager
def logged(path: str | None = None) -> Iterator[None]:
    """Log to the terminal and to `path`. A user's mistake or a failing disk ends with its message alone."""
    handlers: list[logging.Handler] = [logging.StreamHandler()]
    if path:
        handlers.append(logging.FileHandler(path, mode="w", encoding="utf-8"))
    log.handlers, log.propagate = handlers, False
    log.setLevel(logging.INFO)
    try:
        yield
    except (InputError, OSError) as error:
        log.error("Error: %s", error)
        sys.exit(INPUT_ERROR_STATUS)
    except MemoryError:
        log.error("Error: the memory ran out. Run this where there is more, or on fewer patches or slides.")
        sys.exit(1)
    except Exception:
        log.exception("This is a fault in scanshift; please report it with this log.")
        sys.exit(1)


def progress(items: Collection[T], what: str) -> Iterator[T]:
    """Log a progress line now and then. Whole lines stay readable when parallel jobs share a terminal."""
    start = shown = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if (now := time.monotonic()) - shown > PROGRESS_SECONDS:
            log.info(tqdm.format_meter(done, len(items), now - start, prefix=what, ascii=True))
            shown = now
