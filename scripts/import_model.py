from scanshift.pipeline.job import running

from scanshift.base.storage import whole
from scanshift.models.classifier import import_classifier
from scanshift.study.networks import as_begun

with running(snakemake.params) as job, whole(job.output("folder")) as folder:
    import_classifier(as_begun(job.settings), job.classes, job.patches.size, folder, patches=job.patches.model_dump())
