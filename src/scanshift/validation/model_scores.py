"""What `scanshift accept --model` adds to `accept`: the scores, their record, and attention where calls changed."""

import hashlib
import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from scanshift.base.digests import sha256
from scanshift.base.errors import InputError
from scanshift.base.rows.attachments import Picture
from scanshift.base.storage import Findings
from scanshift.models.device import claim
from scanshift.models.slide_level.bags import Bags, read_feature_file
from scanshift.models.slide_level.outputs import Output, caution_about
from scanshift.models.slide_level.pictures import attention_pictures
from scanshift.models.slide_level.sheets import in_this_folder, open_sheet
from scanshift.scores.marks import mark_of
from scanshift.scores.scans import PATIENTS_UNKNOWN
from scanshift.scores.tables import ScoreTable, read_scores
from scanshift.study.config import Compute
from scanshift.study.hardware import Request, command_threads
from scanshift.study.networks import local_files
from scanshift.study.protocol import Protocol
from scanshift.study.settings import Encoder
from scanshift.study.sheet import Slide
from scanshift.validation.acceptance import score_rows


class ScoredSheet:
    """`reading` has the options of `read_scores`, and the rest are `open_sheet`'s. Only `score` scores the slides."""

    def __init__(
        self,
        sheet: str | Path | pd.DataFrame,
        reading: Mapping[str, Any],
        model: str | Path | None,
        factory: str | None,
        output: str,
        classes: Sequence[str],
    ) -> None:
        if isinstance(sheet, pd.DataFrame):
            raise InputError("With a model, give the path of a sheet or folder of feature files.")
        if reading.get("score"):
            raise InputError("With --model, the scores are the model's. Leave out --score.")
        self.sheet, self.reading, self.file, self.factory = Path(sheet), dict(reading), model, in_this_folder(factory)
        self.scorer = scorer = open_sheet(
            self.sheet, model or "", factory=factory, output=output, classes=classes, positive=reading.get("positive")
        )
        # Subgroups are the sheet's, and scores that are computed again are read without them.
        self.protocol = reading.get("protocol") or Protocol()
        self.reading["protocol"] = self.protocol.without_subgroups()
        if len(scorer.classes) == 2 and not reading.get("positive"):
            self.reading["positive"] = scorer.classes[1]
        count = max(2, scorer.model.n_outputs)
        self.values = np.full((len(scorer.rows), count) if count > 2 else len(scorer.rows), 1 / count)

    @property
    def usual_cutoff(self) -> float | None:
        """Of two outputs without names, the likelier is called unless a cut-off is given."""
        return 0.5 if self.scorer.model.n_outputs == 2 and not self.scorer.classes else None

    @cached_property
    def marks(self) -> list[str]:
        """The correction that each file has been through. Release 0.1 noted nothing of its patients."""
        found = (mark_of(file) or "" for file in self.scorer.rows["file"])
        return [mark + PATIENTS_UNKNOWN if ", from " in mark else mark for mark in found]

    def table(self) -> ScoreTable:
        """Before `score`, with stand-in scores, which show the sheet's faults at once."""
        wanted, rows = {name.casefold() for name in self.protocol.subgroup_columns}, self.scorer.rows
        subgroups = {name: rows[name].to_numpy() for name in rows if name.casefold() in wanted}
        frame = self.scorer.table(self.values).assign(correction=self.marks, **subgroups)
        reading: dict[str, Any] = self.reading | {"protocol": self.protocol}
        table = read_scores(frame, **reading)
        return replace(table, name=str(self.sheet), notes=[self._reading(), *table.notes[1:]])

    def score(self) -> ScoreTable:
        with claim(Request(Compute(precision="fp32", threads=command_threads()))) as device:
            self.values = self.scorer.scores(device=device)
        return self.table()

    def _reading(self) -> str:
        model = self.scorer.model
        if model.n_outputs == 1:
            score = "the sigmoid of its one logit" if model.output == Output.LOGITS else "its one output, as it is"
        elif self.scorer.classes:
            score = f"each class's probability, from its {model.n_outputs} {model.output}"
        else:
            score = f"the probability of the second class, from its two {model.output}"
        return f"{Path(model.name).name} ran on {len(self.values):,} feature files. The score is {score}."

    def warnings(self, cutoffs: Sequence[float]) -> list[str]:
        caution = caution_about(Path(self.scorer.model.name).name, self.scorer.model.output, cutoffs)
        return [*self.scorer.warnings, *([f"{caution} give --output logits."] if caution else [])]

    def findings(self) -> Findings:
        by_class = self.values.reshape(len(self.values), -1)
        return {"slide_scores": score_rows(self.scorer.rows, by_class, self.scorer.classes or [None])}

    def settings(self) -> dict[str, Any]:
        file, output = self.file and str(self.file), self.scorer.model.output
        return {"model": file, "factory": self.factory, "output": output, "classes": self.scorer.classes}

    def inputs(self) -> list[dict[str, str]]:
        """The sheet, the model's files, and for each scanner the digest of its files' digests, in the sheet's order."""
        source = Encoder.model_construct(weights=os.path.abspath(self.file) if self.file else "", factory=self.factory)
        named = [self.sheet] if self.sheet.is_file() else []
        found = [{"input": str(file), "sha256": sha256(file)} for file in (*named, *local_files(source))]
        for scanner, files in self.scorer.rows.groupby("scanner")["file"]:
            joined = hashlib.sha256("".join(map(sha256, files)).encode()).hexdigest()
            found.append({"input": f"the {len(files):,} feature files of {scanner}", "sha256": joined})
        return found

    def _single_scans(self, scanner: str) -> Bags:
        """Of specimens with one file, since the call of several comes from no one bag."""
        rows = self.scorer.rows[self.scorer.rows["scanner"] == scanner].drop_duplicates("specimen", keep=False)
        slides = [
            Slide(row["path"], row["file"], scanner, row["specimen"], row["unit"], "test")
            for row in rows[rows["n_patches"] > 0].to_dict("records")
        ]
        return Bags(slides, read_feature_file)

    def pictures(self, changed_calls: pd.DataFrame) -> list[Picture]:
        pictures = []
        for (name, source, target), calls in changed_calls.groupby(["model", "source", "target"]):
            scans = [self._single_scans(str(scanner)) for scanner in (source, target)]
            on_both = set(scans[0].index["specimen"]) & set(scans[1].index["specimen"])
            specimens = [specimen for specimen in calls["specimen"] if specimen in on_both]
            if specimens:
                pictures += attention_pictures(str(name), self.scorer.model, specimens, scans)
        return pictures
