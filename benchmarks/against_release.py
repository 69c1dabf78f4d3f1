"""This checkout beside an earlier commit: python benchmarks/against_release.py small|demo|study|compare [FILE]

`small` is a study of three scanners and 16 specimens, `demo` is each side's own `make demo`, `study` runs the study
FILE, and `compare` runs `scanshift compare FILE --kind probabilities --columns score`. Both sides use this
environment's packages, and take turns. The figures are medians.
"""

import argparse
import os
import resource
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from functools import partial
from itertools import product
from pathlib import Path

import pandas as pd
import yaml
from timing import timed

from scanshift.demo.cohort import generate
from scanshift.study.sheet import read_sheet

ROOT = Path(__file__).absolute().parents[1]
RELEASE = "3d13b20"
SPLITS = ["train"] * 8 + ["val"] * 2 + ["test"] * 6
SMALL = {
    "slides": "slides.csv",
    "annotations": "shapes.json",
    "classes": {"normal": ["Dermis", "Epidermis"], "tumor": ["SCC"]},
    "patches": {"size": 64, "mpp": 4.0},
    "encoders": {"resnet18": {"weights": "resnet18.a1_in1k"}},
    "models": {"head": {"network": "mlp", "encoder": "resnet18"}},
}


def small_study(folder: Path) -> Path:
    rows = [
        {"path": f"s{number}_{scanner}.tif", "scanner": scanner, "specimen": f"s{number}", "split": split}
        for scanner in ("cs2", "nz20", "gt450")
        for number, split in enumerate(SPLITS)
    ]
    pd.DataFrame(rows).to_csv(folder / "slides.csv", index=False)
    generate(read_sheet(folder / "slides.csv").slides, 192, str(folder / "shapes.json"))
    (folder / "study.yaml").write_text(yaml.safe_dump(SMALL, sort_keys=False))
    return folder / "study.yaml"


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def by_rule(folder: Path) -> pd.Series:
    """CPU seconds of the jobs that left a benchmark."""
    benchmarks = folder / "results" / "benchmarks"
    seconds: Counter[str] = Counter()
    for file in benchmarks.rglob("*.tsv"):
        rule = file.relative_to(benchmarks).parts[0].removesuffix(".tsv")
        seconds[rule] += pd.read_csv(file, sep="\t")["cpu_time"].sum()
    return pd.Series(seconds, dtype=float)


def measure(checkout: Path, words: list[str], folder: Path) -> pd.Series:
    """Seconds on the clock, on the processors, and of those for each rule."""
    environment = os.environ | {"PYTHONPATH": str(checkout / "src")}
    environment.pop("PYTHONDONTWRITEBYTECODE", None)
    command = [sys.executable, "-m", "scanshift", *words]
    run = partial(subprocess.run, env=environment, check=True, capture_output=True)
    run([sys.executable, "-m", "compileall", "-q", checkout / "src"])
    if words[0] == "run":  # an installation's first run also reads its own code, once for all studies
        with tempfile.TemporaryDirectory() as elsewhere:
            run([*command, "-n"], cwd=elsewhere)
    folder.mkdir()
    before = cpu_seconds()
    seconds = timed(run, command, cwd=folder)
    return pd.concat([pd.Series({"(clock)": seconds, "(CPU)": cpu_seconds() - before}), by_rule(folder)])


def main(what: str, file: Path | None, commit: str, turns: int, scratch: Path) -> None:
    earlier = scratch / "checkout"
    subprocess.run(["git", "clone", "-q", ROOT, earlier], check=True)
    subprocess.run(["git", "-C", earlier, "checkout", "-q", commit], check=True)
    study, found = small_study(scratch) if what == "small" else file, defaultdict(list)
    for turn, (name, checkout) in product(range(turns), [(commit, earlier), ("now", ROOT)]):
        words = ["run", str(study or checkout / "config" / "config.yaml")]
        if what == "compare":
            words = ["compare", str(file), "--kind", "probabilities", "--columns", "score", "--out", "out"]
        found[name].append(own := measure(checkout, words, scratch / f"run_{name}_{turn}"))
        print(f"{name}: {own['(clock)']:.1f} s, and {own['(CPU)']:.1f} CPU s", flush=True)
    medians = pd.DataFrame({name: pd.DataFrame(runs).median() for name, runs in found.items()})
    medians["ratio"] = medians[commit] / medians["now"]
    print(medians.sort_values("now", ascending=False).round(1).to_string(na_rep=""))


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("what", choices=["small", "demo", "study", "compare"])
    parser.add_argument("file", nargs="?", type=os.path.abspath)
    parser.add_argument("--commit", default=RELEASE)
    parser.add_argument("--turns", type=int, default=1)
    args = parser.parse_args()
    if (args.what in ("study", "compare")) != bool(args.file):
        parser.error("`study` and `compare` need a file, and the others take none")
    with tempfile.TemporaryDirectory() as temporary:
        main(args.what, args.file, args.commit, args.turns, Path(temporary))
