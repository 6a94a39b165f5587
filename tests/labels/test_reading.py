import shutil

import pytest
from labels.label_files import (
    NAMES,
    OBJECTS,
    SIZE,
    assert_all_right,
    cell_counter,
    coco,
    cvat,
    labelme,
    objects_of,
    photo,
    read,
    voc,
    yolo,
)

from seedsight import InputError, read_labels, read_photo

FORMATS = {"a.txt": yolo, "a.xml": voc, "a.json": labelme, "instances.json": coco, "annotations.xml": cvat}


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("untidy", [False, True])
def test_every_format_with_and_without_bom_crlf_and_blank_lines(tmp_path, name, untidy):
    files = {name: FORMATS[name](), "classes.txt": NAMES, "README.txt": "2024 lot", "notes.json": "{}"}
    if untidy:
        files = {name: "\ufeff\r\n" + text.replace("\n", " \r\n\r\n") for name, text in files.items()}
    labels = read(tmp_path, files)
    assert_all_right(labels)
    assert (labels.classes, labels.notes, labels.holds_points) == (("glowing", "plain"), [], False)


@pytest.mark.parametrize(
    "text",
    [
        yolo().replace(".", ","),
        yolo().replace(" ", ","),
        yolo().replace(" ", ", "),
        yolo().replace(" ", ";").replace(".", ","),
        yolo().replace(" ", "\t"),
        "# exported\n" + yolo().replace("\n", " 0.93\n"),
    ],
)
def test_yolo_separators_comments_and_confidences(tmp_path, text):
    assert_all_right(read(tmp_path, {"a.txt": text, "classes.txt": NAMES}))


YOLO_TREE = {"labels/train/a.txt": yolo(), "labels/val/a.txt": yolo(), "data.yaml": "names: [plain, glowing]"}
YOLO_PHOTOS = ["images/train/a.jpg", "images/val/a.jpg"]


@pytest.mark.parametrize(
    ("files", "photos", "start", "count"),
    [
        (YOLO_TREE, YOLO_PHOTOS, ".", 2),
        (YOLO_TREE, YOLO_PHOTOS, "images/val", 1),
        (YOLO_TREE, YOLO_PHOTOS, "labels", 2),
        (YOLO_TREE, YOLO_PHOTOS, "data.yaml", 2),
        (
            {"valid/labels/a.txt": yolo(), "d.yml": "names:\n 1: glowing\n 0: plain"},
            ["valid/images/a.jpg"],
            "valid",
            1,
        ),
        (
            {"obj_train_data/a.txt": yolo(), "obj.names": NAMES, "train.txt": "a.jpg"},
            ["obj_train_data/a.png"],
            ".",
            1,
        ),
        ({"Annotations/A.XML": voc()}, ["JPEGImages/a.JPG"], ".", 1),
        ({"my boxes/e\u0301pi 玉米.xml": voc()}, ["scans/\u00e9pi 玉米.jpg"], ".", 1),
        (
            {"x/1/a.json": labelme(), "y/a.jpg.json": labelme(), "._a.json": "\0"},
            ["x/1/a.jpg", "y/a.jpg"],
            ".",
            2,
        ),
        ({"c.json": coco(names=["a.jpg", "y\\a.jpg"])}, ["a.jpg", "y/a.jpg"], ".", 2),
        (
            {"annotations/i_train.json": coco(), "annotations/i_val.json": coco()},
            ["train/a.jpg", "val/a.jpg"],
            ".",
            2,
        ),
        ({"annotations/i_val.json": coco()}, ["train/a.jpg", "val/a.jpg"], "annotations/i_val.json", 1),
        ({"a.xml": voc(), "a.txt": yolo(), "classes.txt": NAMES}, ["a.jpg"], ".", 1),
    ],
)
def test_folder_layouts(tmp_path, files, photos, start, count):
    assert_all_right(read(tmp_path, files, photos, start), count)


@pytest.mark.parametrize("size", [(0, 0), ("", ""), SIZE])
def test_voc_without_a_size_and_with_a_foreign_path(tmp_path, size):
    assert_all_right(read(tmp_path, {"a.xml": voc(size=size)}))


def test_labels_follow_a_photo_that_was_resized(tmp_path):
    labels = read(
        tmp_path, {"a.xml": voc([(name, *(2 * v for v in box)) for name, *box in OBJECTS], (400, 200))}
    )
    assert_all_right(labels)
    assert "resized" in labels.notes[0]


def test_classes_are_matched_by_name(tmp_path):
    files = {
        "p/a.txt": yolo(),
        "p/classes.txt": NAMES,
        "q/a.txt": yolo(classes=("glowing", "plain")),
        "q/classes.txt": "\uff27lowing\nPLAIN\n",
        "r/c.json": coco(first_id=0),
        "s/c.json": coco(first_id=1),
    }
    labels = read(tmp_path, files, [f"{folder}/a.jpg" for folder in "pqrs"])
    assert_all_right(labels, 4)
    assert objects_of(labels.with_classes(["other", "plain", "glowing"])) == OBJECTS
    with pytest.raises(InputError, match="'glowing' is not one of: plain"):
        labels.with_classes(["plain"])


