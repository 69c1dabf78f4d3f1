"""A job server. It imports what a script imports, and then runs the script in a fork.

It never runs a network itself, so CUDA starts only in the job. It ends when its standard input closes.
"""

import argparse
import ast
import gc
import importlib
import marshal
import multiprocessing
import os
import runpy
import shutil
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import IO

from threadpoolctl import threadpool_limits

from scanshift.pipeline.warm.launch import ACCEPTED

NETWORK_PACKAGE = "scanshift.models"
# What one job imports of these while it runs, the server imports for the next. Users' own modules are not among them.
LIBRARIES = {"scanshift", "torch", "timm", "transformers", "numpy", "scipy", "sklearn", "skimage", "pandas", "pyarrow"}


@dataclass(frozen=True)
class Order:
    arguments: list[str]  # the script, and its own
    folder: str
    environment: dict[str, str]
    streams: list[int]


@dataclass(frozen=True)
class Fork:
    process: BaseProcess
    launcher: socket.socket
    imported: IO[str]  # the job lists its modules here as it ends


def imports_of(script: Path) -> list[str]:
    modules = []
    for node in ast.parse(script.read_bytes()).body:
        if isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            modules.append(node.module)
    return modules


def preload(modules: Iterable[str]) -> None:
    for name in modules:
        if name not in sys.modules:
            with suppress(Exception):  # the job imports it again, and reports the failure in its own log
                importlib.import_module(name)
    gc.freeze()


def cuda_has_started() -> bool:
    """A fork of such a process could not use a GPU."""
    return "torch" in sys.modules and sys.modules["torch"].cuda.is_initialized()


def die_with(launcher: socket.socket) -> None:
    with suppress(OSError):
        launcher.recv(1)
    os.kill(os.getpid(), signal.SIGKILL)


def run_script(order: Order, launcher: socket.socket, listener: socket.socket, imported: IO[str]) -> None:
    """Make this fork the process that the launcher would have been."""
    listener.close()
    for number, stream in enumerate(order.streams):
        os.dup2(stream, number)
    os.chdir(order.folder)
    os.environ.clear()
    os.environ.update(order.environment)
    tempfile.tempdir = None
    sys.argv = order.arguments
    signal.signal(signal.SIGINT, signal.default_int_handler)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # a hang-up ends the job through its launcher, unless under nohup
    threading.Thread(target=die_with, args=[launcher], daemon=True).start()
    threads = int(order.environment.get("OMP_NUM_THREADS", 1))
    if threads > 1:
        threadpool_limits(threads)
    gc.enable()
    before = set(sys.modules)
    runpy.run_path(order.arguments[0], run_name="__main__")
    print(*(name for name in list(sys.modules) if name not in before), file=imported, flush=True)


class Server:
    def __init__(self, listener: socket.socket, modules: list[str], *, networks: bool) -> None:
        self.listener, self.networks = listener, networks
        self.to_import = modules
        self.forks: dict[int, Fork] = {}

    def serve(self) -> None:
        while True:
            ready = wait([sys.stdin.fileno(), self.listener.fileno(), *self.forks])
            if sys.stdin.fileno() in ready:
                break
            for sentinel in self.forks.keys() & set(ready):
                self.finish(self.forks.pop(sentinel))
            if self.listener.fileno() in ready:
                self.take_order()
        for fork in self.forks.values():
            fork.process.kill()

    def take_order(self) -> None:
        launcher, streams = self.listener.accept()[0], []
        accepted = False
        with suppress(OSError, EOFError, SyntaxError), launcher.makefile("rb") as requests:
            streams = socket.recv_fds(launcher, 1, 3)[1]
            arguments, folder, environment = marshal.load(requests)
            accepted = self.start(Order(arguments, folder, environment, streams), launcher)
        for stream in streams:
            os.close(stream)
        if not accepted:
            launcher.close()

    def start(self, order: Order, launcher: socket.socket) -> bool:
        modules = imports_of(Path(order.folder, order.arguments[0]))
        if any(name.startswith(NETWORK_PACKAGE) for name in modules) != self.networks:
            return False
        preload([*self.to_import, *modules])
        self.to_import = []
        if cuda_has_started():
            return False
        launcher.sendall(ACCEPTED)
        imported = tempfile.TemporaryFile("w+")  # noqa: SIM115 (closed when the job ends)
        context = multiprocessing.get_context("fork")
        process = context.Process(target=run_script, args=(order, launcher, self.listener, imported))
        process.start()
        self.forks[process.sentinel] = Fork(process, launcher, imported)
        return True

    def finish(self, fork: Fork) -> None:
        fork.process.join()
        with fork.launcher, suppress(OSError):
            fork.launcher.sendall(f"{fork.process.exitcode}\n".encode())
        with fork.imported:
            fork.imported.seek(0)
            names = fork.imported.read().split()
        wanted = [name for name in names if name.partition(".")[0] in LIBRARIES]
        if self.networks or "torch" not in wanted:
            self.to_import += wanted


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("listeners", type=int, nargs=2, help="descriptors of sockets: for plain jobs, and for networks")
    parser.add_argument("modules", nargs="*", help="to import before the first job")
    args = parser.parse_args()
    for number in (signal.SIGINT, signal.SIGHUP, signal.SIGTERM):  # they end the run, which closes this input
        signal.signal(number, signal.SIG_IGN)
    gc.disable()  # imports make millions of objects, and no garbage
    plain, networks = (socket.socket(fileno=descriptor) for descriptor in args.listeners)
    preload(args.modules)
    if network_server := os.fork():  # so that jobs without a network need not wait for torch to be imported
        networks.close()
        Server(plain, [], networks=False).serve()
        os.waitpid(network_server, 0)
        shutil.rmtree(os.path.dirname(plain.getsockname()), ignore_errors=True)  # which a killed run would leave
    else:
        plain.close()
        Server(networks, ["timm"], networks=True).serve()
    os._exit(0)  # unloading torch would take a second


if __name__ == "__main__":
    main()
