# Loads the study, and joins its planner to Snakemake. Every cluster job parses this again, so it must stay cheap.

import atexit
import inspect
import os
import re
import shlex
import shutil
import sys
import tempfile
from contextlib import ExitStack, chdir
from pathlib import Path

CHECKOUT = Path(workflow.current_basedir.get_path_or_uri(secret_free=True)).absolute().parents[1]
if (CHECKOUT / "src").is_dir():
    # Jobs in a conda environment take the library from the checkout.
    sys.path.insert(0, str(CHECKOUT / "src"))
    os.environ.update(PYTHONPATH=os.pathsep.join(filter(None, [sys.path[0], os.getenv("PYTHONPATH")])))

from snakemake.dag import DAG

from scanshift.pipeline import slurm_watch
from scanshift.base.digests import SLUG, slug
from scanshift.base.errors import InputError
from scanshift.base.file_identity import ledger
from scanshift.base.records import large_content
from scanshift.base.keys import study_keys
from scanshift.pipeline.failures import errors_since
from scanshift.pipeline.freshness.libraries import review_libraries
from scanshift.pipeline.freshness.owner import note_run, take_over
from scanshift.pipeline.freshness.precision import mend_precision
from scanshift.pipeline.freshness.trigger import TRIGGER, renew_trigger
from scanshift.study.hardware import Request, count_gpus
from scanshift.pipeline.migration.keys import take_over_keys
from scanshift.pipeline.migration.training import set_aside
from scanshift.pipeline.pace import paces_since, starvation
from scanshift.pipeline.planning import paths
from scanshift.pipeline.planning.planner import Planner, JobState
from scanshift.pipeline.planning.report import UP_TO_TABLES
from scanshift.pipeline.planning.resources import Needs, growing, reader_memory
from scanshift.study.plan import load_study
from scanshift.pipeline.warm.launch import ADDRESSES
from scanshift.pipeline.warm.servers import LAUNCHER, job_servers


def study_files():
    # There is no `configfile:`, since Snakemake would merge the demo's models into a user's study.
    given = workflow.config_settings
    return given.configfiles or ([] if "slides" in given.config else [CHECKOUT / "config" / "config.yaml"])


def checked_study():
    try:
        loaded = load_study(study_files(), workflow.config_settings.config)
        if workflow.is_main_process:
            from scanshift.pipeline.preflight.check import check

            check(loaded, before_a_run=True)
    except (InputError, OSError) as error:
        sys.exit(f"Error: {error}")
    return loaded


if workflow.is_main_process:
    TRIGGER.parent.mkdir(parents=True, exist_ok=True)
    atexit.register(ledger().save_if_moved)
study = checked_study()
options = study.config

# A cluster job parses this in a process of its own. A local run without a GPU sets no limit on `gpu`.
request = Request(options.compute, not workflow.is_main_process or count_gpus() > 0, paths.PRECISION)
if workflow.is_main_process and workflow.local_exec and count_gpus():
    if "gpu" not in workflow.resource_settings.resources:
        workflow.register_resource("gpu", count_gpus())

ENV = str(CHECKOUT / "envs" / "scanshift.yaml")
if workflow.is_main_process:
    take_over_keys(Planner(study, CHECKOUT / "scripts", request))
    for message in review_libraries(study, Path(ENV) if workflow.deployment_settings.deployment_method else None):
        logger.warning(message)

planner = Planner(study, CHECKOUT / "scripts", request)
needs = Needs(study, workflow.resource_settings.cores if workflow.is_main_process and workflow.local_exec else None)

THREADS = options.compute.threads
NETWORK_MEMORY = growing(8000, per_gb=100, most=32000)


def is_forced(job):
    dag = workflow.dag
    return any(rule.name == job.rule for rule in dag.forcerules) or not dag.forcefiles.isdisjoint(job.all_outputs())


async def heed_no_clock(*_):
    """Snakemake fails a job whose input is dated later than its output, as after unpacking from another time zone."""


planner.is_forced = is_forced
DAG.check_output_mtime = heed_no_clock


def inputs(kind):
    """A job's input files. The job is marked so that Snakemake runs it exactly when the planner finds it due."""

    def files(wildcards):
        job = planner.job_at(kind, wildcards)
        state = planner.state(job) if workflow.is_main_process else JobState.FOLLOWS
        if state is JobState.CURRENT:
            # Without its predecessors: Snakemake skips a due job that has only an ancient input from a running one.
            return [ancient(str(path)) for path in job.inputs()]
        if state is JobState.OUTDATED:
            workflow.dag.forcefiles.update(job.all_outputs())
        # Snakemake would read braces in a user's path as wildcards.
        first = [path for path in job.predecessors() if not set(path) & set("{}")]
        return [str(path) for path in (*job.inputs(), *first)]

    return files


def spec(kind):
    """A job's params. Snakemake cannot compare the spec itself, so it comes with its fingerprint."""
    return dict(
        job=lambda wildcards: planner.job_at(kind, wildcards),
        fingerprint=lambda wildcards: planner.fingerprint(planner.job_at(kind, wildcards)),
    )


