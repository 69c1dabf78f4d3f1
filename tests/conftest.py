import os
import sys
from functools import partial

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"
if not os.getenv("SCANSHIFT_REAL_CARD"):
    os.environ["CUDA_VISIBLE_DEVICES"] = ""  # results are compared to the byte

import pytest  # noqa: E402
from hypothesis import HealthCheck, settings  # noqa: E402
from lab import Lab  # noqa: E402

from scanshift.pipeline.warm.servers import job_servers  # noqa: E402

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

SLOWEST = ["test_workflow", "test_reruns", "test_cohorts", "test_calibration", "test_interruptions", "test_commands"]


def pytest_collection_modifyitems(items):
    """Long files go first, so that the workers finish together."""
    items.sort(key=lambda item: [*SLOWEST, item.path.stem].index(item.path.stem))


@pytest.fixture(autouse=True)
def one_thread():
    """`scanshift predict` takes every core. Later tests' threads would then spin against the other worker's."""
    yield
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)


@pytest.fixture(scope="session")
def address():
    """Job servers for all of this process's runs, so that their imports are paid once."""
    with job_servers(["snakemake.cli", "snakemake.api", "scanshift.pipeline.planning.planner"]) as addresses:
        yield addresses


@pytest.fixture(scope="session")
def new_lab(address, tmp_path_factory):
    return lambda *args, **settings: Lab(tmp_path_factory.mktemp("lab"), address, *args, **settings)


@pytest.fixture
def cold_lab(tmp_path):
    """For checks that start no job, or start them in processes of their own."""
    return partial(Lab, tmp_path, None)
