"""Polygons from COCO, QuPath GeoJSON, ASAP XML and ImageScope XML, in level-0 pixels."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError

import numpy as np
import shapely
from defusedxml import DefusedXmlException, ElementTree

from scanshift.digests import stamp
from scanshift.errors import InputError
from scanshift.study.coco import MAX_ANNOTATION_BYTES, Coco, ImageNames, by_image, load_json
from scanshift.study.sheet import Slide

MAX_VERTICES = 5_000_000  # of one slide
MAX_COORDINATE = 1e9
UNNAMED = "(unnamed)"
SUFFIXES = (".geojson", ".json", ".xml")


@dataclass(frozen=True)
class Shape:
    names: tuple[str, ...]  # the first is shown; a class may list any
    geometry: shapely.Geometry


@dataclass
class Annotations:
    shapes: list[Shape] = field(default_factory=list)
    skipped: int = 0  # points, lines, and QuPath's detections
    vertices: int = 0

    def area(self, points: Any) -> shapely.Geometry:
        """What an outline encloses. One that crosses itself keeps every lobe."""
        ring = np.asarray(points, dtype=float)
        if ring.size and (ring.ndim != 2 or ring.shape[1] < 2 or not (np.abs(ring) < MAX_COORDINATE).all()):
            raise ValueError("an outline is not a list of finite x, y points")
        self.vertices += len(ring)
        if self.vertices > MAX_VERTICES:
            raise ValueError(f"it has more than the limit of {MAX_VERTICES:,} vertices for one slide")
        if len(ring) < 3 or len(np.unique(ring[:4, :2], axis=0)) == 1 == len(np.unique(ring[:, :2], axis=0)):
            return shapely.Polygon()
        polygon = shapely.polygons(shapely.linearrings(np.vstack([ring[:, :2], ring[:1, :2]])))
        return polygon if polygon.is_valid else shapely.make_valid(polygon, method="structure", keep_collapsed=False)

    def add(self, names: Iterable[Any], parts: Sequence[shapely.Geometry]) -> None:
        geometry = parts[0] if len(parts) == 1 else shapely.union_all(parts)
        if geometry.area > 0:
            named = tuple(str(name).strip() for name in names if name is not None and str(name).strip())
            self.shapes.append(Shape(named or (UNNAMED,), geometry))
        else:
            self.skipped += 1


def _coco(entries: list[tuple[list[str], Any]]) -> Annotations:
    found = Annotations()
    for names, segmentation in entries:
        if isinstance(segmentation, dict):
            raise ValueError("it holds run-length masks; export polygons")
        outlines = segmentation or []
        outlines = outlines if outlines and isinstance(outlines[0], list) else [outlines]
        if outlines[0] and all(len(outline) == 2 for outline in outlines):  # one outline, as [x, y] pairs
            outlines = [outlines]
        found.add(names, [found.area(np.reshape(outline, (-1, 2))) for outline in outlines])
    return found


def _polygons(geometry: dict[str, Any]) -> Iterator[list[Any]]:
    if geometry["type"] == "Polygon":
        yield geometry["coordinates"]
    elif geometry["type"] == "MultiPolygon":
        yield from geometry["coordinates"]
    elif geometry["type"] == "GeometryCollection":
        for part in geometry["geometries"]:
            yield from _polygons(part)


def _qupath(content: Any, origin: tuple[int, int]) -> Annotations:
    found = Annotations()
    for feature in content if isinstance(content, list) else content.get("features", [content]):
        properties = feature.get("properties") or {}
        kind = str(properties.get("objectType") or properties.get("object_type") or feature.get("id")).lower()
        if not feature["geometry"] or kind in ("detection", "cell", "pathdetectionobject", "pathcellobject"):
            found.skipped += 1
            continue
        classification = properties.get("classification") or {}
        if isinstance(classification, dict):
            classification = classification.get("name") or ": ".join(classification.get("names", []))
        parts = [
            shapely.difference(found.area(outline), shapely.union_all([found.area(hole) for hole in holes]))
            if holes
            else found.area(outline)
            for outline, *holes in filter(None, _polygons(feature["geometry"]))
        ]
        # QuPath crops a slide to its bounds, and counts from there.
        moved = [shapely.transform(part, lambda points: points + origin) for part in parts]
        found.add([classification or properties.get("name")], moved)
    return found


def _points(vertices: Iterable[Element]) -> list[list[float]]:
    return [[float(vertex.attrib[axis].replace(",", ".")) for axis in "XY"] for vertex in vertices]


def _asap(root: Element) -> Annotations:
    found = Annotations()
    for annotation in root.iter("Annotation"):
        vertices = sorted(annotation.iter("Coordinate"), key=lambda vertex: int(vertex.get("Order", 0)))
        is_area = annotation.get("Type", "Polygon").lower() in ("polygon", "rectangle", "spline")
        group = annotation.get("PartOfGroup", "None")
        found.add([group if group != "None" else None], [found.area(_points(vertices))] if is_area else [])
    return found


def _imagescope(root: Element) -> Annotations:
    found = Annotations()
    for layer in root.iter("Annotation"):
        drawn, negative = [], []
        for region in layer.iter("Region"):
            kind, points = region.get("Type", "0"), _points(region.iter("Vertex"))
            if kind in ("1", "2") and len(points) == 2:  # a rectangle or an ellipse, by two corners
                centre, radii = np.mean(points, axis=0), np.ptp(points, axis=0) / 2
                turns = (
                    np.exp(2j * np.pi * np.arange(128) / 128)
                    if kind == "2"
                    else np.array([1 + 1j, 1j - 1, -1 - 1j, 1 - 1j])
                )
                points = (centre + radii * np.column_stack([turns.real, turns.imag])).tolist()
            area = found.area(points if kind in ("0", "1", "2") else [])
            if region.get("NegativeROA") == "1":
                negative.append(area)
            else:
                drawn.append((region.get("Text"), area))
        attribute = layer.find("Attributes/Attribute")
        described = None if attribute is None else attribute.get("Value") or attribute.get("Name")
        for text, area in drawn:
            # An island drawn inside a negative region is smaller than it, and stays.
            holes = shapely.union_all([hole for hole in negative if not hole.covers(area)])
            names = [layer.get("Name"), text, described, f"Layer {layer.get('Id', '')}"]
            found.add(names, [area if holes.is_empty else shapely.difference(area, holes)])
    return found


@lru_cache(maxsize=1)
def _json(path: str, _stamp: object) -> tuple[Any, tuple[Coco, ImageNames] | None]:
    """A shared COCO file is parsed once for all of a job's slides."""
    content = load_json(path)
    if isinstance(content, dict) and "images" in content:
        images = by_image(content, path)
        return None, (images, ImageNames(images))
    return content, None


