"""A model is one ONNX file, whose metadata says how to use it."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from seedsight.detection.preprocessing import Preprocessing
from seedsight.errors import InputError

FORMAT_VERSION = 3
"""Version 2 adds `fixed_size`, and lets a classifier have a `cell_px`. Version 3 adds `cell_px_range`,
`class_seeds`, `look_range`, `outlines` and `needs_colour`. Each reads earlier ones as they are."""
METADATA_KEY = "seedsight"
CHECKSUM_KEY = "seedsight_sha256"
"""An entry of its own, so that releases which do not know it still open the file."""
MAX_MODEL_BYTES = 1_000_000_000
MAX_SEEDS_A_CELL = 100
MAX_DETECTOR_SIZE_PX = 64
"""Photos are enlarged until seeds have a detector's size, so a far larger one would exhaust the memory."""
_BLANK_CHECKSUM = b"0" * 64
_SHIPPED_FOLDER = Path(__file__).parent / "weights"
_SHIPPED_SHA256 = {"teaching": "4687442b7159e33e9d50d1996e882f975a7809a9695250cc95d9a428e8c1e1ee"}
"""This file holds no checksum. Adding one would change the digest by which stored files know it."""

Job = Literal["count", "sort", "tray"]
Output = Literal["centres", "boxes", "classes", "grid"]
_Score = Annotated[float, Field(ge=0, le=1)]
_CellPx = Annotated[int, Field(ge=8, le=1024)]


