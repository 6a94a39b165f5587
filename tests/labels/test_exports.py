"""Whole exports, laid out as each labelling tool writes them."""

import json
import re
from urllib.parse import quote

import pytest
from labels.label_files import (
    NAMES,
    OBJECTS,
    assert_all_right,
    coco,
    cvat,
    labelme,
    objects_of,
    read,
    voc,
    yolo,
)

from seedsight import InputError

ROBOFLOW = "a_jpg.rf.5d41402abc4b2a76b9719d911017c592"
ROBOFLOW_YAML = "train: ../train/images\nnc: 2\nnames: ['plain', 'glowing']\nroboflow:\n  version: 1\n"
STUDIO_NOTES = json.dumps(
    {"categories": [{"id": 0, "name": "plain"}], "info": {"contributor": "Label Studio"}}
)
UNUSED = ("dog", "person", "cat", "plain", "glowing")
EXPORTS = {
    "LabelImg YOLO": ({"a.txt": yolo(classes=UNUSED), "classes.txt": "\n".join(UNUSED)}, "a.jpg"),
    "CVAT for images": ({"annotations.xml": cvat(name="lot 1/a.jpg")}, "images/lot 1/a.jpg"),
    "CVAT COCO": ({"annotations/instances_default.json": coco()}, "images/default/a.jpg"),
    "CVAT VOC": (
        {
            "Annotations/a.xml": voc(),
            "ImageSets/Main/default.txt": "a\n",
            "ImageSets/Main/plain_default.txt": "a  1\n",
            "labelmap.txt": "# label:color_rgb:parts:actions\nbackground:0,0,0::\nplain:250,50,83::\n",
        },
        "JPEGImages/a.jpg",
    ),
    "CVAT Ultralytics": (
        {
            "labels/Train/a.txt": yolo(),
            "data.yaml": "Train: Train.txt\nnames:\n  0: plain\n  1: glowing\npath: .\n",
            "Train.txt": "data/images/Train/a.jpg\n",
        },
        "images/Train/a.jpg",
    ),
    "Label Studio YOLO": (
        {"labels/cb0618f6-a.txt": yolo(), "classes.txt": NAMES, "notes.json": STUDIO_NOTES},
        "images/cb0618f6-a.jpg",
    ),
    "Label Studio YOLO without photos": (
        {"labels/cb0618f6-a.txt": yolo(), "classes.txt": NAMES},
        "images/a.jpg",
    ),
    "Label Studio COCO without photos": (
        {"result.json": coco(names=["..\\..\\media\\upload\\4\\cb0618f6-a.jpg"], first_id=0)},
        "images/a.jpg",
    ),
    "Roboflow YOLO": (
        {
            f"valid/labels/{ROBOFLOW}.txt": yolo().strip(),
            "data.yaml": ROBOFLOW_YAML,
            "README.roboflow.txt": "v1",
        },
        f"valid/images/{ROBOFLOW}.jpg",
    ),
    "Roboflow COCO": (
        {
            "train/_annotations.coco.json": coco(names=[f"{ROBOFLOW}.jpg"]).replace(
                '"categories": [',
                '"categories": [{"id": 0, "name": "plain-glowing", "supercategory": "none"},',
            )
        },
        f"train/{ROBOFLOW}.jpg",
    ),
    "makesense YOLO": (
        {"labels_my-project_2025-01-04/a.txt": yolo().strip(), "labels.txt": NAMES},
        "photos/a.jpg",
    ),
    "LabelMe": (
        {"json/a.json": labelme().replace("{", '{"imagePath": "..\\\\a.jpg", "imageData": "/9j/4AAQ",', 1)},
        "a.jpg",
    ),
}


@pytest.mark.parametrize("tool", EXPORTS)
def test_each_tools_export_is_read(tmp_path, tool):
    files, photo = EXPORTS[tool]
    labels = read(tmp_path, files, [photo])
    assert_all_right(labels)
    assert (labels.classes, labels.notes) == (("glowing", "plain"), [])


