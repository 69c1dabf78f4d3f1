"""Each encoding job leaves its `Pace` beside its benchmark. A run ends with advice if its cards were starved."""

import math
from pathlib import Path

from scanshift.base.logs import log
from scanshift.base.pace import Pace
from scanshift.base.storage import read_json, write_json
from scanshift.pipeline.planning.encoding import Encode, EncodeTissue
from scanshift.pipeline.planning.job import Job
from scanshift.pipeline.planning.paths import RESULTS

STARVED = 0.15  # of the time
WORTH_ADVICE = 30  # seconds of waiting in one run
HEADROOM = 1.2


def record_pace(job: Job, pace: Pace) -> None:
    if pace.patches:
        log.info("Encoded %s", pace)
        write_json(job.path(job.beside("benchmarks", ".json")), vars(pace))


def paces_since(time: float) -> list[Pace]:
    files = [
        file for kind in (Encode, EncodeTissue) for file in Path(RESULTS, "benchmarks", kind.rule).glob("*/*.json")
    ]
    return [Pace(**read_json(file)) for file in files if file.stat().st_mtime >= time]


def starvation(paces: list[Pace]) -> str | None:
    """What to do about cards that waited for pixels. None if they hardly did."""
    paces = [pace for pace in paces if pace.on_a_card]
    seconds, waited = sum(pace.seconds for pace in paces), sum(pace.waited for pace in paces)
    if waited < max(WORTH_ADVICE, STARVED * seconds):
        return None
    readers = max(paces, key=lambda pace: pace.waited).readers
    wanted = math.ceil(HEADROOM * readers * seconds / max(seconds - waited, 0.1 * seconds))
    return (
        f"The GPU waited for pixels in {waited / seconds:.0%} of the time that encoding took "
        f"({sum(pace.patches for pace in paces) / seconds:,.0f} patches a second; readers in a job: {readers}). "
        f"About {wanted} readers would keep it busy. Set `compute: {{readers: {wanted}}}`, and without a scheduler run "
        "with as many `--cores`. If more readers do not help, the storage is the limit: copy the slides to a local "
        "disk. No result depends on this."
    )
