from scanshift.pipeline.job import running

from scanshift.base.errors import InputError
from scanshift.base.storage import whole
from scanshift.models.weights import fetch
from scanshift.pipeline.planning.correction import UNAVAILABLE

with running(snakemake.params) as job:
    try:
        fetch(job.encoder, job.patch_size, job.output("folder"))
    except InputError as error:
        if job.named:
            raise
        with whole(job.output("folder")) as folder:  # a study of one's own files must run without the internet
            folder.mkdir()
            (folder / UNAVAILABLE).write_text(str(error), encoding="utf-8")
