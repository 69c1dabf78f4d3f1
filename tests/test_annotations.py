import json
from contextlib import suppress

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from lab import DATA, needs_data
from matplotlib.path import Path as Outline

from scanshift.base.errors import InputError
from scanshift.slides import shapes as shapes_module
from scanshift.slides.annotations import Shape, read_annotations
from scanshift.slides.labels import class_regions, label_grid

CLASSES = {"normal": ["Stroma"], "tumor": ["Tumor"]}
CELLS = np.arange(0, 40, 10)


def box(left, top, right, bottom):
    return [[left, top], [right, top], [right, bottom], [left, bottom]]


def coco(shapes, nested=True, image="a.tif"):
    flat = [[float(value) for point in points for value in point] for _, points in shapes]
    return json.dumps(
        {
            "images": [{"id": 1, "file_name": image}],
            "categories": [{"id": i, "name": name} for i, (name, _) in enumerate(shapes)],
            "annotations": [
                {"image_id": 1, "category_id": i, "segmentation": [s] if nested else s} for i, s in enumerate(flat)
            ],
        }
    )


def feature(name, coordinates, kind="Polygon"):
    geometry = {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "geometry": geometry, "properties": {"classification": {"name": name}}}


def old_qupath(shapes):
    return json.dumps(
        [feature(name, [[*points, points[0]]]) | {"id": "PathAnnotationObject"} for name, points in shapes]
    )


def qupath(shapes):
    return json.dumps({"type": "FeatureCollection", "features": [feature(n, [[*p, p[0]]]) for n, p in shapes]})


def asap(shapes):
    parts = [
        f'<Annotation Type="Polygon" PartOfGroup="{name}"><Coordinates>'
        + "".join(f'<Coordinate Order="{i}" X="{x}" Y="{y}"/>' for i, (x, y) in enumerate(points))
        + "</Coordinates></Annotation>"
        for name, points in shapes
    ]
    return f"<ASAP_Annotations><Annotations>{''.join(parts)}</Annotations></ASAP_Annotations>"


def region(points, negative=0):
    vertices = "".join(f'<Vertex X="{x}" Y="{y}"/>' for x, y in points)
    return f'<Region Type="0" NegativeROA="{negative}"><Vertices>{vertices}</Vertices></Region>'


def imagescope(shapes, holes=()):
    negative = "".join(region(hole, 1) for hole in holes)
    layers = [f'<Annotation Name="{n}"><Regions>{region(p)}{negative}</Regions></Annotation>' for n, p in shapes]
    return f"<Annotations>{''.join(layers)}</Annotations>"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read(text, encoding="utf-8", **options):
        path = tmp_path_factory.mktemp("shapes") / ("a.xml" if text.startswith("<") else "a.json")
        path.write_text(text, encoding=encoding)
        return read_annotations(str(path), "/slides/a.tif", **options)

    return read


def picture(found):
    labels = label_grid(class_regions(found.shapes, CLASSES), CELLS, CELLS, 10, 0.25)
    return " ".join("".join("nt."[code] for code in row) for row in labels)


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
@pytest.mark.parametrize(
    "write", [coco, lambda shapes: coco(shapes, nested=False), old_qupath, qupath, asap, imagescope]
)
def test_every_format_gives_the_same_labels_with_the_inner_shape_winning(read, write, order, encoding):
    shapes = [("Tumor", box(-50, -50, 30, 30)), ("Stroma", box(10, 10, 20, 20))][::order]
    assert picture(read(write(shapes), encoding)) == "ttt. tnt. ttt. ...."


@pytest.mark.parametrize(
    "text",
    [
        json.dumps(feature("Tumor", [box(0, 0, 30, 30), box(10, 10, 20, 20)])),
        json.dumps(
            feature("Tumor", [[box(0, 0, 30, 20), box(10, 10, 20, 19.9)], [box(0, 20, 30, 30)]], "MultiPolygon")
        ),
        imagescope([("Tumor", box(0, 0, 30, 30))], [box(10, 10, 20, 20)]),
        qupath([("Tumor", box(0, 0, 30, 30)), ("Necrosis", box(10, 10, 20, 20))]),
    ],
)
def test_a_hole_has_no_label(read, text):
    assert picture(read(text)) == "ttt. t.t. ttt. ...."


