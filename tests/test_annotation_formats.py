"""Where each program keeps its names and shapes, and what it saves that no person drew."""

import json
import unicodedata
from contextlib import suppress
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from test_annotations import JUNK, box, coco, feature, picture, read  # noqa: F401

from scanshift.base.errors import InputError
from scanshift.commands.predict import geojson
from scanshift.slides.annotations import read_annotations
from scanshift.slides.shapes import enclosed
from scanshift.slides.strokes import Stroke, joined
from scanshift.study.coco import ImageNames
from scanshift.study.cohort import class_of

# ruff: noqa: F811

WHOLE, MIDDLE = box(0, 0, 30, 30), box(10, 10, 20, 20)
NESTED, HOLLOW, SOLID = "ttt. tnt. ttt. ....", "ttt. t.t. ttt. ....", "ttt. ttt. ttt. ...."


def region(points, inside="", vertex="Vertex", **attributes):
    vertices = "".join(f'<{vertex} X="{x}" Y="{y}"/>' for x, y in points)
    stated = "".join(f' {key}="{value}"' for key, value in attributes.items())
    return f"<Region{stated}>{inside}<Vertices>{vertices}</Vertices></Region>"


def layer(*regions, inside="", **attributes):
    stated = "".join(f' {key}="{value}"' for key, value in attributes.items())
    return f"<Annotation{stated}>{inside}<Regions>{''.join(regions)}</Regions></Annotation>"


def document(*layers):
    return f"<Annotations>{''.join(layers)}</Annotations>"


def attribute(name, value):
    return f'<Attributes><Attribute Name="{name}" Id="0" Value="{value}"/></Attributes>'


def halo(points, kind="Polygon", **attributes):
    return region(points, vertex="V", Type=kind, **attributes)


def element(points, **keys):
    return {"type": "polyline", "closed": True, "points": [[*point, 0] for point in points], **keys}


def boxes(*entries, size=(40, 40)):
    return json.dumps(
        {
            "images": [{"id": 1, "file_name": "a.tif", "width": size[0], "height": size[1]}],
            "categories": [{"id": 1, "name": "Tumor"}, {"id": 2, "name": "Stroma"}],
            "annotations": [{"image_id": 1, "category_id": 1, **entry} for entry in entries],
        }
    )


def typed(kind, points=MIDDLE, name="Stroma", key="objectType", **more):
    found = feature(name, [points])
    found["properties"] |= {key: kind, **more}
    return found


def shown(found):
    return [shape.names[0] for shape in found.shapes]


STOCK = attribute("Description", "")
NAMED = {
    "region text": document(layer(region(WHOLE, Text="Tumor"), region(MIDDLE, Text="Stroma"), Id=1, Name="")),
    "region attribute": document(
        layer(region(WHOLE, attribute(1, "Tumor"), Text="1"), region(MIDDLE, attribute("Class", "Stroma")), Id=1)
    ),
    "region under a numbered layer": document(
        layer(region(WHOLE, Text="Tumor"), region(MIDDLE, Text="Stroma"), inside=STOCK, Name="Layer 1")
    ),
    "layer description": document(
        layer(region(WHOLE), inside=attribute("Description", "Tumor")),
        layer(region(MIDDLE, attribute(7, "0.93")), inside=attribute("Stroma", "")),
    ),
    "halo": document(
        layer(halo(WHOLE), halo([[3, 3]], "Pin"), Name="Tumor"),
        layer(halo([[20, 10], [10, 20]], "Rectangle"), Name="Stroma"),
    ),
    "asap names": "<ASAP_Annotations>"
    + "".join(
        f'<Annotation Name="{name}" Type="Polygon" PartOfGroup="None">'
        + "".join(f'<Coordinate Order="{i}" X="{x}" Y="{y}"/>' for i, (x, y) in enumerate(points))
        + "</Annotation>"
        for name, points in (("Tumor", WHOLE), ("Stroma", MIDDLE))
    )
    + "</ASAP_Annotations>",
    "qupath children": json.dumps(
        {
            "root": {
                "geometry": None,
                "properties": {
                    "objectType": "root",
                    "childObjects": [typed("annotation", WHOLE, "Tumor", childObjects=[typed("annotation")])],
                },
            }
        }
    ),
    "archive upload": json.dumps(
        {"name": "mine", "elements": [element(WHOLE, group="Tumor"), element(MIDDLE, label={"value": "Stroma"})]}
    ),
    "archive download": json.dumps(
        [
            {"_id": "a", "annotation": {"name": "Tumor", "elements": [element(WHOLE, group="default")]}},
            {
                "_id": "b",
                "annotation": {
                    "name": "Stroma",
                    "elements": [{"type": "rectangle", "center": [15, 15, 0], "width": 10, "height": 10}],
                },
            },
        ]
    ),
    "coco boxes": boxes({"bbox": [0, 0, 30, 30]}, {"bbox": [10, 10, 10, 10], "category_id": 2, "segmentation": []}),
}


