"""One precision for a study. The same patches in fp32 and in bf16 differ enough to pass for two scanners."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Final, Literal
from uuid import uuid4

from scanshift.base.errors import InputError
from scanshift.base.storage import read_json, write_json

BF16: Final = "bf16"
FP32: Final = "fp32"
MAX_DEPTH = 7  # of a model's folder below the results that hold it


def settled(record: Path, best: str) -> str:
    """What `auto` means for the study of `record`. Its first job settles that, by the `best` that its device has."""
    if not record.exists():
        own = record.with_suffix(f".{uuid4().hex}")
        write_json(own, {"precision": best})
        try:
            with suppress(FileExistsError):  # another job was first
                os.link(own, record)
        except OSError:  # a file system without hard links
            if not record.exists():
                os.replace(own, record)
        own.unlink(missing_ok=True)
    precision = read_json(record)["precision"]
    if precision == BF16 and best != BF16:
        raise InputError(
            "This study's results so far were computed in bf16, and this job's device has no bf16. Results of two "
            "precisions would differ as two scanners do. Run it on the same kind of card, or set "
            "`compute: {precision: fp32}`, which computes them all again."
        )
    return precision


def validated_in(model: Path) -> Literal["bf16", "fp32"]:
    """The precision in which a model's study judged it, and fp32 for a model that has left its results."""
    for folder in model.absolute().parents[:MAX_DEPTH]:
        if (folder / "provenance.json").is_file() and (folder / "tables").is_dir():
            jobs = read_json(folder / "provenance.json").get("jobs", [])
            compared = [job for job in jobs if job.get("scanner")] or jobs
            return BF16 if {job["precision"] for job in compared} == {BF16} else FP32
    return FP32
