import os
import signal
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"
os.environ["CUDA_VISIBLE_DEVICES"] = ""  # results are compared to the byte

import pytest  # noqa: E402
from hypothesis import HealthCheck, settings  # noqa: E402
from lab import Lab  # noqa: E402

settings.register_profile(
    "seeded", derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

SLOWEST = ["test_workflow", "test_reruns", "test_calibration", "test_commands", "test_install"]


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
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, Path(__file__).with_name("warm.py"), f"{folder}/socket"]
        with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as server:
            assert server.stdout.readline() == b"ready\n"
            yield command[-1]
            os.killpg(server.pid, signal.SIGKILL)


@pytest.fixture(scope="session")
def new_lab(address, tmp_path_factory):
    return lambda *args, **settings: Lab(tmp_path_factory.mktemp("lab"), address, *args, **settings)


@pytest.fixture
def cold_lab(tmp_path):
    """For checks that start no job, or start them in processes of their own."""
    return partial(Lab, tmp_path, None)