@pytest.mark.parametrize("kind", NAMED)
def test_names_are_read_wherever_a_program_keeps_them(read, kind):
    found = read(NAMED[kind])
    assert shown(found) == ["Tumor", "Stroma"] and picture(found) == NESTED


def test_unnamed_layers_stay_apart(read):
    layers = [layer(region(points), inside=STOCK, Id=number, Name="") for number, points in ((1, WHOLE), (2, MIDDLE))]
    assert shown(read(document(*layers))) == ["Layer 1", "Layer 2"]


def test_halo_files_are_read_by_their_own_suffix_with_their_holes_and_without_their_lines(tmp_path):
    margin = halo([[0, 35], [20, 39], [40, 35]], HasEndcaps=1)
    text = document(layer(halo(WHOLE), halo(MIDDLE, NegativeROA=1), margin, Name="Tumor"))
    (tmp_path / "a.annotations").write_text(text)
    found = read_annotations(str(tmp_path / "a.annotations"), "a.tif")
    assert (picture(found), found.skipped) == (HOLLOW, 1)


def test_the_archives_shapes_have_their_holes_areas_and_angles(read):
    def only(shape, **options):
        return read(json.dumps({"elements": [shape | {"group": "Tumor"}]}), **options)

    assert picture(only(element(WHOLE, holes=[[[*point, 0] for point in MIDDLE]]))) == HOLLOW
    assert only({"type": "circle", "center": [0, 0, 0], "radius": 10}).shapes[0].geometry.area == pytest.approx(
        100 * np.pi, rel=1e-3
    )
    bar = {"type": "rectangle", "center": [20, 20, 0], "width": 56, "height": 4, "rotation": np.pi / 4}
    assert picture(only(bar)) == "t... .t.. ..t. ...t"
    assert picture(only(element(box(0, 0, 10, 10)), origin=(20, 10))) == ".... ..t. .... ...."
    assert only(element(WHOLE, closed=False)).skipped == 1


def test_boxes_given_by_two_corners_are_told_from_cocos(read):
    def bounds(*entries, **options):
        return [shape.geometry.bounds for shape in read(boxes(*entries, **options)).shapes]

    corners = [{"bbox": [100, 200, 150, 250]}, {"bbox": [900, 300, 950, 350]}]
    assert bounds(*corners, size=(1000, 1000)) == [(100, 200, 150, 250), (900, 300, 950, 350)]
    assert bounds(corners[0], size=(1000, 1000)) == [(100, 200, 250, 450)]
    assert bounds(corners[0] | {"area": 2500}, size=(1000, 1000)) == [(100, 200, 150, 250)]
    assert bounds({"bbox": [5, 5, 38, 38]}) == [(5, 5, 43, 43)]
    assert bounds({"bbox": [0, 10, 30, 10], "attributes": {"rotation": 90}}) == [pytest.approx((10, 0, 20, 30))]


def exported_again(features, listed):
    """As QuPath saves tiles that were turned into annotations."""
    for one in features:
        scores = one["properties"]["measurements"]
        measurements = [{"name": name, "value": value} for name, value in scores.items()] if listed else scores
        yield one | {"properties": one["properties"] | {"objectType": "annotation", "measurements": measurements}}


PREDICTED = geojson(pd.DataFrame({"x": [10], "y": [10], "extent": [10]}), np.eye(1, 2), ["Stroma", "Tumor"], (0, 0))
DRAWN = feature("Tumor", [WHOLE])
BY_MACHINE = {
    **{kind: json.dumps([DRAWN, typed(kind)]) for kind in ("tile", "tmaCore", "cell", "detection")},
    "qupath 0.3": json.dumps([DRAWN, typed("tma_core", key="object_type")]),
    "qupath 0.2": json.dumps([DRAWN, feature("Stroma", [MIDDLE]) | {"id": "PathTileObject"}]),
    "core with annotations": json.dumps([typed("tmaCore", childObjects=[DRAWN])]),
    "own predictions": json.dumps([DRAWN, *PREDICTED["features"]]),
    "own predictions as annotations": json.dumps([DRAWN, *exported_again(PREDICTED["features"], False)]),
    "own predictions in qupath 0.3": json.dumps([DRAWN, *exported_again(PREDICTED["features"], True)]),
    "imagescope analysis": document(layer(region(WHOLE), Name="Tumor"), layer(region(MIDDLE), Name="Stroma", Type=3)),
    "archive task": json.dumps(
        [
            {"name": "Tumor", "elements": [element(WHOLE)]},
            {"name": "Stroma", "elements": [element(MIDDLE)], "attributes": {"cli": "NucleiDetection"}},
        ]
    ),
    "coco prediction": boxes({"bbox": [0, 0, 30, 30]}, {"bbox": [10, 10, 10, 10], "category_id": 2, "score": 0.8}),
}


@pytest.mark.parametrize("kind", BY_MACHINE)
def test_what_a_machine_drew_is_skipped_and_counted(read, kind):
    found = read(BY_MACHINE[kind])
    assert (picture(found), found.skipped) == (SOLID, 1)