def sized(kind, estimate):
    """A resource that follows from the job's spec and the attempt."""
    return lambda wildcards, input, attempt: estimate(planner.job_at(kind, wildcards), attempt)


def placed(kind):
    """Where a job that runs users' networks goes: to a card, unless they cannot run there."""

    def resource(name):
        return lambda wildcards: needs.placement(planner.job_at(kind, wildcards)).get(name)

    return {name: resource(name) for name in needs.on_gpu}


def with_onnx(kind, minutes):
    """`minutes` on a card, and those of the networks that cannot run there."""

    def request(wildcards, input, attempt):
        given = dict(input=input) if "input" in inspect.signature(minutes).parameters else {}
        on_a_card = minutes(wildcards, attempt=attempt, **given)
        return needs.with_onnx_minutes(planner.job_at(kind, wildcards), on_a_card, attempt)

    return request


def encoding_threads(kind):
    """A card waits for its pixels unless several threads decode them."""

    def threads(wildcards):
        is_local = workflow.is_main_process and workflow.local_exec
        if not needs.has_gpus or (is_local and not count_gpus()):
            return THREADS
        share = max(1, workflow.cores // count_gpus()) if is_local else None
        return max(THREADS, needs.card_readers(planner.job_at(kind, wildcards), share))

    return threads


def one_of(values):
    return "|".join(re.escape(value) for value in dict.fromkeys(values)) or "(?!)"


def wanted_by(kind, wildcard):
    """A constraint that tells apart rules whose outputs look alike."""
    return one_of(slug(names[wildcard]) for names in kind.each(study))


def start_jobs_warm():
    if ADDRESSES not in os.environ:
        servers = ExitStack()
        atexit.register(servers.close)
        shared = ["snakemake.iocontainers", "scanshift.pipeline.job", Planner.__module__, "scanshift.slides.pixels"]
        os.environ.update({ADDRESSES: servers.enter_context(job_servers(shared))})
    launcher = shlex.join(LAUNCHER).replace("{", "{{").replace("}", "}}")
    shell.prefix(f"set -euo pipefail; {launcher}")


def note_what_is_used():
    used = [path for job in planner.used_jobs() for path in job.all_outputs()]
    note_run([*used, *(str(path) for job in workflow.dag.jobs for path in job.output)])


def after_an_idle_run(home):
    """Snakemake calls no hook where nothing is to be done."""
    was_a_run = workflow.executor_plugin and workflow.dag is not None and not workflow.dryrun
    if was_a_run and not planner.running and not len(workflow.dag):
        with chdir(home):
            note_what_is_used()
            study_keys().save()


if workflow.is_main_process:
    atexit.register(after_an_idle_run, os.getcwd())


def drop_default_rate_limit():
    """Under a limit, each finished job leaves a timer that has all waiting jobs planned again every second.

    In a long run that takes a core. The default, 100 jobs a second, is never reached. A user's own limit stays.
    """
    limit = workflow.scheduling_settings.max_jobs_per_timespan
    if limit and limit.max_jobs >= 100 * limit.timespan:
        workflow.scheduler.job_rate_limiter = None


def start_run():
    renew_trigger()
    drop_default_rate_limit()
    note_what_is_used()
    planner.running = True
    mend_precision()
    set_aside(planner)
    if message := take_over([*study_files(), options.slides][0]):
        logger.warning(message)
    ledger().save()
    study_keys().save()
    if shutil.which("sbatch") and not workflow.local_exec:
        watched = tempfile.mkdtemp(prefix="slurm-", dir=TRIGGER.parent)
        atexit.register(shutil.rmtree, watched, ignore_errors=True)
        os.environ.update(PATH=slurm_watch.install(Path(watched)))
    if workflow.local_exec and options.compute.warm_start and not workflow.deployment_settings.deployment_method:
        start_jobs_warm()
    # If this run fails, the last one's report must not pass for its result.
    if os.path.exists(paths.REPORT):
        os.replace(paths.REPORT, paths.OUTDATED_REPORT)
    Path(paths.VERDICTS).unlink(missing_ok=True)


def end_run():
    for path in (path for job in workflow.dag.finished_jobs for path in job.output):
        large_content(str(path))
    ledger().save()  # with those, and the slides that were generated or downloaded, so that the next start is quick
    if os.path.exists(paths.REPORT):
        Path(paths.OUTDATED_REPORT).unlink(missing_ok=True)
        logger.info(f"\n{Path(paths.VERDICTS).read_text(encoding='utf-8')}")
        logger.info(f"The report is {os.path.abspath(paths.REPORT)}")
    if advice := starvation(paces_since(TRIGGER.stat().st_ctime)):
        logger.warning(advice)


def name_failures():
    """The trigger's time is the run's start, by the clock of the file system."""
    for error in errors_since(TRIGGER.stat().st_ctime):
        logger.error(f"\nError: {error}")