def test_class_numbers_are_never_guessed_from_another_folder(tmp_path):
    labels = read(
        tmp_path, {"p/a.txt": yolo(), "p/classes.txt": NAMES, "q/a.txt": yolo()}, ["p/a.jpg", "q/a.jpg"]
    )
    assert len(labels.photos) == 1
    assert "q/a.txt: its class numbers have no names" in labels.problems[0]


def test_yolo_without_a_class_list(tmp_path):
    assert read(tmp_path, {"a.txt": yolo(OBJECTS[:1])}).classes == ("seed",)
    assert read(tmp_path, {"a.txt": yolo()}).classes == ("class 0", "class 1")


def test_rounding_past_the_edge_is_clipped(tmp_path):
    labels = read(tmp_path, {"a.txt": "0 1.0000005 0.5 0.1 0.2"})
    assert objects_of(labels) == [("seed", 190, 40, 200, 60)]


@pytest.mark.parametrize(
    ("row", "corners"),
    [
        ("0 .9 .4 1.08 .5 .95 .6", (180, 40, 200, 60)),
        ("0 .97 .5 1.02 .4 1.08 .5 1.02 .6", (194, 40, 200, 60)),  # most of it lies outside
        ("0 -.08 .1 .1 -.08 .3 .1 .1 .3", (0, 0, 60, 30)),
        ("0 .1 .1 1.08 .1 1.08 .9 .1 .9", (20, 10, 200, 90)),
    ],
)
def test_a_polygon_or_turned_box_over_the_edge_is_clipped(tmp_path, row, corners):
    labels = read(tmp_path, {"a.txt": row})
    assert (labels.problems, objects_of(labels)) == ([], [("seed", *corners)])


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("b.txt", "0 .5 .5 .1 .1\n\n0 1.7 .5 .1 .1", "line 3 has 1.7"),
        ("b.txt", "0 .5 .5 -.1 .1", "line 1 has -0.1"),
        ("b.txt", "0 .9 .4 1.7 .5 .95 .6", "line 1 has 1.7"),
        ("b.txt", "0 1.1 .4 1.2 .5 1.1 .6", "line 1 lies outside"),
        ("b.txt", "0 20 10 40 10 30 26", "look like pixels"),
        ("b.txt", "0 .5 nan .1 .1", "line 1 has 'nan'"),
        ("b.txt", "0 .5 .5 .1", "line 1 has 4 values"),
        ("b.txt", "2 .5 .5 .1 .1", "class 2, which is not in the class list"),
        ("b.txt", "0 .1 .1 .2 .26\n0 .3 .12 .4 .3", "look like corners"),
        ("b.txt", "0 .8 .8 .9 .9", "look like corners"),
        ("b.txt", "0 20 10 40 26", "look like pixels, and the boxes look like corners"),
        ("b.txt", "0 .5 .5 .1 .1\n" * 100_001, "limit of 100,000 objects"),
        ("b.xml", voc(OBJECTS[:1] * 100_001), "limit of 100,000 objects"),
        ("b.xml", voc([*OBJECTS, ("plain", 300, 10, 320, 30)]), "object 4 lies outside"),
        ("b.xml", voc(size=(100, 100)), "drawn on a photo of 100x100"),
        ("b.xml", voc([("", 1, 1, 5, 5)]), "object 1 has no class name"),
        ("b.xml", voc()[:-30], "not valid XML"),
        ("b.xml", "<a>" * 5000 + "</a>" * 5000, "limit of 64 levels"),
        ("b.xml", '<!DOCTYPE a [<!ENTITY e "x">]><annotation>&e;</annotation>', "entities"),
        ("b.json", "[" * 100_000, "limit of 200 levels"),
        ("b.json", labelme()[:-9], "not valid JSON"),
        ("b.json", labelme(extra=[{"label": "plain", "points": 3}]), "shape 4 needs"),
        ("c.json", coco(names=["b.jpg"]).replace('"category_id": 2', '"category_id": 0'), "category id 0"),
        ("c.xml", cvat(name="b.jpg", extra='<box label="plain"/>'), "shape 4 of b.jpg has nothing where"),
        (
            "c.xml",
            cvat([], name="b.jpg", extra=f'<points points="{"1,1;" * 100_000}1,1"/>'),
            "100,000 objects",
        ),
        ("c.xml", "<annotations><track/></annotations>", "export it as 'CVAT for images'"),
        ("gone.xml", voc(), "found no photo"),
        ("lot/a.txt", yolo(), "found no photo"),
    ],
    ids=lambda value: value[:24],
)
def test_a_bad_file_gets_one_line_and_the_rest_is_read(tmp_path, name, text, cause):
    labels = read(tmp_path, {"a.xml": voc(), "classes.txt": NAMES, name: text}, ["a.jpg", "b.jpg"])
    [problem] = labels.problems
    assert problem.startswith(f"{tmp_path / name}: ")
    assert cause in problem
    assert [one.path.name for one in labels.photos] == ["a.jpg"]


