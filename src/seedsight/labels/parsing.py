"""Parsing XML and JSON label files. Limits are checked on the text, since parsing 100 MB takes seconds."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np

from seedsight.errors import InputError
from seedsight.files import read_text
from seedsight.labels.annotation import MAX_OBJECTS, too_many_objects

MAX_LABEL_BYTES = 100_000_000
MAX_NESTING = 64
MAX_ELEMENTS = 2_500_000
_XML_OBJECT = re.compile(r"<(?:(?:object|Marker)[\s>]|\w{3,8} label=)")
_XML_NON_ELEMENT = re.compile(rb"<(?:!--.*?(?:-->|\Z)|!\[CDATA\[.*?(?:]]>|\Z)|[!?])", re.DOTALL)
_COCO_IMAGE_ID = re.compile(r'"image_id"\s*:\s*("[^"]*"|\d+)')


def parse_xml(path: Path) -> ElementTree.Element:
    text = read_text(path, MAX_LABEL_BYTES)
    if "<!ENTITY" in text:
        raise InputError(f"{path}: XML entities are not allowed in a label file")
    _check_elements(path, text.count("<"))
    if any(len(_XML_OBJECT.findall(photo)) > MAX_OBJECTS for photo in text.split("<image ")):
        raise too_many_objects(path)
    _check_nesting(path, _xml_opens(text))
    try:
        return ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        raise InputError(f"{path}: not valid XML ({error})") from error


def parse_json(path: Path) -> Any:
    text = read_text(path, MAX_LABEL_BYTES)
    marks = _json_marks(text)
    _check_elements(path, marks.count(b"{") + marks.count(b"[") + marks.count(b'"') // 8)
    labelme_shapes = text.count('"points"') if '"shapes"' in text else 0
    if max([labelme_shapes, *Counter(_COCO_IMAGE_ID.findall(text)).values()]) > MAX_OBJECTS:
        raise too_many_objects(path)
    _check_nesting(path, _json_opens(marks))
    try:
        return json.loads(text)
    except ValueError as error:
        raise InputError(f"{path}: not valid JSON ({error})") from error


def records(value: object, path: Path, name: str) -> list[dict[str, Any]]:
    """Return a JSON list of objects."""
    if not isinstance(value, list) or not all(isinstance(item, dict) for item in value):
        raise InputError(f"{path}: '{name}' must be a list of objects")
    return value


def _xml_opens(text: str) -> np.ndarray:
    """Return, for each start and end of an element, whether it is a start."""
    tags = _XML_NON_ELEMENT.sub(b"", text.encode()).replace(b"</", b"\0").replace(b"/>", b"\0")
    return np.frombuffer(_only(tags, b"<\0"), np.uint8) == ord("<")


def _json_marks(text: str) -> bytes:
    """Return the brackets, and the quotes that are not escaped."""
    return _only(text.encode().replace(b"\\\\", b"").replace(b'\\"', b""), b'[]{}"')


def _json_opens(marks: bytes) -> np.ndarray:
    """Return for each bracket outside a string whether it opens."""
    codes = np.frombuffer(marks, np.uint8)
    quotes = codes == ord('"')
    brackets = codes[~(np.logical_xor.accumulate(quotes) | quotes)]
    return (brackets == ord("[")) | (brackets == ord("{"))


def _only(content: bytes, kept: bytes) -> bytes:
    return content.translate(None, bytes(range(256)).translate(None, kept))


def _check_elements(path: Path, count: int) -> None:
    if count > MAX_ELEMENTS:
        raise InputError(f"{path}: more than the limit of {MAX_ELEMENTS:,} elements")


def _check_nesting(path: Path, opens: np.ndarray) -> None:
    if np.where(opens, np.int8(1), np.int8(-1)).cumsum(dtype=np.int32).max(initial=0) > MAX_NESTING:
        raise InputError(f"{path}: nested deeper than the limit of {MAX_NESTING} levels")
