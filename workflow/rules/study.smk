# Loads and checks the study. Every cluster job parses this again, so it must stay cheap.

import os
import re
import sys
from pathlib import Path

CHECKOUT = Path(workflow.current_basedir.get_path_or_uri(secret_free=True)).absolute().parents[1]
if (CHECKOUT / "src").is_dir():
    # Jobs in a conda environment take the library from the checkout.
    sys.path.insert(0, str(CHECKOUT / "src"))
    os.environ.update(PYTHONPATH=os.pathsep.join(filter(None, [sys.path[0], os.getenv("PYTHONPATH")])))

from scanshift.cache import FOLDER as CACHE
from scanshift.columns import CALIBRATION_TABLES, SHIFT_TABLES
from scanshift.digests import SLUG, derive_seed, digest, slug, stamp
from scanshift.errors import InputError
from scanshift.hardware import Request, count_gpus
from scanshift.study.calibration import BASELINES, GAN_ARMS
from scanshift.study.config import POOLED
from scanshift.study.plan import load_study
from scanshift.versions import STAGES

# Snakemake keeps the params of finished jobs in .snakemake, and without them trusts every output.
# This file is lost with them, and is then newer than all outputs.
EPOCH = CACHE / "epoch"
if not EPOCH.exists():
    CACHE.mkdir(parents=True, exist_ok=True)
    EPOCH.touch()


def checked_study():
    # There is no `configfile:`, since Snakemake would merge the demo's models into a user's study.
    given = workflow.config_settings
    files = given.configfiles or ([] if "slides" in given.config else [CHECKOUT / "config" / "config.yaml"])
    try:
        loaded = load_study(files, given.config)
        if workflow.is_main_process:
            from scanshift.preflight.check import check

            check(loaded)
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
    return loaded


study = checked_study()
options = study.config
calibration = options.calibration

# Users' names, by the form that they take in paths and wildcards.
scanners = {slug(name): name for name in study.scanners}
encoders = {slug(name): name for name in options.encoders}
models = {slug(name): name for name in options.models}
seeds = {"results": options.seed[0]} | {f"results/seeds/{seed}": seed for seed in options.seed[1:]}

ENV = str(CHECKOUT / "envs" / "scanshift.yaml")


def start_run():
    if workflow.local_exec and count_gpus() and "gpu" not in workflow.resource_settings.resources:
        workflow.register_resource("gpu", count_gpus())
    # If this run fails, the last one's report must not pass for its result.
    if os.path.exists("results/report.html"):
        os.replace("results/report.html", "results/report.outdated.html")


def name_report():
    if os.path.exists("results/report.html"):
        Path("results/report.outdated.html").unlink(missing_ok=True)
        logger.info(f"The report is {os.path.abspath('results/report.html')}")
