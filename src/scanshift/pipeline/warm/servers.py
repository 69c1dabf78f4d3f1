"""Starting and stopping the job servers."""

import os
import socket
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager

from scanshift.pipeline.warm import launch

LAUNCHER = [sys.executable, "-I", "-S", launch.__file__]  # put before `python script.py`
MAX_SOCKET_PATH = 100  # the operating system's limit, less a margin

ENVIRONMENT = {
    # A job with more threads raises its own limit.
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    # Libraries ask whether there is a GPU as they are imported. This way of asking does not start CUDA.
    "PYTORCH_NVML_BASED_CUDA_CHECK": "1",
}
# Or each batch's activations go back to the system and are faulted in again, which is a fifth of a small network.
MALLOC = f"glibc.malloc.mmap_threshold={2**27}:glibc.malloc.trim_threshold={2**29}:glibc.malloc.hugetlb=1"


def _start(addresses: Sequence[str], modules: Sequence[str]) -> subprocess.Popen[bytes]:
    with ExitStack() as stack:
        listeners = [
            stack.enter_context(socket.create_server(address, family=socket.AF_UNIX, backlog=socket.SOMAXCONN)).fileno()
            for address in addresses
        ]
        command = [sys.executable, "-P", "-m", "scanshift.pipeline.warm.server", *map(str, listeners), *modules]
        environment = {"GLIBC_TUNABLES": MALLOC} | os.environ | ENVIRONMENT
        return subprocess.Popen(command, stdin=subprocess.PIPE, pass_fds=listeners, env=environment)


@contextmanager
def job_servers(modules: Sequence[str] = ()) -> Iterator[str]:
    """Yield the value for `launch.ADDRESSES`. The servers share one import of `modules`, before their first job."""
    with tempfile.TemporaryDirectory(prefix="scanshift-") as folder:  # which only this user can open
        plain, networks = os.path.join(folder, "plain"), os.path.join(folder, "networks")
        if len(os.fsencode(networks)) > MAX_SOCKET_PATH:
            yield ""
            return
        with _start([plain, networks], modules):  # closes its input, and waits
            yield os.pathsep.join([plain, networks])
