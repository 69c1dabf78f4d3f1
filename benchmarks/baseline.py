"""The plain way to feed a network: an OpenSlide read and a polygon mask for each item, in four workers, as fp32."""

import json
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np
import openslide
import pandas as pd
import torch
from torch.utils.data import DataLoader, Dataset


class SlidePatches(Dataset):
    def __init__(self, folder: Path, index: pd.DataFrame) -> None:
        coco = json.loads((folder / "scc.json").read_text())
        files = {image["id"]: image["file_name"] for image in coco["images"]}
        tumour = next(category["id"] for category in coco["categories"] if category["name"] == "SCC")
        self.polygons = defaultdict(list)
        for entry in coco["annotations"]:
            outline = np.reshape(entry["segmentation"], (-1, 2))
            self.polygons[files[entry["image_id"]]].append((outline, 1 + (entry["category_id"] == tumour)))
        self.folder, self.cells, self.slides = folder, index[["path", "x", "y"]].to_numpy().tolist(), {}

    def __len__(self) -> int:
        return len(self.cells)

    def __getitem__(self, item: int) -> tuple[torch.Tensor, int]:
        path, x, y = self.cells[item]
        if path not in self.slides:
            self.slides[path] = openslide.OpenSlide(self.folder / path)
        pixels = np.array(self.slides[path].read_region((x, y), 0, (224, 224)).convert("RGB"))
        mask = np.zeros((224, 224), np.uint8)
        for outline, value in self.polygons[path]:
            cv2.fillPoly(mask, [(outline - [x, y]).astype(np.int32)], value)
        return torch.from_numpy(pixels).permute(2, 0, 1).float(), int(mask.max() == 2)


def loader(folder: Path, index: pd.DataFrame) -> DataLoader:
    return DataLoader(SlidePatches(folder, index), batch_size=64, shuffle=True, num_workers=4)