def read_annotations(path: str, slide_file: str, origin: tuple[int, int] = (0, 0)) -> Annotations | None:
    """None if the file is a COCO file without this slide."""
    try:
        if Path(path).suffix.lower() == ".xml":
            if Path(path).stat().st_size > MAX_ANNOTATION_BYTES:
                raise ValueError(f"it is larger than the limit of {MAX_ANNOTATION_BYTES // 10**6} MB")
            root = ElementTree.parse(path).getroot()
            if root.tag not in ("ASAP_Annotations", "Annotations"):
                raise ValueError(f"its root <{root.tag}> is neither ASAP's nor ImageScope's")
            return _asap(root) if root.tag == "ASAP_Annotations" else _imagescope(root)
        content, coco = _json(path, tuple(stamp(path)))
        if coco is None:
            return _qupath(content, origin)
        name = coco[1].find(slide_file)
        return None if name is None else _coco(coco[0][name])
    except InputError:
        raise
    except (ValueError, OSError, OverflowError, ParseError, DefusedXmlException, shapely.errors.GEOSException) as error:
        raise InputError(f"The annotations in {path} cannot be read: {error}.") from None
    except (LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} is not COCO, GeoJSON, ASAP or ImageScope ({type(error).__name__}: {error})."
        ) from None


def annotations_of(slide: Slide, coco: str | None, origin: tuple[int, int] = (0, 0)) -> Annotations | None:
    """A row's own file wins over the study's."""
    path = slide.annotation or coco
    return read_annotations(path, slide.file, origin) if path else None