@pytest.mark.parametrize(
    ("own", "uploaded"),
    [
        ("lot 7 (2)", "cb0618f6-lot_7_2"),
        ("\u00e9pi d'or", "cb0618f6-%C3%A9pi_dor"),
        ("\u00e9pi", "cb0618f6-epi"),  # a Mac sends the accent as a letter of its own, which is dropped
        ("玉米 1", "%E7%8E%89%E7%B1%B3_1"),
        ("lot 7 (2)", "0a1b2c3d__lot%207%20%282%29"),
        ("cb0618f6-%C3%A9pi", "cb0618f6-\u00e9pi"),
        ("50%25", "50%25"),
    ],
)
def test_label_studios_names_find_their_photos(tmp_path, own, uploaded):
    exports = [
        {f"labels/{uploaded}.txt": yolo(), "classes.txt": NAMES},
        {f"Annotations/{uploaded}.xml": voc()},
        {"result.json": coco(names=[f"/data/upload/4/{uploaded}.jpg"])},
        {"result.json": coco(names=[f"/data/local-files/?d={uploaded}.jpg"])},
        {"result.json": coco(names=[f"/data/local-files/?d=maize%5C{quote(own)}.jpg"])},
    ]
    for number, files in enumerate(exports):
        labels = read(tmp_path / str(number), files, [f"images/{own}.jpg", "images/().jpg"])
        assert_all_right(labels)
        assert labels.photos[0].path.stem == own


def test_two_photos_that_label_studio_names_alike_are_not_guessed_between(tmp_path):
    photos = ["a (1).jpg", "a_1.jpg"]
    assert "could belong to" in read(tmp_path / "renamed", {"cb0618f6-a_1.xml": voc()}, photos).problems[0]
    assert_all_right(read(tmp_path / "own", {"a (1).xml": voc(), "a_1.jpg.xml": voc()}, photos), 2)


def cvat_project(objects_by_subset):
    images = (
        re.search("<image .*</image>", cvat(objects), re.DOTALL)[0].replace(" ", f' subset="{subset}" ', 1)
        for subset, objects in objects_by_subset.items()
    )
    return {"annotations.xml": f"<annotations>{''.join(images)}</annotations>"}


def coco_project(objects_by_subset):
    return {f"annotations/instances_{name}.json": coco(one) for name, one in objects_by_subset.items()}


@pytest.mark.parametrize("project", [cvat_project, coco_project])
@pytest.mark.parametrize("subsets", [("Test", "Train", "Validation"), ("A", "B", "C"), ("1", "10", "101")])
def test_subsets_of_a_cvat_project_may_share_photo_names(tmp_path, project, subsets):
    objects = {subset: OBJECTS[: number + 1] for number, subset in enumerate(subsets)}
    labels = read(tmp_path, project(objects), [f"images/{subset}/a.jpg" for subset in subsets])
    assert labels.problems == []
    assert {one.path.parent.name: objects_of(labels, n) for n, one in enumerate(labels.photos)} == objects


def test_a_subset_whose_photo_is_gone_does_not_take_another_subsets(tmp_path):
    labels = read(tmp_path, cvat_project({"Test": OBJECTS[:1], "Train": OBJECTS}), ["images/Train/a.jpg"])
    assert objects_of(labels) == OBJECTS
    assert labels.problems == [f"{tmp_path / 'annotations.xml'}: found no photo called Test/a.jpg"]


