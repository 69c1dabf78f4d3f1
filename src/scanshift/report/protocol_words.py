"""What a record says of the protocol, the model, the scanners, a correction and earlier records."""

from collections.abc import Iterator, Sequence

from scanshift.base.tables import Row
from scanshift.report.acceptance_words import earlier_verdict
from scanshift.report.criterion_words import counted

DESCRIPTIVE = {"format", "name", "version", "scanners", "targets"}  # keys of a protocol that judge nothing
MAX_EARLIER = 6


def _changed_since(provenance: Row) -> Iterator[str]:
    """Settings that differ from those of an earlier record were chosen with its result in sight."""
    now = provenance.get("protocol") or {}
    for earlier in provenance.get("earlier", []):
        before = earlier["protocol"] or now
        keys = [key for key in before | now if key not in DESCRIPTIVE and before.get(key) != now.get(key)]
        if keys:
            yield f"`{'`, `'.join(keys)}` changed after an earlier record in this folder ({earlier_verdict(earlier)})."


def is_fixed(provenance: Row) -> bool:
    """Only drawing shows that: it stores the protocol's digest before it lists a slide, and refuses any other."""
    drawn = provenance.get("drawn")
    return bool(drawn and not drawn.get("known_before") and not any(_changed_since(provenance)))


def when_fixed(provenance: Row) -> str:
    if changed := list(_changed_since(provenance)):
        return f"No: {changed[-1]}"
    if drawn := provenance.get("drawn"):
        fixed = f"It was fixed on {drawn['fixed_on']}, before the first slide was drawn, and has not changed since."
        if is_fixed(provenance):
            return f"Yes. {fixed}"
        return f"Not known. {fixed} But slides of round {drawn['known_before'][0]} were scanned before they were drawn."
    if provenance.get("protocol_file"):
        return "Not known. scanshift can tell only for rescans that it draws. Enter the protocol's approval below."
    return "Not known. There is no protocol file: the settings were given when the rescans were judged."


def protocol_file(provenance: Row) -> str | None:
    file = provenance.get("protocol_file")
    return file and f"{file['path']}\nSHA-256 {file['sha256']}"


def model_version(protocol: Row, model: str) -> str | None:
    return ((protocol.get("models") or {}).get(model) or {}).get("version") or protocol.get("version")


def scanner_text(protocol: Row, scanner: str) -> str | None:
    facts = (protocol.get("scanners") or {}).get(scanner) or {}
    parts = {"make": "{}", "serial": "serial number {}", "software": "software {}"}
    return ", ".join(text.format(facts[key]) for key, text in parts.items() if facts.get(key)) or None


def is_identified(protocol: Row, scanners: Sequence[str]) -> bool:
    facts = [(protocol.get("scanners") or {}).get(scanner) or {} for scanner in scanners]
    return all(own.get("serial") and own.get("software") for own in facts)


def export_text(protocol: Row) -> Iterator[str]:
    """How the protocol has a laboratory's own headers and values read."""
    if columns := protocol.get("columns"):
        yield f"Columns: {', '.join(f'“{header}” is the {name}' for name, header in columns.items())}."
    if values := protocol.get("values"):
        yield f"Values: {', '.join(f'“{text}” is {number:g}' for text, number in values.items())}."
    if codes := protocol.get("no_result"):
        yield f"No result: {', '.join(f'“{code}”' for code in codes)}."


def correction_text(correction: Row | None) -> Iterator[str]:
    if not correction:
        yield "No correction was applied, and the table marks none."
        return
    yield "The verdict holds only with this correction in front of the model."
    yield from (f"On {scanner}: {method}" for scanner, method in correction["methods"].items())
    if correction.get("folder"):
        yield f"{correction['folder']}, SHA-256 {correction['sha256']}"
    if not correction["patients_known"]:
        yield "The patients that it was fitted on are unknown. Any among these rescans make it look too good."
    elif count := correction["n_left_out"]:
        yield f"Left out, since it was fitted on them: {counted(count, 'patient', 'patients')}."
    else:
        yield "It was fitted on none of these patients."


def earlier_text(earlier: Sequence[Row]) -> Iterator[str]:
    if len(earlier) > MAX_EARLIER:
        yield f"The last {MAX_EARLIER} of {len(earlier)}:"
    yield from (f"{own['folder']} ({earlier_verdict(own)})" for own in earlier[-MAX_EARLIER:])
