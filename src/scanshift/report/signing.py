"""The end of a validation record: what was tested, by which rules and with which software, and lines to sign."""

from collections.abc import Iterator, Sequence

from scanshift.base.acceptance_terms import Design
from scanshift.report import protocol_words as words
from scanshift.report.acceptance_words import moves
from scanshift.report.blocks import Block, Facts, Results, Row, Signatures
from scanshift.report.criterion_words import criteria_of, rows_of
from scanshift.report.margin_words import call_text, limits_text, margins_text

ROLES = ["Tested by", "Reviewed by", "Approved by"]
TO_FILL_IN = ["Model and its version", "Scanners' serial numbers and software", "How the cases were chosen"]
APPROVAL = "Protocol approved on, and by"


def _scanners(found: Sequence[Row]) -> dict[str, str]:
    return {move["source"]: "Scanner in use" for move in found} | {move["target"]: "New scanner" for move in found}


def _who(results: Results, found: Sequence[Row]) -> Iterator[tuple[str, str]]:
    provenance, protocol = results.provenance, results.provenance.get("protocol") or {}
    for model in dict.fromkeys(move["model"] for move in found):
        if version := words.model_version(protocol, model):
            yield "Model", f"{model}, version {version}"
    for scanner, part in _scanners(found).items():
        if text := words.scanner_text(protocol, scanner):
            yield part, f"{scanner}: {text}"
    if "correction" in provenance:
        yield "Correction", "\n".join(words.correction_text(provenance["correction"]))
    if file := words.protocol_file(provenance):
        yield "Protocol", file
    if "protocol" in provenance:
        yield "Protocol fixed before the rescans?", words.when_fixed(provenance)


def _rules(results: Results, found: Sequence[Row]) -> Iterator[tuple[str, str]]:
    criteria = [criteria_of(results.criteria, move) for move in found]
    for move in found:
        grades = list(rows_of(results["call_table"], move)["reference_call"].unique())
        yield (
            f"{move['model']}, {move['source']} to {move['target']}",
            f"{move['verdict'].upper()}. Design: {move['design']}. Patients: {move['n_units']:,.0f}. "
            + call_text(move, grades),
        )
    margins: dict[str, list[str]] = {}
    for model in dict.fromkeys(move["model"] for move in found):
        own = [row for rows in criteria for row in rows if row["model"] == model]
        margins.setdefault("\n".join(margins_text(own)), []).append(model)
    for text, models in margins.items():
        yield "Margins" if len(margins) == 1 else f"Margins of {', '.join(models)}", text
    if any(criteria):
        yield "Limits", " ".join(limits_text(found, [row for rows in criteria for row in rows]))


def _digests(entry: Row) -> list[str]:
    names = {key: key.removesuffix("sha256").replace("_", " ") for key in entry if key.endswith("sha256")}
    if entry.get("streamed"):
        names["pixels_sha256"] = "samples of the files, "
    return [f"{name}SHA-256 {entry[key]}" for key, name in names.items()]


def _origins(results: Results) -> Iterator[tuple[str, str]]:
    provenance, notes = results.provenance, results["notes"]
    for entry in provenance["inputs"]:
        yield "Input", "\n".join([entry["input"], *_digests(entry)])
    if drawn := provenance.get("drawn"):
        for entry in drawn.get("exports") or [{"input": drawn["archive"], "sha256": drawn["archive_sha256"]}]:
            yield "Archive", "\n".join([entry["input"], *_digests(entry)])
    for entry in provenance["weights"]:
        yield "Weights", "\n".join([entry.get("source") or entry.get("folder", ""), *_digests(entry)])
    told = [*words.export_text(provenance.get("protocol") or {}), *notes["text"][notes["level"] == "note"]]
    if "command" in results.config and told:
        yield "How it was read", " ".join(told)
    if earlier := provenance.get("earlier"):
        yield "Earlier records", "\n".join(words.earlier_text(earlier))
    yield "Software", ", ".join(f"{name} {own}" for name, own in provenance["versions"].items())
    if "date" in results.config:
        yield "Computed on", results.config["date"]


def _blanks(results: Results, found: Sequence[Row]) -> list[str]:
    """What the protocol leaves open is filled in by hand."""
    protocol = results.provenance.get("protocol") or {}
    known = (
        all(words.model_version(protocol, move["model"]) for move in found),
        words.is_identified(protocol, list(_scanners(found))),
        all(move["design"] == Design.DRAWN for move in found),
    )
    blanks = [blank for blank, filled in zip(TO_FILL_IN, known, strict=True) if not filled]
    if results.provenance.get("protocol_file") and not words.is_fixed(results.provenance):
        blanks.append(APPROVAL)
    return blanks


def validation_record(results: Results) -> Iterator[Block]:
    if found := moves(results["acceptance"]):
        yield Facts([*_who(results, found), *_rules(results, found), *_origins(results)])
        yield Signatures(_blanks(results, found), ROLES)