def circle(centre=(500, 500), radius=400, points=240):
    turns = np.exp(2j * np.pi * np.arange(points + 1) / points)
    return np.add(centre, radius * np.column_stack([turns.real, turns.imag]))


@given(st.integers(0, 10**6), st.integers(2, 8))
def test_strokes_in_any_order_and_direction_give_the_outline(seed, count):
    rng, strokes = np.random.default_rng(seed), []
    outlines = [circle(), circle((1400, 500))]
    for outline in outlines:
        cuts = np.linspace(0, 240, count + 1).astype(int) + np.r_[0, rng.integers(-5, 6, count - 1), 0]
        for start, end in pairwise(cuts):
            points = outline[start : end + 1] + rng.uniform(-2, 2, 2)
            strokes.append(Stroke(points[:: rng.choice([1, -1])]))
    areas = [enclosed(one.points).area for one in joined([strokes[i] for i in rng.permutation(2 * count)]).values()]
    assert areas == pytest.approx([np.pi * 400**2] * 2, rel=0.02)


def test_strokes_keep_their_one_name_their_holes_and_their_last_gap(read):
    outer, inner = circle(), circle(radius=100)
    strokes = [region(outer[:81]), region(outer[80:161], Text="Tumor"), region(outer[160:231])]
    hole = [region(inner[start : start + 61], NegativeROA=1) for start in range(0, 240, 60)]
    (shape,) = read(document(layer(*strokes, *hole))).shapes
    assert shape.names == ("Tumor",) and shape.geometry.area == pytest.approx(np.pi * (400**2 - 100**2), rel=0.01)


def test_neighbours_are_not_joined(read):
    halves = [region(circle()[:121], Text="Tumor"), region(circle()[120:], Text="Stroma")]
    assert shown(read(document(layer(*halves)))) == ["Tumor", "Stroma"]
    touching = [region(box(0, 0, 10, 10)), region(box(0, 10, 10, 20)), region(circle((0, 20), 5)[:-2])]
    assert len(read(document(layer(*touching, Name="Tumor"))).shapes) == 3


@pytest.mark.parametrize(("stored", "listed"), [("NFD", "NFC")])
def test_a_name_matches_in_either_unicode_form(read, stored, listed):
    (shape,) = read(coco([(unicodedata.normalize(stored, "Nécrose"), WHOLE)])).shapes
    name = unicodedata.normalize(listed, "nécrose")
    assert class_of({"dead": [name]}, *shape.names) == "dead" and class_of({name: []}, *shape.names) == name
    assert ImageNames([unicodedata.normalize(stored, "é.tif")]).find(unicodedata.normalize(listed, "/a/é.tif"))


@pytest.mark.parametrize(
    ("name", "file", "taken"),
    [
        ("A/1.tif", "A/1.tif", True),
        ("A/1.tif", "B/1.tif", False),
        ("C:/old/A/1.tif", "B/1.tif", False),
        ("A/batch/1.tif", "B/batch/1.tif", False),
        ("A/batch/1.tif", "B/other/1.tif", False),
        ("images/1.tif", "B/1.tif", True),
        ("/old/disk/B/1.tif", "B/1.tif", True),
        ("1.tif", "B/1.tif", True),
    ],
)
def test_a_slide_never_takes_the_shapes_of_another_folders_slide(tmp_path, name, file, taken):
    for folder in ("A/batch", "B/batch", "B/other"):
        (tmp_path / folder).mkdir(parents=True)
    assert (ImageNames([name]).find(str(tmp_path / file)) == name) == taken


def test_two_images_of_one_name_are_not_merged(read):
    content = json.loads(boxes())
    content["images"].append(content["images"][0] | {"id": 2, "width": 50})
    with pytest.raises(InputError, match="with several sizes"):
        read(json.dumps(content))


@pytest.mark.parametrize(("name", "advice"), [("a.qpdata", "as GeoJSON"), ("a.geojson.gz", "unpack")])
def test_a_format_that_is_not_read_says_what_to_do(tmp_path, name, advice):
    (tmp_path / name).write_bytes(b"\xff")
    with pytest.raises(InputError, match=advice):
        read_annotations(str(tmp_path / name), "a.tif")


@given(data=st.data())
def test_a_damaged_file_gives_shapes_or_a_clear_error(read, data):
    text = data.draw(st.sampled_from([*NAMED.values(), *BY_MACHINE.values()]))
    marks = [i for i, mark in enumerate(text) if mark in '[]{},:"<> ']
    first = data.draw(st.integers(0, len(marks) - 4))
    start, end = marks[first] + 1, marks[first + data.draw(st.integers(1, 3))]
    with suppress(InputError):
        found = read(text[:start] + data.draw(st.sampled_from(JUNK)) + text[end:])
        assert found is None or all(shape.geometry.is_valid and shape.geometry.area > 0 for shape in found.shapes)
