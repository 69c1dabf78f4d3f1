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


@contextmanager
def _server(address: str, arguments: Sequence[str]) -> Iterator[None]:
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address)
        listener.listen(socket.SOMAXCONN)
        command = [sys.executable, "-P", "-m", "scanshift.pipeline.warm.server", str(listener.fileno()), *arguments]
        server = subprocess.Popen(
            command, stdin=subprocess.PIPE, pass_fds=[listener.fileno()], env=os.environ | ENVIRONMENT
        )
    with server:  # closes its input, and waits
        yield


@contextmanager
def job_servers(modules: Sequence[str] = ()) -> Iterator[str]:
    """Yield the value for `launch.ADDRESSES`. The servers import `modules` before their first job.

    There are two, so that jobs without a network need not wait for torch to be imported.
    """
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="scanshift-"))  # which only this user can open
        plain, networks = os.path.join(folder, "plain"), os.path.join(folder, "networks")
        if len(os.fsencode(networks)) > MAX_SOCKET_PATH:
            yield ""
            return
        stack.enter_context(_server(plain, modules))
        stack.enter_context(_server(networks, [*modules, "timm", "--networks"]))
        yield os.pathsep.join([plain, networks])
