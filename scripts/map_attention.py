from scanshift.pipeline.job import running

from scanshift.base.storage import merge, read_findings, write_findings
from scanshift.models.device import claim
from scanshift.models.slide_level.bags import open_bags
from scanshift.models.slide_level.models import load_slide_model
from scanshift.models.slide_level.pictures import attention_pictures
from scanshift.slides.changed_specimens import changed_slides

with running(snakemake.params) as job, claim(job.request) as device:
    parts, changed = [], read_findings(job.judgement).get("changed_calls", [])
    for name, model in job.models.items():
        scans = [open_bags(job.bags[scanner][model.encoder]) for scanner in (job.source, job.target)]
        own = [row for row in changed if row["model"] == name]
        specimens = [row["specimen"] for row in own if row["new_call"] != "failed"]
        pictures = attention_pictures(name, load_slide_model(model.folder), specimens, scans, job.patches, device)
        parts.append({"pictures": pictures})
        if job.patches:
            parts.append(changed_slides(own, [rows[0] for bags in scans for rows in bags.slides], job.patches))
    write_findings(job.output("findings"), merge(parts))
