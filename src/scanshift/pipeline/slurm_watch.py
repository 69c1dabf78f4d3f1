"""Stands before `sbatch` and `squeue`, so that a run does not wait for a job that SLURM has forgotten.

SLURM drops a job from `squeue` a few minutes after its end. If Snakemake's plugin did not look in that time, as when
the controller was out of reach, it waits for ever. Here such a job is listed as UNKNOWN, and Snakemake then judges it
by its outputs.

    python slurm_watch.py JOBS_FILE PROGRAM [ARGUMENT...]
"""

import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

STATUS_FORMAT = "--format=%i|%T"  # how the plugin asks


def install(folder: Path) -> str:
    """Write the two commands to `folder`, and return the PATH that finds them first."""
    folder.mkdir(parents=True, exist_ok=True)
    for name in ("sbatch", "squeue"):
        if program := shutil.which(name):
            words = [sys.executable, "-I", "-S", __file__, str(folder.absolute() / "jobs"), program]
            (folder / name).write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
            (folder / name).chmod(0o755)
    return os.pathsep.join([str(folder.absolute()), os.environ["PATH"]])


def submit(jobs: Path, command: list[str]) -> int:
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    if done.returncode == 0:
        with jobs.open("a") as stream:
            stream.writelines(f"{number}\n" for number in re.findall(r"^\d+$", done.stdout, re.MULTILINE))
    print(done.stdout, end="")
    return done.returncode


def list_states(jobs: Path, command: list[str]) -> int:
    submitted = jobs.read_text().split() if jobs.exists() else []  # first, or a job that is just being sent looks lost
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
    print(done.stdout, end="")
    if done.returncode == 0:
        listed = set(re.findall(r"^\s*(\d+)", done.stdout, re.MULTILINE))
        print("".join(f"{number}|UNKNOWN\n" for number in submitted if number not in listed), end="")
    return done.returncode


def main(jobs: str, *command: str) -> None:
    if Path(command[0]).name == "sbatch":
        sys.exit(submit(Path(jobs), list(command)))
    if STATUS_FORMAT in command:
        sys.exit(list_states(Path(jobs), list(command)))
    os.execv(command[0], command)


if __name__ == "__main__":
    main(*sys.argv[1:])