def test_one_large_box_is_taken_for_corners_only_beside_other_corner_files(tmp_path):
    assert not read(tmp_path, {"a.txt": "0 .4 .4 .6 .6"}).problems
    assert not read(tmp_path, {"b.txt": "0 .8 .8 .9 .9"}, ["b.jpg"]).photos


def test_two_formats_that_disagree_are_refused(tmp_path):
    labels = read(tmp_path, {"a.xml": voc(), "a.json": labelme(OBJECTS[:2])})
    assert not labels.photos
    assert "disagrees" in labels.problems[0]


def test_polygons_and_boxes_mix(tmp_path):
    rows = "0 .1 .1 .2 .2 .15 .26\n" + yolo(OBJECTS[1:])
    assert_all_right(read(tmp_path / "yolo", {"a.txt": rows, "classes.txt": NAMES}))
    shapes = [
        {"label": "glowing", "shape_type": "polygon", "points": [[120, 60], [130, 50], [144, 70]]},
        {"label": "plain", "shape_type": "circle", "points": [[70, 20], [76, 28]]},
        {"label": "ruler", "shape_type": "line", "points": [[0, 0], [9, 9]]},
    ]
    labels = read(tmp_path / "labelme", {"a.json": labelme(OBJECTS[:1], extra=shapes)})
    assert objects_of(labels) == [*OBJECTS[:2], ("plain", 60, 10, 80, 30)]
    assert labels.notes == ["left out lines: 1"]


def test_empty_missing_and_duplicate_are_shown_apart(tmp_path):
    shutil.copy(photo(tmp_path / "a.jpg"), tmp_path / "copy.jpg")
    labels = read(tmp_path, {"a.xml": voc(), "copy.xml": voc(), "b.txt": "\n"}, ["b.jpg", "c.jpg", "d.jpg"])
    assert [len(one.boxes) for one in labels.photos] == [3, 0, 3]
    empty, missing, duplicates = labels.notes
    assert empty.startswith("1 photo with empty labels")
    assert missing.startswith("2 photos left out because the label file is missing")
    assert duplicates.startswith("2 photos that are duplicates")


def test_a_folder_without_labels(tmp_path):
    with pytest.raises(InputError, match="found no YOLO"):
        read(tmp_path, {})


def upright(orientation):
    """OBJECTS and SIZE as they are once the photo is turned."""
    turned = []
    width, height = SIZE[::-1] if orientation >= 5 else SIZE
    for name, x0, y0, x1, y1 in OBJECTS:
        x0, y0, x1, y1 = (y0, x0, y1, x1) if orientation >= 5 else (x0, y0, x1, y1)
        x0, x1 = (width - x1, width - x0) if orientation in (2, 3, 6, 7) else (x0, x1)
        y0, y1 = (height - y1, height - y0) if orientation in (3, 4, 7, 8) else (y0, y1)
        turned.append((name, x0, y0, x1, y1))
    return turned, (width, height)


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.parametrize("orientation", range(2, 9))
@pytest.mark.parametrize("drawn_raw", [False, True])
def test_labels_land_on_the_seeds_of_a_rotated_photo(tmp_path, name, orientation, drawn_raw):
    path = photo(tmp_path / "a.jpg", orientation)
    text = FORMATS[name]() if drawn_raw else FORMATS[name](*upright(orientation))
    labels = read(tmp_path, {name: text, "classes.txt": NAMES}, photos=())
    assert objects_of(labels) == upright(orientation)[0]
    assert ["before the EXIF rotation" in note for note in labels.notes] == [True] * drawn_raw
    x, y = labels.photos[0].boxes[:, :2].astype(int).T
    assert read_photo(path)[y, x].min() > 200


POINTS = {1: [(30, 18)], 2: [(132, 60), (70, 21)], 3: [(5, 5)], 7: [(9, 9)]}


@pytest.mark.parametrize(
    ("names", "markers", "expected"),
    [
        (None, None, ["fluorescent", "nonfluorescent", "nonfluorescent", "fluorescent"]),
        ({1: "purple", 2: "yellow"}, None, ["purple", "yellow", "yellow"]),
        ({1: "purple"}, "1, 3=not sure,2=plain", ["not sure", "plain", "plain", "not sure"]),
    ],
)
def test_cell_counter_types_become_classes(tmp_path, names, markers, expected):
    labels = read(tmp_path, {"CellCounter_a.xml": cell_counter(POINTS, names)}, markers=markers)
    assert labels.holds_points
    assert [name for name, *_ in objects_of(labels)] == expected
    assert labels.photos[0].boxes[0].tolist() == [30, 18, 0, 0]
    assert "--markers" in labels.notes[0]


def test_the_real_ear_points(shared):
    labels = read_labels(shared / "data/ears/test")
    assert (len(labels.photos), labels.classes, labels.problems) == (
        80,
        ("fluorescent", "nonfluorescent"),
        [],
    )
