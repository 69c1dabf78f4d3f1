"""A few steps of config/muscid.yaml at its real sizes: python benchmarks/paper_scale.py FOLDER [STEPS]

The patches are generated, and the classifier starts from random weights. It shows that the sizes run, and how fast.
"""

import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import yaml
from PIL import Image

from scanshift.demo.scanners import SCANNERS
from scanshift.demo.tissue import section

KINDS = {"benign": "Dermis", "BCC": "BCC", "SCC in situ": "SCC in situ", "invasive SCC": "SCC"}
RULES = ("fit_translator", "train_arm")
SITES = {"A": "cs2", "B": "gt450"}

if __name__ == "__main__":
    folder, steps = Path(sys.argv[1]).absolute(), int(sys.argv[2]) if sys.argv[2:] else 2
    folder.mkdir(parents=True)
    rows = [
        {"scanner": site, "split": split, "label": label, "organ": "skin"}
        for site, split in (("A", "train"), ("A", "val"), ("B", "test"))
        for label in KINDS
    ]
    rows += [{"scanner": "B", "label": None, "organ": "lung"}] * 2
    rows = [row | {"specimen": number, "path": f"{number}.png"} for number, row in enumerate(rows)]
    for row in rows:
        pixels = section(row["path"], 900, [KINDS.get(row["label"], "Lung")]).pixels[194:706, 194:706]
        Image.fromarray(SCANNERS[SITES[row["scanner"]]].recolour(pixels)).save(folder / row["path"])
    pd.DataFrame(rows).to_csv(folder / "slides.csv", index=False)
    few = {"arms": ["cross_organ"], "gan": {"max_steps": steps}, "classifier": {"epochs": 2, "random_weights": True}}
    changes = {"slides": "slides.csv", "calibration": few, "compute": {"threads": os.cpu_count()}}
    (folder / "few.yaml").write_text(yaml.safe_dump(changes))
    study = Path(__file__).parents[1] / "config" / "muscid.yaml"
    subprocess.run(
        [sys.executable, "-m", "scanshift", "run", study, "--configfile", "few.yaml"], cwd=folder, check=True
    )
    for path in (path for rule in RULES for path in folder.glob(f"results/benchmarks/{rule}/*/*.tsv")):
        record = pd.read_csv(path, sep="\t").iloc[0]
        print(f"{path.parts[-3]} {path.parts[-2]}: {record['s']:.0f} s, {record['max_rss'] / 1000:.1f} GB")
