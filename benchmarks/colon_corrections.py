"""Corrections from ten rescans, on real tissue and imitated scanners: python benchmarks/colon_corrections.py STUDY

benchmarks/colon_slides.py writes STUDY. Each seed has its own split, models and rescans. Models are trained on cs2, and
calls are counted on the test specimens that no fit has seen. Networks' outputs are kept, so a run can resume.
As in a study, one `network` serves all models and is tuned on all their encoders.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from colon_slides import ADVANCED, SHARES, SIDE
from PIL import Image
from scipy.special import softmax
from torch import nn

from scanshift.base.digests import digest
from scanshift.base.storage import whole
from scanshift.base.tables import select
from scanshift.correction.candidates import Sample, candidates_for
from scanshift.correction.network import PixelNetwork
from scanshift.correction.patch_samples import PatchSide, ScannerPatches
from scanshift.correction.rescoring import Behind, behind_pixels
from scanshift.correction.selection import Attempt
from scanshift.correction.trial import try_corrections
from scanshift.demo.scanners import SCANNERS, Scanner
from scanshift.models.backbones import Backbone
from scanshift.models.classifier import load_classifier
from scanshift.models.device import CPU, Device
from scanshift.models.inference import run
from scanshift.models.separation import separate
from scanshift.models.training import fit, labelled_examples, new_classifier, save_trained
from scanshift.models.weights import fetch, load_backbone
from scanshift.scores.feature_files import read_features
from scanshift.slides.arrays import PixelStore
from scanshift.stats.calls import Rules, changed_calls
from scanshift.study.settings import Model
from scanshift.study.splits import stratified_splits
from scanshift.transforms.base import Correction, Level, NoCorrection
from scanshift.validation.cases import Cases

REFERENCE = "cs2"
NOISE = "_noise"  # after a scanner's name: the reference with that scanner's noise and JPEG, which nothing undoes
NOISE_ALONE = "noise"
RESCANS = 10
RULES = Rules()
TWO = ["lesser", "advanced"]
SIX = ["normal", "polyp", "serrated_adenoma", "low_grade_in", "high_grade_in", "adenocarcinoma"]
RESNET = Model(network="resnet18.a1_in1k", epochs=3, batch_size=16, learning_rate=0.0005, schedule="cosine")
HEAD = Model(network="mlp", epochs=30, learning_rate=0.001)


def kept(path: Path, compute: Callable[[], np.ndarray]) -> np.ndarray:
    if not path.exists():
        values = compute()
        with whole(path) as scratch, scratch.open("wb") as stream:
            np.save(stream, values)
    return np.load(path)


def keeping(behind: Behind, folder: Path) -> Behind:
    def outputs(correction: Correction, rows: np.ndarray) -> np.ndarray:
        """No photograph is run twice behind one fit."""
        path = folder / f"{digest([values.tobytes() for values in correction.state.values()])}.npz"
        known = dict(zip(*np.load(path).values(), strict=True)) if path.exists() else {}
        if missing := [row for row in rows if row not in known]:
            known.update(zip(missing, behind(correction, np.array(missing)), strict=True))
            with whole(path) as scratch, scratch.open("wb") as stream:
                np.savez(stream, rows=list(known), outputs=list(known.values()))
        return np.stack([known[row] for row in rows])

    return outputs


class Colon:
    """The photographs as each scanner shows them, in the order of `index`."""

    def __init__(self, study: Path, training: Device) -> None:
        self.training = training
        self.study, self.out = study, study / "corrections"
        self.sheet = pd.read_csv(study / "slides.csv", dtype=str)
        index = select(self.sheet, scanner=REFERENCE).reset_index(drop=True)
        self.index = index.assign(unit=index["specimen"])
        self.encoder = load_backbone(study / "encoder", "normalised")

    def side(self, scanner: str, rows: np.ndarray | None = None) -> PatchSide:
        def pixels() -> np.ndarray:
            if scanner.endswith(NOISE):
                imitated, rng = SCANNERS[scanner.removesuffix(NOISE)], np.random.default_rng(0)
                noisy = Scanner(imitated.mpp, noise=imitated.noise, jpeg_quality=imitated.jpeg_quality)
                images = self.side(REFERENCE).pixels[np.arange(len(self.index))]
                return np.stack([noisy.imitate(image, rng) for image in images])
            return np.stack([Image.open(self.study / path) for path in select(self.sheet, scanner=scanner)["path"]])

        def features() -> np.ndarray:
            if scanner.endswith(NOISE):
                return run(self.encoder, PixelStore(path), CPU)
            members = self.index.groupby("specimen").indices
            bags = [read_features(self.study / "features" / scanner / f"{name}.h5").features for name in members]
            return np.concatenate(bags)[np.concatenate(list(members.values())).argsort()]

        kept(path := self.out / "pixels" / f"{scanner}.npy", pixels)
        rows = np.arange(len(self.index)) if rows is None else rows
        encoded = {"dinov2": kept(self.out / "features" / f"{scanner}.npy", features)[rows]}
        return PatchSide(self.index.iloc[rows].reset_index(drop=True), PixelStore(path), rows, encoded)

    def split(self, seed: int) -> None:
        advanced = self.index["label"].isin(ADVANCED).groupby(self.index["specimen"]).any()
        self.index["split"] = self.index["specimen"].map(stratified_splits(advanced.to_dict(), seed, SHARES))

    def encoded(self, scanner: str) -> Behind:
        side = self.side(scanner)
        of_pixels = keeping(behind_pixels(self.encoder, side, CPU), self.out / "outputs" / "dinov2" / scanner)
        return lambda fitted, rows: (
            of_pixels(fitted, rows) if fitted.level == Level.PIXELS else fitted.transform(side.features["dinov2"][rows])
        )

    def labelled(self, classes: list[str]) -> pd.DataFrame:
        if classes == SIX:
            return self.index
        return self.index.assign(label=np.where(self.index["label"].isin(ADVANCED), TWO[1], TWO[0]))

    def trained(
        self, name: str, settings: Model, inputs: np.ndarray | PixelStore, classes: list[str], seed: int
    ) -> Path:
        if not (folder := self.out / "models" / f"{name}_{len(classes)}" / str(seed)).exists():
            weights = self.out / "weights" / name if settings.backbone else None
            if weights and not weights.exists():
                fetch(settings.backbone, SIDE, weights)
            classifier = new_classifier(settings, inputs.shape, classes, "normalised", weights, seed)
            history = fit(
                classifier,
                labelled_examples(inputs, self.labelled(classes), classes, name),
                settings,
                self.training,
                seed,
            )
            with whole(folder) as scratch:
                save_trained(classifier, history, scratch)
        return folder


@dataclass
class Subject:
    """A trained model. `scores(scanner, correction, rows)` gives probabilities for each photograph or specimen."""

    scores: Callable[[str, Correction, np.ndarray], np.ndarray]
    guide: Backbone
    encoder: tuple[str, nn.Module]  # whose features can be corrected, and its name
    by_slide: bool = False


def resnet18(colon: Colon, classes: list[str], seed: int) -> Subject:
    folder = colon.trained("resnet18", RESNET, colon.side(REFERENCE).pixels, classes, seed)
    network = load_classifier(folder)
    parts = separate(network, SIDE)

    def scores(scanner: str, correction: Correction, rows: np.ndarray) -> np.ndarray:
        behind = keeping(behind_pixels(parts.encoder, colon.side(scanner), CPU), folder / "outputs" / scanner)
        if correction.level == Level.PIXELS:
            features = behind(correction, rows)
        else:
            features = correction.transform(behind(NoCorrection(), rows)).astype(np.float32)
        return softmax(run(parts.head, features, CPU).astype(float), axis=1)

    return Subject(scores, network.body, ("resnet18", parts.encoder))


def head(colon: Colon, classes: list[str], seed: int) -> Subject:
    network = load_classifier(colon.trained("head", HEAD, colon.side(REFERENCE).features["dinov2"], classes, seed))

    def scores(scanner: str, correction: Correction, rows: np.ndarray) -> np.ndarray:
        return softmax(run(network, colon.encoded(scanner)(correction, rows), CPU).astype(float), axis=1)

    return Subject(scores, colon.encoder, ("dinov2", colon.encoder))


def abmil(colon: Colon, classes: list[str], seed: int) -> Subject:
    from scanshift.models.slide_level.bags import Bag, Bags
    from scanshift.models.slide_level.models import SlideModel
    from scanshift.models.slide_level.training import train_attention
    from scanshift.study.sheet import Slide

    features = colon.side(REFERENCE).features["dinov2"]
    slides = [
        Slide(str(i), str(i), REFERENCE, row["specimen"], row["unit"], row["split"], label=row["label"])
        for i, row in enumerate(colon.labelled(classes).to_dict("records"))
    ]
    bags = Bags(slides, lambda slide: Bag(features[[int(slide.path)]], pd.DataFrame()), {name: [] for name in classes})
    model = SlideModel.of(train_attention(bags, classes, Model(network="abmil", encoder="dinov2"), CPU, seed)[0])

    def scores(scanner: str, correction: Correction, rows: np.ndarray) -> np.ndarray:
        encoded, specimens = colon.encoded(scanner)(correction, rows), colon.index["specimen"].to_numpy()[rows]
        logits = [model.read(encoded[specimens == specimen]).values for specimen in pd.unique(specimens)]
        return softmax(np.array(logits, dtype=float), axis=1)

    return Subject(scores, colon.encoder, ("dinov2", colon.encoder), by_slide=True)


def rescanned(colon: Colon, scanner: str, seed: int, guides: list[Backbone]) -> tuple[ScannerPatches, np.ndarray]:
    """Ten test specimens drawn at random, and the rows of all the others."""
    tested = colon.index[colon.index["split"] == "test"]
    drawn = tested["specimen"].isin(np.random.default_rng(seed).permutation(tested["specimen"].unique())[:RESCANS])
    rows = tested.index[drawn].to_numpy()
    sides, ready = (
        (colon.side(scanner, rows), colon.side(REFERENCE, rows)),
        [PixelNetwork.tuned_on(guides, colon.training)],
    )
    return ScannerPatches(*sides, paired=True, ready=ready), tested.index[~drawn].to_numpy()


def cases_in(colon: Colon, model: Subject, scanner: str, rows: np.ndarray) -> Cases:
    specimens = colon.index["specimen"].to_numpy(object)[rows]
    specimens = pd.unique(specimens) if model.by_slide else specimens
    before, after = (model.scores(own, NoCorrection(), rows) for own in (REFERENCE, scanner))
    return Cases(before, after, specimens, specimens, patches=not model.by_slide)


def experiment(
    colon: Colon, model: Subject, scanner: str, scans: ScannerPatches, others: np.ndarray, also: Sequence[str]
) -> Iterator[dict]:
    """Choose on the rescans, and count changed calls on the `others`: behind the winner, and each method of `also`."""
    rows = scans.new.rows
    rescans, rest = (cases_in(colon, model, scanner, own) for own in (rows, others))

    def rescore(attempts: Sequence[Attempt]) -> list[np.ndarray]:
        if model.by_slide:
            specimens = colon.index["specimen"].iloc[rows]
            attempts = [(own, np.flatnonzero(specimens.isin(rescans.specimens[at]))) for own, at in attempts]
        return [model.scores(scanner, own, rows[at]) for own, at in attempts]

    deep = [*scans.of_pixels, *scans.of_features(*model.encoder, CPU)]
    trial = try_corrections(rescans, RULES, deep, rescore=rescore, folds=scans.folds)
    print({method: round(trial.error(scores), 2) for method, scores in trial.choice.held_out.items()})
    candidates = [*candidates_for({Level.SCORES: Sample(rescans.new, rescans.reference, rescans.units)}), *deep]
    fits = {"none": NoCorrection(), "chosen on the ten": trial.winner}
    fits |= {candidate.name: candidate.fitted_on_all() for candidate in candidates if candidate.name in also}
    scores = {
        name: own.transform(rest.new) if own.level == Level.SCORES else model.scores(scanner, own, others)
        for name, own in fits.items()
    }
    if NOISE_ALONE in also:
        scores[NOISE_ALONE] = model.scores(scanner + NOISE, NoCorrection(), others)
    for method, own in scores.items():
        changed = int(changed_calls(rest.reference, own, RULES).sum())
        yield {
            "method": method,
            "is": fits[method].name if method in fits else "",
            "changed": changed,
            "calls": len(own),
        }


MODELS = {
    "resnet18_2": (resnet18, TWO),
    "head_2": (head, TWO),
    "head_6": (head, SIX),
    "abmil_2": (abmil, TWO),
    "abmil_6": (abmil, SIX),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path)
    parser.add_argument("--scanner", default="gt450")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=list(MODELS))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--also", nargs="*", default=[], help=f"methods to score beside the winner, or {NOISE_ALONE}")
    parser.add_argument("--bf16", action="store_true", help="train in bf16, which some processors do twice as fast")
    args = parser.parse_args()
    colon, tables = Colon(args.study, Device(CPU.where, args.bf16)), []
    for seed in args.seeds:
        colon.split(seed)
        models = {name: MODELS[name][0](colon, MODELS[name][1], seed) for name in args.models}
        scans, others = rescanned(colon, args.scanner, seed, list(dict.fromkeys(own.guide for own in models.values())))
        for name, model in models.items():
            rows = experiment(colon, model, args.scanner, scans, others, args.also)
            tables.append(pd.DataFrame(rows).assign(model=name, seed=seed))
            print(tables[-1].to_string(index=False), flush=True)
    pooled = pd.concat(tables).groupby(["model", "method"], sort=False)[["changed", "calls"]].sum()
    before = pooled["changed"].groupby("model").transform("first")
    print(pooled.assign(share=pooled["changed"] / pooled["calls"], removed=1 - pooled["changed"] / before).round(3))


if __name__ == "__main__":
    main()