def test_grouped_shapes_are_one_object_and_ignored_ones_none(tmp_path):
    parts = [
        ("plain", 0, [[20, 10], [28, 26]]),
        ("glowing", 0, [[120, 50], [144, 70]]),
        ("__ignore__", None, [[0, 0], [300, 9]]),
        ("_background_", None, [[29, 12], [31, 20]]),
        ("plain", None, [[60, 12], [80, 30]]),
        ("plain", 0, [[32, 12], [40, 20]]),
    ]
    shapes = [{"label": name, "group_id": group, "points": points} for name, group, points in parts]
    polygons = "".join(
        f'<polygon label="{name}" group_id="{int(group is not None)}" points="{x0},{y0};{x1},{y1}"/>'
        for name, group, ((x0, y0), (x1, y1)) in parts
    )
    for name, text in (("a.json", labelme([], extra=shapes)), ("all.xml", cvat([], extra=polygons))):
        labels = read(tmp_path / name[-3:], {name: text})
        assert_all_right(labels)
        assert labels.classes == ("glowing", "plain")
        assert labels.notes[0].startswith("1 photo with grouped shapes")
        assert labels.notes[1:] == ["left out __ignore__ regions: 1", "left out _background_ regions: 1"]


def test_a_date_before_a_name_is_not_label_studios_mark(tmp_path):
    assert "found no photo" in read(tmp_path, {"20250104-a.xml": voc()}).problems[0]


@pytest.mark.parametrize(
    "shape",
    [
        '<box label="plain" xtl="61" ytl="11" xbr="79" ybr="31" rotation="90.00"/>',
        '<ellipse label="plain" cx="70" cy="21" rx="9" ry="10" rotation="270.00"/>',
        '<polygon label="plain" points="60.00,20.00;70.00,12.00;80.00,30.00"/>',
        '<mask label="plain" rle="0, 360" left="60" top="12" width="20" height="18"/>',
    ],
)
def test_cvats_shapes_become_boxes(tmp_path, shape):
    labels = read(tmp_path, {"annotations.xml": cvat(OBJECTS[:2], extra=f'{shape}<tag label="blurred"/>')})
    assert_all_right(labels)
    assert labels.notes == ["left out tags: 1"]


def test_each_of_cvats_points_is_a_seed(tmp_path):
    labels = read(
        tmp_path, {"annotations.xml": cvat([], extra='<points label="plain" points="30,18;70,21"/>')}
    )
    assert labels.photos[0].boxes.tolist() == [[30, 18, 0, 0], [70, 21, 0, 0]]


def test_cvats_turned_boxes_and_masks_in_other_formats(tmp_path):
    unturned = [*OBJECTS[:2], ("plain", 61, 11, 79, 31)]
    document = json.loads(coco(unturned))
    mask, _, turned = document["annotations"]
    mask.update(iscrowd=1, segmentation={"counts": [2010, 16]}, attributes={"occluded": False})
    turned.update(iscrowd=0, segmentation=[], attributes={"occluded": False, "rotation": 90.0})
    assert_all_right(read(tmp_path / "coco", {"c.json": json.dumps(document)}))
    del mask["attributes"]
    labels = read(tmp_path / "crowd", {"c.json": json.dumps(document)})
    assert (objects_of(labels), labels.notes) == (OBJECTS[1:], ["left out crowd regions: 1"])
    attribute = "<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes>"
    text = voc(unturned).replace("</object>\n</annotation>", f"{attribute}</object></annotation>")
    assert_all_right(read(tmp_path / "voc", {"a.xml": text}))


def test_pose_labels_are_not_taken_for_polygons(tmp_path):
    files = {"a.txt": "0 .5 .5 .1 .1 .48 .52", "data.yaml": "kpt_shape: [1, 2]\nnames: [seed]"}
    assert "pose labels" in read(tmp_path, files).problems[0]


@pytest.mark.parametrize("name", ["b.json", "project-1.json", "labels.csv", "export.zip"])
def test_a_file_in_another_format_is_named(tmp_path, name):
    with pytest.raises(InputError, match=f"not read: .*{name}; .*export them as COCO"):
        read(tmp_path, {name: '[{"image": "b.jpg", "annotations": []}]'}, ["b.jpg"])
    assert name in read(tmp_path, {"a.xml": voc()}).notes[-1]


def test_naming_an_archive_does_not_read_the_folder_around_it(tmp_path):
    with pytest.raises(InputError, match=r"export\.zip: not a label file"):
        read(tmp_path, {"a.xml": voc(), "export.zip": "PK"}, start="export.zip")
