from scanshift.pipeline.job import running

from scanshift.base.storage import whole
from scanshift.models.device import claim
from scanshift.models.slide_level.bags import open_bags
from scanshift.models.slide_level.models import about_features
from scanshift.models.slide_level.training import train_attention
from scanshift.models.training import save_trained

with running(snakemake.params) as job, claim(job.request) as device, whole(job.output("folder")) as folder:
    what = f"training {job.output('folder')}"
    classifier, history = train_attention(open_bags(job.bags), job.classes, job.settings, device, job.seed, what)
    about = about_features(job.encoder, job.patches, job.scaling, folder)
    save_trained(classifier, history, folder, **device.findings(what), **about)
