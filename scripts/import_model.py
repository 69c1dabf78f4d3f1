from scanshift.job import job

from scanshift.models.classifier import import_classifier
from scanshift.storage import whole

with job(snakemake.log), whole(snakemake.output[0]) as folder:
    model, classes, patches = (snakemake.params.settings[key] for key in ("model", "classes", "patches"))
    import_classifier(model, classes, patches.size, folder, patches=patches.model_dump())
