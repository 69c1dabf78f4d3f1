"""Stands before `sbatch` and `squeue`, so that a run does not wait for a job that SLURM has forgotten.

SLURM drops a job from `squeue` a few minutes after its end. If Snakemake's plugin did not look in that time, as when
the controller was out of reach, it waits for ever. Here such a job is listed as UNKNOWN, and Snakemake then judges it
by its outputs. So no job that still runs may be missed: not in a hidden partition, not on another cluster, and not
through a filter among the user's SQUEUE_ variables.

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
            stream.writelines(f"{job}\n" for job in re.findall(r"^\d+(?:;\S+)?$", done.stdout, re.MULTILINE))
    print(done.stdout, end="")
    return done.returncode


def list_states(jobs: Path, command: list[str]) -> int:
    submitted = jobs.read_text().split() if jobs.exists() else []  # first, or a job that is just being sent looks lost
    numbers: dict[str, list[str]] = {"": []} if not submitted else {}
    for number, _, cluster in (job.partition(";") for job in submitted):
        numbers.setdefault(cluster, []).append(number)
    unfiltered = {name: value for name, value in os.environ.items() if not name.startswith("SQUEUE_")}
    lines = []
    for cluster, own in numbers.items():
        words = [*command, f"--clusters={cluster}"] if cluster else command
        done = subprocess.run(words, stdout=subprocess.PIPE, text=True, check=False, env=unfiltered)
        if done.returncode:
            return done.returncode
        lines += [line for line in done.stdout.splitlines() if "|" in line]  # and not a cluster's heading
        listed = set(re.findall(r"^\s*(\d+)", done.stdout, re.MULTILINE))
        lines += [f"{number}|UNKNOWN" for number in own if number not in listed]
    print("".join(f"{line}\n" for line in lines), end="")
    return 0


def main(jobs: str, *command: str) -> None:
    if Path(command[0]).name == "sbatch":
        sys.exit(submit(Path(jobs), list(command)))
    if STATUS_FORMAT in command:
        sys.exit(list_states(Path(jobs), [*command, "--all"]))
    os.execv(command[0], command)


if __name__ == "__main__":
    main(*sys.argv[1:])
