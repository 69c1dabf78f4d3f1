"""Whether the hardware that ran the networks could pass for a difference between scanners."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from scanshift.base.errors import InputError, listing
from scanshift.base.rows.attachments import DeviceRow


def require_one_precision(jobs: Iterable[DeviceRow]) -> None:
    """Of the jobs that computed one scanner's side of a comparison. Those are the ones that name a scanner."""
    examples = {job["precision"]: job["job"] for job in jobs if job.get("scanner")}
    if len(examples) > 1:
        told = " and ".join(f"{job} in {precision}" for precision, job in examples.items())
        raise InputError(
            f"Results of two precisions cannot be compared: {told}. Set `compute.precision` to one of them, and the "
            "networks run again."
        )


def device_warnings(jobs: Iterable[DeviceRow]) -> Iterator[str]:
    devices = defaultdict(set)
    for job in jobs:
        if job.get("scanner"):
            devices[job["scanner"]].add(job["device"])
    if len({frozenset(own) for own in devices.values()}) > 1:
        told = "; ".join(f"{scanner} on {listing(sorted(own))}" for scanner, own in sorted(devices.items()))
        yield (
            f"The kind of device goes with the scanner: {told}. Kinds round differently, which a test can take for a "
            "small shift. Set `cluster.gpu_type`, delete results/cache, and run with --forceall."
        )
