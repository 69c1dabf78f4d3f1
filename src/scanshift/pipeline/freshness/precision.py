"""What `precision: auto` came to must outlast damage to its record, or two scanners could get two precisions."""

from pathlib import Path

from scanshift.base.bookkeeping import read_book
from scanshift.base.storage import write_json
from scanshift.pipeline.planning import paths

PRECISIONS = ("bf16", "fp32")


def mend_precision() -> None:
    """From the devices that finished jobs have noted. Without any, the next job settles it."""
    record = Path(paths.PRECISION)
    if not record.exists() or read_book(record).get("precision") in PRECISIONS:
        return
    record.unlink()
    for pattern in (paths.ENCODING, paths.PREDICTION, paths.SLIDE_PREDICTION):
        for file in Path().glob(pattern.format_map(dict.fromkeys(pattern.wildcards, "*") | {"root": paths.RESULTS})):
            for device in read_book(file).get("jobs", []):
                if device.get("precision") in PRECISIONS:
                    write_json(record, {"precision": device["precision"]})
                    return