def test_a_self_crossing_outline_keeps_both_lobes(read):
    assert picture(read(asap([("Tumor", [[0, 0], [40, 40], [40, 0], [0, 40]])]))) == "t..t tttt tttt t..t"


def test_only_qupath_counts_from_the_bounds(read):
    shapes = [("Tumor", box(0, 0, 10, 10))]
    assert picture(read(qupath(shapes), origin=(20, 10))) == ".... ..t. .... ...."
    assert picture(read(asap(shapes), origin=(20, 10))) == "t... .... .... ...."


def test_points_and_lines_are_skipped_and_counted(read):
    found = read(json.dumps([feature("Tumor", [1, 2], "Point"), feature("Tumor", [[0, 0], [9, 9]], "LineString")]))
    assert (found.shapes, found.skipped) == ([], 2)


def test_a_coco_file_without_the_slide_is_no_annotation(read):
    assert read(coco([("Tumor", box(0, 0, 9, 9))], image="b.tif")) is None


def test_entities_and_too_many_vertices_are_refused(read, monkeypatch):
    with pytest.raises(InputError, match="Entities"):
        read('<!DOCTYPE a [<!ENTITY b "c">]><Annotations>&b;</Annotations>')
    monkeypatch.setattr(shapes_module, "MAX_VERTICES", 3)
    with pytest.raises(InputError, match="limit of 3"):
        read(asap([("Tumor", box(0, 0, 9, 9))]))


@needs_data
def test_real_files_give_areas_or_count_what_they_skip():
    found = {path.name: read_annotations(str(path), "a.svs") for path in DATA.glob("annotation_files/*/*")}
    without = {name for name, own in found.items() if not own.shapes}
    assert without <= {name for name in found if any(word in name for word in ("point", "line", "dot", "cell"))}
    assert all(found[name].skipped for name in without) and len(found) - len(without) >= 10


@given(st.integers(0, 10**6), st.sampled_from([0.1, 0.25, 0.6]))
def test_labels_equal_a_brute_force_raster(seed, share):
    rng, shapes = np.random.default_rng(seed), []
    for name in rng.choice(["Stroma", "Tumor", "Other"], 4):
        corners = rng.uniform(5, 22, 8) * np.exp(2j * np.pi * (np.arange(8) + rng.random(8)) / 8)
        points = rng.uniform(0, 40, 2) + np.column_stack([corners.real, corners.imag])
        shapes.append(Shape((name,), shapely.Polygon(points)))
    centres = np.stack(np.meshgrid(*[np.arange(0.125, 40, 0.25)] * 2), axis=2).reshape(-1, 2)
    raster = np.full(len(centres), "", dtype=object)
    for shape in sorted(shapes, key=lambda shape: -shape.geometry.area):
        raster[Outline(shapely.get_coordinates(shape.geometry)).contains_points(centres)] = shape.names[0]
    normal, tumor = ((raster == name).reshape(4, 40, 4, 40).mean(axis=(1, 3)) for name in ("Stroma", "Tumor"))
    expected = np.where(tumor >= share, 1, np.where(normal >= share, 0, -1))
    clear = (abs(normal - share) > 0.01) & (abs(tumor - share) > 0.01)
    assert np.array_equal(label_grid(class_regions(shapes, CLASSES), CELLS, CELLS, 10, share)[clear], expected[clear])


JUNK = ["", "null", "[]", "{}", '"a"', "-1", "1e999", "NaN", "[[1]]", "<", '"', "true"]


@pytest.mark.parametrize("write", [coco, qupath, asap, imagescope])
@given(data=st.data())
def test_a_damaged_file_gives_shapes_or_a_clear_error(read, write, data):
    text = write([("Tumor", box(0, 0, 30, 30)), ("Stroma", box(10, 10, 20, 20))])
    marks = [i for i, mark in enumerate(text) if mark in '[]{},:"<> ']
    first = data.draw(st.integers(0, len(marks) - 4))
    start, end = marks[first] + 1, marks[first + data.draw(st.integers(1, 3))]
    with suppress(InputError):
        found = read(text[:start] + data.draw(st.sampled_from(JUNK)) + text[end:])
        assert found is None or all(shape.geometry.is_valid and shape.geometry.area > 0 for shape in found.shapes)