class Provenance(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    data: str = ""
    created: str = ""
    started_from_sha256: str | None = None
    training_pictures: int = 0
    validation_pictures: int = 0
    steps: int = 0
    training_s: float = 0
    validation: dict[str, float] = {}


class ModelInfo(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    format_version: int = Field(default=FORMAT_VERSION, ge=1)
    job: Job
    network: str
    output: Output
    """What the graph returns for a batch; see `decoding`. "classes" is one row of logits a picture."""
    classes: tuple[str, ...] = Field(min_length=1)
    preprocessing: Preprocessing
    seed_px: float = Field(gt=0, le=100_000)
    """The seed size expected in a photo when none is given."""
    fixed_size: bool = False
    """The model cannot tell a seed's size, so `seed_px` is taken for every photo."""
    cell_px: float | None = Field(default=None, ge=8, le=1024)
    """For a tray model taught from seed boxes: the cell pitch that it works at, on levelled soil."""
    tray_cells: int | None = Field(default=None, ge=1)
    """The cells of the trays for which `cell_px` holds, if known."""
    cell_px_range: tuple[_CellPx, _CellPx] | None = None
    """The smallest and the largest pitch that it may work at, for trays of more or fewer cells."""
    class_seeds: dict[str, Annotated[int, Field(ge=0, le=MAX_SEEDS_A_CELL)]] = {}
    """For a tray model: the seeds or plants that each class of its labels stands for."""
    look_range: Annotated[tuple[tuple[float, float], ...], Field(min_length=7, max_length=7)] | None = None
    """For a taught tray model: how the trays that it learnt from look; see `trays.doubt.tray_look`."""
    needs_colour: bool = False
    """A tray model that is too often wrong without colour, so that a grey photo is in doubt."""
    threshold: float = Field(default=0.5, gt=0, lt=1)
    class_offsets: tuple[Annotated[float, Field(ge=-10, le=10)], ...] = ()
    """Added to the log odds of each class's scores, so that one threshold suits them all."""
    colour_votes: bool = False
    """Seeds of one colour in a photo agree on their class."""
    doubt: tuple[_Score, _Score] | None = None
    """The range of scores that is reported as unsure, for jobs that can say so."""
    outlines: bool = False
    """The model learnt outlines, things that are not seeds, and where seed of any size lies."""
    mirrored: bool = False
    """Average over the picture and its mirror images, which is slower and steadier."""
    provenance: Provenance = Provenance()

    @model_validator(mode="after")
    def _consistent(self) -> "ModelInfo":
        if len(self.class_offsets) not in (0, len(self.classes)):
            raise ValueError("there must be one offset for each class")
        if self.doubt and self.doubt[0] > self.doubt[1]:
            raise ValueError("doubt must go from the lower score to the higher")
        if self.output != "classes" and self.preprocessing.size_px > MAX_DETECTOR_SIZE_PX:
            raise ValueError(f"a detector's size_px may be at most {MAX_DETECTOR_SIZE_PX}")
        return self


@dataclass(frozen=True)
class ModelFile:
    name: str
    info: ModelInfo
    content: bytes

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.content).hexdigest()


def shipped_path(name: Literal["belt", "seeds", "teaching", "tray", "grid"]) -> Path:
    return _SHIPPED_FOLDER / f"{name}.onnx"


def is_shipped(path: Path) -> bool:
    return path.resolve().parent == _SHIPPED_FOLDER.resolve()


def read_model(path: Path | str) -> ModelFile:
    path = Path(path)
    try:
        if path.stat().st_size > MAX_MODEL_BYTES:
            raise InputError(f"{path}: larger than the limit of {MAX_MODEL_BYTES / 1e9:g} GB for a model")
        model = parse_model(path.read_bytes(), str(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except MemoryError as error:
        raise InputError(f"{path}: too large for the memory that is free") from error
    digest = _SHIPPED_SHA256.get(path.stem) if is_shipped(path) else None
    if digest and model.sha256 != digest and CHECKSUM_KEY.encode() not in model.content:
        raise InputError(f"{path}: damaged, it is not the file that was shipped; install seedsight again")
    return model


def parse_model(content: bytes, name: str) -> ModelFile:
    from google.protobuf.message import DecodeError

    onnx = _onnx_messages()
    try:
        graph = onnx.ModelProto.FromString(content)
        entries = {entry.key: entry.value for entry in graph.metadata_props}
        metadata = json.loads(entries[METADATA_KEY])
        version = int(metadata["format_version"])
    except (DecodeError, KeyError, TypeError, ValueError, OverflowError, RecursionError) as error:
        raise InputError(f"{name}: damaged, or not a seedsight model") from error
    if version > FORMAT_VERSION:
        raise InputError(f"{name}: made by a newer seedsight (model format {version}); upgrade to use it")
    if CHECKSUM_KEY in entries and not _matches(content, entries[CHECKSUM_KEY]):
        remedy = "install seedsight again" if is_shipped(Path(name)) else "copy it again from its source"
        raise InputError(f"{name}: damaged, it has changed since it was saved; {remedy}")
    for part in _parts(graph):
        if isinstance(part, onnx.TensorProto) and (part.external_data or part.data_location):
            raise InputError(f"{name}: refers to other files, which a model may not do")
        if isinstance(part, onnx.NodeProto) and part.domain not in ("", "ai.onnx"):
            raise InputError(f"{name}: uses {part.op_type}, which is not a standard ONNX operator")
    # Older models have no checksum, and a runtime can turn such weights into ordinary-looking scores.
    for weights in (one.raw_data for one in graph.graph.initializer if one.data_type == one.FLOAT):
        if not np.isfinite(np.frombuffer(weights, "<f4", len(weights) // 4)).all():
            raise InputError(f"{name}: damaged, some of its weights are not numbers")
    try:
        return ModelFile(name, ModelInfo.model_validate(metadata), content)
    except ValidationError as error:
        first = error.errors()[0]
        key = ".".join(map(str, first["loc"])) or "metadata"
        raise InputError(f"{name}: damaged ({key}: {first['msg']})") from error


def with_info(content: bytes, info: ModelInfo) -> bytes:
    """The same ONNX graph with this metadata and a checksum."""
    import onnx

    graph = onnx.load_model_from_string(content)
    info = info.model_copy(update={"format_version": FORMAT_VERSION})
    entries = {METADATA_KEY: info.model_dump_json(), CHECKSUM_KEY: _BLANK_CHECKSUM.decode()}
    onnx.helper.set_model_props(graph, entries)
    before, _, after = graph.SerializeToString().rpartition(_BLANK_CHECKSUM)
    return before + hashlib.sha256(before + after).hexdigest().encode() + after


def _matches(content: bytes, checksum: str | bytes) -> bool:
    """The checksum covers every byte of the file but its own. Protobuf gives broken text as bytes."""
    if not isinstance(checksum, str):
        return False
    start, view = content.rfind(checksum.encode()), memoryview(content)
    digest = hashlib.sha256(view[:start])
    digest.update(view[start + len(checksum) :])
    return digest.hexdigest() == checksum


@cache
def _onnx_messages() -> Any:
    """The file format's message types alone. Importing all of onnx would double a command's start."""
    package = find_spec("onnx")
    spec = package and PathFinder.find_spec("onnx_ml_pb2", package.submodule_search_locations)
    assert spec and spec.loader
    module = module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _parts(message: Any) -> Iterator[Any]:
    """Every message inside a protobuf message, since tensors can hide in sub-graphs and attributes."""
    for field, value in message.ListFields():
        if field.message_type is not None:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield part
                yield from _parts(part)
