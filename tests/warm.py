"""Runs the real workflow and its real scripts, each in a fork of a process that has already imported everything.

That cuts a job's start-up from seconds to milliseconds. test_install.py and test_slurm.py run without it.
"""

import json
import os
import runpy
import socket
import socketserver
import sys
import traceback

PRELOADED = """
snakemake.cli snakemake.api timm sklearn.linear_model sklearn.manifold mahotas.features skimage.segmentation
skimage.filters pyarrow.parquet torch._dynamo scanshift.analysis.conclusions scanshift.analysis.ranking
scanshift.calibration.arms scanshift.calibration.audit scanshift.calibration.evaluation scanshift.report.page
scanshift.preflight.check scanshift.slides.matching
"""


def request(address, **message):
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(address)
        connection.sendall(json.dumps(message).encode() + b"\n")
        return int(connection.recv(16) or 1)


def run_snakemake(address, message):
    from snakemake.cli import main
    from snakemake.script import PythonScript

    def execute_script(self, fname, edit=False):
        if self.bench_record:
            self.bench_record.running_time = 0
        with open(message["jobs"], "a") as jobs:
            print(self.rulename, *(value for key, value in self.wildcards.items() if key != "root"), file=jobs)
        if request(address, script=fname, cwd=os.getcwd(), log=message["log"]):
            raise OSError("The job failed.")

    PythonScript.execute_script = execute_script
    sys.argv = ["snakemake", *message["arguments"]]
    main(message["arguments"])


class Handler(socketserver.StreamRequestHandler):
    def handle(self):
        message, status = json.loads(self.rfile.readline()), 0
        os.chdir(message["cwd"])
        log = os.open(message["log"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        for stream in (1, 2):
            os.dup2(log, stream)
        try:
            if "script" in message:
                runpy.run_path(message["script"], run_name="__main__")
            else:
                run_snakemake(self.server.server_address, message)
        except SystemExit as stop:
            if isinstance(stop.code, str):
                print(stop.code)
            status = int(bool(stop.code))
        except Exception:
            traceback.print_exc()
            status = 1
        sys.stdout.flush()
        self.wfile.write(str(status).encode())


class Server(socketserver.ForkingMixIn, socketserver.UnixStreamServer):
    pass


if __name__ == "__main__":
    import gc

    for module in PRELOADED.split():
        __import__(module)
    gc.freeze()
    with Server(sys.argv[1], Handler) as server:
        print("ready", flush=True)
        server.serve_forever()
