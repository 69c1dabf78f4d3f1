"""From an archive through a failed validation, a correction and a fresh draw to monitoring, in the current folder.

What only POSIX systems have is hidden first, so a command that needs it fails here as it would on Windows.
"""

import csv
import os
import sys

for module in ("fcntl", "grp", "pty", "pwd", "resource", "termios"):
    sys.modules[module] = None  # type: ignore[assignment]
for name in ("fork", "getuid", "geteuid", "killpg", "setsid", "statvfs", "sched_getaffinity", "O_NOFOLLOW"):
    vars(os).pop(name, None)

FAIL, UNDECIDED = 3, 4
MAX_ROUNDS = 10


def run(command: str, *allowed: int) -> int:
    from scanshift.cli import main

    print(f"\n$ scanshift {command}", flush=True)
    try:
        main(command.split())
        status = 0
    except SystemExit as stopped:
        status = int(stopped.code or 0)
    if status not in (allowed or (0,)):
        sys.exit(f"`scanshift {command}` exited with {status}.")
    return status


def rescan(folder: str) -> None:
    """The example's rescans, as a scanner would give them that raises the odds fivefold."""
    run(f"example rescans --drawn {folder}")
    with open(f"{folder}/rescans.csv", newline="") as file:
        rows = list(csv.DictReader(file))
    with open(f"{folder}.csv", "w", newline="") as file:
        table = csv.DictWriter(file, rows[0])
        table.writeheader()
        for row in rows:
            score = float(row["score"]) if row["score"][:1].isdigit() else None
            table.writerow(row if score is None else row | {"score": 5 * score / (1 + 4 * score)})


def validate(folder: str, wanted: int) -> None:
    for _ in range(MAX_ROUNDS):
        rescan(folder)
        if run(f"accept {folder}.csv --drawn {folder}", wanted, UNDECIDED) == wanted:
            return
    sys.exit(f"{folder} is still undecided.")


def with_the_archive(rescans: str, out: str) -> None:
    """`correct` takes both scanners' scores in one table."""
    with open(out, "w", newline="") as file:
        table = csv.DictWriter(file, ["scanner", "specimen", "patient", "score"], extrasaction="ignore")
        table.writeheader()
        for path in ("examples/archive.csv", rescans):
            with open(path, newline="") as part:
                table.writerows({"scanner": "new"} | row for row in csv.DictReader(part))


run("example")
run("protocol examples/archive.csv --reference old --cutoff 0.31 --out protocol.yaml")
run("plan --archive examples/archive.csv --protocol protocol.yaml --expected-changed 0.01")
run("draw examples/archive.csv --protocol protocol.yaml --seed 1 --batch 100 --out first")
validate("first", FAIL)
with_the_archive("first.csv", "both.csv")
run("correct both.csv --protocol protocol.yaml --out mended")
run(
    "draw examples/archive.csv --protocol protocol.yaml --correction mended/correction --seed 2 --batch 150 --out fresh"
)
validate("fresh", 0)
run("apply mended/correction fresh.csv --out corrected.csv")
run("monitor examples/routine.csv --cutoff 0.31 --baseline-until 2026-03-31 --out watched", 0, 3)
