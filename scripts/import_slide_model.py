from scanshift.pipeline.job import running

from scanshift.base.storage import whole
from scanshift.models.slide_level.models import about_features, import_slide_model, width_of

with running(snakemake.params) as job, whole(job.output("folder")) as folder:
    about = about_features(job.encoder, job.patches, job.scaling, folder)
    import_slide_model(job.settings, job.classes, width_of(job.encoder or job.features), folder, **about)
