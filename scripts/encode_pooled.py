from scanshift.pipeline.job import running

from scanshift.base.storage import merge, read_frame, write_findings, write_frame
from scanshift.models.classifier import load_classifier
from scanshift.models.device import claim
from scanshift.models.encoding import encode
from scanshift.slides.arrays import PixelStore

with running(snakemake.params) as job, claim(job.request) as device:
    model, what = load_classifier(job.model), "features of the pooled model"
    for scanner, store in job.stores.items():
        features, _ = encode(model.body, read_frame(store.index), PixelStore(store.pixels), device, what)
        write_frame(job.features(scanner), features)
    write_findings(job.output("findings"), merge([model.findings, device.findings(what)]))
