"""Generates a cohort of the reference data set's size, and its study: python benchmarks/cohort.py FOLDER [SPECIMENS]

The 44 specimens on five scanners are 220 slides, with about 87,000 patches of 224 px. Beside `study.yaml`,
`tiny.yaml` has one small encoder and a head, and shows what a study costs apart from its networks.
"""

import sys
from pathlib import Path

import pandas as pd
import yaml

from scanshift.demo.cohort import generate
from scanshift.study.sheet import read_sheet

CONFIG = Path(__file__).parents[1] / "config"
SIDE = 5240
VIT_B = {"weights": "vit_base_patch16_224.dino", "random_weights": True}

if __name__ == "__main__":
    folder, count = Path(sys.argv[1]).absolute(), int(sys.argv[2]) if sys.argv[2:] else 44
    folder.mkdir(parents=True)
    sheet = pd.read_csv(CONFIG / "multiscanner_scc_slides.csv", dtype=str)
    sheet[sheet["specimen"].astype(int) <= count].to_csv(folder / "slides.csv", index=False)
    study = yaml.safe_load((CONFIG / "multiscanner_scc.yaml").read_text())
    study |= {"slides": "slides.csv", "folder": ".", "classes": {"normal": ["Dermis", "Epidermis"], "tumor": ["SCC"]}}
    study["encoders"]["dino"] = VIT_B
    (folder / "study.yaml").write_text(yaml.safe_dump(study, sort_keys=False))
    study["encoders"] = {"tiny": {"weights": "test_resnet", "random_weights": True}}
    study["models"] = {"head": {"network": "mlp", "encoder": "tiny", "epochs": 12}}
    (folder / "tiny.yaml").write_text(yaml.safe_dump(study, sort_keys=False))
    generate(read_sheet(folder / "slides.csv").slides, SIDE, str(folder / "scc.json"))
