"""The section of a record on drawn rescans: the archive, each round, and the slides that could not be found."""

from collections.abc import Iterator

from scanshift.base.acceptance_terms import LeftOut
from scanshift.base.tables import select
from scanshift.report.blocks import Block, Results, table
from scanshift.report.criterion_words import counted

HOW = (
    "The slides were drawn by scanshift, at random, from an archive of {slides} of {patients}, with the seed {seed}. "
    "A patient was drawn with all their slides. Those near a cut-off, or with a rare call, had a higher chance, and "
    "everyone had some. Counts on this record are of the rescans. Shares are weighted back to the archive."
)
NOT_FOUND = (
    "Not found, {count} in all: {names}. Such a slide counts neither for nor against the scanner, so the verdict "
    "covers slides that can be found."
)


def drawn_rescans(results: Results) -> Iterator[Block]:
    drawn, rounds = results.provenance.get("drawn"), results["rounds"]
    if not drawn:
        return
    slides = counted(drawn["n_archive_slides"], "slide", "slides")
    yield HOW.format(
        slides=slides, patients=counted(drawn["n_archive_patients"], "patient", "patients"), seed=drawn["seed"]
    )
    whose: list[str | tuple[str, str]] = ["model", ("scanner", "target")] if len(results["acceptance"]) > 1 else []
    drawing = (
        ("listed on", "listed_on"),
        ("patients considered", "n_walked"),
        ("drawn", "n_patients"),
        ("slides", "n_listed"),
    )
    findings = ("not found", "n_not_found"), ("no score", "n_failed"), ("changed", "n_changed"), "verdict"
    yield table("Each round", rounds, *whose, "round", *drawing, *findings)
    if len(lost := select(results["left_out"], reason=LeftOut.NOT_FOUND)["specimen"].unique()):
        yield NOT_FOUND.format(count=len(lost), names=", ".join(lost))
