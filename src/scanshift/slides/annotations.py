"""A slide's shapes, from whichever annotation format holds them."""

from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import ParseError

import shapely
from defusedxml import DefusedXmlException, ElementTree

from scanshift.base.digests import stamp
from scanshift.base.errors import InputError
from scanshift.base.watch import refuse_if_changed
from scanshift.slides import json_shapes, xml_shapes
from scanshift.slides.shapes import Annotations, Shape
from scanshift.study.coco import MAX_ANNOTATION_BYTES, Coco, ImageNames, by_image, load_json, stated_sizes
from scanshift.study.sheet import Slide

SUFFIXES = (".geojson", ".json", ".xml", ".annotations")
XML_SUFFIXES = (".xml", ".annotations")
FORMATS = "COCO, GeoJSON, the Digital Slide Archive's JSON, or the XML of ASAP, ImageScope or HALO"
# Annotation files that are not read, and what to do with each.
UNREAD = {
    ".qpdata": "export its objects from QuPath as GeoJSON",
    ".ndpa": "open the slide in QuPath, import these NDP.view annotations, and export them as GeoJSON",
    ".gz": "unpack it",
    ".zip": "unpack it",
}


@dataclass(frozen=True)
class _CocoFile:
    images: Coco
    names: ImageNames
    sizes: dict[str, tuple[int, int]]


@lru_cache(maxsize=1)
def _json(path: str, _stamp: object) -> Any:
    """A shared COCO file is parsed once for all of a job's slides."""
    content = load_json(path)
    if isinstance(content, dict) and "images" in content:
        images = by_image(content, path)
        return _CocoFile(images, ImageNames(images), stated_sizes(content))
    return content


def coco_images(path: str) -> list[str]:
    """The names of a COCO file's images. Any other JSON file has none."""
    content = _json(path, tuple(stamp(path)))
    return list(content.images) if isinstance(content, _CocoFile) else []


def _from_json(path: str, slide_file: str, origin: tuple[int, int]) -> Annotations | None:
    content = _json(path, tuple(stamp(path)))
    if isinstance(content, _CocoFile):
        name = content.names.find(slide_file)
        if name is None:
            return None
        return replace(json_shapes.coco(content.images[name]), stated_size=content.sizes.get(name), image=name)
    documents = json_shapes.archive_documents(content)
    found = json_shapes.archive(documents) if documents else json_shapes.geojson(content)
    # QuPath and the Digital Slide Archive crop a slide to its bounds, and count from there.
    found.shapes = [
        Shape(shape.names, shapely.transform(shape.geometry, lambda points: points + origin)) for shape in found.shapes
    ]
    return found


def _from_xml(path: str) -> Annotations:
    if Path(path).stat().st_size > MAX_ANNOTATION_BYTES:
        raise ValueError(f"it is larger than the limit of {MAX_ANNOTATION_BYTES // 10**6} MB")
    root = ElementTree.parse(path).getroot()
    if root.tag not in ("ASAP_Annotations", "Annotations"):
        raise ValueError(f"its root <{root.tag}> is not ASAP's, ImageScope's or HALO's")
    return xml_shapes.asap(root) if root.tag == "ASAP_Annotations" else xml_shapes.layers(root)


def read_annotations(path: str, slide_file: str, origin: tuple[int, int] = (0, 0)) -> Annotations | None:
    """The shapes that a file holds for a slide, or None if it is a COCO file without this slide.

    Parameters
    ----------
    path
        The annotation file.
    slide_file
        The slide, which is only used to find its part of a COCO file.
    origin
        Where the slide's scanned area starts: `SlideReader.origin`.

    Examples
    --------
    >>> [shape.names[0] for shape in read_annotations("case01.xml", "case01.svs").shapes]  # doctest: +SKIP
    ['Tumor', 'Stroma']
    """
    suffix = Path(path).suffix.lower()
    try:
        if suffix in UNREAD:
            raise ValueError(UNREAD[suffix])
        return _from_xml(path) if suffix in XML_SUFFIXES else _from_json(path, slide_file, origin)
    except InputError:
        raise
    except (ValueError, OSError, OverflowError, ParseError, DefusedXmlException, shapely.errors.GEOSException) as error:
        raise InputError(f"The annotations in {path} cannot be read: {error}.") from None
    except (LookupError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is not {FORMATS} ({type(error).__name__}: {error}).") from None


def annotations_of(slide: Slide, coco: str | None, origin: tuple[int, int] = (0, 0)) -> Annotations | None:
    """A row's own file wins over the study's."""
    path = slide.annotation or coco
    if not path:
        return None
    try:
        return read_annotations(path, slide.file, origin)
    finally:  # a file that is just being saved may not parse, and the cause is still the edit
        refuse_if_changed(path)
