import json

import pytest
from labels.label_files import write

from seedsight.errors import InputError
from seedsight.labels.parsing import parse_json, parse_xml


def nested_xml(levels):
    no_levels = '<!-- <a> --><![CDATA[<a>]]><?note?><b/><b c="1" /><b></b>' * 70
    return f'<?xml version="1.0"?><!DOCTYPE a>{"<a>" * (levels - 1)}{no_levels}{"</a>" * (levels - 1)}'


def nested_json(levels):
    no_levels = json.dumps(["C:\\", '"[{' * 70, "]" * 70])
    return f"[{no_levels}, {'[' * (levels - 1)}{']' * levels}"


@pytest.mark.parametrize(("parse", "nested"), [(parse_xml, nested_xml), (parse_json, nested_json)])
def test_only_real_levels_count_as_nesting(tmp_path, parse, nested):
    assert len(parse(write(tmp_path / "a", nested(64))))
    with pytest.raises(InputError, match="limit of 64 levels"):
        parse(write(tmp_path / "a", nested(65)))


@pytest.mark.parametrize(
    ("parse", "start", "item", "count", "cause"),
    [
        (parse_xml, "<annotation>", '<object id="1">', 100_001, "100,000 objects"),
        (parse_xml, "<Marker_Type>", "<Marker>", 100_001, "100,000 objects"),
        (parse_xml, '<annotations><image id="0">', '<box label="a"/>', 100_001, "100,000 objects"),
        (parse_json, '{"annotations": [', '{"image_id": "a"},', 100_001, "100,000 objects"),
        (parse_json, '{"shapes": [', '{"points": []},', 100_001, "100,000 objects"),
        (parse_xml, "<a>", "<b/>", 2_500_000, "2,500,000 elements"),
        (parse_json, "[", "{},", 2_500_000, "2,500,000 elements"),
    ],
)
def test_limits_are_met_before_parsing(tmp_path, parse, start, item, count, cause):
    """These files are cut short, which a parser would report instead."""
    with pytest.raises(InputError, match=cause):
        parse(write(tmp_path / "a", start + item * count))


def test_the_object_limit_is_for_each_photo(tmp_path):
    entries = '{"image_id": 1},' * 100_000 + '{"image_id": 10}'
    assert len(parse_json(write(tmp_path / "a", f"[{entries}]"))) == 100_001
    image = '<image id="0">' + '<box label="a"/>' * 60_000 + "</image>"
    assert len(parse_xml(write(tmp_path / "a", f"<annotations>{image * 2}</annotations>"))) == 2


def test_the_size_limit(tmp_path):
    with (tmp_path / "a").open("wb") as file:
        file.truncate(100_000_001)
    with pytest.raises(InputError, match="limit of 100 MB"):
        parse_xml(tmp_path / "a")
