"""Jobs that a card would not help: their networks are ONNX files, and the installed onnxruntime has no CUDA."""

from scanshift.pipeline.planning import paths
from scanshift.pipeline.planning.causes import FindCauses
from scanshift.pipeline.planning.encoding import Encode, EncodeSample
from scanshift.pipeline.planning.explain import ScoreMatched
from scanshift.pipeline.planning.job import Job
from scanshift.pipeline.planning.models import Predict
from scanshift.pipeline.planning.slide_level import MapAttention, PredictSlides
from scanshift.study.hardware import has_onnx_for_cards
from scanshift.study.plan import Study


def _files_run_by(study: Study, job: Job) -> dict[str, str]:
    """The folder of each network that the job runs, and the user's file, if any. Heads on features hardly count."""
    encoders: list[str] = []
    models = {}
    if isinstance(job, EncodeSample):
        encoders = [job.encoder]
    if isinstance(job, Encode | ScoreMatched | FindCauses):
        encoders = list(job.encoders)
    if isinstance(job, ScoreMatched | FindCauses):
        models = {own.folder: name for each in job.models.values() for name, own in each.items() if not own.encoder}
    if isinstance(job, Predict):
        models = {own.folder: name for name, own in job.models.items() if not own.encoder}
    if isinstance(job, PredictSlides | MapAttention):
        models = {own.folder: name for name, own in job.models.items()}
    files = {str(paths.encoder_weights(name)): study.config.encoders[name].weights for name in encoders}
    return files | {folder: study.config.models[name].checkpoint or "" for folder, name in models.items()}


def kept_on_cpu(study: Study, job: Job) -> list[str]:
    """The folders of the job's networks that run on the CPU wherever it runs."""
    onnx = [folder for folder, file in _files_run_by(study, job).items() if file.lower().endswith(".onnx")]
    return onnx if onnx and not has_onnx_for_cards() else []


def is_cardless(study: Study, job: Job) -> bool:
    return 0 < len(kept_on_cpu(study, job)) == len(_files_run_by(study, job))
