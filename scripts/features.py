from scanshift.job import job

from scanshift.models.device import claim
from scanshift.models.encoding import encode, encode_recoloured
from scanshift.models.weights import load_backbone
from scanshift.slides.pixels import PixelStore
from scanshift.storage import read_frame, write_frame, write_json
from scanshift.tables import write_layers

with job(snakemake.log), claim(snakemake.params.request) as device:
    files, output, settings = snakemake.input, snakemake.output, snakemake.params.settings
    what = f"features of {snakemake.wildcards.encoder} on {snakemake.wildcards.scanner}"
    given = load_backbone(files.weights, settings["scaling"]), read_frame(files.patches), PixelStore(files.pixels)
    features, layers = encode(*given, device, what)
    write_frame(output.features, features)
    write_layers(output.layers, {"encoder": layers})
    write_frame(output.recoloured, encode_recoloured(*given, device, settings["max_recoloured"]))
    write_json(output.findings, device.findings(what))
