"""The frame of a workflow job. Only the workflow's scripts import it, since it tunes the whole process."""

import gc
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from scanshift.logs import logged

# Importing torch and timm makes millions of objects; collecting among them costs a third of a job's start-up.
gc.set_threshold(100_000, 50, 100)


@contextmanager
def job(log_files: Sequence[str]) -> Iterator[None]:
    gc.freeze()
    with logged(log_files[0]):
        yield
    gc.freeze()
