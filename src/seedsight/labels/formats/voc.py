"""Pascal VOC: one XML file of pixel boxes for each photo."""

from pathlib import Path
from xml.etree.ElementTree import Element

from seedsight.errors import InputError
from seedsight.labels.formats.annotation import Annotation, check_object_count, stated_size


def read_voc(path: Path, root: Element) -> Annotation:
    size = stated_size(root.findtext("size/width"), root.findtext("size/height"))
    annotation = Annotation(path, root.findtext("filename") or root.findtext("path", ""), size)
    objects = list(root.iter("object"))
    check_object_count(path, len(objects))
    for number, item in enumerate(objects, 1):
        box = item.find("bndbox")
        if box is None:
            raise InputError(f"{path}: object {number} has no bndbox")
        xs = [box.findtext("xmin"), box.findtext("xmax")]
        ys = [box.findtext("ymin"), box.findtext("ymax")]
        turn_deg = item.findtext("attributes/attribute[name='rotation']/value")  # from CVAT
        annotation.add(item.findtext("name"), xs, ys, f"object {number}", turn_deg)
    return annotation
